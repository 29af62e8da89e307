"""Reading a nav_msgs/Odometry, whether rclpy or a bag gives it."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from satpose_ros.formats.ros_messages import message_to_pose
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import InitialGuess

GUESS_TOPIC = "initial_guess"


def pose_twist_sigmas(message: Any) -> tuple[Pose, np.ndarray, np.ndarray]:
    """The twelve sigmas are the pose's, then the twist's."""
    rates = message.twist.twist
    twist = np.ravel([[one.x, one.y, one.z] for one in (rates.linear, rates.angular)])
    variances = np.append(message.pose.covariance[::7], message.twist.covariance[::7])
    return message_to_pose(message), twist, np.sqrt(variances)


def message_to_guess(message: Any, time_s: float, output_frame: str | None) -> InitialGuess:
    """An empty frame means `output_frame`. Raises ValueError if there is neither, or if the pose is none."""
    if not (frame_id := message.header.frame_id or output_frame):
        raise ValueError("it names no frame")
    pose, linear = message_to_pose(message), message.twist.twist.linear
    of_position, of_velocity = (
        np.reshape(one.covariance, (6, 6))[:3, :3] for one in (message.pose, message.twist)
    )
    # The twist is along the child's axes.
    velocity = pose.rotation @ [linear.x, linear.y, linear.z]
    covariance = block_diag(of_position, pose.rotation @ of_velocity @ pose.rotation.T)
    return InitialGuess(time_s, pose.position, velocity, covariance, frame_id)
