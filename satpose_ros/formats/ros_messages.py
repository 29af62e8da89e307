"""Frames from ROS messages, whether rclpy or a bag gives them. The node and the command line share this."""

from functools import lru_cache
from typing import Any

import numpy as np

from satpose_ros.estimation.results import Frame, Rejection, Status
from satpose_ros.formats.calibration import Calibration, binned
from satpose_ros.formats.encodings import decode_raw
from satpose_ros.formats.images import decode_image
from satpose_ros.formats.stereo import StereoFrame, in_named_frame
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose


def stamp_to_ns(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def stamp_to_seconds(stamp: Any) -> float:
    return stamp_to_ns(stamp) / 1e9


def is_rectified(image_topic: str) -> bool:
    return image_topic.removesuffix("/compressed").rpartition("/")[2].startswith("image_rect")


def info_topic_beside(image_topic: str) -> str:
    """As in image_transport."""
    return topic_beside(image_topic, "camera_info")


def topic_beside(image_topic: str, name: str) -> str:
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}{name}"


def info_to_camera(info: Any, rectified: bool, stereo_frame: StereoFrame = "auto") -> Camera | Rejection:
    """With `auto`, each image's own header settles a stereo camera's frame, in `message_to_frame`."""
    # ROS 1 names these in capitals.
    names = "kdpr" if hasattr(info, "k") else "KDPR"
    arrays = tuple(np.asarray(getattr(info, name), float).tobytes() for name in names)
    whole, binning = (
        (info.width, info.height, info.distortion_model, *arrays),
        (info.binning_x, info.binning_y),
    )
    region = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    try:
        camera = _camera(whole, binning, region, rectified, stereo_frame)
    except ValueError as error:
        return Rejection(Status.BAD_CALIBRATION, f"camera_info: {error}")
    return in_named_frame(camera, info.header.frame_id, quiet=True)


@lru_cache(maxsize=8)
def _camera(
    whole: tuple[Any, ...],
    binning: tuple[int, int],
    region: tuple[int, int, int, int],
    rectified: bool,
    stereo_frame: StereoFrame,
) -> Camera:
    """Drivers repeat the calibration with each image, and a known camera has its lens worked out already."""
    width, height, model, *arrays = whole
    k, d, p, r = (np.frombuffer(one).copy() for one in arrays)
    return binned(
        Calibration(width, height, k, model, d, p, r).camera(rectified, stereo_frame), binning, region
    )


def message_to_frame(message: Any, camera: Camera | Rejection) -> Frame | Rejection:
    """`message` is an Image or a CompressedImage."""
    if isinstance(camera, Rejection):
        return camera
    try:
        if hasattr(message, "format"):
            image = decode_image(message.data)
        else:
            size = message.width, message.height, message.step
            image = decode_raw(message.data, message.encoding, *size, bool(message.is_bigendian))
    except ValueError as error:
        return Rejection(Status.BAD_IMAGE, str(error))
    return Frame(
        image, in_named_frame(camera, message.header.frame_id), stamp_to_seconds(message.header.stamp)
    )


def imu_reading(message: Any) -> tuple[list[float], list[float] | None, float] | None:
    """An Imu's angular velocity, its acceleration, and the former's variance. None if it has no gyro."""
    rate, force = message.angular_velocity, message.linear_acceleration
    # A covariance that starts with -1 marks a quantity which the IMU does not give.
    variances = message.angular_velocity_covariance[::4].tolist()
    felt = None if message.linear_acceleration_covariance[0] == -1 else [force.x, force.y, force.z]
    return None if variances[0] == -1 else ([rate.x, rate.y, rate.z], felt, max(variances))


def pose_numbers(message: Any) -> list[float]:
    """x, y, z, then the quaternion, of a Pose or a Transform, or of any message that wraps one."""
    while inner := getattr(message, "pose", None) or getattr(message, "transform", None):
        message = inner
    is_pose = hasattr(message, "position")
    shift, turn = (
        (message.position, message.orientation) if is_pose else (message.translation, message.rotation)
    )
    return [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]


def message_to_pose(message: Any) -> Pose:
    return Pose.from_numbers(pose_numbers(message))
