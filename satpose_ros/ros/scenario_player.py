"""The messages of `satpose simulate`'s bag, published as their time comes on a node's clock."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from satpose_ros.formats.bag_messages import TYPES
from satpose_ros.formats.bag_writing import Entry
from satpose_ros.ros.messages import publisher
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_bag import bag_entries, bag_topics

_TICK_S = 0.01
_IMAGE = "sensor_msgs/Image"
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The readings that fall due while a frame renders come in one burst.
_IMAGE_DEPTH, _DEPTH = 5, 2000


class ScenarioPlayer:
    """It starts once an image has a subscriber. Where rendering lags it drops frames, but no IMU reading."""

    def __init__(self, node: Node, flight: Rendezvous) -> None:
        self._node, self._flight = node, flight
        topics = bag_topics(flight)
        self._publishers = {topic: self._publisher(topic, kind) for topic, kind in topics.items()}
        self.images = {
            topic: one for topic, one in self._publishers.items() if one and topics[topic] == _IMAGE
        }
        self._entries: Iterator[Entry] | None = None
        self._next: Entry | None = None
        self._timer = node.create_timer(_TICK_S, self._on_tick)

    def _publisher(self, topic: str, kind: str) -> Publisher | None:
        package, name = kind.split("/")
        try:
            message_type = getattr(import_module(f"{package}.msg"), name)
        except ImportError:
            self._node.get_logger().warning(f"{topic} is left out, since {package} is not installed")
            return None
        # Only TF's topic stays outside the node's namespace.
        relative = topic if topic == "/tf_static" else topic.lstrip("/")
        if not kind.startswith(("sensor_msgs", "nav_msgs")):
            return self._node.create_publisher(message_type, relative, _LATCHED)
        return publisher(self._node, message_type, relative, _IMAGE_DEPTH if kind == _IMAGE else _DEPTH)

    def _on_tick(self) -> None:
        if self._entries is None:
            if not any(one.get_subscription_count() for one in self.images.values()):
                return
            self._entries = bag_entries(self._flight, self._frames(start_ns := self._now_ns()), start_ns)
        # The executor gets a turn after each image, however far behind the rendering is.
        while entry := self._next or next(self._entries, None):
            stamp_ns, topic, message = self._next = entry
            if stamp_ns > self._now_ns():
                return
            self._next = None
            self._publish(topic, message)
            if topic in self.images:
                return
        self._timer.cancel()
        self._node.get_logger().info("the scenario has ended")

    def _publish(self, topic: str, message: Any) -> None:
        if one := self._publishers[topic]:
            one.publish(bytes(TYPES.serialize_cdr(message, message.__msgtype__)))

    def _frames(self, start_ns: int) -> Iterator[int]:
        scenario, frame = self._flight.scenario, -1
        while frame < scenario.frames_until(scenario.duration_s) - 1:
            frame = max(frame + 1, scenario.frames_until((self._now_ns() - start_ns) / 1e9) - 1)
            yield frame

    def _now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)
