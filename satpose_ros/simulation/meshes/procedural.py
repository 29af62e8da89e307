"""Random spacecraft, varied enough to pretrain on: buses, CubeSats, stacks of modules and rocket stages."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.pose import turn_z_toward
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import repainted, with_likely_materials
from satpose_ros.simulation.meshes.primitives import ball, box, cell_grid, rectangle, rod
from satpose_ros.simulation.rendering.appearance import log_uniform

Shapes = list[trimesh.Trimesh]
# Shapes of one material each, with its albedo.
Groups = list[tuple[float, Shapes]]

_CUBESAT_UNITS = np.array([[1, 1, 1], [1, 1, 2], [1, 1, 3], [1, 2, 3], [2, 2, 3]])


def procedural_spacecraft(seed: int) -> Mesh:
    """Its body is about a metre across. Some come with no paint, as CAD files do."""
    rng = np.random.default_rng([seed, 0xC4])
    groups = [_bus, _cubesat, _stack, _rocket_stage][rng.choice(4, p=[0.35, 0.15, 0.4, 0.1])](rng)
    body = trimesh.util.concatenate([shape for _, shapes in groups for shape in shapes])
    groups += _wings(rng, body.bounds) + _appendages(rng, body)
    mesh, paint = Mesh.assemble([group for group in groups if group[1]]), rng.random()
    if paint < 0.15:
        return with_likely_materials(replace(mesh, albedo=np.full(len(mesh.albedo), 0.6)))
    return repainted(mesh, rng) if paint < 0.4 else mesh


def _bus(rng: np.random.Generator) -> Groups:
    return _panelled_box(rng, rng.uniform(0.18, 0.55, 3), panel_odds=0.15, overhang=1.35)


def _cubesat(rng: np.random.Generator) -> Groups:
    units = rng.choice(_CUBESAT_UNITS)
    return _panelled_box(rng, 0.5 * units / units.max(), panel_odds=0.6, overhang=1)


def _panelled_box(rng: np.random.Generator, half: np.ndarray, panel_odds: float, overhang: float) -> Groups:
    frames, cells = Shapes(), Shapes()
    for face in np.flatnonzero(rng.random(6) < panel_odds):
        axis, sign = face // 2, (-1) ** face
        body_from_panel = np.roll(np.eye(3), axis + 1, axis=0) * [sign, 1, sign]
        length, width, _ = 2 * np.abs(half @ body_from_panel) * rng.uniform(0.8, overhang, 3)
        corner = body_from_panel @ [-length / 2, 0, half[axis] + 0.01]
        for shapes, part in zip((frames, cells), _solar_panel(rng, length, width), strict=True):
            shapes += _moved(part, body_from_panel, corner)
    return [(rng.uniform(0.2, 0.9), [box(*zip(-half, half, strict=True))]), *_painted(rng, frames, cells)]


def _stack(rng: np.random.Generator) -> Groups:
    """Boxes, tanks, prisms and cones along z."""
    lengths = rng.uniform(0.15, 0.7, rng.integers(1, 5))
    groups: Groups = []
    for length, top in zip(lengths, lengths.cumsum() - lengths.sum() / 2, strict=True):
        radius, kind = rng.uniform(0.15, 0.45), rng.random()
        if kind < 0.25:
            depth = radius * rng.uniform(0.6, 1.2)
            shape = box((-radius, radius), (-depth, depth), (top - length, top))
        elif kind < 0.33:
            shape = ball((0, 0, top - length / 2), max(2 * radius, 1.1 * length))
        else:
            taper = 1 if rng.random() < 0.6 else rng.uniform(0.4, 1.2)
            sides = int(rng.choice([3, 6, 8, 12, 28, 28, 28]))
            shape = rod((0, 0, top - length), (0, 0, top), 2 * radius, 2 * radius * taper, sides)
        groups.append((rng.uniform(0.1, 0.95), [shape]))
    return groups


def _rocket_stage(rng: np.random.Generator) -> Groups:
    diameter, half = rng.uniform(0.35, 0.8), rng.uniform(0.3, 1)
    tank = rod((0, 0, -half), (0, 0, half), diameter, sides=28)
    adapter = rod((0, 0, half), (0, 0, half + rng.uniform(0.1, 0.4)), diameter, diameter / 2, 28)
    nozzle = rod((0, 0, -half), (0, 0, -half - rng.uniform(0.2, 0.6)), 0.08, rng.uniform(0.2, 0.5), 20)
    return [(rng.uniform(0.05, 0.95), [shape]) for shape in (tank, adapter, nozzle)]


def _wings(rng: np.random.Generator, bounds: np.ndarray) -> Groups:
    """None, or equal solar arrays spaced evenly about z. One alone, and very long ones, are common."""
    count, leaves = rng.choice([0, 1, 2, 3, 4], p=[0.15, 0.2, 0.45, 0.08, 0.12]), rng.integers(1, 6)
    length, width, yoke = rng.uniform(0.25, 0.8), rng.uniform(0.25, 1), log_uniform(rng, 0.02, 0.7)
    tilt_deg = rng.choice([0, 90, rng.uniform(0, 180)])
    droop_deg = rng.choice([0, 0, rng.uniform(-40, 40)])
    leaf, height = _solar_panel(rng, length, width), rng.uniform(*bounds[:, 2])
    frames, cells = Shapes(), Shapes()
    for wing in range(count):
        heading = Rotation.from_euler("z", 360 * wing / count, degrees=True)
        # Opposite wings tilt opposite ways about their own booms, and so face one sun.
        angles_deg = [tilt_deg * np.cos(2 * np.pi * wing / count), droop_deg]
        body_from_wing = (heading * Rotation.from_euler("xy", angles_deg, degrees=True)).as_matrix()
        hinge = heading.apply([bounds[1, 0], 0, height]) + yoke * body_from_wing[:, 0]
        frames.append(rod((0, 0, height), hinge, 0.03))
        for step in range(leaves):
            corner = hinge + step * (length + 0.02) * body_from_wing[:, 0]
            for shapes, part in zip((frames, cells), leaf, strict=True):
                shapes += _moved(part, body_from_wing, corner)
    return _painted(rng, frames, cells)


def _appendages(rng: np.random.Generator, body: trimesh.Trimesh) -> Groups:
    spots, faces = trimesh.sample.sample_surface(body, rng.integers(8, 36), seed=rng.integers(2**31))
    groups: Groups = [(log_uniform(rng, 0.04, 0.95), []) for _ in range(6)]
    size, odds = np.median(body.extents) / 2, rng.dirichlet([8, 5, 1.2, 2, 1.5, 1, 4, 1.5])
    for spot, normal in zip(spots, body.face_normals[faces], strict=True):
        shapes = _appendage(rng, rng.choice(len(odds), p=odds), size)
        groups[rng.integers(len(groups))][1].extend(_moved(shapes, turn_z_toward(normal), spot))
    return groups


def _appendage(rng: np.random.Generator, kind: int, size: float) -> Shapes:
    """On the xy plane: a box, a baffle, a dish, a boom, a tank, a tripod, a radiator or a fin."""
    x, y, z = size * np.exp(rng.uniform(np.log(0.07), np.log(0.45), 3))
    up = np.append(rng.normal(0, 0.4, 2) * (rng.random() < 0.5), 1)
    makers: list[Callable[[], Shapes]] = [
        lambda: [box((-x, x), (-y, y), (-0.02, z))],
        lambda: [rod((0, 0, -0.02), 1.5 * z * up, x, x * rng.uniform(0.6, 1.5), 12)],
        lambda: [rod((0, 0, 0), 2 * z * up, 0.03), rod(2 * z * up, (2 * z + x) * up, 0.04, 5 * x, 20)],
        lambda: [rod((0, 0, 0), size * log_uniform(rng, 0.5, 5) * up, rng.uniform(0.008, 0.05), sides=6)],
        lambda: [ball((0, 0, 0), 1.5 * x)],
        lambda: [rod(foot, 3 * z * up, 0.012) for foot in ((x, 0, 0), (-x, y, 0), (-x, -y, 0))],
        lambda: [rectangle((-x, x), (-y, y), 0.004)],
        lambda: [box((-1.5 * x, 1.5 * x), (-0.008, 0.008), (0, 3 * z))],
    ]
    return makers[kind]()


def _solar_panel(rng: np.random.Generator, length: float, width: float) -> tuple[Shapes, Shapes]:
    """Its substrate and its cells, in the xy plane from x = 0."""
    columns, rows = int(rng.integers(1, 9)), int(rng.integers(1, 6))
    gap = min(length / columns, width / rows) * rng.uniform(0.04, 0.2)
    cells = cell_grid((gap, length - gap), (gap - width / 2, width / 2 - gap), 0.012, columns, rows, gap)
    return [box((0, length), (-width / 2, width / 2), (-0.008, 0.008))], [trimesh.util.concatenate(cells)]


def _painted(rng: np.random.Generator, frames: Shapes, cells: Shapes) -> Groups:
    return [(log_uniform(rng, 0.05, 0.9), frames), (log_uniform(rng, 0.02, 0.25), cells)]


def _moved(shapes: Shapes, rotation: np.ndarray, position: np.ndarray) -> Shapes:
    return [trimesh.Trimesh(one.vertices @ rotation.T + position, one.faces, process=False) for one in shapes]
