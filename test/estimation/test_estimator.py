import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from checks import assert_found
from satpose_ros import Camera, Estimate, Estimator, Pose, Status
from satpose_ros.estimation.config import Config, MirrorConfig, ReasonConfig
from satpose_ros.formats.calibration import binned
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import turn_z_toward, unit
from satpose_ros.runtime.cpu import CpuEngine


def test_each_frame_gets_its_pose_inside_its_covariance(estimator, frames, camera):
    for image, truth in frames:
        result = estimator.estimate(image, camera)
        assert_found(result, truth, degrees=1, percent=1)
        assert squared_distance(result.pose.step_to(truth), result.covariance) < REGION_95
        assert np.array_equal(result.covariance, result.covariance.T)
        assert np.linalg.eigvalsh(result.covariance - result.persistent_covariance).min() > 0
        assert result.bearing == pytest.approx(unit(truth.apply(estimator.bundle.centre)), abs=2e-3)


def test_one_image_always_gives_the_same_numbers(estimator, frames, camera):
    first, _, again = (estimator.estimate(frames[index][0], camera) for index in (0, 1, 0))
    assert np.array_equal(first.pose.position, again.pose.position)


def test_binning_leaves_the_pose_unchanged(estimator, frames, camera):
    image, truth = frames[0]
    half = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert_found(estimator.estimate(half, binned(camera, (2, 2), (0, 0, 0, 0))), truth)


@pytest.mark.parametrize(
    ("distortion", "fisheye"), [([-0.3, 0.1, 0.002, 0.001, 0], False), ([0.02, 0, 0, 0], True)]
)
def test_a_target_in_the_corner_of_a_wide_lens_is_placed_right(
    estimator, frames, camera, distortion, fisheye
):
    image, truth = frames[0]
    wide = replace(Camera.pinhole(1400, 1000, 1100), distortion=np.array(distortion, float), fisheye=fisheye)
    turn = Pose(turn_z_toward(np.array([0.4, 0.25, 1])) @ turn_z_toward(truth.position).T, np.zeros(3))
    pixels = np.indices((1000, 1400))[::-1].reshape(2, -1).T.astype(float)
    source = camera.project(turn.inverse().apply(wide.rays(pixels))).reshape(1000, 1400, 2).astype(np.float32)
    assert_found(estimator.estimate(cv2.remap(image, source, None, cv2.INTER_LINEAR), wide), turn @ truth)


def test_a_target_partly_out_of_frame_is_found(estimator, frames, camera):
    image, truth = frames[0]
    across = camera.project(truth.apply(estimator.bundle.main_body))[:, 0]
    width = int(across.max() - 0.25 * np.ptp(across))
    assert_found(estimator.estimate(image[:, :width], camera.window(0, 0, width, camera.height)), truth)


@pytest.mark.parametrize("mean", [0, 20, 255])
@pytest.mark.parametrize("noise", [0, 4, 60])
def test_an_empty_frame_has_no_target(estimator, camera, mean, noise):
    image = (
        np.random.default_rng(0)
        .normal(mean, noise, (camera.height, camera.width))
        .clip(0, 255)
        .astype(np.uint8)
    )
    result = estimator.estimate(image, camera)
    assert (result.status, result.bearing) == (Status.NO_TARGET, None)


def test_a_size_that_disagrees_with_the_calibration_gives_both(estimator, frames, camera):
    result = estimator.estimate(frames[0][0][::2, ::2], camera)
    assert result.status == Status.BAD_CALIBRATION
    assert "480x300" in result.detail
    assert "960x600" in result.detail


@pytest.mark.parametrize("image", [np.zeros((600, 960, 3), np.uint8), np.zeros((600, 960))])
def test_anything_but_8_bit_grey_is_a_bad_image(estimator, camera, image):
    assert estimator.estimate(image, camera).status == Status.BAD_IMAGE


def test_a_target_of_a_few_dozen_pixels_that_gets_no_pose_is_too_small_and_has_a_bearing(
    bundle, frames, camera
):
    image, truth = frames[0]
    zoom = 36 * truth.range_m / (camera.focal_px * bundle.diameter_m)
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    result = Estimator(bundle, "cpu", min_confidence=1).estimate(
        small, camera.window(0, 0, *small.shape[::-1], zoom)
    )
    assert result.status == Status.TOO_SMALL
    error_rad = np.linalg.norm(result.bearing - unit(truth.apply(bundle.centre)))
    assert error_rad < 3 * result.bearing_sigma_rad < bundle.diameter_m / truth.range_m


def test_a_frame_without_a_pose_has_a_bounded_cost(bundle, frames, camera, monkeypatch):
    # No region is good enough to end the search.
    config = Config(mirror=MirrorConfig(max_views=0), reasons=ReasonConfig(seen_score=1))
    estimator, passes, run = Estimator(bundle, "cpu", config=config, min_confidence=1), [], CpuEngine.run
    monkeypatch.setattr(
        CpuEngine, "run", lambda engine, batch: passes.append(batch.size) or run(engine, batch)
    )
    crowd = np.block([[frames[0][0], frames[1][0]], [frames[2][0], frames[3][0]]])[::2, ::2]
    assert not isinstance(estimator.estimate(crowd, camera), Estimate)
    assert 4 <= len(passes) <= Config().regions.max_forward_passes


def test_the_estimator_loads_no_ros_torch_or_opengl():
    code = "import sys, satpose_ros; satpose_ros.Estimator(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"rclpy", "torch", "moderngl", "trimesh"}
