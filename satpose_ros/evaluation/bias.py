"""Splitting errors into a constant part, such as a test bed's misplaced markers give, and scatter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from satpose_ros.estimation.results import Estimate
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.geometry.pose import Pose

_MIN_FRAMES = 10
# Neighbouring frames share their errors, so the uncertainty rests on this many stretches of the run.
_BLOCKS = 6
# A constant is not determined if the others can mimic it well enough to multiply its sigma by more than this.
_MAX_INFLATION = 8.0
# Keeps the normal equations solvable. It is relative to their diagonal.
_RIDGE = 1e-9
_PARTS = {
    "camera_position_m": (slice(0, 3), 1.0),
    "camera_attitude_deg": (slice(3, 6), 180 / np.pi),
    "target_position_m": (slice(6, 9), 1.0),
    "target_attitude_deg": (slice(9, 12), 180 / np.pi),
    "range_scale_percent": (slice(12, 13), 100.0),
}


def bias_figures(outcomes: Sequence[Outcome]) -> dict[str, Any] | None:
    """The estimate is the truth with a small fixed motion in the camera's frame, one in the body's, and a
    scale on the range, as an error in the focal length or the target's size gives.

    Only a target that turns can tell the two motions apart, and only one that moves away can tell the scale
    from an offset. What the run does not determine is None.
    """
    kept = [
        (one.truth, -one.error, one.result.on_its_branch().persistent_covariance)
        for one in outcomes
        if isinstance(one.result, Estimate) and one.near_truth and one.error is not None
    ]
    if len(kept) < _MIN_FRAMES:
        return None
    truths, errors, persistent = (
        [one[0] for one in kept],
        *(np.array([one[k] for one in kept]) for k in (1, 2)),
    )
    jacobians = np.array([_jacobian(truth) for truth in truths])
    # At first a share of the range weighs as much as a radian, and then each axis by its own scatter.
    weights = np.array([[1 / truth.range_m] * 3 + [1] * 3 for truth in truths])
    determined = _inflation(jacobians * weights[..., None]) <= _MAX_INFLATION
    residuals = errors - jacobians @ _fit(jacobians, errors, weights)
    spread = np.sqrt(np.square(residuals * weights).mean(axis=0))
    weights = weights / np.maximum(spread, 0.01 * spread.max() + 1e-12)
    constants = _fit(jacobians, errors, weights)
    sigmas = _sigmas(jacobians, errors, weights, persistent)

    figures: dict[str, Any] = {}
    for name, (part, factor) in _PARTS.items():
        stem, _, unit = name.rpartition("_")
        for key, values in ((name, constants), (f"{stem}_sigma_{unit}", sigmas)):
            listed = [
                float(factor * x) if known else None
                for x, known in zip(values[part], determined[part], strict=True)
            ]
            figures[key] = listed if len(listed) > 1 else listed[0]
    scatter = np.square(errors - jacobians @ constants).mean(axis=0)
    return figures | {
        "scatter_position_m": float(np.sqrt(scatter[:3].sum())),
        "scatter_attitude_deg": float(np.degrees(np.sqrt(scatter[3:].sum()))),
    }


def _jacobian(truth: Pose) -> np.ndarray:
    """Of a pose's error (6) by the constants (13)."""
    of_camera = np.eye(6)
    of_camera[:3, 3:] = np.cross(np.eye(3), truth.position).T
    return np.column_stack(
        [of_camera, block_diag(truth.rotation, truth.rotation), [*truth.position, 0, 0, 0]]
    )


def _normal_matrix(weighted: np.ndarray) -> np.ndarray:
    normal = np.einsum("nij,nik->jk", weighted, weighted)
    return normal + _RIDGE * np.diag(np.diag(normal))


def _inflation(weighted: np.ndarray) -> np.ndarray:
    normal = _normal_matrix(weighted)
    return np.sqrt(np.diag(np.linalg.inv(normal)) * np.diag(normal))


def _gains(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What each frame's error adds to the constants (n, 13, 6)."""
    weighted = jacobians * weights[..., None]
    return np.linalg.inv(_normal_matrix(weighted)) @ (weighted * weights[..., None]).transpose(0, 2, 1)


def _fit(jacobians: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->i", _gains(jacobians, weights), errors)


def _sigmas(
    jacobians: np.ndarray, errors: np.ndarray, weights: np.ndarray, persistent: np.ndarray
) -> np.ndarray:
    """A block jackknife, plus the estimator's own persistent error, which a fit can absorb unseen."""
    blocks = np.array_split(np.arange(len(errors)), _BLOCKS)
    refits = [_fit(*(np.delete(one, block, 0) for one in (jacobians, errors, weights))) for block in blocks]
    gains = _gains(jacobians, weights)
    absorbed = sum(
        np.diag((gain := gains[block].sum(0)) @ persistent[block].mean(0) @ gain.T) for block in blocks
    )
    # So few blocks give Student's t, which is wider than its scale.
    widening = (_BLOCKS - 1) / (_BLOCKS - 3)
    return np.sqrt(widening * (_BLOCKS - 1) * np.var(refits, axis=0) + absorbed)
