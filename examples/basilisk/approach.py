"""Basilisk flies a chaser from 30 m to 5 m off Tango, steered by the filtered poses of three real nodes.

    pip install bsk && python examples/basilisk/approach.py

Time is simulated, and waits for the nodes, so the result does not depend on the machine's speed.
"""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, QuaternionStamped, Vector3Stamped
from matplotlib.figure import Figure
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from dynamics import CHASER_INERTIA, CHASER_KG, ORBIT_RATE, STEP_S, Dynamics
from guidance import HOLD_M, SLEW_S, START_M, steer
from satpose_ros import Estimator
from satpose_ros.formats.ros_messages import message_to_pose
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.navigation.consistency import Consistency
from satpose_ros.ros.messages import pose_to_message, vector_to_message
from satpose_ros.ros.sandbox import isolate, node_process

FRAME_S, END_S, BLACKOUT_S = 0.5, 290.0, (170.0, 180.0)
SUN = unit(np.array([0.2, 0.75, 0.3]))
# Of each reading, and of the biases: the gyro's in rad/s, then the accelerometer's in m/s².
IMU_NOISE, IMU_BIAS = np.array([[1e-4], [5e-4]]), np.array([[1e-4], [2e-3]])
STAR_TRACKER_RAD = 5e-4
# A stamp of zero means "no time" to ROS.
EPOCH_S = 1000


class Link(Node):
    """Basilisk's side of the graph."""

    def __init__(self) -> None:
        super().__init__("basilisk")
        kinds = {
            "/clock": Clock,
            "imu": Imu,
            "attitude": QuaternionStamped,
            "flown": PoseStamped,
            "sun": Vector3Stamped,
            "nadir": Vector3Stamped,
        }
        self.out = {topic: self.create_publisher(kind, topic, 50) for topic, kind in kinds.items()}
        self.latest: dict[type, Any] = {}
        for topic, kind in (("satpose/status", DiagnosticArray), ("odometry", Odometry)):
            self.create_subscription(
                kind, topic, lambda message: self.latest.update({type(message): message}), 10
            )

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self, timeout_sec=0.02)
        return bool(condition())

    def answer(self, kind: type, header: Header, seconds: float) -> Any:
        came = self.wait(
            lambda: kind in self.latest and self.latest[kind].header.stamp == header.stamp, seconds
        )
        return self.latest[kind] if came else None

    def take_picture(self, header: Header, world: Dynamics) -> bool:
        """Whether it got a pose. The first is asked for until every node has connected."""
        for _ in range(60):
            self.out["sun"].publish(vector_to_message(header, world.in_camera(SUN)))
            self.out["nadir"].publish(vector_to_message(header, world.nadir))
            self.out["flown"].publish(pose_to_message(header, world.camera_from_target))
            if status := self.answer(DiagnosticArray, header, 3):
                return bool(status.status[0].message == "ok")
        sys.exit("the nodes do not answer")


def header_at(time_s: float) -> Header:
    return Header(
        stamp=Time(nanoseconds=round(1e3 * (EPOCH_S + time_s)) * 10**6).to_msg(), frame_id="camera_optical"
    )


