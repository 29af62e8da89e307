import os
import signal
from contextlib import nullcontext

import numpy as np
import pytest
from scipy.special import expit

from satpose_ros import Estimate, Pose
from satpose_ros.estimation.confidence_model import ConfidenceModels
from satpose_ros.estimation.evidence import Alternative, Evidence
from satpose_ros.estimation.results import Rejection, Status
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.runtime.manifest import CovarianceScale
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.scenes import empty_frame
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.training.calibration import procedure
from satpose_ros.training.calibration.card import model_card
from satpose_ros.training.calibration.confidence_fit import fit_factors
from satpose_ros.training.calibration.fitting import fit_confidence_offset, fit_covariance_scale
from satpose_ros.training.calibration.trials import Trial, run_trial

TRUTH = Pose(np.eye(3), np.array([0, 0, 10.0]))


def trial(error, covariances):
    estimate = Estimate(TRUTH.moved(-error), np.eye(6), np.eye(6), np.zeros(3))
    return Trial(Outcome(estimate, TRUTH), None, covariances)


def test_known_factors_are_recovered_beside_a_fixed_part():
    rng, trials = np.random.default_rng(0), []
    for _ in range(1500):
        image, mesh, fixed = (np.diag(1e-6 * np.exp(rng.normal(0, 1.5, 6))) for _ in range(3))
        trials.append(
            trial(
                rng.multivariate_normal(np.zeros(6), 4 * image + 1.5 * mesh + fixed),
                np.array([image, mesh, fixed]),
            )
        )
    scale = fit_covariance_scale(trials, CovarianceScale(image=1, mesh=2))
    assert (scale.image, scale.mesh) == pytest.approx((4, 3), rel=0.25)
    assert fit_covariance_scale(trials[:10], CovarianceScale()) is None


@pytest.mark.parametrize("offset", [-1.5, 0, 1])
def test_a_known_offset_of_the_confidence_is_recovered(offset):
    rng = np.random.default_rng(0)
    guesses = [
        (lambda x, odds=odds: expit(odds + x), rng.random() < expit(odds + offset))
        for odds in rng.uniform(0, 4, 3000)
    ]
    assert fit_confidence_offset(guesses) == pytest.approx(offset, abs=0.2)
    assert fit_confidence_offset([]) == 0


def test_right_poses_that_the_offset_cannot_lift_do_not_raise_it_for_the_rest():
    capped = [(lambda x: min(expit(3 + x), 0.6), True)] * 200
    assert fit_confidence_offset(capped) == pytest.approx(0, abs=0.01)


def test_the_fit_recovers_the_probabilities_that_made_its_labels():
    rng, model = np.random.default_rng(0), ConfidenceModels.shipped().dense

    def evidence():
        score, edges, sigma = rng.uniform(0.2, 1), rng.uniform(-5, 60), np.exp(rng.uniform(-5, -2.5))
        flip = Alternative(rng.uniform(0, 1 - score))
        return Evidence(
            200,
            0.1,
            1,
            score,
            score,
            rng.uniform(0.8, 1),
            3 * score,
            0.5,
            edges,
            0.2,
            0.03,
            1,
            0.3,
            0.05,
            1,
            sigma,
            0.01,
            flip,
            Alternative(),
        )

    drawn = [evidence() for _ in range(3000)]
    true = np.array([model.assess(one).confidence for one in drawn])
    fitted = model.model_copy(update={"factors": fit_factors(drawn, rng.random(3000) < true)})
    assert np.abs([fitted.assess(one).confidence for one in drawn] - true).mean() < 0.2 * true.std()


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_manifest_and_the_card_change_together_or_not_at_all(
    bundle_copy, estimator, frames, camera, monkeypatch, interrupted
):
    trials = 12 * [run_trial(estimator, image, camera, truth) for image, truth in frames]

    def try_sets(folder, manifest, stage, deadline, photos):
        if interrupted and stage == "scoring":
            os.kill(os.getpid(), signal.SIGINT)
        return {"exact": trials} if stage == "scoring" else {"own": [], "hard": trials, "perturbed": []}

    monkeypatch.setattr(procedure, "_try_sets", try_sets)
    before = {path.name: path.read_bytes() for path in bundle_copy.iterdir()}
    with pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        procedure.calibrate(bundle_copy, 1)
    changed = {path.name for path in bundle_copy.iterdir() if path.read_bytes() != before.get(path.name)}
    assert changed == (set() if interrupted else {"manifest.json", "README.md"})


def test_the_shipped_covariance_holds_the_truth_on_a_perturbed_mesh(estimator, camera):
    frames = FrameSet(tango(), camera, 31, (3, 18), mesh_error_m=estimator.bundle.manifest.mesh_tolerance_m)
    figures = pose_figures(
        [try_frame(estimator, image, camera, truth) for image, truth in frames.frames(range(80))]
    )
    assert figures["right_share"] > 0.88
    assert figures["coverage_95"] > 0.85
    assert figures["attitude_sigma_median_deg"] < 3 * figures["attitude_median_deg"]


def test_earth_stars_and_glare_get_no_pose(estimator, camera):
    rng = np.random.default_rng(31)
    assert not any(
        isinstance(estimator.estimate(empty_frame(camera, rng), camera), Estimate) for _ in range(30)
    )


def test_other_spacecraft_get_no_pose(estimator, camera):
    rng = np.random.default_rng(31)
    for index in range(20):
        image, _ = next(FrameSet(random_decoy(rng), camera, 31, (4, 12)).frames([index]))
        assert not isinstance(estimator.estimate(image, camera), Estimate)


@pytest.mark.parametrize(("right", "count", "poor"), [(46, 56, False), (460, 560, True), (0, 2, True)])
def test_a_card_calls_a_model_poor_only_beyond_chance(bundle, estimator, frames, camera, right, count, poor):
    good = try_frame(estimator, frames[0][0], camera, frames[0][1])
    lost = Outcome(Rejection(Status.NO_TARGET, ""), TRUTH)
    figures = pose_figures([good] * right + [lost] * (count - right)) | {"rival_share": 0}
    assert ("is poor" in model_card(bundle.folder, bundle.manifest, {"exact": figures}, None)) == poor
