"""Seeded sets of frames. Each frame depends on the seed and on its own index alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.geometry.view_angles import off_corner_deg
from satpose_ros.simulation.meshes.articulation import articulated, random_angles
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import repainted
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import place
from satpose_ros.simulation.scenarios.scenes import draw, standard_scene, varied_scene
from satpose_ros.simulation.scenarios.standard import STANDARD_RANGE_M, STANDARD_SEED

Style = Literal["standard", "varied"]


@dataclass(frozen=True, eq=False)
class FrameSet:
    """With a `mesh_error_m`, each frame shows another spacecraft built to that tolerance.

    `within_deg` keeps the camera that near to one corner of the target. Each joint is anywhere in its range.
    """

    mesh: Mesh
    camera: Camera
    seed: int = STANDARD_SEED
    range_m: tuple[float, float] = STANDARD_RANGE_M
    style: Style = "standard"
    mesh_error_m: float = 0.0
    within_deg: float = 180

    def joint_angles_rad(self, index: int) -> dict[str, float]:
        return random_angles(self.mesh, np.random.default_rng([self.seed, index, 0xF3]))

    def frames(self, indices: Iterable[int]) -> Iterator[tuple[np.ndarray, Pose]]:
        renderer = Renderer(self.mesh)
        compose = standard_scene if self.style == "standard" else varied_scene
        for index in indices:
            rng, build = (np.random.default_rng([self.seed, index, stream]) for stream in (0xF0, 0xF1))
            if self.style == "varied" and not self.mesh.painted:
                renderer = Renderer(repainted(self.mesh, build))
            vertices = perturbed_vertices(self.mesh, self.mesh_error_m, build)
            renderer.reshape(articulated(self.mesh, vertices, self.joint_angles_rad(index), build))
            scene = compose(renderer.mesh, self.camera, self.range_m, rng)
            while off_corner_deg((pose := scene.camera_from_target).rotation) > self.within_deg:
                turned = place(random_rotation(rng), self.mesh.centre, pose.apply(self.mesh.centre))
                scene = replace(scene, camera_from_target=turned)
            yield draw(renderer, self.camera, scene, rng), scene.camera_from_target
