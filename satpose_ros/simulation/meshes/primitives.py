"""The shapes that built-in targets are made from."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from satpose_ros.geometry.pose import turn_z_toward

Span = tuple[float, float]


def box(x: Span, y: Span, z: Span) -> trimesh.Trimesh:
    return trimesh.creation.box(bounds=np.sort(np.array([x, y, z]).T, axis=0))


def rod(
    start: ArrayLike, end: ArrayLike, diameter: float, tip: float | None = None, sides: int = 4
) -> trimesh.Trimesh:
    """A closed cylinder that tapers from `diameter` at `start` to `tip` at `end`."""
    axis = np.subtract(end, start)
    length = np.linalg.norm(axis)
    outline = [[0, 0], [diameter / 2, 0], [(tip or diameter) / 2, length], [0, length]]
    shape = trimesh.creation.revolve(outline, sections=sides)
    shape.vertices = shape.vertices @ turn_z_toward(axis).T + start
    return shape


def truss(joints: Sequence[ArrayLike], diameter: float = 0.012) -> list[trimesh.Trimesh]:
    """Rods from each joint to the next."""
    return [rod(start, end, diameter) for start, end in pairwise(joints)]


def ball(centre: ArrayLike, diameter: float) -> trimesh.Trimesh:
    shape = trimesh.creation.icosphere(subdivisions=2, radius=diameter / 2)
    shape.vertices = shape.vertices + centre
    return shape


def patch(corners: ArrayLike) -> trimesh.Trimesh:
    """A flat convex polygon: paint, when it lies just above a face."""
    points = np.array(corners, dtype=float)
    return trimesh.Trimesh(points, [[0, i, i + 1] for i in range(1, len(points) - 1)])


def rectangle(x: Span, y: Span, z: float) -> trimesh.Trimesh:
    return patch([(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)])


def cell_grid(x: Span, y: Span, z: float, columns: int, rows: int, gap: float) -> list[trimesh.Trimesh]:
    """Solar cells that fill a rectangle, with `gap` between neighbours."""
    xs = np.linspace(x[0], x[1] + gap, columns + 1)
    ys = np.linspace(y[0], y[1] + gap, rows + 1)
    return [
        rectangle((x0, x1 - gap), (y0, y1 - gap), z) for x0, x1 in pairwise(xs) for y0, y1 in pairwise(ys)
    ]
