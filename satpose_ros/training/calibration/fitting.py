"""Fitting a bundle's covariance and its gate's limits to frames whose truth is known."""

from itertools import product

import numpy as np

from satpose_ros.estimation.results import Estimate
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.covariance import REGION_95
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.manifest import CovarianceScale, Limits

# With fewer frames than this, the bundle's values stand.
MIN_FRAMES = 40
_RATIOS = np.geomspace(0.25, 4, 25)
# A wrong pose costs as much as this many right ones gain.
_WRONG_COST = 30


def fit_covariance_scale(outcomes: list[Outcome], used: CovarianceScale) -> CovarianceScale | None:
    """The factors that give the smallest regions which still hold 95% of the errors."""
    kept = [(one.error, one.result) for one in outcomes if isinstance(one.result, Estimate)]
    if len(kept) < MIN_FRAMES:
        return None
    errors = np.array([error for error, _ in kept])
    mesh = np.array([fit.on_its_branch().persistent_covariance for _, fit in kept])
    image = np.array([fit.on_its_branch().covariance for _, fit in kept]) - mesh

    def distances(factors: tuple[float, float]) -> np.ndarray:
        return np.einsum(
            "ni,nij,nj->n", errors, np.linalg.inv(factors[0] * image + factors[1] * mesh), errors
        )

    def covering(ratio: float) -> tuple[float, float]:
        size = float(np.quantile(distances((ratio, 1)), 0.95)) / REGION_95
        return ratio * size, size

    def volume(factors: tuple[float, float]) -> float:
        return float(np.linalg.slogdet(factors[0] * image + factors[1] * mesh)[1].mean())

    image_factor, mesh_factor = min(map(covering, _RATIOS), key=volume)
    return CovarianceScale(image=round(image_factor * used.image, 4), mesh=round(mesh_factor * used.mesh, 4))


def fit_gate(outcomes: list[Outcome], limits: Limits) -> Limits:
    """Ask for more trust or agreement, or for weaker rivals, where that sheds wrong poses for few right ones.

    It never asks for less: a few hundred frames cannot show that a looser gate is safe.
    """
    kept = [(one.near_truth, one.result.evidence) for one in outcomes if isinstance(one.result, Estimate)]
    if len(kept) < MIN_FRAMES:
        return limits
    worth = np.array([1 if right else -_WRONG_COST for right, _ in kept])
    trust, agreement, rival = ([one[name] for _, one in kept] for name in ("trust", "agreement", "rival"))
    margins = np.array([trust, agreement, np.negative(rival)]).T
    choices = product(
        limits.min_trust + np.linspace(0, 0.25, 11),
        limits.min_agreement + np.linspace(0, 0.4, 9),
        -limits.max_rival / np.array([1, 2, 4, 8]),
    )

    def gain(floors: tuple[float, ...]) -> int:
        shed = (margins < floors).any(axis=1)
        # Among so many choices, one sheds a single wrong pose by luck.
        return int(-worth[shed].sum() - _WRONG_COST * shed.any())

    least = max(choices, key=gain)
    values = np.abs(least).round(4).tolist()
    return limits.model_copy(
        update=dict(zip(("min_trust", "min_agreement", "max_rival"), values, strict=True))
    )


def fit_sizes(far: list[Outcome], near: list[Outcome], bundle: Bundle) -> Limits:
    """Take each limit as far out as right answers outweigh the other frames."""
    camera, found = speed_camera(), {}
    for name, outcomes, outward in (("min_size_px", far, 1), ("max_size_rad", near, -1)):
        # The gate knows only the range that it estimated, and wrong poses of a near target overstate it.
        poses = [one.result.pose if isinstance(one.result, Estimate) else one.truth for one in outcomes]
        ranges_m = np.array([np.linalg.norm(pose.apply(bundle.centre)) for pose in poses])
        order = np.argsort(outward * ranges_m)
        worth = [(1 if one.near_truth else -_WRONG_COST) if one.accepted else -0.5 for one in outcomes]
        if len(outcomes) >= MIN_FRAMES:
            range_m = ranges_m[order][np.cumsum(np.array(worth)[order]).argmax()]
            size_px = camera.focal_px * bundle.diameter_m / range_m
            size_rad = 2 * np.arctan2(bundle.diameter_m / 2, range_m)
            found[name] = round(float(size_px if outward > 0 else size_rad), 2)
    return bundle.manifest.limits.model_copy(update=found)
