"""Frames that go wrong as photographs do: near, far, dim, burnt out, occluded, or of another spacecraft."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from satpose_ros.geometry.boxes import box_around, box_side, clip_box
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.articulation import articulated, random_angles
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import repainted
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices, with_clutter
from satpose_ros.simulation.rendering.appearance import log_uniform, random_sun
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sky import add_glare
from satpose_ros.simulation.scenarios.scenes import Scene, radiance_of, standard_scene, varied_scene

_CAMERAS = (Camera.pinhole(960, 600, 1500), Camera.pinhole(640, 480, 1000), Camera.pinhole(640, 480, 450))
# The target's diameter in pixels: the share of frames, and the limits. At the top it overfills the frame.
_SIZES_PX = {(20, 60): 0.12, (60, 450): 0.55, (450, 1300): 0.3, (1300, 2400): 0.03}


@dataclass(frozen=True, eq=False)
class HardSet:
    """Each of the shares is that of the frames with this trouble. Several may meet in one frame.

    Without a `range_m`, the target is anywhere from a few dozen pixels to several frames wide.
    """

    mesh: Mesh
    tolerance_m: float
    seed: int
    range_m: tuple[float, float] | None = None
    cameras: tuple[Camera, ...] = _CAMERAS
    other_objects: float = 0.1
    wrong_mesh: float = 0.08
    other_materials: float = 0.65
    occluded: float = 0.15
    dim: float = 0.12
    burnt_out: float = 0.2

    def joint_angles_rad(self, index: int) -> dict[str, float]:
        return random_angles(self.mesh, np.random.default_rng([self.seed, index, 0xF3]))

    def frames(self, indices: Iterable[int]) -> Iterator[tuple[np.ndarray, Camera, Pose | None]]:
        """A frame of another object has no ground truth."""
        plain = Renderer(self.mesh)
        for index in indices:
            rng = np.random.default_rng([self.seed, index, 0xF2])
            camera, is_target = (
                self.cameras[rng.integers(len(self.cameras))],
                rng.random() >= self.other_objects,
            )
            varied = rng.random() < self.other_materials
            angles_rad = self.joint_angles_rad(index)
            renderer = (
                self._as_built(plain, varied, angles_rad, rng) if is_target else Renderer(random_decoy(rng))
            )
            range_m = self._range_m(camera, renderer.mesh, rng)
            scene = (varied_scene if varied else standard_scene)(renderer.mesh, camera, range_m, rng)
            scene = self._lit(scene, rng)
            radiance = radiance_of(renderer, camera, scene)
            if rng.random() < self.occluded:
                _occlude(
                    radiance, camera.project(scene.camera_from_target.apply(renderer.mesh.main_body)), rng
                )
            if rng.random() < 0.1:
                add_glare(rng, radiance)
            yield scene.sensor.capture(radiance, rng), camera, scene.camera_from_target if is_target else None

    def _as_built(
        self, plain: Renderer, varied: bool, angles_rad: dict[str, float], rng: np.random.Generator
    ) -> Renderer:
        mesh = repainted(self.mesh, rng) if varied and not self.mesh.painted else self.mesh
        mesh = with_clutter(mesh, rng) if varied and rng.random() < 0.6 else mesh
        renderer = plain if mesh is self.mesh else Renderer(mesh)
        error = rng.uniform(2, 5) if rng.random() < self.wrong_mesh else float(rng.random() < 0.75)
        vertices = perturbed_vertices(mesh, error * self.tolerance_m, rng)
        renderer.reshape(articulated(mesh, vertices, angles_rad, rng))
        return renderer

    def _range_m(self, camera: Camera, mesh: Mesh, rng: np.random.Generator) -> tuple[float, float]:
        if self.range_m:
            return self.range_m
        sizes_px = list(_SIZES_PX)[rng.choice(len(_SIZES_PX), p=list(_SIZES_PX.values()))]
        far, near = (max(camera.focal_px / size_px, 0.7) * mesh.diameter_m for size_px in sizes_px)
        return near, far

    def _lit(self, scene: Scene, rng: np.random.Generator) -> Scene:
        draw = rng.random()
        if draw < self.dim:
            gain = log_uniform(rng, 0.015, 0.15)
            return replace(scene, exposure=gain * scene.exposure, backdrop=gain * scene.backdrop)
        if draw < self.dim + self.burnt_out:
            return replace(
                scene,
                look=replace(scene.look, sun=random_sun(rng, -scene.camera_from_target.position, 160)),
                exposure=log_uniform(rng, 4, 40),
                fill=log_uniform(rng, 2e-4, 5e-3),
                backdrop=scene.backdrop * log_uniform(rng, 0.005, 0.3),
                sensor=replace(scene.sensor, bloom=log_uniform(rng, 0.005, 0.08)),
            )
        return scene


def _occlude(radiance: np.ndarray, target_px: np.ndarray, rng: np.random.Generator) -> None:
    """An arm that reaches over the target from outside, or a plate in front of it."""
    box = clip_box(box_around(target_px), *radiance.shape[::-1])
    side, spot = max(box_side(box), 8), rng.uniform(box[:2], box[2:] + 1e-6)
    heading_deg = rng.uniform(0, 360)
    length, width = side * np.array(
        rng.uniform(0.2, 0.7, 2) if rng.random() < 0.4 else (4, log_uniform(rng, 0.04, 0.35))
    )
    if length > side:
        spot += (
            rng.uniform(0, 0.5) * length * np.array([np.cos(turn := np.radians(heading_deg)), np.sin(turn)])
        )
    corners = cv2.boxPoints((spot.tolist(), (float(length), float(width)), heading_deg))
    cv2.fillConvexPoly(radiance, corners.astype(np.int32), log_uniform(rng, 0.002, 1))
