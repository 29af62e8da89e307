from dataclasses import replace

import numpy as np
import pytest

from checks import assert_found
from satpose_ros import Estimate, Estimator, Prior, SatposeError, Status
from satpose_ros.estimation.config import Config, RegionConfig, TrackConfig
from satpose_ros.estimation.dense import DenseNetwork


def test_the_track_spares_the_detector_and_between_checks_the_network(estimator, frames, camera):
    image, truth = frames[0]
    ran = []
    for index in range(8):
        result = estimator.estimate(np.roll(image, index % 4, axis=0), camera, 5 + 0.06 * index)
        assert_found(result, truth)
        ran.append(
            (estimator.trace.detections is not None, estimator.trace.rough_pose is not None, result.track_id)
        )
    detector, network, track_ids = zip(*ran, strict=True)
    assert detector == (True, *[False] * 7)
    assert 2 <= sum(network) <= 3
    assert len(set(track_ids)) == 1


@pytest.mark.parametrize("shift_px", [2, 6, 40])
def test_a_tracked_pose_is_a_fresh_measurement(estimator, frames, camera, shift_px):
    image, shifted = frames[0][0], np.roll(frames[0][0], shift_px, axis=1)
    before, after = estimator.estimate(image, camera, 0.0), estimator.estimate(shifted, camera, 0.1)
    assert estimator.trace.detections is None
    cold = estimator.estimate(shifted, camera)
    before_px, after_px, cold_px = camera.project(np.array([before.bearing, after.bearing, cold.bearing]))
    assert after_px[0] - before_px[0] == pytest.approx(shift_px, abs=0.5)
    assert after_px == pytest.approx(cold_px, abs=0.5)


@pytest.mark.parametrize("stamp_s", [4.9, 60.0, None])
def test_a_jump_in_time_drops_the_track(estimator, frames, camera, stamp_s):
    image, truth = frames[0]
    first = estimator.estimate(image, camera, 5.0)
    assert_found(second := estimator.estimate(image, camera, stamp_s), truth)
    assert estimator.trace.detections
    assert second.track_id != first.track_id


def test_a_wrong_track_heals_in_the_same_frame_under_a_new_number(estimator, frames, camera):
    results = [estimator.estimate(image, camera, 0.1 * index) for index, (image, _) in enumerate(frames)]
    for result, (_, truth) in zip(results, frames, strict=True):
        assert_found(result, truth)
    assert len({one.track_id for one in results}) == 4


@pytest.mark.parametrize(
    ("track", "holds"), [(TrackConfig(), True), (TrackConfig(recognised_score=2), False)]
)
def test_a_network_that_is_unsure_of_the_tilt_does_not_end_a_track(
    bundle, frames, camera, monkeypatch, track, holds
):
    def unsure(*given):
        prediction = predict(*given)
        loose = np.diag([0, 0, 0, 4, 4, 4])
        hypotheses = [replace(one, covariance=one.covariance + loose) for one in prediction.hypotheses]
        return replace(prediction, hypotheses=hypotheses)

    estimator, predict = (
        Estimator(bundle, "cpu", config=Config(track=track), min_confidence=0.999),
        DenseNetwork.predict,
    )
    image, truth = frames[0]
    estimator.estimate(image, camera, 0.0)
    monkeypatch.setattr(DenseNetwork, "predict", unsure)
    result = estimator.estimate(image, camera, 0.3)
    assert estimator.trace.rough_pose is not None
    assert isinstance(result, Estimate) == holds
    assert_found(result if holds else result.best_guess, truth)


def test_a_vague_fit_of_the_edges_gets_a_check_and_outlasts_a_tilted_one(bundle, frames, camera, monkeypatch):
    def tilted(*given):
        prediction = predict(*given)
        first = prediction.hypotheses[0]
        wrong = replace(first, pose=first.pose.moved(np.array([0, 0, 0, 0.6, 0, 0])))
        return replace(prediction, hypotheses=[wrong])

    (image, truth), predict = frames[0], DenseNetwork.predict
    estimator = Estimator(bundle, "cpu", config=Config(track=TrackConfig(max_edge_sigma_rad=0)))
    estimator.estimate(image, camera, 0.0)
    monkeypatch.setattr(DenseNetwork, "predict", tilted)
    assert_found(estimator.estimate(image, camera, 0.05), truth)
    assert estimator.trace.rough_pose.angle_to(truth) > 0.5


def test_a_papers_network_asks_the_detector_when_its_track_is_wrong(frames, camera):
    estimator = Estimator("tango_s6", "cpu", config=Config(regions=RegionConfig(held_score=0)))
    assert isinstance(estimator.estimate(frames[0][0], camera, 0.0), Estimate)
    assert isinstance(estimator.estimate(np.roll(frames[0][0], 300, axis=1), camera, 0.1), Estimate)
    assert estimator.trace.detections


def test_a_target_that_comes_back_where_it_was_keeps_its_number(estimator, frames, camera):
    image, truth = frames[0]
    first = estimator.estimate(image, camera, 0.0)
    assert estimator.estimate(0 * image, camera, 0.1).status == Status.NO_TARGET
    assert_found(again := estimator.estimate(image, camera, 0.2), truth)
    assert again.track_id == first.track_id


def test_without_tracking_every_frame_is_searched_and_still_numbered(bundle, frames, camera):
    estimator = Estimator(bundle, "cpu", tracking=False)
    first, second = (estimator.estimate(frames[0][0], camera, stamp_s) for stamp_s in (0.0, 0.1))
    assert estimator.trace.detections
    assert first.track_id == second.track_id


def test_a_prior_spares_the_detector_and_leaves_no_trace(estimator, frames, camera):
    for image, truth in frames:
        cold, off = (
            estimator.estimate(image, camera),
            truth.moved(np.array([0.03, -0.03, 0.2, 0.08, 0, -0.08])),
        )
        guided = estimator.estimate(image, camera, prior=Prior(off, 1e-12 * np.eye(6)))
        assert estimator.trace.detections is None
        assert_found(guided, cold.pose, degrees=0.5, percent=0.5)
        assert np.trace(guided.covariance) > 0.5 * np.trace(cold.covariance)


@pytest.mark.parametrize("step", [[0, 0, 0, 0, 0, np.pi], [1.5, 1, 0, 0, 0, 0], [0, 0, -50, 0, 0, 0]])
def test_a_wrong_prior_does_not_overrule_the_image(estimator, frames, camera, step):
    image, truth = frames[0]
    assert_found(
        estimator.estimate(image, camera, prior=Prior(truth.moved(np.array(step)), 1e-6 * np.eye(6))), truth
    )
    assert not isinstance(estimator.estimate(0 * image, camera, prior=Prior(truth, np.eye(6))), Estimate)


def test_a_prior_that_is_not_finite_is_refused(estimator, frames, camera):
    with pytest.raises(SatposeError, match="prior"):
        estimator.estimate(frames[0][0], camera, prior=Prior(frames[0][1], np.full((6, 6), np.nan)))
