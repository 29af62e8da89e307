"""One source of poses, as the filter node hears it and answers it."""

from collections.abc import Callable

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, Vector3Stamped
from rclpy.node import Node
from std_msgs.msg import Header

from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import BearingMeasurement, Measurement, PoseMeasurement
from satpose_ros.navigation.solution import Solution
from satpose_ros.ros.measurement_message import message_to_measurement
from satpose_ros.ros.messages import covariance_to_message, publisher
from satpose_ros.ros.subscriptions import MatchingSubscription

_PLAIN = "pose_with_covariance"
_DEPTH = 200
# A bearing this near a pose in time is of the same frame, or adds nothing to it.
_BESIDE_A_POSE_S = 0.5


class PoseSource:
    """A pose node's `measurement` says more than its plain topics, and stands in for them.

    `frame_id` is the camera's, once it has been heard.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        bearing_sigma_rad: float,
        on_measurement: Callable[[Measurement], None],
        on_malformed: Callable[[], None],
    ) -> None:
        self._node, self._bearing_sigma_rad = node, bearing_sigma_rad
        self._on_measurement, self._on_malformed = on_measurement, on_malformed
        self.topic, self.frame_id = node.resolve_topic_name(f"{name}/{_PLAIN}"), ""
        self._pose_s, self._full, self._prior = -np.inf, None, None
        # The other topics lie beside the poses, wherever those are remapped, unless they are renamed too.
        folder, _, leaf = self.topic.rpartition("/")
        if leaf == _PLAIN:
            self._full = MatchingSubscription(
                node, DiagnosticArray, f"{folder}/measurement", self._on_full, _DEPTH
            )
            self._prior = publisher(node, PoseWithCovarianceStamped, f"{folder}/prior")
        MatchingSubscription(node, PoseWithCovarianceStamped, f"{name}/{_PLAIN}", self._on_pose, _DEPTH)
        if self._full:
            MatchingSubscription(node, Vector3Stamped, f"{folder}/bearing", self._on_bearing, _DEPTH)

    def publish_prior(self, stamp: Time, solution: Solution, output_from_camera: Pose | None) -> None:
        if self._prior and output_from_camera and self._prior.get_subscription_count():
            header = Header(stamp=stamp, frame_id=self.frame_id)
            self._prior.publish(covariance_to_message(header, *solution.as_prior(output_from_camera)))

    def _has_full(self) -> bool:
        count = self._node.count_publishers
        return bool(self._full and count(self._full.topic) >= max(count(self.topic), 1))

    def _on_full(self, message: DiagnosticArray) -> None:
        try:
            measured = message_to_measurement(message)
        except ValueError:
            self._on_malformed()
            return
        self.frame_id = message.header.frame_id
        if measured:
            self._hand_on(measured)

    def _on_pose(self, message: PoseWithCovarianceStamped) -> None:
        if self._has_full():
            return
        try:
            pose, covariance = message_to_pose(message), np.reshape(message.pose.covariance, (6, 6))
        except ValueError:
            self._on_malformed()
            return
        self.frame_id, time_s = message.header.frame_id, stamp_to_seconds(message.header.stamp)
        self._hand_on(PoseMeasurement(time_s, pose, covariance, frame_id=self.frame_id))

    def _on_bearing(self, message: Vector3Stamped) -> None:
        time_s, vector = stamp_to_seconds(message.header.stamp), message.vector
        if not self._has_full() and abs(time_s - self._pose_s) > _BESIDE_A_POSE_S:
            bearing = np.array([vector.x, vector.y, vector.z])
            self._hand_on(
                BearingMeasurement(time_s, bearing, self._bearing_sigma_rad, message.header.frame_id)
            )

    def _hand_on(self, measured: Measurement) -> None:
        if isinstance(measured, PoseMeasurement):
            self._pose_s = measured.time_s
        self._on_measurement(measured)
