from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from camera_forms import FORMS
from satpose_ros import Camera
from satpose_ros.formats.ros_messages import info_to_camera, message_to_frame

CAMERA = Camera.pinhole(64, 48, 90)
R, T = Rotation.from_rotvec([0.01, -0.04, 0.02]).as_matrix(), np.array([-0.2, 0, 0])
POINTS = np.random.default_rng(0).uniform((-1, -1, 4), (1, 1, 6), (9, 3))


def seen(frame_id, rectified=True, stereo_frame="auto", info_frame_id=None):
    """Where the camera of an image with this frame_id puts POINTS, which are given in that frame."""
    image, info, _ = FORMS["mono8, padded"](np.zeros((48, 64), np.uint8), CAMERA)
    header = replace(image.header, frame_id=frame_id)
    p = (CAMERA.matrix @ np.column_stack([np.eye(3), T])).ravel()
    info = replace(info, header=replace(header, frame_id=info_frame_id or frame_id), r=R.ravel(), p=p)
    camera = message_to_frame(
        replace(image, header=header), info_to_camera(info, rectified, stereo_frame)
    ).camera
    return camera.project(
        camera.frame_from_optical.inverse().apply(POINTS) if camera.frame_from_optical else POINTS
    )


@pytest.mark.parametrize(
    ("arguments", "in_optical_frame"),
    [
        (["left_optical"], POINTS @ R.T + T),
        (["stereo_optical"], POINTS @ R.T + T),
        (["right_arm/left_optical"], POINTS @ R.T + T),
        (["zed_right_camera_optical_frame"], POINTS @ R.T),
        (["infra2_optical", True, "auto", "infra1_optical"], POINTS @ R.T),
        (["left_optical", True, "own"], POINTS @ R.T),
        (["right_optical", True, "left"], POINTS @ R.T + T),
        (["left_optical", True, "rectified"], POINTS),
        (["optical", False], POINTS),
        (["left_optical", False], POINTS + R.T @ T),
    ],
)
def test_a_point_in_the_headers_frame_lands_where_camera_info_says(arguments, in_optical_frame):
    assert seen(*arguments) == pytest.approx(CAMERA.project(in_optical_frame))


def test_the_assumption_is_stated_once(caplog):
    for _ in range(3):
        seen("mast_left")
    (line,) = caplog.messages
    assert "0.2 m, and mast_left is assumed to be the left camera's" in line
