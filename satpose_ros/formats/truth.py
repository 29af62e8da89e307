"""A recording's true poses: from a topic, a table, or a test bed's markers."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveFloat, ValidationError

from satpose_ros.errors import SatposeError, first_fault, reading
from satpose_ros.formats.documents import read_yaml
from satpose_ros.formats.ros_messages import pose_numbers, stamp_to_ns, topic_beside
from satpose_ros.formats.tf_tree import TfTree
from satpose_ros.formats.truth_tables import TABLE_SUFFIXES, read_pose_table
from satpose_ros.geometry.pose import Pose, checked_pose_numbers
from satpose_ros.geometry.trajectory import Trajectory

if TYPE_CHECKING:
    from satpose_ros.formats.bags import Bag

# The pose at a time in seconds, where there is one.
Truth = Callable[[float], Pose | None]
_POSE_TYPES = (
    *(f"geometry_msgs/msg/{name}Stamped" for name in ("Pose", "PoseWithCovariance", "Transform")),
    "nav_msgs/msg/Odometry",
)
_MAX_BYTES = 2**20


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Marker(_Strict):
    """`offset` is the pose of the body, or of the optical frame, in the marker's frame."""

    topic: str = ""
    frame: str = ""
    offset: Annotated[list[float], AfterValidator(checked_pose_numbers)] = [0, 0, 0, 0, 0, 0, 1]


class Testbed(_Strict):
    """Truth's stamp is the image's plus `time_offset_s`. Without a `camera`, the camera is the world."""

    target: Marker
    camera: Marker = Marker()
    world: str = ""
    time_offset_s: float = 0.0
    max_gap_s: PositiveFloat | None = None


def read_truth(
    given: str | None, bag: Bag | None, unit_m: float = 1.0, image_topic: str | None = None
) -> Truth | None:
    """The target in the camera's frame.

    With nothing `given`, a bag's topic named `truth` serves: the one beside the images, or the only one.
    `unit_m` is the unit of the measured positions. A test bed's offsets are always in metres.
    """
    path = Path(given or "")
    if path.suffix.lower() in TABLE_SUFFIXES:
        with reading(path):
            return _track(read_pose_table(path, unit_m), "it")
    if bag is None:
        if given:
            raise SatposeError(f"--truth {given}: a video's truth must be a .tum or a .csv file")
        return None
    if path.suffix.lower() in (".yaml", ".yml"):
        with reading(path):
            try:
                return _testbed_truth(bag, Testbed.model_validate(read_yaml(path, _MAX_BYTES)), unit_m)
            except ValidationError as error:
                raise ValueError(first_fault(error)) from error
    topics = [given] if given else [name for name in pose_topics(bag) if name.rpartition("/")[2] == "truth"]
    if not given and image_topic and has_own_truth(bag, image_topic):
        topics = [topic_beside(image_topic, "truth")]
    with reading(bag.path):
        return (
            _testbed_truth(bag, Testbed(target=Marker(topic=topics[0])), unit_m) if len(topics) == 1 else None
        )


def pose_topics(bag: Bag) -> list[str]:
    return bag.of_type(*_POSE_TYPES)


def has_own_truth(bag: Bag, image_topic: str) -> bool:
    return topic_beside(image_topic, "truth") in pose_topics(bag)


def _track(rows: np.ndarray, name: str, max_gap_s: float | None = None) -> Truth:
    if not (trajectory := Trajectory(rows, max_gap_s)):
        raise ValueError(f"{name} holds no pose with a time, a position and a quaternion of length 1")
    return trajectory.at


def _testbed_truth(bag: Bag, testbed: Testbed, unit_m: float) -> Truth:
    markers = testbed.target, testbed.camera
    if any(one.topic and one.frame for one in markers) or not (testbed.target.topic or testbed.target.frame):
        raise ValueError("a marker needs a topic or a frame, and not both")
    if not testbed.world and any(one.frame for one in markers) and not all(one.frame for one in markers):
        raise ValueError("world must name the TF frame that both markers are measured in")
    tree = TfTree(bag, testbed.max_gap_s) if any(one.frame for one in markers) else None

    def track(marker: Marker) -> Truth:
        if tree and marker.frame:
            return tree.track(testbed.world or testbed.camera.frame, marker.frame)
        if marker.topic:
            return _topic_track(bag, marker.topic, testbed.max_gap_s)
        return lambda _: Pose.identity()

    target_at, camera_at = map(track, markers)
    target_offset, camera_offset = (Pose.from_numbers(one.offset) for one in markers)

    def truth(time_s: float) -> Pose | None:
        target, camera = target_at(time_s + testbed.time_offset_s), camera_at(time_s + testbed.time_offset_s)
        if target is None or camera is None:
            return None
        target, camera = (Pose(one.rotation, unit_m * one.position) for one in (target, camera))
        return (camera @ camera_offset).inverse() @ target @ target_offset

    return truth


def _topic_track(bag: Bag, topic: str, max_gap_s: float | None) -> Truth:
    if (topic := bag.named(topic)) not in pose_topics(bag):
        raise SatposeError(f"{bag.path}: {topic} holds {bag.topics[topic]}, which is not a stamped pose")
    rows = array("d")
    for _, time_ns, message in bag.messages(topic):
        if message:
            rows.extend([(stamp_to_ns(message.header.stamp) or time_ns) / 1e9, *pose_numbers(message)])
    return _track(np.reshape(rows, (-1, 8)), topic, max_gap_s)
