from dataclasses import replace

import cv2
import numpy as np
import pytest

from checks import assert_found
from satpose_ros import Estimator, Pose, Status
from satpose_ros.estimation.config import InputConfig
from satpose_ros.estimation.input_checks import FrozenCameraCheck
from satpose_ros.estimation.results import Frame


def frozen(images, camera, stamps=None):
    check = FrozenCameraCheck(InputConfig())
    return [
        bool(check(Frame(image, camera, stamp)))
        for image, stamp in zip(images, stamps or range(len(images)), strict=True)
    ]


def noisy(image, seed=0, sigma=1.0):
    return (
        (image + np.random.default_rng(seed).normal(0, sigma, image.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


@pytest.fixture(scope="module")
def clean():
    """A simulator's frame: flat faces on a smooth Earth."""
    image = cv2.resize(
        np.random.default_rng(0).integers(30, 200, (12, 20), np.uint8),
        (960, 600),
        interpolation=cv2.INTER_CUBIC,
    )
    return cv2.rectangle(image, (400, 200), (600, 400), 180, -1)


def test_a_frozen_camera_is_refused_until_it_thaws(bundle, estimator, frames, camera):
    image, truth = frames[0]
    results = [estimator.estimate(image, camera, 0.1 * index) for index in range(8)]
    assert [one.status for one in results] == [Status.OK] * 5 + [Status.BAD_IMAGE] * 3
    assert "frozen" in results[-1].detail
    assert_found(estimator.estimate(noisy(image), camera, 0.8), truth)
    allowing = Estimator(bundle, "cpu", allow_repeats=True)
    assert {allowing.estimate(image, camera, 0.1 * index).status for index in range(8)} == {Status.OK}


def test_a_driver_that_swaps_two_stale_buffers_is_frozen_too(clean, camera):
    assert frozen([noisy(clean, 1), noisy(clean, 2)] * 7, camera) == [False] * 10 + [True] * 4


def test_a_noise_free_still_scene_is_not_frozen(clean, camera):
    on_black = clean * (clean == 180)
    assert not any(frozen([clean] * 8, camera) + frozen([on_black] * 8, camera))


def test_stills_and_a_target_that_moves_over_fixed_noise_are_not_frozen(clean, camera):
    moving = [cv2.circle(noisy(clean), (100 + index, 30), 5, 255, -1) for index in range(8)]
    assert not any(frozen(moving, camera) + frozen([noisy(clean)] * 8, camera, [None] * 8))


@pytest.mark.parametrize("axis", [0, 1])
def test_mirrored_frames_are_refused_until_they_are_mended(estimator, frames, camera, axis):
    results = [estimator.estimate(np.flip(image, axis), camera) for image, _ in frames]
    assert {one.status for one in results[2:]} == {Status.BAD_CALIBRATION}
    assert Status.OK not in {one.status for one in results}
    assert "mirrored" in results[-1].detail
    for image, _ in frames:
        estimator.estimate(image, camera)
    assert_found(estimator.estimate(frames[0][0], camera), frames[0][1])


def test_a_mirrored_camera_that_keeps_one_view_gets_no_pose_until_it_is_mended(bundle, frames, camera):
    for image, truth in frames:
        estimator = Estimator(bundle, "cpu", allow_repeats=True)
        statuses = [estimator.estimate(np.fliplr(image), camera, index / 10).status for index in range(12)]
        assert Status.OK not in statuses
        mended = [estimator.estimate(image, camera, index / 10) for index in range(12, 24)]
        assert_found(mended[-1], truth)


def test_a_principal_point_far_off_centre_needs_a_setting(bundle, estimator, frames, camera):
    image, truth = frames[0]
    padded = np.pad(image, ((400, 0), (640, 0)))
    shifted = replace(
        camera, width=1600, height=1000, matrix=camera.matrix + np.outer([640, 400, 0], [0, 0, 1])
    )
    assert estimator.estimate(padded, shifted).status == Status.BAD_CALIBRATION
    assert_found(Estimator(bundle, "cpu", allow_off_centre=True).estimate(padded, shifted), truth)


def test_a_pose_and_its_covariance_are_in_the_frame_that_the_header_names(estimator, frames, camera):
    offset = Pose.identity().moved(np.array([0.3, 0, 0, 0, 0, np.pi / 2]))
    plain, moved = (
        estimator.estimate(frames[0][0], one) for one in (camera, replace(camera, frame_from_optical=offset))
    )
    assert moved.pose.numbers == pytest.approx((offset @ plain.pose).numbers)
    assert np.diag(moved.covariance) == pytest.approx(np.diag(plain.covariance)[[1, 0, 2, 4, 3, 5]])
