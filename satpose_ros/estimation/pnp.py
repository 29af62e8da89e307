"""Pose hypotheses from dense correspondences: RANSAC, then robust Gauss-Newton."""

import cv2
import numpy as np

from satpose_ros.estimation.config import NetworkConfig
from satpose_ros.estimation.correspondences import Correspondences, cell_variance_px2
from satpose_ros.estimation.flips import mirrored_in_depth
from satpose_ros.estimation.pose_network import Hypothesis
from satpose_ros.geometry.cloud import principal_axes
from satpose_ros.geometry.covariance import rotate_covariance
from satpose_ros.geometry.kernel_math import (
    add_normal_equations,
    move_pose,
    pinhole_pixel,
    row,
    solve_normal_equations,
    store_jacobian,
    transformed,
)
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.jit import Doubles1, Doubles2, kernel


class PnP:
    """Each cell is paired with each of its likely points."""

    def __init__(self, found: Correspondences, symmetry: Symmetry, config: NetworkConfig) -> None:
        self._found, self._symmetry, self._config = found, symmetry, config
        cell, peak = np.nonzero(found.mass > config.min_peak_mass)
        self._points, self._mass = found.points[cell, peak], found.mass[cell, peak]
        self._pixels, self._error_m = found.pixels[cell], found.error_m[cell]
        self._view, self._threshold_px = found.crop.view, config.inlier_cells * found.cell_px

    def search(self) -> list[Hypothesis]:
        """One pose after another, each from the correspondences that those before it left unexplained."""
        config, hypotheses = self._config, list[Hypothesis]()
        unexplained = self._mass > 2 * config.min_peak_mass
        for _ in range(config.ransac_poses):
            little_left = self._mass[unexplained].sum() < 0.15 * len(self._found.pixels)
            if unexplained.sum() < config.min_cells or (hypotheses and little_left):
                break
            if (start := self._ransac(np.flatnonzero(unexplained))) is None:
                break
            hypothesis, inliers = self._fit(start)
            unexplained &= ~inliers
            hypotheses += [hypothesis] if hypothesis else []
            if hypothesis and len(hypotheses) == 1 and config.planar_flip_share < 1:
                pose = self._view.camera_from_view.inverse() @ hypothesis.pose
                face = self._points[inliers]
                flipped, _ = self._fit(mirrored_in_depth(pose, face.mean(axis=0), principal_axes(face)[0]))
                least = config.planar_flip_share * hypothesis.score.correspondence
                hypotheses += [flipped] if flipped and flipped.score.correspondence > least else []
        return hypotheses

    def follow(self, camera_from_target: Pose) -> Hypothesis | None:
        """The pose that the correspondences lead to from a start, if enough of them bear it out."""
        return self._fit(
            self._symmetry.canonical(self._view.camera_from_view.inverse() @ camera_from_target)
        )[0]

    def _ransac(self, pool: np.ndarray) -> Pose | None:
        pool = pool[np.argsort(self._mass[pool])[int(0.3 * len(pool)) :]]
        solved, turn, shift, _ = cv2.solvePnPRansac(
            self._points[pool],
            self._pixels[pool],
            self._view.camera.matrix,
            None,
            iterationsCount=self._config.ransac_iterations,
            reprojectionError=self._threshold_px,
            flags=cv2.SOLVEPNP_AP3P,
        )
        return (
            Pose(cv2.Rodrigues(turn)[0], shift.ravel())
            if solved and np.isfinite(turn + shift).all()
            else None
        )

    def _fit(self, view_from_target: Pose) -> tuple[Hypothesis | None, np.ndarray]:
        view, matrix = self._view, view_from_target.matrix
        pairs = self._points, self._pixels, self._mass, self._error_m
        information, residual_px2 = _gauss_newton(
            matrix, *pairs, view.focal_px, view.size_px, self._threshold_px
        )
        inliers = residual_px2 < (1.5 * self._threshold_px) ** 2
        if inliers.sum() < self._config.min_cells or not np.isfinite(information).all():
            return None, inliers
        pose = view.camera_from_view @ Pose(matrix[:, :3], matrix[:, 3])
        values, vectors = np.linalg.eigh(information[:, :6])
        covariance = vectors / np.maximum(values, 1e-7 * values[-1] + 1e-6) @ vectors.T
        covariance *= len(self._found.pixels) / self._config.independent_cells
        covariance = rotate_covariance(view.camera_from_view.rotation, covariance)
        return Hypothesis(pose, covariance, self._found.score(pose, self._symmetry)), inliers


@kernel
def _gauss_newton(
    pose: Doubles2,
    points: Doubles2,
    pixels: Doubles2,
    mass: Doubles1,
    error_m: Doubles1,
    focal_px: float,
    size_px: int,
    threshold_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `pose` in place.

    Give its normal equations if cells were independent, and the squared residuals.
    """
    n, step, system = len(mass), np.empty(6), np.zeros((6, 7))
    jacobian, residual_px2 = np.empty((6, 2 * n), np.float32), np.empty(n)
    weights, weighted = np.empty(2 * n, np.float32), np.empty(2 * n, np.float32)
    for _ in range(6):
        count = 0
        for i in range(n):
            point = row(points, i)
            seen = transformed(pose, point)
            x, y = pinhole_pixel(seen, focal_px, size_px)
            dx, dy, scale = pixels[i, 0] - x, pixels[i, 1] - y, focal_px / seen[2]
            residual_px2[i] = dx * dx + dy * dy if seen[2] > 1e-6 else np.inf
            if residual_px2[i] < (3 * threshold_px) ** 2:
                weight = mass[i] / (cell_variance_px2(error_m[i], scale, 0.25) + residual_px2[i] / 4)
                store_jacobian(pose, point, (scale, 0.0, -scale * seen[0] / seen[2]), jacobian, count)
                store_jacobian(pose, point, (0.0, scale, -scale * seen[1] / seen[2]), jacobian, count + 1)
                weights[count], weights[count + 1] = weight, weight
                weighted[count], weighted[count + 1] = weight * dx, weight * dy
                count += 2
        system.fill(0)
        add_normal_equations(jacobian, weights[:count], weighted[:count], system)
        solve_normal_equations(system.copy(), step)
        move_pose(pose, step)
    return system, residual_px2
