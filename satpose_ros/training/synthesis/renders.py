"""Renders of the target alone, made once and then relit and composited many times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation, unit
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.meshes.articulation import articulated, fixed_alone, random_angles
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import repainted
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices, with_clutter
from satpose_ros.simulation.rendering.appearance import (
    Appearance,
    log_uniform,
    nominal_appearance,
    random_appearance,
    random_sun,
)
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import framing, place
from satpose_ros.training.synthesis.shards import write_shard
from satpose_ros.training.synthesis.views import VIEW, Kind, depth_plane, view_record

RENDER_PX, RENDERS_PER_SHARD = 160, 25
# The planes are the square roots of the sun's diffuse light, its specular light and the fill light,
# then coverage and depth.
RENDER = np.dtype([("pixels", "u1", (5, RENDER_PX, RENDER_PX)), ("view", VIEW)])

_KINDS = [Kind.SPRAWLING, Kind.CORE, Kind.CLOSE_UP, Kind.DECOY, Kind.CORE, Kind.CORE, Kind.CORE]
_KINDS += [Kind.SPRAWLING, Kind.CORE, Kind.CLOSE_UP, Kind.CORE, Kind.CORE, Kind.CORE, Kind.CORE]
_NOMINAL_SHARE, _BACKLIT_SHARE, _RETEXTURED_SHARE = 0.3, 0.18, 0.06
_BACKLIT_PHASE_DEG = (110, 170)
_TO_CAMERA = np.array([0, 0, -1.0])
_COMPASS = np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(8) * np.pi / 4])


@dataclass(frozen=True, eq=False)
class RenderCache:
    """Writes the renders of a run's `target`-th spacecraft, built to `tolerance_m`."""

    folder: Path
    mesh: Mesh
    symmetry: Symmetry
    tolerance_m: float
    target: int = 0

    def add_shard(self, seed: int, number: int) -> None:
        """The kinds take turns by `number`. The first two shards serve both networks."""
        kind = _KINDS[number % len(_KINDS)]
        if kind in (Kind.SPRAWLING, Kind.CORE) and not _sprawls(self.mesh):
            kind = Kind.WHOLE
        records = self._records(kind, np.random.default_rng([seed, number, 0x5B]))
        write_shard(self.folder, f"{seed}_{number:05d}", kind, records, RENDER)

    def _records(self, kind: Kind, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
        if kind == Kind.DECOY:
            mesh, tolerance_m = random_decoy(rng), 0.005
        else:
            own_paint = self.mesh.painted and rng.random() > _RETEXTURED_SHARE
            mesh = with_clutter(self.mesh if own_paint else repainted(self.mesh, rng), rng)
            tolerance_m = self.tolerance_m
        renderer = Renderer(mesh, shadow_px=768 if kind != Kind.SPRAWLING and _sprawls(mesh) else 256)
        small = mesh.is_appendage & (mesh.part_extents[:, 0] < 0.25 * mesh.reach_m)
        for _ in range(RENDERS_PER_SHARD):
            vertices = perturbed_vertices(mesh, tolerance_m * rng.uniform(0, 1), rng)
            vertices = articulated(mesh, vertices, random_angles(mesh, rng), rng)
            vertices[(small & (rng.random(len(small)) < rng.uniform(0, 0.25)))[mesh.part]] = mesh.centre
            renderer.reshape(vertices)
            camera, pose = {Kind.CLOSE_UP: _close_view, Kind.CORE: _core_view}.get(kind, _whole_view)(
                mesh, rng
            )
            nominal = rng.random() < _NOMINAL_SHARE
            look = _near_nominal_appearance(mesh, rng) if nominal else _any_appearance(mesh, rng)
            render = renderer.render(camera, pose, look)
            depth_m = render.depth_m if mesh.link is None else _depth_of_fixed_part(renderer, camera, pose)

            lights = np.abs(cv2.split(render.light))
            peak = lights.max(axis=(1, 2)).clip(1e-4)
            planes = [*np.sqrt(lights / peak[:, None, None]), render.coverage]
            details = {"target": self.target, "nominal": nominal, "sun": look.sun, "peak": peak}
            # Symmetry-equivalent views get one label between them, so that they do not conflict.
            labelled = self.symmetry.canonical(pose)
            view = view_record(mesh, camera, labelled, kind, lit_outline=_lit_outline(planes[0]), **details)
            planes = [cv2.convertScaleAbs(plane, alpha=255) for plane in planes]
            yield [*planes, depth_plane(view, depth_m)], view


def _depth_of_fixed_part(renderer: Renderer, camera: Camera, pose: Pose) -> np.ndarray:
    """Labels show the fixed part, even behind a moving one, so they hold at any angle. No depth, no label."""
    renderer.reshape(fixed_alone(renderer.mesh, renderer.vertices))
    return np.nan_to_num(renderer.face_map(camera, pose)[0], posinf=0)


def _sprawls(mesh: Mesh) -> bool:
    return mesh.radius_m > 1.1 * mesh.reach_m


def _near_nominal_appearance(mesh: Mesh, rng: np.random.Generator) -> Appearance:
    painted = replace(mesh, albedo=mesh.albedo * np.exp(rng.normal(0, 0.2, len(mesh.albedo))))
    return nominal_appearance(painted, random_sun(rng, _TO_CAMERA, 125))


def _any_appearance(mesh: Mesh, rng: np.random.Generator) -> Appearance:
    look = random_appearance(mesh, _TO_CAMERA, rng)
    if rng.random() > _BACKLIT_SHARE:
        return look
    phase = np.radians(rng.uniform(*_BACKLIT_PHASE_DEG))
    return replace(look, sun=np.array([*np.sin(phase) * unit(rng.normal(size=2)), -np.cos(phase)]))


def _lit_outline(diffuse: np.ndarray) -> np.ndarray:
    """The outermost sunlit pixel in each of eight directions, or zeros if few are lit."""
    lit = 4 * np.argwhere(diffuse[::4, ::4] > 0.55)[:, ::-1]
    return lit[(lit @ _COMPASS.T).argmax(axis=0)] if len(lit) >= 40 else np.zeros((8, 2))


def _whole_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    range_m = mesh.radius_m * log_uniform(rng, 2.8, 40)
    pose = place(random_rotation(rng), mesh.centre, np.array([0, 0, range_m]))
    return framing(pose.apply(mesh.outline), RENDER_PX), pose


def _core_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    range_m = mesh.reach_m * log_uniform(rng, 2.8, 40)
    pose = place(random_rotation(rng), mesh.centre, np.array([0, 0, range_m]))
    widened = mesh.centre + 1.75 * (mesh.main_body - mesh.centre)
    return framing(pose.apply(widened), RENDER_PX), pose


def _close_view(mesh: Mesh, rng: np.random.Generator) -> tuple[Camera, Pose]:
    """The target overfills the render, whose edge then stands for the edge of the frame."""
    range_m = mesh.reach_m * log_uniform(rng, 1.1, 4)
    aside = unit(rng.normal(size=2)) * mesh.reach_m * rng.uniform(0, 0.45)
    pose = place(random_rotation(rng), mesh.centre, np.array([*aside, range_m]))
    field_m = min(mesh.reach_m * rng.uniform(0.6, 1.7), range_m)
    return Camera.pinhole(RENDER_PX, RENDER_PX, RENDER_PX * range_m / field_m), pose
