"""Small geometry and algebra for compiled loops. A vector is a tuple, and a pose is a 3×4 matrix."""

import math

import numpy as np

from satpose_ros.jit import inner

Vector = tuple[float, float, float]


@inner
def row(vectors: np.ndarray, index: int) -> Vector:
    return float(vectors[index, 0]), float(vectors[index, 1]), float(vectors[index, 2])


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inner
def added(a: Vector, b: Vector, factor: float) -> Vector:
    """`a + factor * b`."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inner
def rotated(pose: np.ndarray, a: Vector) -> Vector:
    return dot(row(pose, 0), a), dot(row(pose, 1), a), dot(row(pose, 2), a)


@inner
def transformed(pose: np.ndarray, point: Vector) -> Vector:
    return added(rotated(pose, point), (pose[0, 3], pose[1, 3], pose[2, 3]), 1.0)


@inner
def pinhole_pixel(point: Vector, focal_px: float, size_px: int) -> tuple[float, float]:
    """In an ideal camera with a square image."""
    scale, middle = focal_px / max(point[2], 1e-6), (size_px - 1) / 2
    return point[0] * scale + middle, point[1] * scale + middle


@inner
def store_jacobian(pose: np.ndarray, point: Vector, gradient: Vector, out: np.ndarray, column: int) -> None:
    """From a measurement's gradient in the position of a body point, to that in `Pose.moved`'s (δt, δθ)."""
    moment = cross(rotated(pose, point), gradient)
    for axis in range(3):
        out[axis, column], out[3 + axis, column] = gradient[axis], moment[axis]


@inner
def add_normal_equations(
    jacobian: np.ndarray, weights: np.ndarray, weighted_residuals: np.ndarray, system: np.ndarray
) -> None:
    """Add measurements (6, n) to a `system` (6, 7): the information matrix, then the right-hand side."""
    for a in range(6):
        total = np.float32(0)
        for i in range(len(weights)):
            total += jacobian[a, i] * weighted_residuals[i]
        system[a, 6] += total
        for b in range(a + 1):
            total = np.float32(0)
            for i in range(len(weights)):
                total += jacobian[a, i] * jacobian[b, i] * weights[i]
            system[a, b] += total
            system[b, a] = system[a, b]


@inner
def solve_normal_equations(system: np.ndarray, step: np.ndarray) -> None:
    """Gaussian elimination, which destroys `system`. LAPACK's overhead would outweigh so small a solve."""
    for j in range(6):
        system[j, j] = 1 / system[j, j] if system[j, j] > 1e-30 else 0.0
        for i in range(j + 1, 6):
            factor = system[i, j] * system[j, j]
            for k in range(j + 1, 7):
                system[i, k] -= factor * system[j, k]
    for j in range(5, -1, -1):
        total = system[j, 6]
        for k in range(j + 1, 6):
            total -= system[j, k] * step[k]
        step[j] = total * system[j, j]


@inner
def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b.T`."""
    out = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[j, k]
            out[i, j] = total
    return out


@inner
def solve_positive(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows @ inv(matrix)` by Cholesky's method, which destroys `matrix`. Zeros if that is not positive."""
    n, out = len(matrix), rows.copy()
    for i in range(n):
        upper = matrix[i]
        for j in range(i + 1):
            total, lower = 0.0, matrix[j]
            for k in range(j):
                total += upper[k] * lower[k]
            total = upper[j] - total
            if j == i and not total > 0:
                return np.zeros(rows.shape)
            # The diagonal holds reciprocals.
            upper[j] = total * lower[j] if j < i else 1 / math.sqrt(total)
    for values in out:
        for i in range(n):
            total = 0.0
            for k in range(i):
                total += matrix[i, k] * values[k]
            values[i] = (values[i] - total) * matrix[i, i]
        for i in range(n - 1, -1, -1):
            values[i] = value = values[i] * matrix[i, i]
            for k in range(i):
                values[k] -= matrix[i, k] * value
    return out


@inner
def move_pose(pose: np.ndarray, step: np.ndarray) -> None:
    """`Pose.moved`, in place."""
    angle = math.sqrt(step[3] ** 2 + step[4] ** 2 + step[5] ** 2) + 1e-30
    axis = step[3] / angle, step[4] / angle, step[5] / angle
    for k in range(3):
        column = pose[0, k], pose[1, k], pose[2, k]
        across = cross(axis, column)
        pose[0, k], pose[1, k], pose[2, k] = added(
            added(column, across, math.sin(angle)), cross(axis, across), 1 - math.cos(angle)
        )
        pose[k, 3] += step[k]


@inner
def exp_minus(x: np.float32) -> np.float32:
    """exp(−x) for x ≥ 0, to within 1e-5, in a form that vectorises. It levels off short of denormals."""
    t = min(x, np.float32(30)) * np.float32(1 / 64)
    value = np.float32(1) - t * (np.float32(1) - t * (np.float32(1 / 2) - t * np.float32(1 / 6)))
    for _ in range(6):
        value *= value
    return value


@inner
def clamp(x: float, low: float, high: float) -> float:
    """NaN becomes `low`, so the result is always safe to index with."""
    x = x if x > low else low
    return x if x < high else high


@inner
def quantile(values: np.ndarray, share: float) -> float:
    """Of values that are not negative, by bisection, to a 4,000th of the largest."""
    low, high = np.float32(0), np.float32(0)
    for value in values:
        high = max(high, value)
    for _ in range(12):
        middle, below = np.float32(0.5) * (low + high), 0
        for i in range(len(values)):
            below += values[i] <= middle
        low, high = (low, middle) if below > share * len(values) else (middle, high)
    return float(high)
