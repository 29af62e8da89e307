"""A bundle's own adjustments, from frames with ground truth: its covariance's scale and its confidence."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from satpose_ros.geometry.covariance import REGION_95
from satpose_ros.runtime.manifest import MIN_CALIBRATION_FRAMES, CovarianceScale
from satpose_ros.training.calibration.trials import Trial

_RATIOS = np.geomspace(0.25, 4, 13)
_SIZES = np.geomspace(1 / 50, 50, 161)
# Before any frame is seen, a bundle's offset is taken to be this near to 0 (1σ, in log odds).
_OFFSET_SIGMA = 0.7
# Poses that no user would accept say little about those that they would.
_MIN_CONFIDENCE = 0.3


def fit_covariance_scale(trials: list[Trial], used: CovarianceScale) -> CovarianceScale | None:
    """The factors that give the smallest regions which still hold 95% of the accepted poses' errors."""
    kept = [one for one in trials if one.outcome.accepted]
    if len(kept) < MIN_CALIBRATION_FRAMES:
        return None
    errors = np.array([one.outcome.error for one in kept])
    image, mesh, fixed = np.array([one.covariances for one in kept]).swapaxes(0, 1)

    def covariance(ratio: float, size: float) -> np.ndarray:
        return size * (ratio * image + mesh) + fixed

    def covers(ratio: float, size: float) -> bool:
        distances = np.einsum(
            "ni,ni->n", errors, np.linalg.solve(covariance(ratio, size), errors[..., None])[..., 0]
        )
        return bool(np.quantile(distances, 0.95) <= REGION_95)

    def covering(ratio: float) -> tuple[float, float]:
        return ratio, _SIZES[bisect_left(_SIZES[:-1], True, key=lambda size: covers(ratio, size))]

    ratio, size = min(map(covering, _RATIOS), key=lambda pair: np.linalg.slogdet(covariance(*pair))[1].mean())
    return CovarianceScale(image=round(ratio * size * used.image, 4), mesh=round(size * used.mesh, 4))


def fit_confidence_offset(guesses: list[tuple[Callable[[float], float], bool]]) -> float:
    """The most probable offset, from each guess's confidence under any offset, and whether it was right."""
    kept = [(confidence, right) for confidence, right in guesses if confidence(0) > _MIN_CONFIDENCE]

    def cost(offset: float) -> float:
        chances = [confidence(offset) if right else 1 - confidence(offset) for confidence, right in kept]
        return (offset / _OFFSET_SIGMA) ** 2 / 2 - np.log(np.maximum(chances, 1e-12)).sum()

    return round(minimize_scalar(cost, bounds=(-10, 10), method="bounded").x, 3)
