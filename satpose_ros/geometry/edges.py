"""The target's edges, and which of them can be seen from where."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from satpose_ros.geometry.kernel_math import Vector, added, clamp, dot, row
from satpose_ros.geometry.pose import unit
from satpose_ros.jit import Bytes2, Doubles1, Flags1, Floats1, Floats2, inner, kernel

# Directions are binned on the faces of a cube, this many bins to a side.
_BINS = 14
_STORED_AS = {"appendage": "fitting"}
# Each field's type, and the shape of a row.
_LAYOUT: dict[str, tuple[Any, ...]] = {
    "points": ("f4", 3),
    "tangents": ("f4", 3),
    "normals": ("f4", 2, 3),
    "smooth": ("?",),
}
_LAYOUT |= {"width_m": ("f4",), "line": ("i4",), "appendage": ("i4",), "visible": ("u1", 6 * _BINS**2 // 8)}


@dataclass(frozen=True, eq=False)
class EdgeModel:
    """Samples along the edges, in the body frame. Each array has a row for each sample.

    `normals` (n, 2, 3) are those of the two faces that meet there. A `smooth` edge shows only as
    an outline. `width_m` is that of the strut or the stripe that the edge bounds. `line` names
    the straight edge, and `appendage` the loose part (-1 for none). `visible` has a bit for each
    of `view_directions()`.
    """

    points: np.ndarray
    tangents: np.ndarray
    normals: np.ndarray
    smooth: np.ndarray
    width_m: np.ndarray
    line: np.ndarray
    appendage: np.ndarray
    visible: np.ndarray

    def __post_init__(self) -> None:
        """Compiled loops do not check their indices, so the shapes are checked here."""
        for name, (dtype, *row_shape) in _LAYOUT.items():
            values = np.ascontiguousarray(getattr(self, name), dtype)
            if values.shape != (max(len(self.points), 2), *row_shape):
                raise ValueError(f"the edge model's {name} have the shape {values.shape}")
            object.__setattr__(self, name, values)
        if self.line.min() < 0 or not np.isfinite(self.points + self.tangents).all():
            raise ValueError("the edge model has a negative line, or a point that is not finite")

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray], link: int = 0) -> EdgeModel:
        """Link 0 is the fixed part, and the joints' parts follow."""
        return EdgeModel(*(arrays[_key(field.name, link)] for field in fields(EdgeModel)))

    def to_arrays(self, link: int = 0) -> dict[str, np.ndarray]:
        return {_key(field.name, link): getattr(self, field.name) for field in fields(self)}

    @cached_property
    def extent_m(self) -> np.ndarray:
        return np.ptp(self.points, axis=0)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points.min(axis=0) + self.extent_m / 2

    @cached_property
    def spacing_m(self) -> float:
        """The usual distance from one sample to the next."""
        return float(np.median(np.linalg.norm(np.diff(self.points, axis=0), axis=1)[np.diff(self.line) == 0]))

    @cached_property
    def _visible_by_view(self) -> np.ndarray:
        return np.ascontiguousarray(self.visible.T)

    def without(self, hidden: np.ndarray) -> EdgeModel:
        """A model that never shows the `hidden` samples. It is cheap: the two share all else."""
        # What this one works out once, its copies need not.
        _ = self.centre, self.spacing_m, self._visible_by_view
        model = copy(self)
        object.__setattr__(model, "width_m", np.where(hidden, np.float32(-1), self.width_m))
        return model

    def scaled(self, scale: float) -> EdgeModel:
        return replace(self, points=scale * self.points, width_m=scale * self.width_m)

    def seen_from(self, eye: np.ndarray, min_width_m: float) -> np.ndarray:
        """Indices of the samples that show from `eye`, a point in the body frame."""
        model = self.points, self.normals.reshape(-1, 3), self.smooth, self.width_m, self._visible_by_view
        return _seen_from(*model, np.array(eye, float), min_width_m)


def _key(name: str, link: int) -> str:
    """In a bundle's arrays."""
    return f"joint_{link}_" * bool(link) + "edge_" + _STORED_AS.get(name, name)


def view_directions() -> np.ndarray:
    """The unit vector at the middle of each bin, from the target toward the eye."""
    side, row, column = np.indices((6, _BINS, _BINS)).reshape(3, -1)
    u, v = np.tan(((np.stack([row, column]) + 0.5) / _BINS - 0.5) * np.pi / 2)
    rolled = np.column_stack([1 - 2 * (side % 2), u, v])
    return unit(np.take_along_axis(rolled, (np.arange(3) - side[:, None] // 2) % 3, axis=1))


@inner
def _view_bin(direction: Vector) -> int:
    """The bin of `view_directions()` that a direction falls in."""
    x, y, z = direction
    side, main, first, second = (2, y, z, x) if abs(y) > abs(x) else (0, x, y, z)
    if abs(z) > abs(main):
        side, main, first, second = 4, z, x, y
    index = side + (main < 0)
    for slope in (first / abs(main), second / abs(main)):
        # The arc tangent between -1 and 1, to 1e-4.
        square = slope * slope
        angle = slope * (0.9992150 + square * (-0.3211819 + square * (0.1462766 - square * 0.0389929)))
        index = index * _BINS + int(clamp((angle * 2 / np.pi + 0.5) * _BINS, 0.0, _BINS - 1.0))
    return index


@kernel
def _seen_from(
    points: Floats2,
    normals: Floats2,
    smooth: Flags1,
    width_m: Floats1,
    visible_by_view: Bytes2,
    eye: Doubles1,
    min_width_m: float,
) -> np.ndarray:
    shown, count = np.empty(len(points), np.int32), 0
    for i in range(len(points)):
        if width_m[i] >= min_width_m:
            to_eye = added((eye[0], eye[1], eye[2]), row(points, i), -1.0)
            one, other = dot(row(normals, 2 * i), to_eye) > 0, dot(row(normals, 2 * i + 1), to_eye) > 0
            if (one != other) if smooth[i] else (one or other):
                view = _view_bin(to_eye)
                shown[count] = i
                count += visible_by_view[view >> 3, i] >> (7 - (view & 7)) & 1
    return shown[:count]
