"""Five spacecraft after the first paper's descriptions. Its models are not at hand, so these look alike.

Each has the symmetry described, broken by a few ordinary appendages of at most a tenth of its length.
Changing one changes the published figures.
"""

from collections.abc import Callable, Sequence

import numpy as np
import trimesh

from satpose_ros.geometry.symmetry import CONTINUOUS, SymmetryAxis
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import box, cell_grid, rod

_WHITE, _FOIL, _FRAME, _CELL, _DARK = 0.85, 0.55, 0.4, 0.1, 0.15
Shapes = list[trimesh.Trimesh]


def a2100() -> Mesh:
    """A box with two opposite wings, 14 m across."""
    frames, cells = (_round_z(shapes, 2) for shapes in _wing(1.0, 7.0, 1.1, 0, 4))
    dish, sensor = _dish((0.1, 1.0, 0.8), (0, 1, 0.2), 1.3), box((-0.7, -0.1), (-0.8, -0.2), (1.8, 2.4))
    thruster = rod((0.5, -0.5, -1.8), (0.5, -0.5, -2.4), 0.25, 0.6, sides=16)
    return _spacecraft([box((-1, 1), (-1, 1), (-1.8, 1.8))], frames, cells, [dish], [sensor, thruster])


def cobe() -> Mesh:
    """A cylinder under a sunshade, with three evenly spaced wings, 8.5 m across."""
    body = [rod((0, 0, -2), (0, 0, 0.8), 2.2, sides=48), rod((0, 0, 0.8), (0, 0, 2), 2.2, 3.8, sides=48)]
    frames, cells = (_round_z(shapes, 3) for shapes in _wing(1.08, 4.7, 0.8, -1.0, 3))
    dish, sensor = _dish((0.45, 0.3, -2), (0.2, 0.2, -1), 0.8), box((-1.5, -1.05), (-0.1, 0.5), (-0.3, 0.4))
    return _spacecraft(body, frames, cells, [dish], [sensor, box((0.3, 1.0), (-1.0, -0.4), (2, 2.35))])


def early_bird() -> Mesh:
    """A box with two wings on one side, 4.4 m across."""
    frames, cells = (_round_z(shapes, 2) for shapes in _wing(0.5, 2.2, 0.5, 0.68, 2))
    dish, sensor = _dish((0.1, 0.5, -0.2), (0, 1, 0), 0.42), box((-0.4, -0.1), (-0.35, -0.05), (-0.95, -0.7))
    thruster = rod((0.25, -0.2, 0.7), (0.25, -0.2, 0.92), 0.1, 0.24, sides=16)
    return _spacecraft(
        [box((-0.5, 0.5), (-0.5, 0.5), (-0.7, 0.7))], frames, cells, [dish], [sensor, thruster]
    )


def fengyun() -> Mesh:
    """A drum clad in cells, with a mast on its axis, 4.4 m tall."""
    body = [rod((0, 0, -0.8), (0, 0, 0.8), 2.06, sides=64), rod((0, 0, 0.8), (0, 0, 1.5), 0.9, sides=48)]
    frames = [
        rod((0, 0, 1.5), (0, 0, 2.8), 0.25, sides=32),
        rod((0, 0, -0.8), (0, 0, -1.6), 0.5, 1.0, sides=48),
    ]
    cells = [rod((0, 0, z), (0, 0, z + 0.68), 2.1, sides=64) for z in (-0.74, 0.06)]
    light = [_dish((0.72, 0.1, 0.8), (0.3, 0, 1), 0.42), box((-0.62, -0.32), (0.95, 1.15), (-0.3, 0.1))]
    light += [box((-0.6, -0.3), (-1.12, -0.85), (0.3, 0.6))]
    return _spacecraft(
        body, frames, cells, light, [rod((-0.3, -0.72, -0.8), (-0.3, -0.72, -1.1), 0.12, 0.3, sides=16)]
    )


def galileo() -> Mesh:
    """A body under a large antenna, with three long booms, 11 m across."""
    body = [rod((0, 0, -1.6), (0, 0, 0.6), 1.9, sides=6), rod((0, 0, 0.6), (0, 0, 1.4), 0.9, 3.8, sides=48)]
    booms = _round_z([rod((0.8, 0, 0), (6, 0, -0.4), 0.18, sides=12)], 3)
    ends = _round_z([rod((5.4, 0, -0.354), (6.3, 0, -0.423), 0.45, sides=16)], 3)
    light = [_dish((-0.5, 0.8, -0.9), (-0.5, 1, -0.2), 1.0), box((0.1, 0.9), (-0.7, 0), (-2.3, -1.6))]
    return _spacecraft(body, booms, ends, light, [box((0.5, 1.3), (0.3, 0.9), (1.4, 1.8))])


def _about_z(order: int) -> SymmetryAxis:
    return SymmetryAxis((0, 0, 1), (0, 0, 0), order, "declared")


# Each with the symmetry that its appendages break.
LOOK_ALIKES: dict[str, tuple[Callable[[], Mesh], list[SymmetryAxis]]] = {
    "a2100": (a2100, [_about_z(2)]),
    "cobe": (cobe, [_about_z(3)]),
    "early-bird": (early_bird, [_about_z(2)]),
    "fengyun": (fengyun, [_about_z(CONTINUOUS)]),
    "galileo": (galileo, [_about_z(3)]),
}


def _spacecraft(body: Shapes, frames: Shapes, cells: Shapes, light: Shapes, dark: Shapes) -> Mesh:
    return Mesh.assemble([(_FOIL, body), (_FRAME, frames), (_CELL, cells), (_WHITE, light), (_DARK, dark)])


def _wing(root: float, tip: float, half_width: float, z: float, panels: int) -> tuple[Shapes, Shapes]:
    """A yoke and a frame along +x, and the cells on top."""
    start, edge, thickness = root + 0.15 * (tip - root), 0.06 * half_width, 0.03 * half_width
    frame = [rod((root, 0, z), (start, 0, z), 5 * thickness, sides=8)]
    frame += [box((start, tip), (-half_width, half_width), (z - thickness, z + thickness))]
    across = (edge - half_width, half_width - edge)
    return frame, cell_grid((start + edge, tip - edge), across, z + 1.2 * thickness, panels, 2, edge)


def _dish(base: Sequence[float], facing: Sequence[float], diameter: float) -> trimesh.Trimesh:
    rim = np.add(base, 0.35 * diameter * np.array(facing) / np.linalg.norm(facing))
    return rod(base, rim, 0.15 * diameter, diameter, sides=20)


def _round_z(shapes: Shapes, copies: int) -> Shapes:
    turns = [
        trimesh.transformations.rotation_matrix(2 * np.pi * k / copies, (0, 0, 1)) for k in range(copies)
    ]
    return [shape.copy().apply_transform(turn) for turn in turns for shape in shapes]
