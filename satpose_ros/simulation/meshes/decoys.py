"""Random spacecraft that are not the target, so that the networks learn to say no."""

import numpy as np
import trimesh

from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import ball, box, cell_grid, rod


def random_decoy(rng: np.random.Generator) -> Mesh:
    x, y, z = rng.uniform(0.1, 0.5, 3)
    bodies = [
        box((-x, x), (-y, y), (-z, z)),
        box((-x, x), (-y / 3, y / 3), (-z / 3, z / 3)),
        rod((0, 0, -z), (0, 0, z), 2 * x, 2 * x * rng.uniform(0.4, 1), int(rng.choice([6, 8, 20]))),
        ball((0, 0, 0), 2 * x),
    ]
    body = bodies[rng.choice(4, p=[0.35, 0.3, 0.3, 0.05])]
    appendages: list[trimesh.Trimesh] = []
    for corner in body.vertices[rng.integers(len(body.vertices), size=rng.integers(1, 7))]:
        reach = corner + rng.normal(size=3) * rng.uniform(0.03, 0.25)
        appendages.append(rod(corner, reach, rng.uniform(0.01, 0.08), sides=8))
    groups = [(rng.uniform(0.2, 0.9), [body]), (rng.uniform(0.1, 0.9), appendages)]

    length, half_width, height = rng.uniform(0.3, 1.2), rng.uniform(0.1, 0.4), rng.uniform(-z, z)
    columns, rows, gap = int(rng.integers(2, 9)), int(rng.integers(1, 6)), rng.uniform(0.005, 0.03)
    spans = [(x, x + length), (-x - length, -x)][: rng.choice(3, p=[0.2, 0.2, 0.6])]
    if spans:
        across = (-half_width, half_width)
        wings = [box(span, across, (height - 0.005, height + 0.005)) for span in spans]
        cells = [c for span in spans for c in cell_grid(span, across, height + 0.007, columns, rows, gap)]
        groups += [(rng.uniform(0.1, 0.9), wings), (rng.uniform(0.02, 0.6), cells)]
    return Mesh.assemble(groups)
