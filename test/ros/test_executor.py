import time

import pytest
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Int32

from satpose_ros.ros.running import Executor
from satpose_ros.ros.subscriptions import MatchingSubscription


@pytest.fixture
def spin_until(bench):
    executor = Executor()
    executor.add_node(bench.node)

    def spin(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            executor.spin_once(timeout_sec=0.1)

    yield spin
    executor.shutdown()


def test_a_qos_event_is_still_delivered(bench, spin_until):
    events, ticks = [], []
    callbacks = PublisherEventCallbacks(incompatible_qos=events.append)
    bench.node.create_publisher(Int32, "count", qos_profile_sensor_data, event_callbacks=callbacks)
    bench.node.create_timer(0.01, lambda: ticks.append(None))
    spin_until(lambda: len(ticks) > 3)
    bench.node.create_subscription(Int32, "count", print, 1)
    spin_until(lambda: events)


def test_a_queue_of_messages_is_taken_in_order_after_one_wait(bench, spin_until):
    heard, publisher = [], bench.node.create_publisher(Int32, "count", 50)
    MatchingSubscription(bench.node, Int32, "count", lambda message: heard.append(message.data), depth=50)
    spin_until(publisher.get_subscription_count)
    for count in range(40):
        publisher.publish(Int32(data=count))
    assert publisher.wait_for_all_acked()
    spin_until(lambda: heard)
    assert heard == list(range(40))
