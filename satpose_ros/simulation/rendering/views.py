"""Poses and cameras that frame a target."""

import numpy as np

from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose


def place(rotation: np.ndarray, body_point: np.ndarray, at: np.ndarray) -> Pose:
    """The pose with this attitude that puts `body_point` at `at` in the camera's frame."""
    return Pose(rotation, at - rotation @ body_point)


def framing(points: np.ndarray, size_px: int) -> Camera:
    """A square pinhole camera that just holds `points`, given in its frame."""
    box = box_around(points[:, :2] / points[:, 2:])
    focal_px = (size_px - 4) / box_side(box)
    x, y = (size_px - 1) / 2 - focal_px * box_centre(box)
    return Camera(size_px, size_px, np.array([[focal_px, 0, x], [0, focal_px, y], [0, 0, 1.0]]))


def spread_directions(count: int) -> np.ndarray:
    """Unit vectors (count, 3) spread evenly over the sphere, on a golden spiral."""
    z, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5)) + 0.3
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])
