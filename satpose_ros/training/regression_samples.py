"""Crops with the labels of the papers' networks."""

import numpy as np

from satpose_ros.geometry.pose import Pose, turn_z_toward
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.view_angles import rotation_to_angles
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.training.crops import CellLabeller, Cropper
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.sprites import CLOSE_UP, sprite_pose


class RegressionSamples:
    def __init__(self, pictures: Pictures, mesh: Mesh, symmetry: Symmetry, crop_px: int) -> None:
        self._cropper, self._labeller = (
            Cropper(pictures, mesh.main_body, crop_px),
            CellLabeller(mesh, symmetry),
        )
        self._symmetry, self._crop_px = symmetry, crop_px
        self._centre, self._diameter_m = mesh.centre, mesh.diameter_m

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The arguments of `RegressionLearner`, for one crop."""
        # These networks cannot say "no target", and a box that the frame cuts gives no position.
        while not (crop := self._cropper(rng)).shows_target or crop.source["kind"] == CLOSE_UP:
            pass
        scale = np.sqrt(np.linalg.det(crop.warp[:, :2]))
        spun = np.eye(3)
        spun[:2, :2] = crop.warp[:, :2] / scale
        crop_from_ray = np.vstack([crop.warp, [0, 0, 1]]) @ crop.source["matrix"] @ spun.T
        axis = np.linalg.solve(crop_from_ray, [(self._crop_px - 1) / 2] * 2 + [1])
        pose = Pose(turn_z_toward(axis).T @ spun, np.zeros(3)) @ self._symmetry.canonical(
            sprite_pose(crop.source)
        )
        _, cells, points = self._labeller(rng, crop)
        labels = (
            (points - self._centre) / self._diameter_m,
            rotation_to_angles(pose.rotation),
            pose.quaternion,
            pose.apply(self._centre) / self._diameter_m,
            crop_from_ray[0, 0] / self._crop_px,
        )
        return crop.image, cells, *(np.asarray(one, np.float32) for one in labels)
