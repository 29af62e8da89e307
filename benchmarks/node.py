"""A real pose_node's start-up time, accuracy on a data set, throughput in each encoding, and memory."""

import os
import re
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from footage import CAMERA, FRAMES, encoded, footage, to_and_fro
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from satpose_ros import Camera, Estimator, read_image
from satpose_ros.estimation.confidence_model import RIGHT_RAD, RIGHT_SHARE_OF_RANGE
from satpose_ros.evaluation.tables import table
from satpose_ros.formats.dataset import Dataset, read_dataset
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.ros.messages import camera_to_info, seconds_to_stamp
from satpose_ros.ros.running import Executor
from satpose_ros.ros.sandbox import isolate, node_process
from satpose_ros.runtime.allocator import keep_freed_memory

ENCODINGS = ("mono8", "bayer_rggb8", "rgb8", "mono16", "bayer_rggb16", "jpeg")
HEADINGS = [
    "Encoding",
    "Frames",
    "Got a pose",
    "After 1 s",
    "Arrival to pose",
    "Sent to pose",
    "CPU a frame",
    "Memory",
]
_COMPRESSED = ("jpeg", "png")
_LARGE_IMAGES = Path(__file__).parents[1] / "config" / "large_images.xml"
_PATIENCE_S = 120


class Rig(Node):
    """The camera. It shares the node's cores, so all that it can do is done before or after the stream."""

    def __init__(self, compressed: bool) -> None:
        super().__init__("benchmark")
        kind, topic = (CompressedImage, "image/compressed") if compressed else (Image, "image")
        self.images = self.create_publisher(kind, topic, 5)
        self.info = self.create_publisher(CameraInfo, "camera_info", 5)
        self.poses: list[tuple[float, bytes]] = []
        self.statuses: list[bytes] = []
        self._readers = [
            self.create_subscription(PoseStamped, "satpose/pose", self._on_pose, 10_000, raw=True),
            self.create_subscription(
                DiagnosticArray, "satpose/status", self.statuses.append, 10_000, raw=True
            ),
        ]
        self._spinner = Executor()
        self._spinner.add_node(self)

    def is_connected(self) -> bool:
        return all(one.get_subscription_count() for one in (self.images, self.info)) and all(
            self.count_publishers(one.topic_name) for one in self._readers
        )

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the node does not answer")
            self._spinner.spin_once(timeout_sec=0.05)

    def until_time(self, moment: float) -> None:
        # A rig that runs late must still hear the poses.
        self._spinner.spin_once(timeout_sec=0)
        while (left_s := moment - time.monotonic()) > 0:
            self._spinner.spin_once(timeout_sec=left_s)

    def begin(self, camera: Camera) -> None:
        self.until_time(time.monotonic() + 0.3)
        self.info.publish(camera_to_info(Header(), camera))
        self.until_time(time.monotonic() + 0.3)
        self.poses.clear()
        self.statuses.clear()

    def answered_s(self) -> float:
        """The stamp of the last frame that got a status."""
        last = self.statuses and deserialize_message(self.statuses[-1], DiagnosticArray)
        return stamp_to_seconds(last.header.stamp) if last else -1

    def _on_pose(self, data: bytes) -> None:
        self.poses.append((time.monotonic(), data))


@dataclass(frozen=True)
class Stream:
    """Without `paced`, each frame waits for the last one's status, and only the CPU time means anything."""

    images: np.ndarray
    frames: int
    rate_hz: float
    encoding: str = "mono8"
    paced: bool = True


def start_ros(large_images: bool) -> None:
    keep_freed_memory()
    isolate()
    if large_images:
        for name in ("FASTRTPS", "FASTDDS"):
            os.environ[f"{name}_DEFAULT_PROFILES_FILE"] = str(_LARGE_IMAGES)
    rclpy.init(args=[])


@contextmanager
def pose_node(
    encoding: str = "mono8", tracking: bool = True, model: str = "tango"
) -> Iterator[tuple[Rig, Any, float]]:
    """The rig, the node's process, and the seconds from its launch to its first status."""
    rig, launched = Rig(compressed := encoding in _COMPRESSED), time.monotonic()
    settings = (
        f"tracking:={str(tracking).lower()}",
        f"image_transport:={'compressed' if compressed else 'raw'}",
        f"model:={model}",
    )
    with (
        tempfile.TemporaryFile("w") as log,
        node_process("pose_node", *(word for one in settings for word in ("-p", one)), log=log) as process,
    ):
        try:
            rig.until(rig.is_connected)
            rig.images.publish(CompressedImage() if compressed else Image())
            rig.until(lambda: rig.statuses)
            yield rig, process, time.monotonic() - launched
        finally:
            rig.destroy_node()


def serialised(image: np.ndarray, encoding: str, stamp_s: float) -> bytes:
    header, data = Header(stamp=seconds_to_stamp(stamp_s)), encoded(image, encoding)
    if encoding in _COMPRESSED:
        message = CompressedImage(header=header, format=encoding)
    else:
        height, width = image.shape
        message = Image(header=header, height=height, width=width, encoding=encoding, step=data[0].nbytes)
    message.data.frombytes(data.tobytes())
    return serialize_message(message)


def restamped(data: bytes, stamp_s: float) -> bytes:
    """A serialised message starts with four bytes that name its byte order, and then its stamp."""
    stamp = seconds_to_stamp(stamp_s)
    return b"".join([data[:4], struct.pack("=iI", stamp.sec, stamp.nanosec), memoryview(data)[12:]])


