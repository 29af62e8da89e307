import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from checks import assert_pose_near
from command_line import records
from recordings import Recorder, record_flight
from satpose_ros import Pose
from satpose_ros.evaluation.overlay import draw_overlay
from satpose_ros.formats.calibration import write_camera
from satpose_ros.formats.images import write_image


def statuses(done):
    return [record["status"] for record in records(done)]


def test_mirrored_stills_are_one_set_and_none_gets_a_pose(run, data_folder, frames, tmp_path):
    files = [tmp_path / f"{index}.bmp" for index in range(len(frames))]
    for file, (image, _) in zip(files, frames, strict=True):
        write_image(file, cv2.flip(image, 1))
    done = run("estimate", data_folder, *files, "--camera", data_folder / "camera.json")
    assert [status == "ok" for status in statuses(done)] == [True] * 4 + [False] * 4
    # A mirrored frame may be rejected for its own sake before the set shows the cause.
    assert statuses(done)[-1] == "bad_calibration"
    assert "mirrored" in done.stderr


def test_an_off_centre_sensor_needs_its_option(run, camera, frames, tmp_path):
    image, truth = frames[0]
    write_image(tmp_path / "a.png", np.pad(image, ((0, 0), (0, 400))))
    write_camera(tmp_path / "camera.json", replace(camera, width=camera.width + 400))
    assert "about 960x600" in run("estimate", tmp_path).stderr
    (record,) = records(run("estimate", tmp_path, "--allow-off-centre"))
    assert_pose_near(Pose.from_quaternion(record["orientation"], record["position"]), truth)


def test_a_frozen_camera_needs_its_option(run, camera, frames, tmp_path):
    image, truth = frames[0]
    noisy = np.clip(image + np.random.default_rng(0).normal(8, 2, image.shape), 0, 255).astype(np.uint8)
    bag = record_flight(tmp_path, camera, [(noisy, truth)] * 6)
    assert statuses(run("estimate", bag))[-1] == "bad_image"
    assert json.loads(run("evaluate", bag, "--allow-repeats", "--json").stdout)["accepted"] == 6


def test_the_settings_reach_the_estimator(run, data_folder):
    command = "estimate", data_folder / "images" / "img000001.jpg"
    (record,) = records(run(*command, "--scale-sigma", 0.1))
    assert record["covariance"][14] ** 0.5 == pytest.approx(0.1 * record["position"][2], rel=0.2)
    assert "min_confidence" in run(*command, "--min-confidence", 90).stderr


def test_a_right_image_is_scored_and_drawn_in_the_left_cameras_frame(
    run, camera, frames, estimator, tmp_path
):
    (image, truth), left_from_right = frames[0], Pose(np.eye(3), np.array([0.9, 0, 0]))
    with Recorder(tmp_path) as bag:
        bag.info(0, camera, p=camera.matrix @ np.column_stack([np.eye(3), -left_from_right.position]))
        bag.image(0, cv2.undistort(image, camera.matrix, camera.distortion), "/camera/image_rect")
        bag.pose(0, (left_from_right @ truth).numbers)
    left, own = (
        json.loads(run("evaluate", bag.path, "--json", *more).stdout)
        for more in ([], ["--stereo-frame", "own"])
    )
    assert left["position_median_percent"] < 2 < own["position_median_percent"]
    assert left["detector"]["mean_iou"] > 0.7
    plain, shifted = (
        draw_overlay(image, one, estimator.estimate(image, one), estimator.bundle.edges)[34:]
        for one in (camera, replace(camera, frame_from_optical=left_from_right))
    )
    assert np.mean(plain != shifted) < 1e-4
