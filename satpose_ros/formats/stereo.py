"""The frame that a stereo camera's poses are given in.

CameraInfo.msg puts both images of a pair in the left camera's frame: a point X there is `R X + t` in a
rectified image's own, where P is `K' [I | t]`. Some drivers give each camera a frame of its own instead, and
fill in t all the same. Only the frame's name tells them apart.
"""

import logging
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose

StereoFrame = Literal["auto", "left", "own", "rectified"]
STEREO_FRAME_HELP = (
    "What a stereo image's frame_id names: the left camera's optical frame (left), this camera's (own), or "
    "this camera's after rectification (rectified). With auto, the name decides between left and own."
)
_LEFT_NAME = re.compile(r"(?<![a-z])left|Left|LEFT|infra1|fisheye1|cam0")
_RIGHT_NAME = re.compile(r"(?<![a-z])right|Right|RIGHT|infra2|fisheye2|cam1")


@dataclass(frozen=True, eq=False, kw_only=True)
class _SecondCamera(Camera):
    """A camera with a baseline, whose frame is left to the name in each image's header."""

    own_from_optical: Pose | None
    left_from_optical: Pose
    rectified: bool


def with_stereo_frame(
    camera: Camera, r: np.ndarray, p: np.ndarray, rectified: bool, stereo_frame: StereoFrame
) -> Camera:
    """Set `frame_from_optical` from CameraInfo's flat R and P. Zeros mean that they were not filled in."""
    has_baseline = p[3::4].any() and p[0] > 0 and p[5] > 0 and stereo_frame in ("auto", "left")
    if stereo_frame == "rectified":
        return camera if rectified else replace(camera, frame_from_optical=Pose(_rotation(r), np.zeros(3)))
    if not (rectified or has_baseline):
        return camera
    rectified_from_own = _rotation(r)
    rotation = rectified_from_own.T if rectified else np.eye(3)
    own_from_optical = None if np.allclose(rotation, np.eye(3), atol=1e-9) else Pose(rotation, np.zeros(3))
    camera = replace(camera, frame_from_optical=own_from_optical)
    if not has_baseline:
        return camera
    projection = p.reshape(3, 4)
    left_from_optical = Pose(
        rotation, -rectified_from_own.T @ np.linalg.solve(projection[:, :3], projection[:, 3])
    )
    if stereo_frame == "left":
        return replace(camera, frame_from_optical=left_from_optical)
    return _SecondCamera(
        **vars(camera),
        own_from_optical=own_from_optical,
        left_from_optical=left_from_optical,
        rectified=rectified,
    )


def in_named_frame(camera: Camera, frame_id: str | None, quiet: bool = False) -> Camera:
    """The camera for images whose header names `frame_id`. Stills and videos have none."""
    if not isinstance(camera, _SecondCamera):
        return camera
    # In right_arm/left_optical, the last word names the camera.
    left, right = (
        max((word.start() for word in name.finditer(frame_id or "")), default=-1)
        for name in (_LEFT_NAME, _RIGHT_NAME)
    )
    # A name that says neither follows CameraInfo.msg, where P describes the rectified image alone.
    is_left = left > right or (left == right and camera.rectified and frame_id is not None)
    if not quiet:
        _announce(frame_id or "the poses' frame", is_left, round(camera.left_from_optical.range_m, 3))
    return _placed(camera, is_left)


@lru_cache(maxsize=8)
def _placed(camera: _SecondCamera, is_left: bool) -> Camera:
    return replace(
        camera, frame_from_optical=camera.left_from_optical if is_left else camera.own_from_optical
    )


@lru_cache(maxsize=64)
def _announce(name: str, is_left: bool, baseline_m: float) -> None:
    assumed, other = ("the left camera's", "own") if is_left else ("this camera's own", "left")
    logging.getLogger(__name__).warning(
        f"P holds a stereo baseline of {baseline_m} m, and {name} is assumed to be {assumed} optical frame. "
        f"If it is not, set stereo_frame (--stereo-frame) to {other}"
    )


def _rotation(r: np.ndarray) -> np.ndarray:
    if not r.any():
        return np.eye(3)
    matrix = r.reshape(3, 3)
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-2) or np.linalg.det(matrix) < 0:
        raise ValueError("the rectification matrix R is not a rotation")
    return Rotation.from_matrix(matrix).as_matrix()
