"""Subscribing to a sensor whose quality of service is not known beforehand."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Humble and Jazzy define this in different modules, and both import it here.
from rclpy.subscription import SubscriptionEventCallbacks

from satpose_ros.ros.parameters import Checked, declare
from satpose_ros.ros.running import STEADY

_CHECK_EVERY_S = 0.2


class _Overrides(Checked):
    """Under ROS's usual names. rclpy's own overrides would fix the policies at their first values."""

    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        "auto", description="`auto` follows the publishers."
    )
    durability: Literal["auto", "volatile", "transient_local"] = Field(
        "auto", description="`auto` follows the publishers."
    )
    depth: int = Field(0, ge=0, description="Of the queue. 0 leaves the node's own.")


class MatchingSubscription:
    """As reliable and as durable as every publisher on the topic allows, unless the user overrides that.

    A reliable reader hears nothing from a best-effort camera, and a best-effort reader loses most
    large frames from a reliable one. So it follows the publishers as they come and go.
    """

    def __init__(
        self, node: Node, message_type: type, topic: str, callback: Callable[[Any], None], depth: int = 5
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self._node, self._type, self._callback, self._name = node, message_type, callback, topic
        self._overrides = declare(node, _Overrides, f"qos_overrides.{self.topic}.subscription.")
        self._depth = self._overrides.depth or depth
        self._subscribe(self._wanted(reliable=True, latched=False))
        node.create_timer(_CHECK_EVERY_S, self._match, clock=STEADY)

    @property
    def reliability(self) -> str:
        return str(self._qos.reliability.name).lower()

    def _match(self) -> None:
        offers = [one.qos_profile for one in self._node.get_publishers_info_by_topic(self.topic)]
        wanted = self._wanted(
            reliable=all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
            latched=all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers),
        )
        if offers and wanted != self._qos:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)

    def _wanted(self, reliable: bool, latched: bool) -> QoSProfile:
        reliability = self._overrides.reliability.replace("auto", "reliable" if reliable else "best_effort")
        durability = self._overrides.durability.replace("auto", "transient_local" if latched else "volatile")
        return QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy[reliability.upper()],
            durability=DurabilityPolicy[durability.upper()],
        )

    def _subscribe(self, qos: QoSProfile) -> None:
        self._qos = qos
        # The default callback would warn of a mismatch that is about to be mended.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._type, self._name, self._drain, qos, event_callbacks=quiet
        )

    def _drain(self, message: Any) -> None:
        """The executor takes one message a wait, which costs far more than a small message does."""
        self._callback(message)
        with (handle := self._subscription.handle):
            for _ in range(self._depth - 1):
                if (taken := handle.take_message(self._type, False)) is None:
                    break
                self._callback(taken[0])
