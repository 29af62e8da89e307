"""PRISMA's Tango spacecraft from primitives, in the body frame of the SPEED data sets.

The body's corners and the antenna tips are SPEED's keypoints. The rest is good to about 1 cm.
"""

import numpy as np
import trimesh

from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import ball, box, cell_grid, patch, rectangle, rod, truss

_HALF_X, _FRONT_Y, _BACK_Y, _TOP_Z = 0.37, 0.304, -0.264, 0.3215
_PAINT = 0.0008
_ANTENNAS = [
    ((-0.35, 0.38, 0.255), (-0.5427, 0.4877, 0.2535)),
    ((0.35, 0.38, 0.255), (0.5427, 0.4877, 0.2591)),
    ((0.305, -0.39, 0.255), (0.305, -0.579, 0.2515)),
]


def tango() -> Mesh:
    sides = (-1, 1)
    blocks = [(-0.345, -0.0125), (0.0125, 0.345)]
    cells = [c for x in blocks for c in cell_grid(x, (-0.36, 0.36), _TOP_Z + 2 * _PAINT, 4, 17, 0.004)]
    comb = [box((x, x + 0.012), (-0.285, -0.235), (-0.025, 0)) for x in np.linspace(-0.34, -0.152, 5)]
    return Mesh.assemble(
        [
            (0.8, [box((-_HALF_X, _HALF_X), (_BACK_Y, _FRONT_Y), (0, 0.29))]),
            (0.45, [box((-_HALF_X, _HALF_X), (-0.385, 0.385), (0.305, _TOP_Z))]),
            (0.25, [rectangle(x, (-0.36, 0.36), _TOP_Z + _PAINT) for x in blocks]),
            (0.04, cells),
            (0.5, [rod(root, tip, 0.06, 0.04, sides=14) for root, tip in _ANTENNAS]),
            (0.2, [*_antenna_mounts(), *(strut for s in sides for strut in _side_trusses(s))]),
            (0.55, [ball((s * 0.348, -0.08, 0.24), 0.1) for s in sides]),
            (0.5, [rod((s * _HALF_X, 0.02, 0.25), (s * 0.54, 0.02, 0.25), 0.005) for s in sides]),
            (0.4, [rod((-0.39, 0.24, -0.06), (-0.39, 0.24, 0.32), 0.02, sides=8)]),
            (0.95, [box((-0.08, 0.195), (_FRONT_Y, 0.325), (0.02, 0.15))]),
            (0.85, [box((-0.16, -0.083), (_FRONT_Y, 0.31), (0.03, 0.14))]),
            (
                0.95,
                [
                    box((_HALF_X, 0.4), (0.115, 0.155), (0.27, 0.33)),
                    box((-0.055, 0.07), (0.385, 0.42), (0.295, 0.325)),
                    box((-0.055, -0.01), (0.42, 0.45), (0.295, 0.325)),
                    box((-0.02, 0.02), (0.275, 0.315), (-0.03, 0)),
                ],
            ),
            (0.7, [*comb, rod((-0.34, -0.26, -0.012), (-0.14, -0.26, -0.012), 0.012)]),
            (0.05, _underside_marks()),
            (0.15, [box((-0.35, 0.35), (-0.245, 0.285), (0.29, 0.305))]),
        ]
    )


def _antenna_mounts() -> list[trimesh.Trimesh]:
    struts = []
    for (x, y, z), _ in _ANTENNAS:
        wall, side = (_FRONT_Y if y > 0 else _BACK_Y), np.sign(x)
        outer, inner = side * _HALF_X, side * 0.26
        struts += truss([(outer, wall, 0.29), (x, y, z + 0.03), (inner, wall, 0.29)], 0.016)
        struts += truss([(outer, wall, 0.18), (x, y, z - 0.03), (inner, wall, 0.2)], 0.016)
        struts += truss([(outer, wall, 0.24), (x, y, z)], 0.016)
    return struts


def _side_trusses(side: int) -> list[trimesh.Trimesh]:
    x = side * (_HALF_X + 0.006)
    foot = [(-0.02, 0), (-0.005, 0.07), (0.02, 0), (0.045, 0.07), (0.06, 0), (-0.02, 0)]
    struts = truss([(x, y, z) for y, z in foot]) + truss([(x, -0.005, 0.07), (x, 0.045, 0.07)])
    struts += truss([(x, -0.02, -0.004), (side * 0.32, 0.02, -0.004), (x, 0.06, -0.004)])
    for wall, inward in ((_BACK_Y, 1), (_FRONT_Y, -1)):
        corner = [(wall, 0.28), (wall + inward * 0.1, 0.235), (wall, 0.19), (wall, 0.28)]
        struts += truss([(x, y, z) for y, z in corner])
    y = _BACK_Y - 0.006
    return struts + truss([(x, y, 0.09), (side * 0.28, y, 0.005), (x, y, 0.005), (x, y, 0.09)])


def _underside_marks() -> list[trimesh.Trimesh]:
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    marks = []
    for x, y in ((0, -0.21), (0.215, 0.16), (-0.215, 0.16)):
        # Each oval lies across the line from the middle of the face.
        out = np.array([x, y - 0.035, 0]) / np.hypot(x, y - 0.035)
        oval = np.outer(0.03 * np.cos(turn), out) + np.outer(0.045 * np.sin(turn), np.cross(out, [0, 0, 1]))
        marks.append(patch(oval + np.array([x, y, -_PAINT])))
    return [*marks, patch([(-0.045, 0.061, -_PAINT), (0.045, 0.061, -_PAINT), (0, -0.017, -_PAINT)])]
