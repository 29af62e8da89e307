from dataclasses import replace

import cv2
import numpy as np
import pytest

from satpose_ros import Estimate, Pose, Rejection, Status
from satpose_ros.estimation.far_range.bearings import FarRange
from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.far_range.sources import extract_sources
from satpose_ros.estimation.results import Frame, Prior
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import unit
from satpose_ros.runtime.bundle import MESH
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.rendering.views import place
from satpose_ros.simulation.scenarios.star_field import FarScenario, far_frames

CAMERA = Camera.pinhole(480, 304, 3000)
NOTHING = Rejection(Status.NO_TARGET, "nothing")
STARS = np.array([(40 + 50 * k, 30 + 37 * (k * k % 7)) for k in range(8)], float)
SPOT = np.array([215.0, 270.0])


@pytest.fixture(scope="module")
def renderer(bundle):
    return Renderer(read_mesh(bundle.folder / MESH)[0], shadow_px=256)


@pytest.fixture
def far_range(bundle):
    return FarRange(bundle, FarRangeConfig())


def spots(index, *pixels, hot=(), flux=2.0):
    """A frame of Gaussian spots, drawn without the simulator."""
    x, y = np.vstack([np.zeros((0, 2)), *pixels]).T[..., None]
    rows, columns = (
        np.exp(-((np.arange(CAMERA.height) - y) ** 2)),
        np.exp(-((np.arange(CAMERA.width) - x) ** 2)),
    )
    image = Sensor(0.7).capture((flux / np.pi * rows.T @ columns).astype("f4"), np.random.default_rng(index))
    for column, row in hot:
        image[row, column] = 200
    return Frame(image, CAMERA, index / 2)


def drifted(index):
    return STARS + index * np.array([1.2, 0.4])


def ray(pixel):
    return CAMERA.rays(np.array([pixel], float))[0]


def error_px(result, bearing):
    return np.nan if result.bearing is None else CAMERA.focal_px * np.linalg.norm(result.bearing - bearing)


def prior_at(bundle, pixel, sigma_px):
    pose = place(np.eye(3), bundle.centre, 1000 * ray(pixel))
    return Prior(pose, np.diag([(sigma_px / 3) ** 2] * 3 + [0] * 3))


def errors_and_sigmas(bundle, frames, estimate):
    results = [(estimate(Frame(image, CAMERA, time_s)), truth) for time_s, image, truth in frames]
    errors = [error_px(result, unit(truth.apply(bundle.centre))) for result, truth in results]
    return np.array(errors), CAMERA.focal_px * np.array([one.bearing_sigma_rad or 0 for one, _ in results])


@pytest.mark.parametrize(
    "scenario",
    [
        FarScenario(24, stars=20, target_drift_px=0),
        FarScenario(24, stars=20, star_drift_px=0, roll_px=0, target_drift_px=1.5),
        FarScenario(24, stars=20, star_drift_px=12, roll_px=4, jitter_px=2),
        FarScenario(24, stars=20, earth=0.3),
        FarScenario(24, stars=20, hot_pixels=80, cosmic_rays=10),
    ],
    ids=["pointed", "inertial", "fast", "earth", "defects"],
)
def test_three_pixels_of_tango_are_told_from_the_stars(bundle, renderer, far_range, scenario):
    frames = far_frames(renderer, CAMERA, scenario, 1)
    errors, sigmas = errors_and_sigmas(bundle, frames, lambda frame: far_range(frame, NOTHING, None))
    assert np.mean(errors[12:] < 1.5) >= 0.9
    assert not (errors > 3 * sigmas).any()
    assert sigmas.max() < 1


@pytest.mark.parametrize(
    ("scenario", "demosaiced"),
    [
        (FarScenario(), False),
        (FarScenario(star_drift_px=0.3, hot_pixels=80), False),
        (FarScenario(star_drift_px=0, roll_px=3, earth=0.4), False),
        (FarScenario(hot_pixels=1), True),
        (FarScenario(stars=1, hot_pixels=80), True),
    ],
)
def test_stars_and_hot_pixels_alone_give_no_bearing(far_range, scenario, demosaiced):
    for time_s, image, _ in far_frames(None, CAMERA, scenario, 1):
        frame = Frame(cv2.GaussianBlur(image, (3, 3), 0) if demosaiced else image, CAMERA, time_s)
        assert far_range(frame, NOTHING, None) is NOTHING


def test_the_estimator_keeps_a_bearing_from_a_pose_down_to_a_point(bundle, renderer, estimator):
    frames = far_frames(renderer, CAMERA, FarScenario(12, size_px=(80, 4), stars=20), 1)
    errors, sigmas = errors_and_sigmas(
        bundle, frames, lambda frame: estimator.estimate(frame.image, CAMERA, frame.stamp_s)
    )
    assert (errors < 4 * sigmas + 1).all()
    assert errors[-1] < 1.5


def test_centroids_are_within_a_fifth_of_a_pixel():
    truth = drifted(3)
    found = CAMERA.project(extract_sources(spots(0, truth), FarRangeConfig())["ray"])
    assert found[found[:, 0].argsort()] == pytest.approx(truth, abs=0.2)


