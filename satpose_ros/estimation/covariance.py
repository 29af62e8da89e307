"""The last step of a fit, and its covariance: from the image, the mesh, the calibration and the shutter."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from satpose_ros.estimation.config import CovarianceConfig, Settings
from satpose_ros.estimation.edge_search import Segments
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.kernel_math import exp_minus
from satpose_ros.geometry.pose import Pose, skew
from satpose_ros.jit import Floats1, Floats2, Ints1, kernel

# A segment whose best peak is less likely than this to be its own is left out of the last step.
_MIN_RESPONSIBILITY = 0.3


@dataclass(frozen=True, eq=False)
class Solution:
    """The covariance of `step` is the sum of a part from the image and a part from the mesh.

    `prior_share` is how many of the six degrees of freedom the prior decided.
    """

    step: np.ndarray
    from_image: np.ndarray
    from_mesh: np.ndarray
    prior_share: float


def solve_correlated(
    segments: Segments,
    matches: np.ndarray,
    scale_px: float,
    prior: np.ndarray,
    edges: EdgeModel,
    pose: Pose,
    mesh_error_m: float,
    config: CovarianceConfig,
) -> Solution:
    """Generalised least squares, so that a hundred samples of one misplaced edge count as one."""
    used = np.flatnonzero(matches[0] > _MIN_RESPONSIBILITY)
    if len(used) > config.max_segments:
        precision = segments.weight[used] * matches[0, used] ** 2 / (matches[3, used] + scale_px**2)
        used = used[np.argpartition(-precision, config.max_segments)[: config.max_segments]]
    (responsibility, _, offset_px, variance_px2), sample = matches[:, used], segments.sample[used]
    jacobian = segments.jacobian[:, used].astype(float)
    across_px, places, sigma_px, own_px2 = (
        np.ascontiguousarray(values, np.float32)
        for values in (
            mesh_error_m * pose.rotation.T @ jacobian[:3],
            (edges.points[sample] / (config.mesh_correlation * edges.extent_m + 1e-9)).T,
            np.sqrt(config.shared_along_edge * variance_px2),
            (variance_px2 + scale_px**2) / responsibility**2 - 0.8 * scale_px**2,
        )
    )
    mesh, whole = _error_covariances(
        across_px, places, edges.line[sample], edges.appendage[sample], sigma_px, own_px2
    )
    # Being symmetric, the matrix is its own transpose, and LAPACK need not copy that.
    _, weighted, failed = (
        dposv(whole.T, jacobian.T, lower=True, overwrite_a=True) if len(used) else (0, jacobian, 1)
    )
    weighted = np.zeros_like(jacobian) if failed else weighted.T
    covariance = np.linalg.inv(weighted @ jacobian.T + prior[:, :6])
    gain = covariance @ weighted
    from_mesh = gain @ mesh @ gain.T
    step = gain @ offset_px + covariance @ prior[:, 6]
    return Solution(step, covariance - from_mesh, from_mesh, float(np.vdot(covariance, prior[:, :6])))


@kernel
def _error_covariances(
    across_px: Floats2, places: Floats2, line: Ints1, appendage: Ints1, sigma_px: Floats1, own_px2: Floats1
) -> tuple[np.ndarray, np.ndarray]:
    """Covariances (n, n) of the segments' offsets: that from the mesh, and the whole.

    `across_px` (3, n) is each one's motion when the mesh errs along an axis. Faces move together where their
    `places` (3, n) are within about 1 of each other. Each appendage slips as a whole.
    """
    n, zero, one = len(line), np.float32(0), np.float32(1)
    mesh, whole = np.empty((n, n)), np.empty((n, n))
    for i in range(n):
        loose = one if appendage[i] >= 0 else zero
        for j in range(n):
            same_line = one if line[i] == line[j] else zero
            rigid, shared = (
                (loose if appendage[i] == appendage[j] else zero) + np.float32(0.1) * same_line,
                zero,
            )
            for axis in range(3):
                apart = places[axis, i] - places[axis, j]
                correlation = rigid + np.float32(0.7) * exp_minus(apart * apart)
                shared += across_px[axis, i] * across_px[axis, j] * correlation
            mesh[i, j], whole[i, j] = shared, shared + sigma_px[i] * sigma_px[j] * same_line
        # The small share keeps rounding from making the matrix indefinite.
        whole[i, i] += own_px2[i] + 1e-3 * mesh[i, i]
    return mesh, whole


def mesh_error_px(
    segments: Segments,
    matches: np.ndarray,
    step: np.ndarray,
    edges: EdgeModel,
    tolerance_px: float,
    config: CovarianceConfig,
) -> float:
    """Near, the scatter of the image's clear edges shows how true the mesh is.

    Far, the tolerance is all there is. The `matches` must come from a wide kernel: a fitted one shrinks onto
    whichever edges happen to agree.
    """
    _, responsibility, offset_px, variance_px2 = matches
    line = edges.line[segments.sample]
    votes = responsibility * segments.weight / np.sqrt(np.bincount(line)[line]) / (0.1 + variance_px2)
    excess = (offset_px - step @ segments.jacobian) ** 2 - variance_px2
    order = np.argsort(excess)
    running = np.cumsum(votes[order])
    # About seven in ten of a Gaussian's draws lie within 1σ. The pose absorbs part of a mesh's error.
    scatter_px = 1.2 * math.sqrt(max(excess[order[np.searchsorted(running, 0.7 * running[-1])]], 0))
    shown = tolerance_px**2 / (tolerance_px**2 + config.resolved_px**2)
    # A part of the target may be displaced as a whole, however well it fits.
    span = np.ptp(edges.points[segments.sample], axis=0).max() / edges.extent_m.max()
    shown *= min(span / config.whole_span, 1) ** 4
    scatter_px = max(scatter_px, min(config.absorbed * scatter_px, config.usual_mesh * tolerance_px))
    measured_px = math.hypot(scatter_px, config.best_mesh * tolerance_px)
    return math.sqrt(shown * measured_px**2 + (1 - shown) * tolerance_px**2)


def mode_spread(steps: np.ndarray, log_odds: np.ndarray, config: CovarianceConfig) -> np.ndarray:
    """The covariance owed to other minima (n, 6) that are nearly as good as the first."""
    weights = np.exp((log_odds - log_odds[0]) / config.mode_temperature)
    return config.mode_spread * (steps.T * weights / weights.sum()) @ steps


def calibration_covariance(
    pose: Pose, centre: np.ndarray, settings: Settings, config: CovarianceConfig
) -> np.ndarray:
    """What no image can reveal: errors of the spacecraft's size, the focal length and the principal point.

    `centre` is the middle of the target in the optical frame.
    """
    errors = np.zeros((4, 6))
    errors[0, :3] = settings.scale_sigma * pose.position
    # A longer lens puts the target further along the optical axis, and turns it with the line of sight.
    depth = np.array([0, 0, settings.focal_sigma * centre[2]])
    errors[1, 3:] = turn = skew(centre) @ depth / (centre @ centre)
    errors[1, :3] = depth + skew(turn) @ (pose.position - centre)
    # A shift of the principal point turns the whole scene about the camera.
    errors[2:, 3:] = turns = config.principal_point_share * settings.focal_sigma * np.eye(3)[:2]
    errors[2:, :3] = turns @ skew(pose.position)
    return errors.T @ errors
