"""Poses that an unsure network takes for one another, on any spacecraft."""

import numpy as np

from satpose_ros.geometry.cloud import principal_axes
from satpose_ros.geometry.pose import Pose, unit


def mirrored_in_depth(pose: Pose, centre: np.ndarray, normal: np.ndarray) -> Pose:
    """What lies in a plane, or is symmetric about it, has the same outline when tilted the other way."""
    at = pose.apply(centre)
    rotation = _reflection(unit(at)) @ pose.rotation @ _reflection(normal)
    return Pose(rotation, at - rotation @ centre)


def flips_of(pose: Pose, points: np.ndarray) -> list[Pose]:
    """Half turns about the points' principal axes, and mirror images in depth across them."""
    centre, axes = points.mean(axis=0), principal_axes(points)
    turned = [pose @ Pose(turn, centre - turn @ centre) for turn in (-_reflection(axis) for axis in axes)]
    return turned + [mirrored_in_depth(pose, centre, axis) for axis in axes]


def _reflection(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal)
