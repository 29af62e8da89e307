"""A real pose_node under a camera three times too fast, with faults mixed in. Exits with 1 if it suffers."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from satpose_ros import Camera
from satpose_ros.formats.ros_messages import stamp_to_ns
from satpose_ros.ros.messages import camera_to_info, image_to_message
from satpose_ros.ros.sandbox import isolate, node_process
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround

CAMERA = Camera.pinhole(960, 600, 1500)
ROUND_S, SILENCE_S = 20, 4
# Each fault, and the words with which /diagnostics must name it.
FAULTS = {
    "cut-off image": "cannot hold",
    "unknown encoding": "is not supported",
    "wrong size": "but the calibration is for",
    "zeroed calibration": "not calibrated",
    "time going back": "time jumped by -",
    "time leaping on": "time jumped by +",
    "camera restart": "camera was silent",
}


class Rig(Node):
    def __init__(self) -> None:
        super().__init__("soak")
        flight, path = Flight(tango(), CAMERA, 0.005, True, 0), FlyAround(4, 90, np.radians(15), np.eye(3))
        there = [image_to_message(Header(), flight.frame(path, index / 20)[0]) for index in range(30)]
        self.frames, self.sent, self.offset_ns = there + there[::-1], 0, 10**15
        self.images = self.create_publisher(Image, "image", 5)
        self.info = self.create_publisher(CameraInfo, "camera_info", 5)
        self.sent_at: dict[int, float] = {}
        self.lags: list[tuple[float, float, bool]] = []
        self.said: set[str] = set()
        self.create_subscription(DiagnosticArray, "satpose/status", self._on_status, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def stream(
        self, seconds: float, rate_hz: float, spoil: Callable[[Image], Image] = lambda image: image
    ) -> None:
        started = time.monotonic()
        for index in range(round(seconds * rate_hz)):
            self.idle(started + index / rate_hz - time.monotonic())
            message, stamp_ns = (
                spoil(self.frames[self.sent % len(self.frames)]),
                time.monotonic_ns() + self.offset_ns,
            )
            message.header.stamp = Time(nanoseconds=stamp_ns).to_msg()
            self.sent, self.sent_at[stamp_ns] = self.sent + 1, time.monotonic()
            self.images.publish(message)

    def idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        rclpy.spin_once(self, timeout_sec=0)
        while (left_s := deadline - time.monotonic()) > 0:
            rclpy.spin_once(self, timeout_sec=left_s)

    def calibrate(self, info: CameraInfo | None = None) -> None:
        self.info.publish(info or camera_to_info(Header(), CAMERA))

    def one_round(self, rate_hz: float, reliable: bool) -> None:
        """Every fault once, with good frames between."""
        good, spell_s = self.frames[0], (ROUND_S - SILENCE_S) / 10
        spoilt = [
            Image(width=960, height=600, step=960, encoding="mono8"),
            Image(width=960, height=600, step=960, encoding="h264", data=good.data),
            Image(width=480, height=1200, step=480, encoding="mono8", data=good.data),
        ]
        for message in spoilt:
            self.stream(spell_s / 2, rate_hz, lambda _, message=message: message)  # type: ignore[misc]
            self.stream(spell_s, rate_hz)
        self.calibrate(CameraInfo(width=960, height=600))
        self.stream(spell_s / 2, rate_hz)
        self.calibrate()
        for jump_s in (0, -500, 2000):
            self.offset_ns += jump_s * 10**9
            self.stream(spell_s, rate_hz)
        self.destroy_publisher(self.images)
        self.idle(SILENCE_S)
        self.images = self.create_publisher(Image, "image", 5 if reliable else qos_profile_sensor_data)
        self.stream(2 * spell_s, rate_hz)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        self.said.add(array.status[0].message)

    def _on_status(self, array: DiagnosticArray) -> None:
        now = time.monotonic()
        self.lags.append(
            (now, now - self.sent_at[stamp_to_ns(array.header.stamp)], array.status[0].message == "ok")
        )


def resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def main(minutes: float = 10) -> None:
    isolate()
    rclpy.init(args=[])
    rig = Rig()
    with node_process("pose_node") as process:
        while sum(ok for *_, ok in rig.lags) < 5 and process.poll() is None:
            rig.calibrate()
            rig.stream(0.5, 10)
        rig.lags.clear()
        rig.stream(3, 60)
        held_hz, memory_mb, lags_s = len(rig.lags) / 3, [], []
        figures: dict[str, Any] = {
            "node_holds_hz": held_hz,
            "camera_hz": 3 * held_hz,
            "processed": 0,
            "poses": 0,
        }
        for index in range(max(round(60 * minutes / ROUND_S), 2)):
            rig.lags.clear()
            rig.one_round(3 * held_hz, reliable=index % 2 == 1)
            memory_mb.append(resident_mb(process.pid))
            lags_s.append(float(np.median([lag_s for _, lag_s, ok in rig.lags if ok])))
            figures["processed"] += len(rig.lags)
            figures["poses"] += sum(ok for *_, ok in rig.lags)
        figures["alive"] = process.poll() is None
    third = max(len(lags_s) // 3, 1)
    figures |= {
        "exit_code": process.returncode,
        "sent": rig.sent,
        "unnamed_faults": [
            name for name, words in FAULTS.items() if not any(words in one for one in rig.said)
        ],
        "lag_ms_first_and_last_third": [
            round(1000 * np.median(part)) for part in (lags_s[:third], lags_s[-third:])
        ],
        "memory_mb_first_and_last_third": [
            round(max(part)) for part in (memory_mb[:third], memory_mb[-third:])
        ],
    }
    print(json.dumps(figures, indent=1))
    (first_ms, last_ms), (first_mb, last_mb) = (
        figures[f"{name}_first_and_last_third"] for name in ("lag_ms", "memory_mb")
    )
    suffered = figures["unnamed_faults"] or last_ms > 2 * first_ms or last_mb > 1.1 * first_mb
    raise typer.Exit(int(bool(suffered or not figures["alive"] or process.returncode)))


if __name__ == "__main__":
    typer.run(main)
