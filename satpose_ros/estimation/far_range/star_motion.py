"""The camera's attitude from the stars that it has seen before. No catalogue is needed."""

import numpy as np
from scipy.spatial.distance import cdist

from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.geometry.pose import unit

_NEIGHBOURS = 3
# Hot pixels agree that nothing has moved, and may outnumber the stars.
_DOUBTFUL_WEIGHT = 0.05


def fit_attitude(
    stars: np.ndarray, optical: np.ndarray, rays: np.ndarray, guess: np.ndarray, config: FarRangeConfig
) -> np.ndarray | None:
    """`sky_from_camera`, by RANSAC on pairs, or None if too few agree.

    `stars` are tracks, most trusted first. Those that are not `optical` may be hot pixels.
    """
    if min(len(stars), len(rays)) < config.min_stars:
        return None
    sky = stars["sky"]["anchor"]
    apart = cdist(sky[: config.reference_stars] @ guess, rays)
    nearest = np.argsort(apart, axis=1)[:, :_NEIGHBOURS].T
    rank, star = np.nonzero(apart[np.arange(len(apart)), nearest] < config.max_star_step_px)
    known, seen = sky[star], rays[nearest[rank, star]]
    baseline = cdist(known, known)
    rigid = (np.abs(baseline - cdist(seen, seen)) < config.star_inlier_px) & (baseline > config.first_gate_px)
    pairs = np.argwhere(np.triu(rigid))
    if not len(pairs):
        return None
    pairs = pairs[:: -(-len(pairs) // config.ransac_hypotheses)]
    rotations = _kabsch(known[pairs], seen[pairs])

    def weights(star: np.ndarray, seen: np.ndarray) -> np.ndarray:
        moved = np.linalg.norm(seen - stars["image"]["ray"][star], axis=1) > config.star_inlier_px
        return np.where(optical[star] | moved, 1, _DOUBTFUL_WEIGHT)

    residuals_px2 = ((known @ rotations - seen) ** 2).sum(axis=2)
    scores = np.maximum(1 - residuals_px2 / (2 * config.star_inlier_px) ** 2, 0) @ weights(star, seen)
    rotation = rotations[scores.argmax()]
    for gate_px in (2 * config.star_inlier_px, config.star_inlier_px):
        apart = cdist(sky @ rotation, rays)
        star = np.flatnonzero(apart.min(axis=1) < gate_px)
        if len(star) < config.min_stars:
            return None
        seen = rays[apart[star].argmin(axis=1)]
        rotation = _kabsch(sky[star] * weights(star, seen)[:, None], seen)
    return rotation


def _kabsch(to: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The rotations (..., 3, 3) that best take vectors `source` (..., n, 3) to `to`."""
    left, _, right = np.linalg.svd(to.swapaxes(-1, -2) @ unit(source))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right