def fly(link: Link, world: Dynamics, rng: np.random.Generator, end_s: float) -> np.ndarray:
    """For each frame: its time, if it got a pose, the distance to go, and the filter's errors and sigmas."""
    rows, (push, turn, gyro) = [], np.zeros((3, 3))
    bias = IMU_BIAS * rng.normal(size=(2, 3))
    for time_s in np.arange(FRAME_S, end_s + STEP_S, FRAME_S):
        for moment_s in np.arange(time_s - FRAME_S + STEP_S, time_s + STEP_S / 2, STEP_S):
            before = world.turn_rate
            world.run_until(round(moment_s, 3), CHASER_KG * push, CHASER_INERTIA * turn)
            gyro, felt = rng.normal(np.array([(before + world.turn_rate) / 2, push]) + bias, IMU_NOISE)
            imu = Imu(header=header_at(moment_s))
            imu.angular_velocity_covariance[::4] = IMU_NOISE[0] ** 2
            for vector, values in ((imu.angular_velocity, gyro), (imu.linear_acceleration, felt)):
                vector.x, vector.y, vector.z = values.tolist()
            link.out["imu"].publish(imu)
        header, truth = header_at(time_s), world.camera_from_target
        tracked = Pose(world.orbit_from_camera, np.zeros(3)).moved(rng.normal(0, STAR_TRACKER_RAD, 6))
        link.out["attitude"].publish(
            QuaternionStamped(header=header, quaternion=pose_to_message(header, tracked).pose.orientation)
        )
        posed = not BLACKOUT_S[0] < time_s <= BLACKOUT_S[1] and link.take_picture(header, world)
        link.out["/clock"].publish(Clock(clock=header.stamp))
        push, turn, figures = np.zeros(3), np.zeros(3), np.full(24, np.nan)
        if odometry := link.answer(Odometry, header, 1):
            pose, twist = message_to_pose(odometry), odometry.twist.twist
            rates = np.ravel([[one.x, one.y, one.z] for one in (twist.linear, twist.angular)])
            push, turn = steer(time_s, pose, rates, gyro)
            sigmas = np.sqrt([*odometry.pose.covariance[::7], *odometry.twist.covariance[::7]])
            figures = np.concatenate([truth.step_to(pose), rates - world.twist, sigmas])
        rows.append([time_s, posed, np.linalg.norm(truth.inverse().position - HOLD_M), *figures])
    return np.array(rows)


def plot(rows: np.ndarray, path: Path) -> None:
    figure, time_s = Figure((10, 6), layout="constrained"), rows[:, 0]
    panels = figure.subplot_mosaic("TTT;012;345", sharex=False)
    panels["T"].semilogy(time_s, rows[:, 2])
    panels["T"].axhline(0.1, color="grey", linestyle=":")
    panels["T"].set_title("True distance from the hold point (m). The slew is yellow, and the blackout grey.")
    for k, name in enumerate(("x (cm)", "y (cm)", "z (cm)", "about x (°)", "about y (°)", "about z (°)")):
        error, sigma = (100 if k < 3 else 180 / np.pi) * rows[:, [3 + k, 15 + k]].T
        panels[str(k)].fill_between(time_s, -3 * sigma, 3 * sigma, color="#c3dafa")
        panels[str(k)].plot(time_s, error, color="#d03a2b", linewidth=0.8)
        panels[str(k)].set(title=f"Error and 3σ, {name}", xlabel="time (s)" * (k > 2))
    for axes in panels.values():
        axes.axvspan(*SLEW_S, color="gold", alpha=0.2)
        axes.axvspan(*BLACKOUT_S, color="black", alpha=0.2)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def main(output: Path = Path("demo/approach.png"), seed: int = 0, end_s: float = END_S) -> None:
    # A first start compiles kernels, which the nodes then find ready.
    bundle = Estimator().bundle
    isolate()
    rclpy.init(args=[])
    camera = ["pose_topic:=flown", "width:=1920", "height:=1200", "mesh_error_m:=0.005", f"seed:={seed}"]
    nodes = {
        "simulator_node": camera,
        "pose_node": ["focal_sigma:=0.0", "scale_sigma:=0.0"],
        "filter_node": ["use_sim_time:=true", f"orbit_rate:={ORBIT_RATE}"],
    }
    with ExitStack() as stack:
        for name, settings in nodes.items():
            stack.enter_context(node_process(name, *(word for one in settings for word in ("-p", one))))
        link = Link()
        link.wait(lambda: all(one.get_subscription_count() for one in link.out.values()), 120)
        rows = fly(link, Dynamics(bundle.centre, START_M), np.random.default_rng(seed), end_s)
    plot(rows, output)
    known = rows[np.isfinite(rows[:, 3])]
    print(f"{rows[:, 1].sum():.0f} of {len(rows)} frames got a pose, and {len(known)} had odometry.")
    print(f"It ended {100 * rows[-1, 2]:.1f} cm from the hold point, and was within", end=" ")
    print(f"{100 * rows[rows[:, 0] > end_s - 20, 2].max():.1f} cm for the last 20 s.")
    print(f"{Consistency.of(known[:, 3:])}\nThe plot is in {output}")


if __name__ == "__main__":
    typer.run(main)
