"""Pose covariances: 6×6, position then rotation, both errors in the parent frame."""

import math
from collections.abc import Sequence

import numpy as np

from satpose_ros.geometry.pose import Pose, skew, unit

# The 95% point of chi-squared with six degrees of freedom.
REGION_95 = 12.5916
_IDENTITY = np.eye(6)


def rotate_covariance(rotation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The same uncertainty, in a parent frame turned by `rotation`."""
    both = np.zeros((6, 6))
    both[:3, :3] = both[3:, 3:] = rotation
    return both @ covariance @ both.T


def shift_covariance(arm: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The covariance of a frame fixed to the same body, whose origin lies `arm` away in the parent frame."""
    jacobian = _IDENTITY.copy()
    jacobian[:3, 3:] = skew(-arm)
    return jacobian @ covariance @ jacobian.T


def line_of_sight_covariance(
    pose: Pose, body_point: np.ndarray, across_m: float, share_of_range: float, attitude_rad: float
) -> np.ndarray:
    """From 1σ errors of a body point, across its line of sight and along it, and of the attitude."""
    point = pose.apply(body_point)
    covariance = np.diag([across_m**2] * 3 + [attitude_rad**2] * 3)
    covariance[:3, :3] += share_of_range**2 * point[:, None] * point
    return shift_covariance(pose.position - point, covariance)


def invert_covariance(pose: Pose, covariance: np.ndarray) -> np.ndarray:
    """The covariance of `pose.inverse()`. An error of attitude swings the position on a long arm."""
    back = pose.rotation.T
    arm = skew(pose.position)
    jacobian = -np.block([[back, back @ arm], [np.zeros((3, 3)), back]])
    return jacobian @ covariance @ jacobian.T


def over_branches(pose: Pose, covariance: np.ndarray, look_alikes: Sequence[Pose]) -> np.ndarray:
    """The covariance, widened to cover poses that are as likely as `pose`."""
    steps = np.array([np.zeros(6), *(pose.step_to(other) for other in look_alikes)])
    # A half turn has no sign, so position and attitude must not be tied to each other.
    widened = covariance + steps.T @ steps / len(steps) * np.kron(np.eye(2), np.ones((3, 3)))
    for turn in steps[1:, 3:]:
        # Added to a large turn, a small error comes out rotated and magnified.
        half, across = np.linalg.norm(turn) / 2, skew(unit(turn))
        jacobian = np.eye(6)
        jacobian[3:, 3:] += (1 - np.cos(half) / np.sinc(half / np.pi)) * across @ across - half * across
        widened += jacobian @ covariance @ jacobian.T / len(look_alikes)
    return widened


def squared_distance(step: np.ndarray, covariance: np.ndarray) -> float:
    """Mahalanobis's, squared."""
    return float(step @ np.linalg.solve(covariance, step))


def attitude_sigma_rad(covariance: np.ndarray) -> float:
    """The root mean square of the error's angle."""
    return math.sqrt(abs(sum(covariance.diagonal().tolist()[3:6])))


def position_sigma_m(covariance: np.ndarray) -> float:
    """The root mean square of the error's length."""
    return math.sqrt(abs(sum(covariance.diagonal().tolist()[:3])))
