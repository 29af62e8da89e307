"""What a bag says of the chaser beside one camera's frames: its other sensors, and where they are mounted."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from satpose_ros.errors import SatposeError
from satpose_ros.formats.ros_messages import stamp_to_ns
from satpose_ros.formats.tf_tree import TfTree
from satpose_ros.geometry.pose import Pose

if TYPE_CHECKING:
    from satpose_ros.formats.bags import Bag

SCENARIO_TOPIC = "/scenario"
_IMU_TYPE, _ATTITUDE_TYPE = "sensor_msgs/msg/Imu", "geometry_msgs/msg/QuaternionStamped"


class Rig:
    def __init__(self, bag: Bag) -> None:
        self.bag, self._tree = bag, TfTree(bag, static_only=True)

    def frame_of(self, topic: str) -> str:
        return next((str(one.header.frame_id) for _, one in self.stamped(topic)), "")

    def mounting(self, parent: str, child: str) -> Pose | None:
        """parent_from_child, if they are one frame or `/tf_static` links them."""
        try:
            return self._tree.track(parent, child)(0)
        except ValueError:
            return None

    def imu_topic(self, asked: str | None) -> str | None:
        bag, found = self.bag, self.bag.of_type(_IMU_TYPE)
        if asked and bag.named(asked) not in found:
            raise SatposeError(f"{bag.path}: {asked} holds {bag.topics[bag.named(asked)]}, not Imu")
        if not asked and len(found) > 1:
            raise SatposeError(
                f"{bag.path}: it has several Imu topics: {', '.join(found)}. Name one with --imu-topic"
            )
        return bag.named(asked) if asked else next(iter(found), None)

    def attitude_topic(self) -> str | None:
        found = [name for name in self.bag.of_type(_ATTITUDE_TYPE) if name.rpartition("/")[2] == "attitude"]
        return found[0] if len(found) == 1 else None

    def stamped(self, topic: str) -> Iterator[tuple[float, Any]]:
        """Each message that can be read, with its stamp in seconds."""
        for _, time_ns, message in self.bag.messages(topic):
            if message:
                yield (stamp_to_ns(message.header.stamp) or time_ns) / 1e9, message


def simulated_model(bag: Bag) -> str | None:
    """The bundle whose target `satpose simulate` flew, if that wrote this bag."""
    if bag.topics.get(SCENARIO_TOPIC) != "std_msgs/msg/String":
        return None
    try:
        return str(json.loads(next(bag.messages(SCENARIO_TOPIC))[2].data)["model"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
