"""Sprites: renders of the target alone, made once and then relit and pasted many times."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import cv2
import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation, unit
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import repainted
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices, with_clutter
from satpose_ros.simulation.rendering.appearance import log_uniform, random_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import framing, place
from satpose_ros.training.shelves import Shelf, shelve

SPRITE_PX = 160
# A target with long booms is too small in a `WHOLE` sprite for a crop, so it has `CORE` ones too.
WHOLE, CLOSE_UP, DECOY, CORE = range(4)
_PER_MESH = 25
_KINDS = [WHOLE, CORE, CLOSE_UP, DECOY, CORE, CORE, WHOLE, CORE, CLOSE_UP, CORE]
_KINDS += [CORE, WHOLE, CORE, DECOY, CORE, CLOSE_UP, CORE, WHOLE, CORE, CORE]

# `depth` runs from `near_m` to `far_m`.
VIEWPOINT = [
    ("near_m", "f4"),
    ("far_m", "f4"),
    ("matrix", "f4", (3, 3)),
    ("rotation", "f4", (3, 3)),
    ("position", "f4", 3),
    ("kind", "i4"),
]
# `layers` are the square roots of the three lights over `peak`, then coverage.
SPRITE = np.dtype(
    [
        ("layers", "u1", (SPRITE_PX, SPRITE_PX, 4)),
        ("peak", "f4", 3),
        ("depth", "u1", (SPRITE_PX, SPRITE_PX)),
        *VIEWPOINT,
    ]
)


def render_sprites(
    mesh: Mesh, tolerance_m: float, folder: Path, seed: int, more: Callable[[int], bool]
) -> None:
    """Add to `folder` while `more(sprites so far)`. Those already there are kept."""
    group = 0
    while group < 2 or more(group * _PER_MESH):
        kind = _KINDS[group % len(_KINDS)]
        kind = WHOLE if kind == CORE and not sprawls(mesh) else kind
        sprites = _render_group(mesh, tolerance_m, kind, np.random.default_rng([seed, group, 0x5B]))
        shelve(folder, f"{seed}_{group:05d}", kind, sprites, SPRITE)
        group += 1


def sprite_shelf(folder: Path, kinds: Collection[int]) -> Shelf:
    return Shelf(folder, SPRITE, kinds)


def sprawls(mesh: Mesh) -> bool:
    return mesh.radius_m > 1.1 * mesh.reach_m


def viewpoint(mesh: Mesh, camera: Camera, pose: Pose, depth_m: np.ndarray, kind: int) -> tuple[object, ...]:
    """A record's `depth`, then its `VIEWPOINT` fields."""
    near_m, far_m = pose.apply(mesh.centre)[2] + 1.1 * mesh.reach_m * np.array([-1, 1])
    depth = cv2.convertScaleAbs(np.maximum(depth_m - near_m, 0) * (255 / (far_m - near_m)))
    return depth, near_m, far_m, camera.matrix, pose.rotation, pose.position, kind


def sprite_pose(sprite: np.void) -> Pose:
    return Pose(sprite["rotation"].astype(float), sprite["position"].astype(float))


def sprite_pixels(sprite: np.void, points: np.ndarray) -> np.ndarray:
    """Where body points (n, 3) fall in the sprite."""
    seen = (points @ sprite["rotation"].T + sprite["position"]) @ sprite["matrix"].T
    return seen[:, :2] / np.maximum(seen[:, 2:], 1e-3)


def sprite_points(sprite: np.void, pixels: np.ndarray) -> np.ndarray:
    """What pixels (n, 2) of the sprite show, in its camera's frame."""
    columns, rows = np.rint(pixels).astype(int).T
    depth_m = sprite["near_m"] + sprite["depth"][rows, columns] * (sprite["far_m"] - sprite["near_m"]) / 255
    rays = np.column_stack(
        [(pixels - sprite["matrix"][:2, 2]) / sprite["matrix"][0, 0], np.ones(len(pixels))]
    )
    return rays * depth_m[:, None]


def _render_group(
    target: Mesh, tolerance_m: float, kind: int, rng: np.random.Generator
) -> Iterator[tuple[object, ...]]:
    if kind == DECOY:
        mesh, tolerance_m = random_decoy(rng), 0.005
    else:
        mesh = with_clutter(target if target.painted else repainted(target, rng), rng)
    renderer = Renderer(mesh, shadow_px=256 if kind == WHOLE or not sprawls(mesh) else 768)
    small = mesh.is_appendage & (mesh.part_extents[:, 0] < 0.25 * mesh.reach_m)
    for _ in range(_PER_MESH):
        vertices = perturbed_vertices(mesh, tolerance_m * rng.uniform(0, 1), rng)
        vertices[(small & (rng.random(len(small)) < rng.uniform(0, 0.25)))[mesh.part]] = mesh.centre
        renderer.reshape(vertices)
        camera, pose = {CLOSE_UP: _close_view, CORE: _core_view}.get(kind, _whole_view)(mesh, rng)
        render = renderer.render(camera, pose, random_appearance(mesh, np.array([0, 0, -1.0]), rng))

        planes = cv2.split(render.light)
        peak = [max(float(plane.max()), 1e-4) for plane in planes]
        roots = [np.sqrt(np.abs(plane) / top) for plane, top in zip(planes, peak, strict=True)]
        layers = cv2.convertScaleAbs(cv2.merge([*roots, render.coverage]), alpha=255)
        yield layers, peak, *viewpoint(mesh, camera, pose, render.depth_m, kind)


def _whole_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    range_m = mesh.radius_m * log_uniform(rng, 2.8, 40)
    pose = place(random_rotation(rng), mesh.centre, np.array([0, 0, range_m]))
    return framing(pose.apply(mesh.outline), SPRITE_PX), pose


def _core_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    pose = place(
        random_rotation(rng), mesh.centre, np.array([0, 0, mesh.reach_m * log_uniform(rng, 2.8, 40)])
    )
    widened = mesh.centre + 1.75 * (mesh.main_body - mesh.centre)
    return framing(pose.apply(widened), SPRITE_PX), pose


def _close_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    """The target overfills the sprite, whose edge then stands for the edge of the frame."""
    range_m = mesh.reach_m * log_uniform(rng, 1.1, 3.5)
    aside = unit(rng.normal(size=2)) * mesh.reach_m * rng.uniform(0, 0.35)
    pose = place(random_rotation(rng), mesh.centre, np.array([*aside, range_m]))
    field_m = min(mesh.reach_m * rng.uniform(0.7, 1.5), range_m)
    return Camera.pinhole(SPRITE_PX, SPRITE_PX, SPRITE_PX * range_m / field_m), pose
