"""One closed-loop flight: Basilisk moves, the sensors read, the filter estimates, and the guidance steers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from dynamics import CHASER_INERTIA, CHASER_KG, START_M, STEP_S, Dynamics
from guidance import HOLD_M, Odometry, steer
from satpose_ros import Pose
from satpose_ros.runtime.bundle import Bundle
from sensors import Sensors, cameras_due

if TYPE_CHECKING:
    from library import Library
    from nodes import Nodes

# A stamp of zero means none in ROS.
EPOCH_S = 1000
# The flight ends once the filter has put the chaser this near the hold point for this long.
_ARRIVED_M, _ARRIVED_S = 0.005, 5
_STEPS_S = np.linspace(STEP_S - 1, 0, round(1 / STEP_S))


@dataclass
class Log:
    """For each second with odometry: the true distance to go, and the filter's errors and sigmas (2, 12).

    `miss` is the true state against the hold point at the end, in metres, radians and m/s.
    """

    times_s: list[int] = field(default_factory=list)
    distances_m: list[float] = field(default_factory=list)
    errors: list[np.ndarray] = field(default_factory=list)
    statuses: Counter[str] = field(default_factory=Counter)
    miss: tuple[float, float, float] = (np.inf, np.inf, np.inf)


def fly(navigation: Library | Nodes, bundle: Bundle, seed: int, end_s: int) -> Log:
    world = Dynamics(bundle.centre, np.random.default_rng([seed, 0]))
    sensors, log = Sensors(world, bundle, seed), Log()
    (push, turn), range_m, arrived_s, posed = np.zeros((2, 3)), START_M, 0, False
    for second in range(1, end_s + 1):
        for moment_s in second + _STEPS_S:
            world.run_until(round(moment_s, 3), CHASER_KG * push, CHASER_INERTIA * turn)
            navigation.add_imu(EPOCH_S + moment_s, reading := sensors.imu(push))
        time_s = EPOCH_S + second
        if second == 1:
            navigation.add_guess(sensors.guess(time_s))
        elif second == 2:
            navigation.add_attitude(time_s, sensors.attitude())
        for camera in cameras_due(second, range_m):
            log.statuses[navigation.add_image(time_s, camera, sensors.image(camera, second))] += 1

        truth, twist = world.chaser_from_target, world.twist
        log.miss = _miss(truth, twist)
        push, turn = np.zeros((2, 3))
        if odometry := navigation.odometry(time_s):
            (push, turn), range_m = steer(second, odometry, reading[0]), odometry.pose.range_m
            posed |= bool(odometry.sigmas[3:6].min() < 1)
            log.times_s.append(second)
            log.distances_m.append(log.miss[0])
            log.errors.append(np.array([_errors(odometry, truth, twist, posed), odometry.sigmas]))
            arrived_s = (arrived_s + 1) * (_miss(odometry.pose, odometry.twist)[0] < _ARRIVED_M)
        if arrived_s >= _ARRIVED_S:
            break
    return log


def _miss(pose: Pose, twist: np.ndarray) -> tuple[float, float, float]:
    place = pose.inverse().position
    velocity = twist[:3] + np.cross(twist[3:], place)
    return (
        float(np.linalg.norm(place - HOLD_M)),
        pose.angle_to(Pose.identity()),
        float(np.linalg.norm(velocity)),
    )


def _errors(odometry: Odometry, truth: Pose, twist: np.ndarray, posed: bool) -> np.ndarray:
    """Before the first pose, the velocity is along the chaser's axes and there is no rotation to score."""
    if posed:
        return np.append(odometry.pose.step_to(truth), twist - odometry.twist)
    position, velocity = (
        truth.position - odometry.pose.position,
        truth.rotation @ twist[:3] - odometry.twist[:3],
    )
    return np.ravel([position, [np.nan] * 3, velocity, [np.nan] * 3])
