"""How a real spacecraft differs from its mesh."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import trimesh

from satpose_ros.simulation.meshes.mesh import FIXED, Mesh, row_groups
from satpose_ros.simulation.meshes.primitives import box, rod

_KNOTS = 5


def perturbed_vertices(mesh: Mesh, tolerance_m: float, rng: np.random.Generator) -> np.ndarray:
    """Vertices of a spacecraft built to `tolerance_m`, the standard deviation along each axis.

    Each axis is stretched unevenly, which moves faces and yet keeps paint on top of them.
    Each solid appendage then slips on its own by as much again.
    """
    shifts = np.empty_like(mesh.vertices)
    for axis, along in enumerate(mesh.vertices.T):
        knots = np.linspace(along.min(), along.max(), _KNOTS)
        shifts[:, axis] = np.interp(along, knots, rng.normal(0, tolerance_m, _KNOTS))
    for normal, members, basis in _slanted_panels(mesh):
        lift = shifts[members] @ normal
        shifts[members] += np.outer(basis @ (lift @ basis) - lift, normal)
    slips = rng.normal(0, tolerance_m, (len(mesh.is_appendage), 3)) * mesh.is_appendage[:, None]
    return mesh.vertices + shifts + slips[mesh.part]


def with_clutter(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """The mesh with small boxes and struts that its maker left out."""
    surface, size_m = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False), mesh.reach_m
    spots, under = trimesh.sample.sample_surface(surface, rng.integers(1, 25), seed=rng.integers(2**31))
    corners = mesh.main_body[rng.integers(len(mesh.main_body), size=rng.integers(1, 12))]
    struts = [
        rod(spot, spot + size_m * rng.normal(0, 0.05, 3), size_m * rng.uniform(0.01, 0.03))
        for spot in [*corners, *spots[::2]]
    ]
    halves = size_m * rng.uniform(0.006, 0.035, spots.shape)
    boxes = [
        box(*zip(spot - half, spot + half, strict=True)) for spot, half in zip(spots, halves, strict=True)
    ]
    extra = Mesh.assemble([(rng.uniform(0.05, 0.5), struts), (rng.uniform(0.05, 0.9), boxes)])
    link = mesh.link
    if link is not None:
        # Clutter moves with the face that it stands on.
        bases = np.concatenate([np.full(len(corners), FIXED), link[under[::2]], link[under]])
        link = np.append(link, bases.repeat([len(shape.faces) for shape in struts + boxes]))
    return replace(
        mesh,
        vertices=np.vstack([mesh.vertices, extra.vertices]),
        faces=np.vstack([mesh.faces, extra.faces + len(mesh.vertices)]),
        material=np.concatenate([mesh.material, extra.material + len(mesh.albedo)]),
        albedo=np.concatenate([mesh.albedo, extra.albedo]),
        uv=None if mesh.uv is None else np.vstack([mesh.uv, np.zeros((len(extra.faces), 3, 2))]),
        known_main_body=mesh.main_body,
        group=None,
        link=link,
    )


@lru_cache(maxsize=2)
def _slanted_panels(mesh: Mesh) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Large planes that lie along no axis must stay flat, or their paint would sink through them.

    Each has its normal, its vertices, and a basis of the displacements that keep it flat.
    """
    slanted = np.flatnonzero(
        (np.abs(mesh.normals).max(axis=1) < 0.9999) & (mesh.areas > 1e-4 * mesh.areas.sum())
    )
    if not len(slanted):
        return []
    normals = mesh.normals[slanted] * np.sign(mesh.normals[slanted] @ [1, 0.3, 0.09])[:, None]
    heights = (normals * (mesh.vertices[mesh.faces[slanted, 0]] - mesh.centre)).sum(axis=1) / mesh.radius_m
    plane = row_groups(np.rint(50 * np.column_stack([normals, heights])))
    panels = []
    for index in np.flatnonzero(np.bincount(plane, mesh.areas[slanted]) > 0.01 * mesh.areas.sum()):
        face = slanted[np.argmax(mesh.areas[slanted] * (plane == index))]
        offsets = (mesh.vertices - mesh.vertices[mesh.faces[face, 0]]) / mesh.radius_m
        members = np.flatnonzero(np.abs(offsets @ mesh.normals[face]) < 0.01)
        in_plane = offsets[members] @ np.linalg.svd(mesh.normals[[face]])[2][1:].T
        basis = np.linalg.qr(np.column_stack([in_plane, np.ones(len(members))]))[0]
        panels.append((mesh.normals[face], members, basis))
    return panels
