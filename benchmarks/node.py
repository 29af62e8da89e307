"""A real pose_node's start-up time, accuracy on a data set, throughput and memory."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rclpy
import typer
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from satpose_ros import Camera, Estimator, read_image
from satpose_ros.estimation.confidence_model import RIGHT_RAD, RIGHT_SHARE_OF_RANGE
from satpose_ros.formats.dataset import Dataset, read_dataset
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.ros.messages import camera_to_info, image_to_message
from satpose_ros.ros.sandbox import isolate, node_process
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround


class Rig(Node):
    def __init__(self) -> None:
        super().__init__("benchmark")
        self.images = self.create_publisher(Image, "image", 5)
        self.info = self.create_publisher(CameraInfo, "camera_info", 5)
        self.poses: list[PoseStamped] = []
        self.statuses: list[DiagnosticArray] = []
        self.create_subscription(PoseStamped, "satpose/pose", self.poses.append, 100)
        self.create_subscription(DiagnosticArray, "satpose/status", self.statuses.append, 100)

    def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            rclpy.spin_once(self, timeout_sec=0.004)

    def until_time(self, moment: float) -> None:
        self.until(lambda: time.monotonic() >= moment)

    def begin(self, camera: Camera) -> None:
        self.info.publish(camera_to_info(Header(), camera))
        self.until_time(time.monotonic() + 1)
        self.poses.clear()
        self.statuses.clear()

    def send(self, image: np.ndarray, stamp_s: float) -> None:
        stamp = Time(sec=int(stamp_s), nanosec=int(stamp_s % 1 * 1e9))
        self.images.publish(image_to_message(Header(stamp=stamp), image))


def accuracy(rig: Rig, dataset: Dataset) -> None:
    rig.begin(dataset.camera)
    for index, sample in enumerate(dataset.samples):
        rig.send(read_image(sample.image), index)
        rig.until(lambda: len(rig.statuses) > index)  # noqa: B023
    rig.until_time(time.monotonic() + 0.5)
    right = 0
    for message in rig.poses:
        pose, truth = (
            message_to_pose(message.pose),
            dataset.samples[message.header.stamp.sec].camera_from_target,
        )
        miss = np.linalg.norm(pose.position - truth.position) / truth.range_m
        right += int(pose.angle_to(truth) < RIGHT_RAD and miss < RIGHT_SHARE_OF_RANGE)
    print(f"{len(dataset.samples)} images: {len(rig.poses)} poses, {right} within 10° and 10% of range")


def throughput(rig: Rig, images: list[np.ndarray], rate_hz: float) -> None:
    rig.begin(speed_camera())
    started = time.monotonic()
    for index, image in enumerate(images):
        rig.until_time(started + index / rate_hz)
        rig.send(image, index / rate_hz)
    # The newest frame is never dropped.
    last_s = (len(images) - 1.5) / rate_hz
    rig.until(lambda: rig.statuses and stamp_to_seconds(rig.statuses[-1].header.stamp) > last_s)
    rig.until_time(time.monotonic() + 0.5)
    print(f"{len(images)} frames at {rate_hz:g} Hz: {len(rig.statuses)} processed, {len(rig.poses)} poses")
    for key in ("detect_ms", "match_ms", "refine_ms", "latency_ms"):
        spent = [
            float(pair.value) for one in rig.statuses for pair in one.status[0].values if pair.key == key
        ]
        print(f"{key}: median {np.median(spent):.0f}, 99th percentile {np.quantile(spent, 0.99):.0f}")


def main(dataset: Path | None = None, frames: int = 300, rate_hz: float = 10, tracking: bool = True) -> None:
    flight, path = (
        Flight(tango(), speed_camera(), 0.005, True, 0),
        FlyAround(5, 60, np.radians(15), np.eye(3)),
    )
    images = [flight.frame(path, index / rate_hz)[0] for index in range(frames)]
    # Start-up is timed with the kernels compiled.
    Estimator()
    isolate()
    rclpy.init(args=[])
    rig, started = Rig(), time.monotonic()
    print(f"launched at {time.time():.2f}: the node's own `ready` line has its time too")
    with node_process("pose_node", "-p", f"tracking:={str(tracking).lower()}") as process:
        rig.until(rig.images.get_subscription_count)
        print(f"discovered after {time.monotonic() - started:.2f} s")
        if dataset:
            accuracy(rig, read_dataset(dataset))
        throughput(rig, images, rate_hz)
        (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        print(f"peak memory {int(peak_kib) * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
