"""Made-up materials for a mesh that has none."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import trimesh

from satpose_ros.simulation.meshes.mesh import Mesh, connected
from satpose_ros.simulation.rendering.appearance import log_uniform

_MATERIALS = 40
_TILE_PX = 64


def with_likely_materials(mesh: Mesh) -> Mesh:
    """Smooth patches of equal area, such as solar cells, are taken to be of one material."""
    patch = _patches(mesh)
    areas = np.bincount(patch, mesh.areas)
    order = np.argsort(areas)
    kind = np.empty(len(areas), int)
    kind[order] = np.cumsum(np.append(0, np.diff(np.log(areas[order])) > 0.004))
    rank = (-np.bincount(kind, areas)).argsort().argsort()
    material = np.minimum(rank[kind[patch]], _MATERIALS - 1)
    return replace(mesh, material=material, albedo=np.full(material.max() + 1, mesh.albedo[0]))


def repainted(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """One guess at the paint: white, grey and black faces, some of them covered in cells."""
    count = len(mesh.albedo)
    if rng.random() < 0.2:
        return mesh
    palette = [rng.uniform(0.5, 0.95), log_uniform(rng, 0.12, 0.7), log_uniform(rng, 0.02, 0.2)]
    albedo = rng.choice(palette, count, p=rng.dirichlet([3, 1.5, 2]))
    tiled = rng.random(count) < rng.choice([0.1, 0.35, 0.65])
    if (cells := _repeated_materials(mesh)).any() and rng.random() < 0.6:
        albedo = np.where(
            cells, log_uniform(rng, 0.03, 0.3), np.where(rng.random(count) < 0.6, palette[0], albedo)
        )
        tiled &= ~cells & (rng.random(count) < 0.3)
    textures = {int(index): _cells(rng) for index in np.flatnonzero(tiled)}
    across = (np.abs(mesh.normals).argmax(axis=1)[:, None] + (1, 2)) % 3
    periods_m = mesh.diameter_m * np.exp(rng.uniform(np.log(0.03), np.log(0.25), (count, 2)))
    uv = np.take_along_axis(mesh.vertices[mesh.faces], across[:, None], axis=2)
    uv = uv / periods_m[mesh.material, None] + rng.random(2)
    return replace(mesh, albedo=albedo, textures=textures, uv=uv)


def _patches(mesh: Mesh) -> np.ndarray:
    """For each face, the smooth patch that it lies in."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    one, other = surface.face_adjacency[surface.face_adjacency_angles < np.radians(25)].T
    return connected(one, other, len(mesh.faces))


@lru_cache(maxsize=1)
def _repeated_materials(mesh: Mesh) -> np.ndarray:
    """Many equal patches that cover much of a spacecraft are most likely its solar cells."""
    count, patch = len(mesh.albedo), _patches(mesh)
    largest, areas = np.zeros(count), np.bincount(mesh.material, mesh.areas, count)
    np.maximum.at(largest, mesh.material, np.bincount(patch, mesh.areas)[patch])
    return (areas > 10 * largest) & (areas > 0.05 * areas.sum()) & (np.arange(count) < _MATERIALS - 1)


def _cells(rng: np.random.Generator) -> np.ndarray:
    """One cell in its frame: dark in light for a solar panel, or light in dark for seams."""
    tile, gap = np.ones((_TILE_PX, _TILE_PX), np.float32), int(rng.integers(1, 8))
    ratio = log_uniform(rng, 0.05, 0.6) ** rng.choice([1, -1], p=[0.7, 0.3])
    cv2.rectangle(tile, (gap, gap), (_TILE_PX - 1 - gap,) * 2, ratio, -1)
    return tile / tile.mean()