def test_the_target_is_kept_when_it_stops_and_when_the_stars_go(far_range):
    for index in range(40):
        stars = drifted(min(index, 12))[: 8 * (index < 30)]
        result = far_range(spots(index, stars, SPOT), NOTHING, None)
        assert index < 10 or error_px(result, ray(SPOT)) < 0.5


def test_a_passing_star_does_not_take_the_track_away(far_range):
    errors = []
    for index in range(40):
        frame = spots(index, drifted(index), SPOT + (index - 24) * np.array([1.2, 0.4]), SPOT)
        errors.append(error_px(far_range(frame, NOTHING, None), ray(SPOT)))
    assert np.nanmax(errors) < 1
    assert np.isfinite(errors[12:16] + errors[-5:]).all()


def test_a_hot_pixel_on_the_target_neither_hides_nor_shifts_it(far_range):
    for index in range(24):
        result = far_range(spots(index, drifted(index), SPOT, hot=[(217, 271)]), NOTHING, None)
    assert error_px(result, ray(SPOT)) < 0.3


def test_an_eclipsed_target_gives_no_bearing_until_it_is_back(far_range):
    for index in range(20):
        lit = not 12 <= index < 16
        result = far_range(spots(index, drifted(index), *[SPOT] * lit), NOTHING, None)
        if index >= 10 and index != 16:
            assert (result.bearing is not None) == lit


def test_two_glints_give_one_bearing_between_them(far_range):
    for index in range(14):
        result = far_range(spots(index, drifted(index), SPOT + np.array([[-8, 0], [8, 0]])), NOTHING, None)
    assert error_px(result, ray(SPOT)) < 0.5
    assert result.bearing_sigma_rad * CAMERA.focal_px > 2


@pytest.mark.parametrize("with_prior", [False, True])
def test_of_two_moving_objects_only_a_prior_chooses(bundle, far_range, with_prior):
    prior = prior_at(bundle, SPOT + 20, 15) if with_prior else None
    for index in range(14):
        result = far_range(spots(index, drifted(index), SPOT, (400, 280)), NOTHING, prior)
    assert error_px(result, ray(SPOT)) < 0.5 if with_prior else result is NOTHING


@pytest.mark.parametrize(
    ("sigma_px", "hot", "found"), [(1, False, True), (1, True, False), (8, False, False)]
)
def test_a_tight_prior_names_a_source_that_does_not_move(bundle, far_range, sigma_px, hot, found):
    for index in range(8):
        frame = spots(index, STARS, hot=[SPOT.astype(int)]) if hot else spots(index, STARS, SPOT)
        result = far_range(frame, NOTHING, prior_at(bundle, SPOT + 2, sigma_px))
    assert error_px(result, ray(SPOT)) < 0.5 if found else result is NOTHING


def test_a_star_that_crosses_the_prior_is_not_taken(bundle, far_range):
    for index in range(16):
        prior = prior_at(bundle, drifted(8)[3], 1)
        assert far_range(spots(index, drifted(index)), NOTHING, prior) is NOTHING


def test_the_detectors_bearing_to_a_star_is_withdrawn_except_in_a_still(far_range):
    frame = spots(0, STARS, flux=200)
    mistaken = Rejection(Status.TOO_SMALL, "small", ray(STARS[3]), bearing_sigma_rad=1e-3)
    assert far_range(replace(frame, stamp_s=None), mistaken, None) is mistaken
    result = far_range(frame, mistaken, None)
    assert (result.status, result.bearing, result.bearing_sigma_rad) == (Status.NO_TARGET, None, None)


@pytest.mark.parametrize(("stamp_s", "found"), [(1.0, True), (60.0, False), (0.0, False)])
def test_a_pose_hands_over_in_the_next_frame_of_its_sequence(bundle, renderer, far_range, stamp_s, found):
    _, image, truth = next(far_frames(renderer, CAMERA, FarScenario(size_px=(30, 30)), 2))
    estimate = Estimate(truth, np.eye(6), np.eye(6), unit(truth.apply(bundle.centre)))
    for time_s in (0.25, 0.5):
        assert far_range(Frame(image, CAMERA, time_s), estimate, None) is estimate
    result = far_range(Frame(image, CAMERA, stamp_s), NOTHING, None)
    assert error_px(result, estimate.bearing) < 8 if found else result is NOTHING


@pytest.mark.parametrize("shape", [(32, 32), (33, 701), (301, 403)])
def test_any_image_is_taken_and_the_work_is_bounded(far_range, shape):
    rng, camera = np.random.default_rng(0), Camera.pinhole(*shape[::-1], 500)
    images = [
        rng.integers(256, size=shape),
        255 * (rng.random(shape) < 0.005),
        np.zeros(shape),
        np.full(shape, 255),
    ]
    for index, image in enumerate(np.repeat(images, 3, axis=0).astype(np.uint8)):
        frame = Frame(image, camera, index // 2)
        assert len(extract_sources(frame, FarRangeConfig())) <= FarRangeConfig().max_sources
        assert far_range(frame, NOTHING, Prior(Pose.identity(), np.zeros((6, 6)))) is NOTHING
