"""What the filter publishes: the target's pose and twist, with their covariances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from satpose_ros.geometry.covariance import over_branches
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.dynamics import NOISE_STEPS, inertia_tensor
from satpose_ros.navigation.filter import Filter, point_and_jacobian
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

    @property
    def covariance(self) -> np.ndarray:
        """Of the pose, widened to cover the alternatives."""
        return over_branches(self.pose, self.branch_covariance, self.alternatives)

    @staticmethod
    def of(bank: Filter, symmetries: tuple[Pose, ...]) -> Solution:
        """`symmetries` are the motions of the target's body that lead to its other branches."""
        state = bank.state.mixed((_HEDGED @ bank.probabilities)[None])
        values, attitude = state.values[0], state.attitude[0]
        covariance = state.covariance[0] + state.sensitivity[0] @ state.sensitivity[0].T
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


def _twist(bank: Filter, state: State, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, to_target, gyro = state.values[0], state.attitude[0].T, bank.increment
    chaser_rate = gyro.rate - values[GYRO_BIAS] if gyro else np.zeros(3)
    position, centre = values[POSITION], values[CENTRE_OF_MASS]
    drift = values[VELOCITY] - skew(chaser_rate) @ position
    angular = values[ANGULAR_VELOCITY] - to_target @ chaser_rate
    linear = to_target @ drift + skew(centre) @ angular

    of_angular, of_linear = np.zeros((2, 3, len(values)))
    of_angular[:, ANGULAR_VELOCITY], of_angular[:, ATTITUDE] = np.eye(3), -to_target @ skew(chaser_rate)
    of_linear[:, VELOCITY], of_linear[:, POSITION] = to_target, -to_target @ skew(chaser_rate)
    of_linear[:, ATTITUDE], of_linear[:, CENTRE_OF_MASS] = to_target @ skew(drift), -skew(angular)
    if gyro:
        of_angular[:, GYRO_BIAS], of_linear[:, GYRO_BIAS] = to_target, -to_target @ skew(position)
    jacobian = np.vstack([of_linear + skew(centre) @ of_angular, of_angular])
    twist_covariance = jacobian @ covariance @ jacobian.T
    if gyro:
        twist_covariance += jacobian[:, GYRO_BIAS] @ gyro.rate_covariance @ jacobian[:, GYRO_BIAS].T
    return np.append(linear, angular), twist_covariance
