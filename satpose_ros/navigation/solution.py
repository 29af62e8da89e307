"""What the filter publishes: the target's pose and twist, with their covariances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from satpose_ros.estimation.results import Prior
from satpose_ros.geometry.covariance import over_branches, rotate_covariance, shift_covariance
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.dynamics import NOISE_STEPS, inertia_tensor
from satpose_ros.navigation.filter import FIRST_RATE_RAD_S, Filter, point_and_jacobian
from satpose_ros.navigation.state import (
    ACCELEROMETER_BIAS,
    ANGULAR_VELOCITY,
    ATTITUDE,
    CENTRE_OF_MASS,
    GYRO_BIAS,
    POSITION,
    VELOCITY,
    State,
    skew,
)

# Manoeuvres are smooth, not white, and the model that predicts them best understates its lag behind them.
# So each model but the quietest hands this share of its weight to the next noisier one.
_HEDGE = 0.3
# About each axis, of an attitude that is drawn at random.
_UNKNOWN_ATTITUDE_RAD = np.sqrt((np.pi**2 / 3 + 2) / 3)


def _hedging(steps: int) -> np.ndarray:
    handed = np.array([0, *[_HEDGE] * (steps - 2), 0])
    return np.diag(1 - handed) + np.diag(handed[1:], 1)


_HEDGED = np.kron(*map(_hedging, NOISE_STEPS.max(axis=0) + 1))


@dataclass(frozen=True, eq=False)
class Solution:
    """`pose` is output_from_target, and `twist` its rate of change along the target's axes: linear, angular.

    `branch_covariance` takes the pose's branch as right. `alternatives` are poses that may be right
    instead: a symmetric target's other branches, and a pose that a camera insists on.
    `inertia` is the tensor along the target's axes, scaled to a trace of 3. The biases are along the
    output frame's axes.

    Until the filter `knows_attitude`, the target is given the output frame's axes and no angular velocity,
    with variances that say so. The position and the linear velocity then hold along those axes.
    """

    time_s: float
    pose: Pose
    branch_covariance: np.ndarray
    alternatives: tuple[Pose, ...]
    twist: np.ndarray
    twist_covariance: np.ndarray
    centre_of_mass: np.ndarray
    inertia: np.ndarray
    gyro_bias: np.ndarray
    accelerometer_bias: np.ndarray
    knows_attitude: bool = True

    @property
    def covariance(self) -> np.ndarray:
        """Of the pose, widened to cover the alternatives."""
        return over_branches(self.pose, self.branch_covariance, self.alternatives)

    def as_prior(self, output_from_camera: Pose) -> Prior:
        back = output_from_camera.inverse()
        return Prior(back @ self.pose, rotate_covariance(back.rotation, self.covariance))

    @staticmethod
    def of(bank: Filter, symmetries: tuple[Pose, ...]) -> Solution:
        """`symmetries` are the motions of the target's body that lead to its other branches."""
        state = bank.state.mixed((_HEDGED @ bank.probabilities)[None])
        if not bank.knows_attitude:
            return _of_point(bank, state)
        values, attitude = state.values[0], state.attitude[0]
        covariance = _whole_covariance(state)
        (position,), (jacobian,) = point_and_jacobian(state, np.zeros(3))
        pose = Pose(attitude, position + bank.settings.imu_position)
        return Solution(
            bank.time_s,
            pose,
            jacobian @ covariance @ jacobian.T,
            tuple(pose @ motion for motion in symmetries),
            *_twist(bank, state, covariance),
            values[CENTRE_OF_MASS],
            inertia_tensor(values),
            values[GYRO_BIAS],
            values[ACCELEROMETER_BIAS],
        )


def _whole_covariance(state: State) -> np.ndarray:
    return state.covariance[0] + state.sensitivity[0] @ state.sensitivity[0].T


def _of_point(bank: Filter, state: State) -> Solution:
    values, covariance = state.values[0], _whole_covariance(state)
    middle, unknown = values[CENTRE_OF_MASS], np.repeat([0.0, 1.0], 3)
    of_middle = np.diag(_UNKNOWN_ATTITUDE_RAD**2 * unknown)
    # A turn of any size also moves the origin along the arm, which no Jacobian shows.
    of_middle[:3, :3] = covariance[POSITION, POSITION] + np.outer(middle, middle)
    drift, of_drift = _drift(bank, values)
    twist_covariance = np.diag(FIRST_RATE_RAD_S**2 * unknown)
    twist_covariance[:3, :3] = _with_gyro_noise(bank, of_drift, covariance)
    return Solution(
        bank.time_s,
        Pose(np.eye(3), values[POSITION] - middle + bank.settings.imu_position),
        shift_covariance(-middle, of_middle),
        (),
        np.append(drift, np.zeros(3)),
        twist_covariance,
        middle,
        np.eye(3),
        values[GYRO_BIAS],
        values[ACCELEROMETER_BIAS],
        knows_attitude=False,
    )


def _chaser_rate(bank: Filter, values: np.ndarray) -> np.ndarray:
    return bank.increment.rate - values[GYRO_BIAS] if bank.increment else np.zeros(3)


def _drift(bank: Filter, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rate of change of the centre of mass's position in the chaser's frame, and its Jacobian."""
    turning, jacobian = skew(_chaser_rate(bank, values)), np.zeros((3, len(values)))
    jacobian[:, VELOCITY], jacobian[:, POSITION] = np.eye(3), -turning
    if bank.increment:
        jacobian[:, GYRO_BIAS] = -skew(values[POSITION])
    return values[VELOCITY] - turning @ values[POSITION], jacobian


def _with_gyro_noise(bank: Filter, jacobian: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The covariance of a rate. The newest reading's noise acts on it as the gyro's bias does."""
    noise = bank.increment.rate_covariance if bank.increment else np.zeros((3, 3))
    return jacobian @ covariance @ jacobian.T + jacobian[:, GYRO_BIAS] @ noise @ jacobian[:, GYRO_BIAS].T


def _twist(bank: Filter, state: State, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, to_target = state.values[0], state.attitude[0].T
    chaser_rate, centre = _chaser_rate(bank, values), values[CENTRE_OF_MASS]
    drift, of_drift = _drift(bank, values)
    angular = values[ANGULAR_VELOCITY] - to_target @ chaser_rate
    linear = to_target @ drift + skew(centre) @ angular

    of_angular, of_linear = np.zeros_like(of_drift), to_target @ of_drift
    of_angular[:, ANGULAR_VELOCITY], of_angular[:, ATTITUDE] = np.eye(3), -to_target @ skew(chaser_rate)
    of_linear[:, ATTITUDE], of_linear[:, CENTRE_OF_MASS] = to_target @ skew(drift), -skew(angular)
    if bank.increment:
        of_angular[:, GYRO_BIAS] = to_target
    jacobian = np.vstack([of_linear + skew(centre) @ of_angular, of_angular])
    return np.append(linear, angular), _with_gyro_noise(bank, jacobian, covariance)
