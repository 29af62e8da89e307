"""An observation satellite with two solar arrays, 8.6 m across. Changing it changes the published figures."""

from dataclasses import replace

import numpy as np

from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import box, cell_grid, rod, truss

_WHITE, _FOIL, _FRAME, _CELL, _DARK = 0.85, 0.55, 0.4, 0.1, 0.15
_HINGE_Z_M = 0.3


def two_wing() -> Mesh:
    """Its parts are named `bus`, `array_plus_x` and `array_minus_x`. The arrays' cells face +z."""
    bus = [box((-0.7, 0.7), (-0.8, 0.8), (-1.0, 1.0))]
    white = [
        rod((0.1, 0.8, -0.3), (0.1, 1.15, -0.2), 0.15, 1.0, sides=20),
        box((-0.55, 0.25), (-0.84, -0.8), (-0.8, 0.5)),
        rod((-0.2, -0.25, 1.0), (-0.2, -0.25, 1.6), 0.7, sides=20),
    ]
    dark = [
        rod((0, 0, -1.0), (0, 0, -1.3), 1.1, 0.9, sides=24),
        box((0.25, 0.6), (0.3, 0.7), (1.0, 1.3)),
        box((0.7, 0.9), (-0.6, -0.1), (-0.85, -0.45)),
        rod((-0.7, 0.45, -0.6), (-1.0, 0.55, -0.7), 0.2, 0.35, sides=12),
    ]
    frames, cells, z = [], [], _HINGE_Z_M
    for side in (1, -1):
        frames += [box((1.3 * side, 4.3 * side), (-0.7, 0.7), (z - 0.015, z + 0.015))]
        frames += truss([(1.3 * side, -0.45, z), (0.72 * side, 0, z), (1.3 * side, 0.45, z)], 0.06)
        low, high = sorted((1.35 * side, 4.25 * side))
        cells += cell_grid((low, high), (-0.65, 0.65), z + 0.018, 4, 2, 0.05)
    mesh = Mesh.assemble([(_FOIL, bus), (_WHITE, white), (_DARK, dark), (_FRAME, frames), (_CELL, cells)])
    on_side = np.where(mesh.vertices[mesh.faces[:, 0], 0] > 0, 1, 2)
    names = ("bus",), ("array_plus_x",), ("array_minus_x",)
    return replace(mesh, group=np.where(mesh.material < 3, 0, on_side), group_names=names)
