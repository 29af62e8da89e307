"""Rigid transforms, and the error between two of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

# As users write them: x, +x, -x and so on.
NAMED_AXES = {
    sign + name: np.eye(3)[k] * int(sign + "1") for k, name in enumerate("xyz") for sign in ("", "+", "-")
}


@dataclass(frozen=True, eq=False)
class Pose:
    """`p_parent = rotation @ p_child + position`, in metres. Name one `parent_from_child`."""

    rotation: np.ndarray
    position: np.ndarray

    @staticmethod
    def from_quaternion(xyzw: ArrayLike, position: ArrayLike) -> Pose:
        return Pose(Rotation.from_quat(xyzw).as_matrix(), np.array(position, dtype=float))

    @staticmethod
    def identity() -> Pose:
        return Pose(np.eye(3), np.zeros(3))

    @staticmethod
    def from_numbers(numbers: ArrayLike) -> Pose:
        """x, y, z, then the quaternion's x, y, z, w. Raises ValueError if they are no pose."""
        values = np.asarray(numbers, float)
        if (
            values.shape != (7,)
            or not np.isfinite(values).all()
            or abs(np.linalg.norm(values[3:]) - 1) > 0.02
        ):
            raise ValueError("a pose is x, y, z, then a quaternion x, y, z, w of length 1")
        return Pose.from_quaternion(values[3:], values[:3])

    @property
    def numbers(self) -> list[float]:
        return [*self.position.tolist(), *self.quaternion.tolist()]

    @property
    def quaternion(self) -> np.ndarray:
        """Hamilton, x y z w, with w never negative."""
        # Shepperd's method, since SciPy's is slow for one matrix. Each row is a multiple of the quaternion.
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = self.rotation.tolist()
        rows = (
            (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
            (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
            (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
            (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
        )
        best = rows[max(range(4), key=lambda k: rows[k][k])]
        return np.divide(best, math.hypot(*best) * (-1 if best[3] < 0 else 1))

    @property
    def matrix(self) -> np.ndarray:
        """The 3×4 matrix [R | t]."""
        matrix = np.empty((3, 4))
        matrix[:, :3], matrix[:, 3] = self.rotation, self.position
        return matrix

    @property
    def range_m(self) -> float:
        return float(np.linalg.norm(self.position))

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Carry points (..., 3) from the child frame to the parent."""
        return points @ self.rotation.T + self.position

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.position)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.apply(other.position))

    def moved(self, step: np.ndarray) -> Pose:
        """Add an error (δt, δθ), both in the parent frame: `t + δt` and `exp([δθ]×) R`."""
        turn = cv2.Rodrigues(np.asarray(step[3:], float))[0]
        return Pose(turn @ self.rotation, self.position + step[:3])

    def step_to(self, other: Pose) -> np.ndarray:
        """The (δt, δθ) for which `self.moved(step)` is `other`."""
        return np.concatenate(
            [other.position - self.position, _rotation_vector(other.rotation @ self.rotation.T)]
        )

    def angle_to(self, other: Pose) -> float:
        """The angle between the two attitudes, in radians."""
        apart = math.dist(self.rotation.ravel().tolist(), other.rotation.ravel().tolist())
        return 2 * math.asin(min(apart / 8**0.5, 1))


def _rotation_vector(turn: np.ndarray) -> np.ndarray:
    """SciPy's is slow for one matrix, and OpenCV's rounds a small turn to none."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = turn.tolist()
    axis, cosine = (zy - yz, xz - zx, yx - xy), xx + yy + zz - 1
    if cosine < -1.9:
        return Rotation.from_matrix(turn).as_rotvec()
    sine = max(math.hypot(*axis), 1e-300)
    return np.multiply(axis, math.atan2(sine, cosine) / sine)


def checked_pose_numbers(numbers: list[float]) -> list[float]:
    Pose.from_numbers(numbers)
    return numbers


def skew(vector: np.ndarray) -> np.ndarray:
    """The matrix [v]× of the cross product."""
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], float)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., n) scaled to length one. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-30)[..., None]


def turn_z_toward(direction: np.ndarray) -> np.ndarray:
    """The least rotation that takes the z axis to `direction`."""
    x, y, z = (direction / max(math.hypot(*direction), 1e-30)).tolist()
    if z < -1 + 1e-9:
        return np.diag([1.0, -1.0, -1.0])
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    return Rotation.from_quat(rng.normal(size=4)).as_matrix()
