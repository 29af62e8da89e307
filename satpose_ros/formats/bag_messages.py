"""ROS 2 messages to write into a bag, built without ROS."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose

TYPES = get_typestore(Stores.ROS2_HUMBLE)


def new(kind: str, *fields: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(stamp_ns: int, frame_id: str) -> Any:
    return new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame_id)


def vector(values: np.ndarray) -> Any:
    return new("geometry_msgs/Vector3", *values)


def pose(value: Pose) -> Any:
    return new("geometry_msgs/Pose", new("geometry_msgs/Point", *value.position), _quaternion(value))


def pose_with_covariance(value: Pose, covariance: np.ndarray) -> Any:
    return new("geometry_msgs/PoseWithCovariance", pose(value), covariance.ravel())


def transforms(head: Any, children: Mapping[str, Pose]) -> Any:
    links = [
        new(
            "geometry_msgs/TransformStamped",
            head,
            child,
            new("geometry_msgs/Transform", vector(value.position), _quaternion(value)),
        )
        for child, value in children.items()
    ]
    return new("tf2_msgs/TFMessage", links)


def odometry(
    head: Any,
    child: str,
    value: Pose,
    covariance: np.ndarray,
    twist: np.ndarray,
    twist_covariance: np.ndarray,
) -> Any:
    rates = new("geometry_msgs/Twist", vector(twist[:3]), vector(twist[3:]))
    uncertain = new("geometry_msgs/TwistWithCovariance", rates, twist_covariance.ravel())
    return new("nav_msgs/Odometry", head, child, pose_with_covariance(value, covariance), uncertain)


def imu(head: Any, readings: np.ndarray, variances: np.ndarray) -> Any:
    """The gyro's three numbers, then the accelerometer's. A covariance of -1 says that it has no attitude."""
    attitude = new("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.diag([-1.0, 0, 0]).ravel()
    gyro, accelerometer = (
        (vector(readings[k : k + 3]), np.diag(variances[k : k + 3]).ravel()) for k in (0, 3)
    )
    return new("sensor_msgs/Imu", head, *attitude, *gyro, *accelerometer)


def mono_image(head: Any, image: np.ndarray) -> Any:
    return new("sensor_msgs/Image", head, *image.shape, "mono8", 0, image.shape[1], image.ravel())


def pinhole_info(head: Any, camera: Camera) -> Any:
    k, r, p = camera.matrix.ravel(), np.eye(3).ravel(), np.column_stack([camera.matrix, np.zeros(3)]).ravel()
    whole = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    size = camera.height, camera.width
    return new("sensor_msgs/CameraInfo", head, *size, "plumb_bob", np.zeros(5), k, r, p, 0, 0, whole)


def _quaternion(value: Pose) -> Any:
    return new("geometry_msgs/Quaternion", *value.quaternion)
