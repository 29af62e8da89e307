"""Telling a fit from its near-symmetric twins, by the edges that they do not share.

The few details that differ are lost among all the edges: a fit keeps only the longest segments, and the
shared ones add noise to the difference.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import cKDTree

from satpose_ros.estimation.config import RefinementConfig
from satpose_ros.estimation.refinement import Fit, Refiner
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import Bundle

_NEIGHBOURS, _PARALLEL = 12, 0.9


def shared_samples(edges: EdgeModel, motion: Pose, gap_m: float) -> np.ndarray:
    """Which samples have a parallel edge within `gap_m` once the body has made that motion."""
    points, tangents = motion.apply(edges.points), edges.tangents @ motion.rotation.T
    reach_m = edges.spacing_m + gap_m
    distances_m, near = cKDTree(points).query(edges.points, _NEIGHBOURS, distance_upper_bound=reach_m)
    sample, slot = np.nonzero(np.isfinite(distances_m))
    other, shared = near[sample, slot], np.zeros(len(points), bool)
    parallel = np.abs(np.einsum("ij,ij->i", tangents[other], edges.tangents[sample])) > _PARALLEL
    aside_m = np.linalg.norm(np.cross(points[other] - edges.points[sample], tangents[other]), axis=1)
    shared[sample[parallel & (aside_m < gap_m)]] = True
    return shared


class Twins:
    def __init__(self, bundle: Bundle, refiner: Refiner, config: RefinementConfig) -> None:
        self._symmetry, self._config = bundle.symmetry, config
        edges, gap_m = bundle.edges, config.twin_gap * bundle.manifest.mesh_tolerance_m

        @cache
        def refiners(index: int) -> list[Refiner]:
            """For what only a pose shows, and for what only that twin of it does."""
            motion = bundle.symmetry.near[index]
            return [
                refiner.of(edges.without(shared_samples(edges, one, gap_m)))
                for one in (motion, motion.inverse())
            ]

        self._refiners = refiners

    def compared(self, frame: Frame, fits: list[Fit]) -> list[Fit]:
        """The best fit and its twins get log odds that differ as their own edges do. The top one stays."""
        best = max(fits, key=lambda one: one.log_odds)
        shifts, top_lead = dict.fromkeys(self._fits_at(best.pose, fits), 0.0), 0.0
        for index, motion in enumerate(self._symmetry.near):
            if twins := [one for one in self._fits_at(best.pose @ motion, fits) if one not in shifts]:
                twin = max(twins, key=lambda one: one.log_odds)
                ours, theirs = (
                    refiner.log_odds(frame, replace(fit.rough, pose=fit.pose, covariance=fit.from_image))
                    for refiner, fit in zip(self._refiners(index), (best, twin), strict=True)
                )
                shifts |= dict.fromkeys(twins, best.log_odds + theirs - ours - twin.log_odds)
                top_lead = max(top_lead, theirs - ours)
        return [
            replace(one, log_odds=one.log_odds + shifts[one] - top_lead) if one in shifts else one
            for one in fits
        ]

    def _fits_at(self, pose: Pose, fits: list[Fit]) -> list[Fit]:
        return [one for one in fits if self._symmetry.angle_between(one.pose, pose) < self._config.twin_rad]
