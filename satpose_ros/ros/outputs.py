"""What the pose node publishes for each frame."""

import json

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Estimate, Frame, Rejection, Result, best_guess
from satpose_ros.evaluation.overlay import draw_overlay
from satpose_ros.geometry.covariance import over_branches, shift_covariance
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import Measurement
from satpose_ros.ros import messages
from satpose_ros.ros.measurement_message import measurement_to_message
from satpose_ros.ros.parameters import PoseParameters


class Outputs:
    def __init__(self, node: Node, settings: PoseParameters) -> None:
        self._name, self._target_frame = node.get_fully_qualified_name(), settings.target_frame
        self._camera_from_base = (
            Pose.from_numbers(settings.camera_mounting).inverse() if settings.base_frame else None
        )
        self._dock = Pose.from_numbers(settings.dock_frame) if any(settings.dock_frame) else None
        # First, so that a filter which discovers the plain topics knows of this one already.
        self._measurement = messages.publisher(node, DiagnosticArray, "~/measurement")
        self._dock_pose = messages.publisher(node, PoseWithCovarianceStamped, "~/dock_pose")
        self._pose = messages.publisher(node, PoseStamped, "~/pose")
        self._with_covariance = messages.publisher(node, PoseWithCovarianceStamped, "~/pose_with_covariance")
        self._camera_pose = messages.publisher(node, PoseWithCovarianceStamped, "~/camera_pose")
        self._joint_states = messages.publisher(node, JointState, "~/joint_states")
        self._bearing = messages.publisher(node, Vector3Stamped, "~/bearing")
        self._status = messages.publisher(node, DiagnosticArray, "~/status")
        self._overlay = messages.publisher(node, Image, "~/overlay", 2)
        self._tf_type = _tf_message_type() if settings.publish_tf else None
        self._tf = messages.publisher(node, self._tf_type, "/tf", 100) if self._tf_type else None

    def publish_measurement(self, header: Header, measured: Measurement | None) -> None:
        if self._measurement.get_subscription_count():
            self._measurement.publish(measurement_to_message(header, measured))

    def publish(self, header: Header, result: Result, facts: dict[str, object]) -> None:
        if isinstance(result, Estimate):
            pose, inverse = result.pose, result.inverted(self._camera_from_base)
            self._pose.publish(messages.pose_to_message(header, pose))
            self._with_covariance.publish(messages.covariance_to_message(header, pose, result.covariance))
            in_target = Header(stamp=header.stamp, frame_id=self._target_frame)
            self._camera_pose.publish(messages.covariance_to_message(in_target, *inverse))
            if result.joints:
                known = result.known_joints_rad
                self._joint_states.publish(
                    JointState(header=in_target, name=list(known), position=list(known.values()))
                )
            if self._dock:
                self._dock_pose.publish(
                    messages.covariance_to_message(header, *_dock_pose(result, self._dock))
                )
            if self._tf and self._tf_type:
                transform = messages.transform_to_message(header, self._target_frame, pose)
                self._tf.publish(self._tf_type(transforms=[transform]))
        if result.bearing is not None:
            self._bearing.publish(messages.vector_to_message(header, result.bearing))
        guess = best_guess(result)
        status = DiagnosticStatus(
            level=bytes([result.status.level]),
            name=self._name,
            message=result.status.value,
            hardware_id=header.frame_id,
            values=messages.to_key_values({**_summary(result), **facts, **(guess.evidence if guess else {})}),
        )
        self._status.publish(DiagnosticArray(header=header, status=[status]))

    def publish_overlay(self, header: Header, frame: Frame, result: Result, edges: EdgeModel) -> None:
        if self._overlay.get_subscription_count():
            self._overlay.publish(
                messages.image_to_message(header, draw_overlay(frame.image, frame.camera, result, edges))
            )


def _summary(result: Result) -> dict[str, object]:
    values: dict[str, object]
    if isinstance(result, Rejection):
        values = {"detail": result.detail}
    else:
        values = {"ambiguous": result.ambiguous, "confidence": result.confidence, "track_id": result.track_id}
        values |= result.joint_values
    if result.bearing is not None:
        values |= {
            "bearing": json.dumps(result.bearing.round(8).tolist()),
            "bearing_sigma_rad": result.bearing_sigma_rad,
        }
    return values


def _dock_pose(estimate: Estimate, target_from_dock: Pose) -> tuple[Pose, np.ndarray]:
    dock, *others = (pose @ target_from_dock for pose in (estimate.pose, *estimate.look_alikes))
    covariance = shift_covariance(dock.position - estimate.pose.position, estimate.on_its_branch().covariance)
    return dock, over_branches(dock, covariance, others)


def _tf_message_type() -> type:
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError as error:
        raise SatposeError(
            "publish_tf needs tf2_msgs, which ROS's wheels lack. In the checkout, run: make tf2_msgs"
        ) from error
    return TFMessage
