"""The same as ROS nodes: a pose node for each camera, and the filter. Simulated time waits for them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import QuaternionStamped
from nav_msgs import msg as nav_msgs
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu
from std_msgs.msg import Header

from guidance import Odometry
from satpose_ros import Estimator, Pose
from satpose_ros.formats.odometry import pose_twist_sigmas
from satpose_ros.navigation.measurements import InitialGuess
from satpose_ros.ros.messages import camera_to_info, image_to_message, pose_to_message, seconds_to_stamp
from satpose_ros.ros.sandbox import isolate, node_process
from satpose_ros.simulation.scenarios.rendezvous_config import CameraConfig
from sensors import CAMERAS, CHASER_FRAME, ESTIMATOR_SETTINGS, FILTER_SETTINGS

_PATIENCE_S, _ODOMETRY_PATIENCE_S = 120, 5


class Nodes:
    """Basilisk's side of the graph."""

    def __init__(self, node: Node) -> None:
        sent = {"clock": Clock, "imu": Imu, "attitude": QuaternionStamped}
        sent["filter/initial_guess"] = nav_msgs.Odometry
        heard = {"odometry": nav_msgs.Odometry}
        for one in CAMERAS:
            sent |= {f"{one.name}/image": Image, f"{one.name}/camera_info": CameraInfo}
            heard[f"{one.name}/satpose/status"] = DiagnosticArray
        self._node, self._latest = node, dict[str, Any]()
        self._out = {topic: node.create_publisher(kind, topic, 50) for topic, kind in sent.items()}
        readers = [
            node.create_subscription(kind, topic, partial(self._latest.__setitem__, topic), 10)
            for topic, kind in heard.items()
        ]
        peers = [one.get_subscription_count for one in self._out.values()]
        peers += [one.get_publisher_count for one in readers]
        if not self._wait(lambda: all(count() for count in peers), _PATIENCE_S):
            sys.exit("the nodes did not start")

    def add_imu(self, time_s: float, reading: np.ndarray) -> None:
        message = Imu(header=_header(time_s))
        _fill(message.angular_velocity, reading[0])
        _fill(message.linear_acceleration, reading[1])
        self._out["imu"].publish(message)

    def add_guess(self, guess: InitialGuess) -> None:
        message = nav_msgs.Odometry(header=_header(guess.time_s))
        _fill(message.pose.pose.position, guess.position)
        _fill(message.twist.twist.linear, guess.velocity)
        message.pose.covariance = np.pad(guess.covariance[:3, :3], (0, 3)).ravel()
        message.twist.covariance = np.pad(guess.covariance[3:, 3:], (0, 3)).ravel()
        self._out["filter/initial_guess"].publish(message)

    def add_attitude(self, time_s: float, orbit_from_chaser: Pose) -> None:
        turn = pose_to_message(header := _header(time_s), orbit_from_chaser).pose.orientation
        self._out["attitude"].publish(QuaternionStamped(header=header, quaternion=turn))

    def add_image(self, time_s: float, camera: CameraConfig, image: np.ndarray) -> str:
        header = _header(time_s, camera.frame_id)
        self._out[f"{camera.name}/camera_info"].publish(camera_to_info(header, camera.camera))
        self._out[f"{camera.name}/image"].publish(image_to_message(header, image))
        if not (answer := self._answer(f"{camera.name}/satpose/status", time_s, _PATIENCE_S)):
            sys.exit(f"the {camera.name} camera's pose node does not answer")
        return str(answer.status[0].message)

    def odometry(self, time_s: float) -> Odometry | None:
        self._out["clock"].publish(Clock(clock=seconds_to_stamp(time_s)))
        answer = self._answer("odometry", time_s, _ODOMETRY_PATIENCE_S)
        return Odometry(*pose_twist_sigmas(answer)) if answer else None

    def _answer(self, topic: str, time_s: float, patience_s: float) -> Any:
        stamp, latest = seconds_to_stamp(time_s), self._latest
        came = self._wait(lambda: topic in latest and latest[topic].header.stamp == stamp, patience_s)
        return latest[topic] if came else None

    def _wait(self, condition: Callable[[], bool], patience_s: float) -> bool:
        deadline = time.monotonic() + patience_s
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self._node, timeout_sec=0.1)
        return condition()


@contextmanager
def running_nodes() -> Iterator[Nodes]:
    # A first start compiles kernels, which the nodes then find ready.
    Estimator()
    isolate()
    with ExitStack() as stack:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        for one in CAMERAS:
            namespace = "-r", f"__ns:=/{one.name}"
            stack.enter_context(node_process("pose_node", *namespace, *_parameters(ESTIMATOR_SETTINGS)))
        wiring = {"use_sim_time": True, "sources": [f"{one.name}/satpose" for one in CAMERAS]}
        stack.enter_context(node_process("filter_node", *_parameters(FILTER_SETTINGS | wiring)))
        stack.callback((node := Node("basilisk")).destroy_node)
        yield Nodes(node)


def _parameters(settings: dict[str, Any]) -> list[str]:
    return [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]


def _header(time_s: float, frame_id: str = CHASER_FRAME) -> Header:
    return Header(stamp=seconds_to_stamp(time_s), frame_id=frame_id)


def _fill(vector: Any, values: np.ndarray) -> None:
    vector.x, vector.y, vector.z = values.tolist()
