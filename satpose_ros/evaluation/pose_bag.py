"""A run as a ROS 2 bag in one MCAP file, with the node's own topics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mcap.writer import Writer

from satpose_ros.estimation.results import Estimate, Frame, Rejection
from satpose_ros.evaluation.overlay import draw_overlay
from satpose_ros.evaluation.runs import Step
from satpose_ros.formats import bag_messages as build
from satpose_ros.geometry.edges import EdgeModel


@contextmanager
def pose_bag(path: Path, edges: EdgeModel) -> Iterator[Callable[[Step], None]]:
    with path.open("wb") as file:
        writer, channels, indices = Writer(file), {}, count()
        writer.start(profile="ros2", library="satpose_ros")

        def write(step: Step) -> None:
            index = next(indices)
            stamp_ns = index * 10**9 if step.record.stamp_ns is None else max(step.record.stamp_ns, 0)
            for topic, message in _messages(step, stamp_ns, edges):
                kind = message.__msgtype__
                if topic not in channels:
                    definition = build.TYPES.generate_msgdef(kind, ros_version=2)[0].encode()
                    schema = writer.register_schema(kind, "ros2msg", definition)
                    channels[topic] = writer.register_channel(
                        topic, "cdr", schema, {"offered_qos_profiles": ""}
                    )
                writer.add_message(
                    channels[topic], stamp_ns, bytes(build.TYPES.serialize_cdr(message, kind)), stamp_ns
                )

        try:
            yield write
        finally:
            writer.finish()


def _messages(step: Step, stamp_ns: int, edges: EdgeModel) -> Iterator[tuple[str, Any]]:
    result, frame = step.result, step.record.frame
    header = build.header(stamp_ns, step.record.frame_id)
    facts: dict[str, object] = (
        {"detail": result.detail}
        if isinstance(result, Rejection)
        else {"ambiguous": result.ambiguous, "confidence": result.confidence, "track_id": result.track_id}
    )
    if isinstance(result, Estimate) and result.joints:
        facts |= result.joint_values
        known, in_target = result.known_joints_rad, build.header(stamp_ns, "target")
        columns = list(known), np.array(list(known.values())), np.zeros(0), np.zeros(0)
        yield "/satpose/joint_states", build.new("sensor_msgs/JointState", in_target, *columns)
    if result.bearing is not None:
        facts |= {"bearing": result.bearing.tolist(), "bearing_sigma_rad": result.bearing_sigma_rad}
        direction = build.vector(result.bearing)
        yield "/satpose/bearing", build.new("geometry_msgs/Vector3Stamped", header, direction)
    values = [build.new("diagnostic_msgs/KeyValue", key, str(value)) for key, value in facts.items()]
    status = build.new(
        "diagnostic_msgs/DiagnosticStatus",
        result.status.level,
        "/satpose",
        result.status.value,
        header.frame_id,
        values,
    )
    yield "/satpose/status", build.new("diagnostic_msgs/DiagnosticArray", header, [status])
    if isinstance(result, Estimate):
        yield "/satpose/pose", build.new("geometry_msgs/PoseStamped", header, build.pose(result.pose))
        uncertain = build.pose_with_covariance(result.pose, result.covariance)
        yield (
            "/satpose/pose_with_covariance",
            build.new("geometry_msgs/PoseWithCovarianceStamped", header, uncertain),
        )
        yield "/tf", build.transforms(header, {"target": result.pose})
    if step.filtered and (solution := step.filtered.solution):
        state = solution.pose, solution.covariance, solution.twist, solution.twist_covariance
        yield "/odometry", build.odometry(build.header(stamp_ns, step.filtered.frame_id), "target", *state)
    if isinstance(frame, Frame):
        jpeg = cv2.imencode(".jpg", draw_overlay(frame.image, frame.camera, result, edges)[..., ::-1])[1]
        yield (
            "/satpose/overlay/compressed",
            build.new("sensor_msgs/CompressedImage", header, "jpeg", jpeg.ravel()),
        )
