"""A run as a ROS 2 bag in one MCAP file, with the node's own topics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import cv2
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore

from satpose_ros.estimation.results import Estimate, Frame, Rejection
from satpose_ros.evaluation.overlay import draw_overlay
from satpose_ros.evaluation.runs import Step
from satpose_ros.geometry.edges import EdgeModel

_TYPES = get_typestore(Stores.ROS2_HUMBLE)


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
                    definition = _TYPES.generate_msgdef(kind, ros_version=2)[0].encode()
                    schema = writer.register_schema(kind, "ros2msg", definition)
                    channels[topic] = writer.register_channel(
                        topic, "cdr", schema, {"offered_qos_profiles": ""}
                    )
                writer.add_message(
                    channels[topic], stamp_ns, bytes(_TYPES.serialize_cdr(message, kind)), stamp_ns
                )

        try:
            yield write
        finally:
            writer.finish()


def _messages(step: Step, stamp_ns: int, edges: EdgeModel) -> Iterator[tuple[str, Any]]:
    result, frame = step.result, step.record.frame
    header = _new(
        "std_msgs/Header", _new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), step.record.frame_id
    )
    facts: dict[str, object] = (
        {"detail": result.detail}
        if isinstance(result, Rejection)
        else {"ambiguous": result.ambiguous, "confidence": result.confidence, "track_id": result.track_id}
    )
    if result.bearing is not None:
        facts |= {"bearing": result.bearing.tolist(), "bearing_sigma_rad": result.bearing_sigma_rad}
        direction = _new("geometry_msgs/Vector3", *result.bearing)
        yield "/satpose/bearing", _new("geometry_msgs/Vector3Stamped", header, direction)
    values = [_new("diagnostic_msgs/KeyValue", key, str(value)) for key, value in facts.items()]
    status = _new(
        "diagnostic_msgs/DiagnosticStatus",
        result.status.level,
        "/satpose",
        result.status.value,
        header.frame_id,
        values,
    )
    yield "/satpose/status", _new("diagnostic_msgs/DiagnosticArray", header, [status])
    if isinstance(result, Estimate):
        position, turn = result.pose.position, _new("geometry_msgs/Quaternion", *result.pose.quaternion)
        pose = _new("geometry_msgs/Pose", _new("geometry_msgs/Point", *position), turn)
        yield "/satpose/pose", _new("geometry_msgs/PoseStamped", header, pose)
        uncertain = _new("geometry_msgs/PoseWithCovariance", pose, result.covariance.ravel())
        yield (
            "/satpose/pose_with_covariance",
            _new("geometry_msgs/PoseWithCovarianceStamped", header, uncertain),
        )
        transform = _new("geometry_msgs/Transform", _new("geometry_msgs/Vector3", *position), turn)
        yield (
            "/tf",
            _new("tf2_msgs/TFMessage", [_new("geometry_msgs/TransformStamped", header, "target", transform)]),
        )
    if isinstance(frame, Frame):
        jpeg = cv2.imencode(".jpg", draw_overlay(frame.image, frame.camera, result, edges)[..., ::-1])[1]
        yield "/satpose/overlay/compressed", _new("sensor_msgs/CompressedImage", header, "jpeg", jpeg.ravel())


def _new(kind: str, *fields: Any) -> Any:
    return _TYPES.types[kind.replace("/", "/msg/")](*fields)
