"""The time and memory of everything that users call, on a small input and on one ten times as large."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import node
import numpy as np
import trimesh
import typer
from footage import CAMERA, FRAMES, encoded, footage, to_and_fro
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from satpose_ros import Estimator, Pose
from satpose_ros.evaluation.tables import table
from satpose_ros.formats import bag_messages as build
from satpose_ros.formats.bag_writing import Entry, write_bag
from satpose_ros.formats.calibration import write_camera
from satpose_ros.navigation.synthetic import Scenario, SyntheticFlight
from satpose_ros.ros.messages import covariance_to_message, seconds_to_stamp
from satpose_ros.ros.sandbox import node_process
from satpose_ros.runtime.bundle import Bundle

NODE_HZ, IMU_HZ = 100, 1000
# Recordings take every third frame of the node's.
_STRIDE = 3
_RECORDING_HZ = NODE_HZ / _STRIDE
# `estimate` holds its first results back, so its pace is measured after them.
_HELD_LINES = 15
# The kernel's own peak for a child starts at that of its parent, so each child gives its own.
_PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"
_SATPOSE = "from satpose_ros.__main__ import main; main()"


@dataclass(frozen=True)
class Run:
    """`lines` are those of standard output, each with the time at which it came."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    lines: list[tuple[float, bytes]]

    def against_estimator(self) -> list[str]:
        """For `estimate`. The last is its time over the estimator's, without its start-up and then with."""
        if len(self.lines) <= _HELD_LINES + 1 or not self.lines[0][1].startswith(b"{"):
            return ["", "", ""]
        results = [json.loads(line) for _, line in self.lines]
        own_s = np.array([one["latency_ms"] for one in results]) / 1000
        pace_s = np.diff([came_at for came_at, _ in self.lines[_HELD_LINES:]]).mean()
        ratios = pace_s / own_s[_HELD_LINES + 1 :].mean(), self.wall_s / own_s.sum()
        share = np.mean([one["status"] == "ok" for one in results])
        return [f"{share:.1%}", f"{1000 * pace_s:.1f} ms", "{:.2f}, {:.2f}".format(*ratios)]


def python(code: str, *arguments: object) -> Run:
    def children_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [sys.executable, "-c", f"{_PEAK}\n{code}", *map(str, arguments)]
    started, used_s = time.monotonic(), children_s()
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
            lines = [(time.monotonic(), line) for line in process.stdout or ()]
        log.seek(0)
        if process.returncode:
            sys.exit(f"{arguments} failed:\n{log.read()}")
        return Run(time.monotonic() - started, children_s() - used_s, node.peak_mb(log.read()), lines)


def satpose(*arguments: object) -> Run:
    return python(_SATPOSE, *arguments)


