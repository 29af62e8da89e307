"""The test's side of a ROS graph: it plays the camera, and listens to real node processes."""

import time
from collections import defaultdict

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from satpose_ros.ros.sandbox import node_process

OUTPUTS = {
    "pose": PoseStamped,
    "pose_with_covariance": PoseWithCovarianceStamped,
    "camera_pose": PoseWithCovarianceStamped,
    "dock_pose": PoseWithCovarianceStamped,
    "measurement": DiagnosticArray,
    "bearing": Vector3Stamped,
    "status": DiagnosticArray,
}


def header(seconds=0):
    return Header(stamp=Time(sec=seconds, nanosec=123), frame_id="optical")


def values(status):
    return {pair.key: pair.value for pair in status.values}


class Bench:
    def __init__(self, namespace, stack, folder):
        self.namespace, self.stack, self.log = namespace, stack, folder / "log"
        self.node = Node("bench", namespace=namespace)
        stack.callback(self.node.destroy_node)
        self.heard, self.seconds, self.clients = defaultdict(list), 100, {}

    def beside(self, name):
        return Bench(f"{self.namespace}/{name}", self.stack, self.log.parent)

    def start(self, executable, *arguments):
        log = self.stack.enter_context(self.log.open("a"))
        return self.stack.enter_context(
            node_process(executable, "-r", f"__ns:={self.namespace}", *arguments, log=log)
        )

    def start_pose_node(self, *arguments, topic="image", kind=Image, qos=10):
        """Returns once the node hears the camera, and is heard itself."""
        self.images = self.node.create_publisher(kind, topic, qos)
        readers = [self.listen(f"satpose/{name}", output) for name, output in OUTPUTS.items()]
        self.listen("/diagnostics", DiagnosticArray)
        process = self.start("pose_node", *arguments)
        self.until(lambda: self.images.get_subscription_count() and self.diagnostics())
        self.until(lambda: all(reader.get_publisher_count() for reader in readers))
        return process

    def send_info(self, info, topic="camera_info", qos=10):
        """Once only. Returns when the node's diagnostics show it."""
        publisher, before = self.node.create_publisher(CameraInfo, topic, qos), values(self.diagnostics())
        self.until(publisher.get_subscription_count)
        publisher.publish(info)
        self.until(lambda: values(self.diagnostics())["calibration"] != before["calibration"])

    def listen(self, topic, kind):
        return self.node.create_subscription(kind, topic, self.heard[topic.rpartition("/")[2]].append, 100)

    def call(self, kind, name, **fields):
        client = self.clients[name] = self.clients.get(name) or self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def diagnostics(self, node="satpose"):
        mine = [
            one.status[0]
            for one in self.heard["diagnostics"]
            if one.status[0].name == f"{self.namespace}/{node}"
        ]
        return mine[-1] if mine else None

    def show(self, message, seconds=None):
        """Publish one frame under a new stamp, and give its status."""
        self.seconds = self.seconds + 1 if seconds is None else seconds
        message.header = header(self.seconds)
        self.images.publish(message)
        return self.answer("status").status[0]

    def answer(self, topic):
        return self.until(
            lambda: next((one for one in self.heard[topic] if one.header.stamp.sec == self.seconds), None)
        )

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not (met := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            rclpy.spin_once(self.node, timeout_sec=0.02)
        return met
