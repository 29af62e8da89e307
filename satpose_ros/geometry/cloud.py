"""The target's point cloud."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

_NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", np.ascontiguousarray(self.points, float))
        if (
            self.points.shape[1:] != (3,)
            or len(self.points) < _NEIGHBOURS
            or not np.isfinite(self.points).all()
        ):
            raise ValueError(f"the cloud must be finite and of shape (n, 3), not {self.points.shape}")

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.points)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each point's own index, then those of the points nearest to it."""
        return np.ascontiguousarray(self._tree.query(self.points, _NEIGHBOURS)[1], np.int32)

    @cached_property
    def spacing_m(self) -> float:
        return float(self._tree.query(self.points, 2)[0][:, 1].mean())

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return self._tree.query(points)[1]


def principal_axes(points: np.ndarray) -> np.ndarray:
    """As rows, the shortest first."""
    return np.linalg.eigh(np.cov(points.T))[1].T


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Indices of `count` points, each the farthest from those before it."""
    chosen = [0]
    distance = np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return np.array(chosen)
