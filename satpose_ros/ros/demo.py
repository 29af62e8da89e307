"""`make demo`: the pose node and the filter against the simulator, scored against the truth."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Annotated, Any

import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from PIL import Image as Picture
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rich.progress import Progress
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline
from sensor_msgs.msg import Image

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.evaluation.animation import write_animation
from satpose_ros.formats.odometry import pose_twist_sigmas
from satpose_ros.formats.ros_messages import message_to_pose, pose_numbers, stamp_to_seconds
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.consistency import Consistency
from satpose_ros.ros.sandbox import isolate, node_process

_TOPICS = {
    "truth": PoseStamped,
    "satpose/pose_with_covariance": PoseWithCovarianceStamped,
    "satpose/status": DiagnosticArray,
    "satpose/overlay": Image,
    "odometry": Odometry,
}
_PATIENCE_S = 180
_ANIMATION_PX, _ANIMATION_FRAMES = (576, 360), 50

Heard = dict[str, dict[float, Any]]


def demo(
    frames: Annotated[int, typer.Option(min=1, help="Stop after this many frames.")] = 150,
    output: Annotated[Path, typer.Option(help="Where to leave the animation.")] = Path("demo/overlay.gif"),
) -> None:
    """Run the simulator, the pose node and the filter on loopback, and compare the poses with the truth."""
    # A first start compiles kernels, and builds TensorRT's engines. The flight must not pass meanwhile.
    logging.basicConfig(format="%(message)s")
    Estimator()
    isolate()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    observer = Node("demo")
    heard: Heard = defaultdict(dict)
    for topic, kind in _TOPICS.items():
        observer.create_subscription(kind, topic, partial(_keep, heard[topic]), 50)
    try:
        with (
            # The simulated camera and the spacecraft's size are exact.
            node_process("pose_node", "-p", "focal_sigma:=0.0", "-p", "scale_sigma:=0.0") as pose,
            node_process("simulator_node", "-p", "mesh_error_m:=0.005") as camera,
            node_process("filter_node") as navigation,
        ):
            _listen(observer, heard, frames, (pose, camera, navigation))
    finally:
        rclpy.shutdown()
    _print_errors(heard)
    _print_filter_errors(heard)
    write_animation(output, heard["satpose/overlay"].values())
    print(f"The overlay's animation is in {output}")


def _keep(by_stamp: dict[float, Any], message: Any) -> None:
    stamp_s = stamp_to_seconds(message.header.stamp)
    if not isinstance(message, Image):
        by_stamp[stamp_s] = message
    elif len(by_stamp) < _ANIMATION_FRAMES and stamp_s > max(by_stamp, default=0) + 0.15:
        picture = Picture.frombytes("RGB", (message.width, message.height), message.data.tobytes())
        by_stamp[stamp_s] = picture.resize(_ANIMATION_PX)


def _complete(heard: Heard) -> list[float]:
    """The stamps of frames that were heard on every topic. Each topic connects in its own time."""
    first_s = max(min(heard[topic], default=np.inf) for topic in ("satpose/overlay", "odometry"))
    return [
        stamp_s
        for stamp_s, array in heard["satpose/status"].items()
        if stamp_s >= first_s
        and stamp_s in heard["truth"]
        and (array.status[0].message != "ok" or stamp_s in heard["satpose/pose_with_covariance"])
    ]


def _listen(observer: Node, heard: Heard, frames: int, nodes: Sequence[Popen[bytes]]) -> None:
    counted, deadline = 0, time.monotonic() + _PATIENCE_S
    with Progress() as progress:
        bar = progress.add_task("estimating poses", total=frames)
        while (done := len(_complete(heard))) < frames:
            if any(node.poll() is not None for node in nodes):
                sys.exit("satpose: a node stopped early; its message is above")
            if done > counted:
                counted, deadline = done, time.monotonic() + _PATIENCE_S
            if time.monotonic() > deadline:
                sys.exit(f"satpose: only {done} frames came through. Is the loopback interface up?")
            rclpy.spin_once(observer, timeout_sec=0.1)
            progress.update(bar, completed=done)


def _print_errors(heard: Heard) -> None:
    stamps = set(_complete(heard))
    rows = []
    for stamp_s in stamps & heard["satpose/pose_with_covariance"].keys():
        estimate = heard["satpose/pose_with_covariance"][stamp_s].pose
        truth = message_to_pose(heard["truth"][stamp_s].pose)
        error = message_to_pose(estimate.pose).step_to(truth)
        inside = squared_distance(error, np.reshape(estimate.covariance, (6, 6))) <= REGION_95
        metres = np.linalg.norm(error[:3])
        rows.append(
            [np.degrees(np.linalg.norm(error[3:])), 1000 * metres, 100 * metres / truth.range_m, inside]
        )
    if not rows:
        sys.exit(f"satpose: none of {len(stamps)} frames got a pose")
    typical, worst = np.median(rows, axis=0), np.max(rows, axis=0)
    print(f"\n{len(rows)} of {len(stamps)} frames got a pose. The simulated spacecraft is 5 mm off its mesh.")
    print(f"Attitude error: median {typical[0]:.2f}°, worst {worst[0]:.2f}°")
    print(f"Position error: median {typical[1]:.0f} mm ({typical[2]:.2f}% of range), worst {worst[1]:.0f} mm")
    print(f"The truth lay in the 95% region of {np.mean(rows, axis=0)[3]:.0%} of the poses.")


def _print_filter_errors(heard: Heard) -> None:
    times_s, rows = sorted(heard["truth"]), []
    numbers = np.array([pose_numbers(heard["truth"][stamp_s]) for stamp_s in times_s])
    position, attitude = (
        CubicSpline(times_s, numbers[:, :3]),
        RotationSpline(times_s, Rotation.from_quat(numbers[:, 3:])),
    )
    for stamp_s, odometry in heard["odometry"].items():
        if times_s[1] <= stamp_s <= times_s[-2]:
            truth = Pose(attitude(stamp_s).as_matrix(), position(stamp_s))
            true_twist = np.append(position(stamp_s, 1) @ truth.rotation, attitude(stamp_s, 1))
            pose, twist, sigmas = pose_twist_sigmas(odometry)
            rows.append([np.append(pose.step_to(truth), true_twist - twist), sigmas])
    if not rows:
        sys.exit("satpose: the filter gave no odometry")
    attitude_deg = np.degrees(np.median([np.linalg.norm(errors[3:6]) for errors, _ in rows]))
    print(f"Filter: median attitude error {attitude_deg:.2f}°. {Consistency.of(np.array(rows))}")


if __name__ == "__main__":
    typer.run(demo)
