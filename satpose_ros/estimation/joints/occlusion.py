"""Which of one part's edges another hides. Each part is taken to fill its convex hull."""

import numpy as np
from scipy.spatial import ConvexHull

from satpose_ros.geometry.cloud import farthest_points
from satpose_ros.geometry.kernel_math import added, dot, row, transformed
from satpose_ros.geometry.pose import Pose
from satpose_ros.jit import Doubles1, Doubles2, Floats2, kernel

_MAX_CORNERS = 40


class Occluder:
    def __init__(self, points: np.ndarray) -> None:
        # A flat part gets a little thickness, or it would have no hull.
        jitter = np.random.default_rng(0).normal(0, 1e-4 * np.ptp(points, axis=0).max(), points.shape)
        corners = (points + jitter)[ConvexHull(points + jitter).vertices]
        self.corners = corners[farthest_points(corners, min(len(corners), _MAX_CORNERS))]
        self._planes = np.ascontiguousarray(ConvexHull(self.corners, qhull_options="QJ").equations)

    def hides(self, camera_from_own: Pose, camera_from_other: Pose, points: np.ndarray) -> np.ndarray:
        """A mask of the other part's `points`."""
        own_from_camera = camera_from_own.inverse()
        return _hidden(
            self._planes, own_from_camera.position, (own_from_camera @ camera_from_other).matrix, points
        )


@kernel
def _hidden(planes: Doubles2, eye: Doubles1, own_from_other: Doubles2, points: Floats2) -> np.ndarray:
    """A point is hidden if it lies beyond the middle of its line of sight's chord through the hull."""
    hidden, start = np.zeros(len(points), np.bool_), (eye[0], eye[1], eye[2])
    for i in range(len(points)):
        ray, enters, leaves = added(transformed(own_from_other, row(points, i)), start, -1.0), 0.0, 1e9
        for k in range(len(planes)):
            slope = dot(row(planes, k), ray)
            crossing = -(dot(row(planes, k), start) + planes[k, 3]) / slope
            enters, leaves = (max(enters, crossing), leaves) if slope < 0 else (enters, min(leaves, crossing))
            if enters > leaves:
                break
        # A camera within the hull, as at docking, shows that the part does not fill it.
        hidden[i] = 0 < enters < leaves and enters + leaves < 2
    return hidden
