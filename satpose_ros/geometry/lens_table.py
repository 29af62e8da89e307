"""`Camera.project` as a look-up table, so that compiled loops take any lens."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.kernel_math import Vector, clamp, dot, row, transformed
from satpose_ros.jit import Doubles1, Doubles2, Floats3, inner, kernel

_NODES = 129
_MARGIN = 0.03


class LensTable(NamedTuple):
    """`pixels` is a grid over stereographic coordinates, (x, y) / (r + z), which stay finite past 90°.

    In those, `field` is the frame's left, top, right and bottom.
    """

    pixels: Floats3
    left: float
    top: float
    nodes_per_unit: float
    width: int
    height: int
    field: Doubles1


def lens_table(camera: Camera) -> LensTable:
    """A stream's cameras are equal but seldom the same object, so the latest few tables are kept by value."""
    lens = (tuple(values.ravel().tolist()) for values in (camera.matrix, camera.distortion))
    return _tabulate(int(camera.width), int(camera.height), *lens, camera.fisheye)


@lru_cache(maxsize=8)
def _tabulate(
    width: int, height: int, matrix: tuple[float, ...], distortion: tuple[float, ...], fisheye: bool
) -> LensTable:
    camera = Camera(
        width, height, np.array(matrix, float).reshape(3, 3), np.array(distortion, float), fisheye
    )
    shares = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
    rays = camera.rays(shares * (camera.width, camera.height) - 0.5)
    field = rays[:, :2] / (1 + rays[:, 2:])
    side = np.ptp(field, axis=0).max()
    low, side = field.min(axis=0) - _MARGIN * side, side * (1 + 2 * _MARGIN)
    nodes = low + side * np.stack(np.meshgrid(*[np.linspace(0, 1, _NODES)] * 2), axis=-1).reshape(-1, 2)
    # Far outside its field, a lens's polynomial folds back into the image.
    radius = np.maximum(np.hypot(*nodes.T), 1e-12)
    kept = np.minimum(radius, np.hypot(*field.T).max() + _MARGIN * side)
    rays = np.column_stack([2 * nodes * (kept / radius)[:, None], 1 - kept**2])
    pixels = np.ascontiguousarray(camera.project(rays).clip(-1e5, 1e5).reshape(_NODES, _NODES, 2), np.float32)
    box = np.concatenate([field.min(axis=0), field.max(axis=0)])
    return LensTable(pixels, float(low[0]), float(low[1]), float((_NODES - 1) / side), width, height, box)


@inner
def project(lens: LensTable, point: Vector) -> tuple[float, float]:
    """The pixel of a point in the optical frame. One that is out of view lands outside the image."""
    scale = 1 / (math.sqrt(dot(point, point)) + point[2])
    u = clamp((point[0] * scale - lens.left) * lens.nodes_per_unit, 0.0, _NODES - 1.001)
    v = clamp((point[1] * scale - lens.top) * lens.nodes_per_unit, 0.0, _NODES - 1.001)
    i, j, grid = int(v), int(u), lens.pixels
    u, v = u - j, v - i
    a, b, c, d = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
    return (
        a * grid[i, j, 0] + b * grid[i, j + 1, 0] + c * grid[i + 1, j, 0] + d * grid[i + 1, j + 1, 0],
        a * grid[i, j, 1] + b * grid[i, j + 1, 1] + c * grid[i + 1, j, 1] + d * grid[i + 1, j + 1, 1],
    )


@inner
def in_image(lens: LensTable, x: float, y: float, border_px: float) -> bool:
    """Whether a pixel lies at least this far inside the image."""
    low = border_px - 0.5
    return low < x < lens.width - 1 - low and low < y < lens.height - 1 - low


@kernel
def share_in_image(lens: LensTable, camera_from_body: Doubles2, points: Doubles2) -> float:
    count = 0
    for k in range(len(points)):
        x, y = project(lens, transformed(camera_from_body, row(points, k)))
        count += in_image(lens, x, y, 0.0)
    return count / len(points)


@kernel
def span_in_view_rad(lens: LensTable, camera_from_body: Doubles2, points: Doubles2) -> float:
    """The width or the height, whichever is more, of those parts of a body that lie in the field of view."""
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for k in range(len(points)):
        point = transformed(camera_from_body, row(points, k))
        scale = 1 / (math.sqrt(dot(point, point)) + point[2])
        u = clamp(point[0] * scale, lens.field[0], lens.field[2])
        v = clamp(point[1] * scale, lens.field[1], lens.field[3])
        x, y = 2 * u / (1 + u * u + v * v), 2 * v / (1 + u * u + v * v)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return max(right - left, bottom - top, 1e-6)
