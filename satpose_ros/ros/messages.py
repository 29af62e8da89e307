"""ROS messages from the package's own types. `formats.ros_messages` goes the other way."""

from collections.abc import Mapping

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped, Vector3Stamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSPolicyKind
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.solution import Solution


def publisher(node: Node, message_type: type, topic: str, depth: int = 10) -> Publisher:
    """Reliable, unless the user overrides its quality of service."""
    policies = [
        QoSPolicyKind.RELIABILITY,
        QoSPolicyKind.DURABILITY,
        QoSPolicyKind.DEPTH,
        QoSPolicyKind.HISTORY,
    ]
    return node.create_publisher(
        message_type, topic, depth, qos_overriding_options=QoSOverridingOptions(policies)
    )


def seconds_to_stamp(seconds: float) -> Time:
    sec, nanosec = divmod(round(1e9 * seconds), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def image_to_message(header: Header, image: np.ndarray) -> Image:
    """An 8-bit image, grey or RGB."""
    height, width = image.shape[:2]
    encoding = "mono8" if image.ndim == 2 else "rgb8"
    message = Image(header=header, height=height, width=width, encoding=encoding, step=image[0].size)
    # Assigning to `data` checks each byte in Python.
    message.data.frombytes(image.tobytes())
    return message


def camera_to_info(header: Header, camera: Camera) -> CameraInfo:
    model = "rational_polynomial" if len(camera.distortion) >= 8 else "plumb_bob"
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="equidistant" if camera.fisheye else model,
        d=camera.distortion.tolist(),
        k=camera.matrix.ravel().tolist(),
        r=np.eye(3).ravel().tolist(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel().tolist(),
    )


def pose_to_message(header: Header, pose: Pose) -> PoseStamped:
    message = PoseStamped(header=header)
    position, turn = message.pose.position, message.pose.orientation
    position.x, position.y, position.z = pose.position.tolist()
    turn.x, turn.y, turn.z, turn.w = pose.quaternion.tolist()
    return message


def transform_to_message(header: Header, child_frame: str, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child_frame)
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = pose.numbers
    return message


def covariance_to_message(header: Header, pose: Pose, covariance: np.ndarray) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped(header=header)
    message.pose.pose = pose_to_message(header, pose).pose
    message.pose.covariance = covariance.ravel().tolist()
    return message


def odometry_to_message(
    header: Header, child_frame: str, solution: Solution, covariance: np.ndarray
) -> Odometry:
    message = Odometry(header=header, child_frame_id=child_frame)
    message.pose = covariance_to_message(header, solution.pose, covariance).pose
    linear, angular = message.twist.twist.linear, message.twist.twist.angular
    linear.x, linear.y, linear.z, angular.x, angular.y, angular.z = solution.twist.tolist()
    message.twist.covariance = solution.twist_covariance.ravel().tolist()
    return message


def vector_to_message(header: Header, vector: np.ndarray) -> Vector3Stamped:
    message = Vector3Stamped(header=header)
    message.vector.x, message.vector.y, message.vector.z = vector.tolist()
    return message


def to_key_values(values: Mapping[str, object]) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=f"{value:.4g}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]
