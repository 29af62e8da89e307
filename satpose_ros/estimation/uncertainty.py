"""The last step of a fit, and its covariance, allowing for errors that edges share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from satpose_ros.estimation.edge_fit import Alignment, Prior
from satpose_ros.estimation.edge_search import Segments
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.pose import Pose
from satpose_ros.kernels import DOUBLES, FLOATS, INTS, kernel

# Two parts of a mesh err alike when they are nearer than this share of its size.
_MESH_CORRELATION = 0.2
# No fit is taken to prove the mesh better than this share of its tolerance.
_BEST_MESH = 0.1
# The least scatter that a fit can tell from none.
_RESOLVED_PX = 0.22

_shared_errors = kernel("shared_errors", int, FLOATS, FLOATS, INTS, INTS, FLOATS, FLOATS, DOUBLES, DOUBLES)


@dataclass(frozen=True, eq=False)
class Solution:
    """The covariance of `step` is the sum of a part from the image and a part from the mesh."""

    step: np.ndarray
    from_image: np.ndarray
    from_mesh: np.ndarray


def solve_correlated(
    segments: Segments, alignment: Alignment, prior: Prior, edges: EdgeModel, pose: Pose, mesh_error_m: float
) -> Solution:
    """Generalised least squares, so that a hundred samples of one misplaced edge count as one."""
    used = alignment.belief.max(axis=1) > 0.3
    rows, belief, slack_px2 = segments.rows[used], alignment.belief[used], alignment.slack_px**2
    at, jacobian = (np.arange(len(rows)), belief.argmax(axis=1)), rows["jacobian"].astype(float)
    variance_px2, sample = rows["variance_px2"][at], rows["sample"]
    across_px, places, sigma_px, own_px2 = (
        np.ascontiguousarray(values.T, np.float32)
        for values in (
            mesh_error_m * jacobian[:, :3] @ pose.rotation,
            edges.points[sample] / (_MESH_CORRELATION * edges.extent_m + 1e-9),
            np.sqrt(variance_px2),
            (variance_px2 + slack_px2) / belief[at] ** 2 - 0.8 * slack_px2,
        )
    )
    mesh, whole = np.empty((2, len(rows), len(rows)))
    parts = edges.line[sample], edges.appendage[sample]
    _shared_errors(len(rows), across_px, places, *parts, sigma_px, own_px2, mesh, whole)

    # Being symmetric, the matrix is its own transpose, and LAPACK need not copy that.
    in_place = {"overwrite_a": True, "lower": True, "check_finite": False}
    weighted = (
        cho_solve(cho_factor(whole.T, **in_place), jacobian, check_finite=False).T
        if len(rows)
        else jacobian.T
    )
    covariance = np.linalg.inv(weighted @ jacobian + prior.information)
    gain = covariance @ weighted
    step = gain @ rows["offsets_px"][at] + covariance @ prior.information @ prior.mean
    from_mesh = gain @ mesh @ gain.T
    return Solution(step, covariance - from_mesh, from_mesh)


def mesh_error_px(scatter_px: float, tolerance_px: float) -> float:
    """Near, the fit's scatter shows how true the mesh is. Far, the stated tolerance is all there is."""
    shown = tolerance_px**2 / (tolerance_px**2 + _RESOLVED_PX**2)
    # The pose absorbs part of a mesh's error, so the scatter understates it.
    measured_px = np.hypot(1.2 * scatter_px, _BEST_MESH * tolerance_px)
    return float(np.sqrt(shown * measured_px**2 + (1 - shown) * tolerance_px**2))


def rival_spread(modes: list[tuple[Pose, float]]) -> np.ndarray:
    """The covariance owed to other fits nearly as good as the first, which its curvature cannot show."""
    steps = np.array([modes[0][0].step_to(pose) for pose, _ in modes])
    # The log odds are far surer of themselves than they should be.
    weights = np.exp((np.array([score for _, score in modes]) - modes[0][1]) / 4)
    return 0.3 * (steps.T * weights / weights.sum()) @ steps
