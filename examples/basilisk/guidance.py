"""The chaser's guidance. It sees the filter's odometry and its own gyro, and nothing else."""

from typing import NamedTuple

import numpy as np

from satpose_ros import Pose
from satpose_ros.geometry.pose import unit

# In the target's body frame: the middle of Tango's −z face, and where the wide camera stops in front of it.
PORT_M = np.array([0.0, 0.02, 0.0])
HOLD_M = PORT_M - [0, 0, 0.3]
# The chaser aims at a point behind the port, so that a small offset at the end does not turn it.
_AIM_M = PORT_M + np.array([0, 0, 1.5])
# It coasts this long first, while the target's drift tells it from the stars.
_SEARCH_S = 40.0
_CRUISE_M_S, _BRAKING_M_S2, _CLOSING_S, _CONTACT_M_S = 3.0, 0.02, 20.0, 0.01
# Bearings show the range only while the chaser accelerates across the line of sight, so it weaves.
_WEAVE_M_S, _WEAVE_PERIOD_S = 0.3, 120.0
# The offset from the port's axis shrinks this much faster than the distance.
_FUNNEL = 1.5
# Within this range it moves with the target's rotation.
_TURNING_WITH_M = 15.0
# Further out, it heads for the port's axis once the attitude's σ is under this.
_SURE_RAD = 0.1
# The loops' gains, in 1/s.
_OF_VELOCITY, _OF_ANGLE, _OF_RATE = 0.4, 0.15, 0.6
_MAX_M_S2, _MAX_RAD_S2, _MAX_ROLL_RAD_S = 0.05, 0.01, 0.06
_Z = np.array([0.0, 0.0, 1.0])


class Odometry(NamedTuple):
    """`pose` is chaser_from_target. The twelve `sigmas` are the pose's, then the twist's."""

    pose: Pose
    twist: np.ndarray
    sigmas: np.ndarray


def steer(time_s: float, odometry: Odometry, gyro: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear and the angular acceleration to ask for, along the chaser's axes."""
    pose, twist = odometry.pose, odometry.twist.reshape(2, 3) @ odometry.pose.rotation.T
    # The twist is as the turning chaser sees it. These two are the target's inertial rates.
    velocity, spin = twist[0] + np.cross(gyro, pose.position), twist[1] + gyro
    if odometry.sigmas[3:6].max() < _SURE_RAD or pose.range_m < _TURNING_WITH_M:
        spin *= pose.range_m < _TURNING_WITH_M
        offset = pose.inverse().position - HOLD_M
        heading = pose.rotation @ unit(-offset * [1 + _FUNNEL, 1 + _FUNNEL, 1])
        wanted = _speed(float(np.linalg.norm(offset))) * heading - np.cross(spin, pose.position)
        aim, roll = pose.apply(_AIM_M), np.arctan2(pose.rotation[1, 0], pose.rotation[0, 0])
    else:
        # It must be able to stop if the target is nearer than it seems.
        least_m = max(pose.range_m - 2 * odometry.sigmas[2] - _TURNING_WITH_M / 2, 0)
        weave = _WEAVE_M_S * np.sin(2 * np.pi * time_s / _WEAVE_PERIOD_S)
        wanted = _speed(least_m) * unit(pose.position) + [weave, 0, 0]
        aim, roll, spin = pose.position, 0.0, np.zeros(3)
    push = _OF_VELOCITY * (wanted + velocity) * (time_s > _SEARCH_S)

    sight_rate = np.cross(aim, velocity + np.cross(spin, aim - pose.position)) / (aim @ aim)
    roll_rate = spin[2] + np.clip(_OF_ANGLE * roll, -_MAX_ROLL_RAD_S, _MAX_ROLL_RAD_S)
    turn = _OF_RATE * (sight_rate + _OF_ANGLE * np.cross(_Z, unit(aim)) + roll_rate * _Z - gyro)
    return push.clip(-_MAX_M_S2, _MAX_M_S2), turn.clip(-_MAX_RAD_S2, _MAX_RAD_S2)


def _speed(distance_m: float) -> float:
    closing = distance_m / _CLOSING_S + min(_CONTACT_M_S, distance_m / _CLOSING_S)
    return min(_CRUISE_M_S, (2 * _BRAKING_M_S2 * distance_m) ** 0.5, closing)
