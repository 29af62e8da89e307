"""The target's edges, and which of them can be seen from where."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from satpose_ros.geometry.pose import unit
from satpose_ros.kernels import BYTES, DOUBLES, FLAGS, FLOATS, INTS, kernel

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

_seen_from = kernel(
    "edges_seen_from", int, FLOATS, FLOATS, FLAGS, FLOATS, BYTES, int, DOUBLES, float, INTS, gives=int
)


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
        """The kernels read these arrays as raw memory."""
        for name, (dtype, *row) in _LAYOUT.items():
            values = np.ascontiguousarray(getattr(self, name), dtype)
            if values.shape != (len(self.points), *row):
                raise ValueError(f"the edge model's {name} have the shape {values.shape}")
            object.__setattr__(self, name, values)

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> EdgeModel:
        return EdgeModel(*(arrays[_key(field.name)] for field in fields(EdgeModel)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {_key(field.name): getattr(self, field.name) for field in fields(self)}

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

    def seen_from(self, eye: np.ndarray, min_width_m: float) -> np.ndarray:
        """Indices of the samples that show from `eye`, a point in the body frame."""
        index = np.empty(len(self.points), np.int32)
        model = self.points, self.normals, self.smooth, self.width_m, self._visible_by_view
        return index[: _seen_from(len(index), *model, _BINS, np.array(eye, float), min_width_m, index)]


def _key(name: str) -> str:
    """In a bundle's arrays."""
    return "edge_" + _STORED_AS.get(name, name)


def view_directions() -> np.ndarray:
    """The unit vector at the middle of each bin, from the target toward the eye."""
    side, row, column = np.indices((6, _BINS, _BINS)).reshape(3, -1)
    u, v = np.tan(((np.stack([row, column]) + 0.5) / _BINS - 0.5) * np.pi / 2)
    rolled = np.column_stack([1 - 2 * (side % 2), u, v])
    return unit(np.take_along_axis(rolled, (np.arange(3) - side[:, None] // 2) % 3, axis=1))
