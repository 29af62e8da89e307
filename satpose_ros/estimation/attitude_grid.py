"""Other attitudes that a rough pose's errors allow. A face seen square-on leaves its tilt wide open."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from satpose_ros.estimation.config import RefinementConfig
from satpose_ros.geometry.covariance import shift_covariance
from satpose_ros.geometry.pose import Pose, skew

_NODES = np.array([node for node in product(range(-3, 4), repeat=3) if any(node)])


def attitude_grid(
    pose: Pose, covariance: np.ndarray, config: RefinementConfig
) -> Iterator[tuple[Pose, np.ndarray, float]]:
    """Poses along the principal axes, likeliest first, each with its covariance and its cost in log odds."""
    variances, axes = np.linalg.eigh(covariance[3:, 3:])
    turns = config.grid_rad * _NODES
    costs = (turns**2 / variances).sum(axis=1) / 2
    likely = np.argsort(costs)[: min((2 * costs < config.grid_sigmas**2).sum(), config.max_grid_poses)]
    for step, cost in zip(turns[likely] / variances @ axes.T @ covariance[3:], costs[likely], strict=True):
        # What the network saw stays in place, so the target's origin goes round an arc.
        step[:3] += skew(step[3:]) @ step[:3] / 2
        yield pose.moved(step), shift_covariance(step[:3], covariance), float(cost)