def cpu_s(process: subprocess.Popen[bytes]) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(status: str) -> float:
    """From the text of a process's /proc/PID/status."""
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[-1]) * 1024 / 1e6


def throughput(rig: Rig, process: subprocess.Popen[bytes], stream: Stream) -> list[str]:
    """A row under `HEADINGS`. As from a real driver, a camera info goes with each image."""
    stamps_s = (1 + np.arange(stream.frames) / stream.rate_hz).tolist()
    messages = [serialised(one, stream.encoding, 0) for one in stream.images[: stream.frames]]
    info = serialize_message(camera_to_info(Header(), CAMERA))
    rig.begin(CAMERA)
    started, used_s, sent_at = time.monotonic(), cpu_s(process), list[float]()
    for index, shown in enumerate(to_and_fro(len(messages), stream.frames)):
        message = restamped(messages[shown], stamps_s[index])
        if stream.paced:
            rig.until_time(started + index / stream.rate_hz)
        else:
            rig.until(lambda: len(rig.statuses) == len(sent_at))
        sent_at.append(time.monotonic())
        rig.images.publish(message)
        rig.info.publish(restamped(info, stamps_s[index]))
    sent_hz = (len(sent_at) - 1) / (sent_at[-1] - sent_at[0])
    # The newest frame is never dropped.
    rig.until(lambda: rig.answered_s() > stamps_s[-1] - 0.5 / stream.rate_hz)
    used_s = cpu_s(process) - used_s
    rig.until_time(time.monotonic() + 0.2)
    statuses = [deserialize_message(data, DiagnosticArray).status[0] for data in rig.statuses]
    inside_ms = [float(pair.value) for one in statuses for pair in one.values if pair.key == "latency_ms"]
    whole_ms, late = [], 0
    for heard_at, data in rig.poses:
        stamp_s = stamp_to_seconds(deserialize_message(data, PoseStamped).header.stamp)
        index = round((stamp_s - 1) * stream.rate_hz)
        whole_ms.append(1000 * (heard_at - sent_at[index]))
        late += index >= stream.rate_hz
    later = stream.frames - np.ceil(stream.rate_hz)
    return [
        stream.encoding,
        f"{stream.frames:,} at {sent_hz:.0f} Hz",
        f"{len(rig.poses) / stream.frames:.1%}",
        f"{late / later:.1%}" if later > 0 else "",
        *(
            "{:.1f} / {:.0f} ms".format(*np.quantile(one or np.nan, [0.5, 0.99]))
            for one in (inside_ms, whole_ms)
        ),
        f"{1000 * used_s / len(statuses):.1f} ms",
        f"{peak_mb(Path(f'/proc/{process.pid}/status').read_text()):.0f} MB",
    ]


def accuracy(rig: Rig, dataset: Dataset) -> str:
    rig.begin(dataset.camera)
    for index, sample in enumerate(dataset.samples):
        rig.images.publish(serialised(read_image(sample.image), "mono8", index))
        rig.until(lambda: len(rig.statuses) > index)  # noqa: B023
    rig.until_time(time.monotonic() + 0.5)
    right = 0
    for message in (deserialize_message(data, PoseStamped) for _, data in rig.poses):
        pose, truth = message_to_pose(message), dataset.samples[message.header.stamp.sec].camera_from_target
        miss = np.linalg.norm(pose.position - truth.position) / truth.range_m
        right += int(pose.angle_to(truth) < RIGHT_RAD and miss < RIGHT_SHARE_OF_RANGE)
    return f"{len(dataset.samples)} images: {len(rig.poses)} poses, {right} within 10° and 10% of range"


def main(
    dataset: Annotated[Path | None, typer.Option(help="Also score the node on this data set.")] = None,
    model: str = "tango",
    frames: int = 1000,
    rate_hz: float = 100,
    encodings: Annotated[str, typer.Option(help="Raw encodings, jpeg or png.")] = ",".join(ENCODINGS),
    tracking: bool = True,
    paced: Annotated[bool, typer.Option(help="Otherwise each frame waits for the last one.")] = True,
    large_images: Annotated[bool, typer.Option(help="Use config/large_images.xml.")] = False,
    keep: Annotated[Path | None, typer.Option(help="A folder that keeps the rendered frames.")] = None,
) -> None:
    """Times are the median and the 99th percentile. Each encoding gets a new node, which starts cold."""
    # Start-up is timed with the kernels compiled.
    Estimator()
    start_ros(large_images)
    rows, starts_s = [HEADINGS], []
    with tempfile.TemporaryDirectory(prefix="satpose") as scratch:
        images, _ = footage(keep or Path(scratch), min(frames, FRAMES), rate_hz)
        for encoding in encodings.split(","):
            with pose_node(encoding, tracking, model) as (rig, process, start_s):
                rows.append(throughput(rig, process, Stream(images, frames, rate_hz, encoding, paced)))
                starts_s.append(start_s)
    print(f"{table(rows)}\nFrom launch to the first status: {np.median(starts_s):.1f} s")
    if dataset:
        with pose_node("mono8", tracking, model) as (rig, _, _):
            print(accuracy(rig, read_dataset(dataset)))


if __name__ == "__main__":
    typer.run(main)