class Inputs:
    """Each is made when it is first asked for, and stays in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        write_camera(folder / "camera.json", CAMERA)

    @cached_property
    def clip(self) -> tuple[np.ndarray, list[Pose]]:
        return footage(self._folder, FRAMES, NODE_HZ)

    def frames(self, count: int) -> Iterator[tuple[np.ndarray, Pose]]:
        images, poses = self.clip
        return ((images[index], poses[index]) for index in to_and_fro(len(images), count, _STRIDE))

    def bag(self, count: int) -> Path:
        """With a camera info and the truth at each image, and the IMU of a chaser at rest."""

        def entries() -> Iterator[Entry]:
            readings, rng = round(IMU_HZ / _RECORDING_HZ), np.random.default_rng(0)
            for index, (image, truth) in enumerate(self.frames(count)):
                for tick in range(index * readings, (index + 1) * readings):
                    header = build.header(stamp_ns := 10**12 + tick * 10**9 // IMU_HZ, "camera")
                    yield stamp_ns, "/imu", build.imu(header, rng.normal(0, 3e-3, 6), np.full(6, 1e-5))
                yield stamp_ns, "/truth", build.new("geometry_msgs/PoseStamped", header, build.pose(truth))
                yield stamp_ns, "/camera_info", build.pinhole_info(header, CAMERA)
                yield stamp_ns, "/image_raw", build.mono_image(header, image)

        if not (path := self._folder / f"bag_{count}").exists():
            write_bag(path, entries())
        # Into the page cache, so that the disk does not set the pace.
        with (path / f"{path.name}.mcap").open("rb") as file:
            while file.read(2**22):
                pass
        return path

    def video(self, count: int) -> Path:
        if not (path := self._folder / f"video_{count}.mp4").exists():
            size = CAMERA.width, CAMERA.height
            writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), _RECORDING_HZ, size, False)
            for image, _ in self.frames(count):
                writer.write(image)
            writer.release()
        return path

    def stills(self, count: int) -> Path:
        if not (path := self._folder / f"stills_{count}").exists():
            path.mkdir()
            write_camera(path / "camera.json", CAMERA)
            for index, (image, _) in enumerate(self.frames(count)):
                encoded(image, "jpeg").tofile(path / f"{index:05}.jpg")
        return path

    def mesh(self, faces: int) -> Path:
        """A dented ring in a binary STL, as CAD programs write them."""
        if not (path := self._folder / f"mesh_{faces}.stl").exists():
            sections = round((faces / 2) ** 0.5)
            ring = trimesh.creation.torus(1.0, 0.3, sections, sections)
            ring.vertices += 0.1 * np.sin(ring.vertices[:, [1, 2, 0]] * (3, 4, 2) + 1)
            ring.export(path)
        return path


# What the size counts, the small size, and a run on the inputs at one size with a folder to write in.
COMMANDS: dict[str, tuple[str, int, Callable[[Inputs, int, Path], Run]]] = {
    "bag": ("frames", 150, lambda inputs, size, _: satpose("estimate", inputs.bag(size))),
    "video": ("frames", 60, lambda inputs, size, _: satpose("estimate", inputs.video(size))),
    "folder": ("images", 20, lambda inputs, size, _: satpose("estimate", inputs.stills(size))),
    "report": (
        "frames",
        150,
        lambda inputs, size, out: satpose("evaluate", inputs.bag(size), "--report", out / "report.html"),
    ),
    "filter": ("frames", 150, lambda inputs, size, _: satpose("estimate", inputs.bag(size), "--filter")),
    "simulate": (
        "s",
        2,
        lambda _, size, out: satpose("simulate", "tumble", "--stop-after-s", size, "--output", out / "bag"),
    ),
    "preview": (
        "faces",
        100_000,
        lambda inputs, size, out: satpose(
            "preview", inputs.mesh(size), "--units", "m", "--output", out / "sheet.png"
        ),
    ),
}
ROWS = ("startup", *COMMANDS, "node", "filter_node")


def command_rows(name: str, inputs: Inputs) -> Iterator[list[str]]:
    unit, small, command = COMMANDS[name]
    for size in (small, 10 * small):
        with tempfile.TemporaryDirectory(prefix="satpose") as out:
            yield _row(name, f"{size:,} {unit}", command(inputs, size, Path(out)))


def startup_rows(inputs: Inputs) -> Iterator[list[str]]:
    yield _row("startup", "--help", satpose("--help"))
    yield _row("startup", "Estimator()", python("import satpose_ros; satpose_ros.Estimator()"))
    yield _row("startup", "estimate, 1 image", satpose("estimate", inputs.stills(1)))


def _row(name: str, size: str, run: Run) -> list[str]:
    costs = f"{run.wall_s:.1f} s", f"{run.cpu_s:.1f} s", f"{run.peak_mb:.0f} MB"
    return [name, size, *costs, *run.against_estimator()]


def node_rows(inputs: Inputs, paced: bool) -> Iterator[list[str]]:
    first, *others = node.ENCODINGS
    for encoding, frames in ((first, 100), (first, 1000), *((one, 500) for one in others)):
        with node.pose_node(encoding) as (rig, process, start_s):
            row = node.throughput(rig, process, node.Stream(inputs.clip[0], frames, NODE_HZ, encoding, paced))
        yield [*row, f"{start_s:.1f} s"]


def filter_node_row(duration_s: float, pose_hz: int = 25) -> list[str]:
    """A real filter_node, fed poses and an IMU in real time."""
    flight, rig = SyntheticFlight(Scenario(duration_s), Bundle.load().centre, 0), node.Rig(compressed=False)
    imu, odometry, script = rig.create_publisher(Imu, "imu", IMU_HZ), list[bytes](), []
    poses = rig.create_publisher(PoseWithCovarianceStamped, "satpose/pose_with_covariance", pose_hz)
    rig.create_subscription(Odometry, "odometry", odometry.append, 10_000, raw=True)
    rows = flight.imu(IMU_HZ).tolist()
    measured = {tick: flight.measurement(rows[tick][0]) for tick in range(0, len(rows), IMU_HZ // pose_hz)}
    with tempfile.TemporaryFile("w") as log, node_process("filter_node", log=log) as process:
        rig.until(lambda: imu.get_subscription_count() and poses.get_subscription_count())
        # The node predicts to its own clock, so the stamps are those at which the messages will be sent.
        lead_s = 0.5 + len(rows) / 5000
        epoch_s, started = time.time() + lead_s, time.monotonic() + lead_s
        for tick, (time_s, *reading) in enumerate(rows):
            message = Imu(header=Header(stamp=seconds_to_stamp(epoch_s + time_s), frame_id="camera"))
            rate, force = message.angular_velocity, message.linear_acceleration
            rate.x, rate.y, rate.z, force.x, force.y, force.z = reading
            script.append((time_s, imu, serialize_message(message)))
            if one := measured.get(tick):
                script.append(
                    (time_s, poses, covariance_to_message(message.header, one.pose, one.covariance))
                )
        rig.until_time(started)
        used_s = node.cpu_s(process)
        for time_s, publisher, data in script:
            time.sleep(max(started + time_s - time.monotonic(), 0))
            publisher.publish(data)
        share = (node.cpu_s(process) - used_s) / duration_s
        rig.until_time(time.monotonic() + 0.3)
        peak_mb = node.peak_mb(Path(f"/proc/{process.pid}/status").read_text())
    rig.destroy_node()
    return [f"{duration_s:g} s", f"{share:.0%}", str(len(odometry)), f"{peak_mb:.0f} MB"]


def main(
    rows: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(ROWS)}. Default: all.")] = None,
    keep: Annotated[Path | None, typer.Option(help="A folder that keeps the inputs, of 5 GB.")] = None,
    paced: Annotated[bool, typer.Option(help="Otherwise the node's frames each wait for the last.")] = True,
    large_images: Annotated[bool, typer.Option(help="Use config/large_images.xml.")] = False,
) -> None:
    """Latencies are the median and the 99th percentile."""
    if unknown := set(rows := rows or list(ROWS)) - set(ROWS):
        raise typer.BadParameter(f"there is no row {', '.join(unknown)}")
    # Start-up is timed with the kernels compiled.
    Estimator()
    with tempfile.TemporaryDirectory(prefix="satpose") as scratch:
        inputs = Inputs(keep or Path(scratch))
        lines = [*startup_rows(inputs)] if "startup" in rows else []
        lines += [line for name in COMMANDS if name in rows for line in command_rows(name, inputs)]
        if lines:
            headings = [
                "Row",
                "Input",
                "Time",
                "CPU",
                "Memory",
                "Got a pose",
                "A frame",
                "Over the estimator's",
            ]
            print(table([headings, *lines]), flush=True)
        node.start_ros(large_images)
        if "node" in rows:
            print(table([[*node.HEADINGS, "Start-up"], *node_rows(inputs, paced)]), flush=True)
    if "filter_node" in rows:
        headings = ["IMU at 1 kHz", "Share of a core", "Odometry messages", "Memory"]
        print(table([headings, filter_node_row(1), filter_node_row(10)]))


if __name__ == "__main__":
    typer.run(main)
