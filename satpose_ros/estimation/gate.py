"""Step 6: accept one pose, or say why not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.results import Estimate, Rejection, Result, Status
from satpose_ros.estimation.solving import RIVAL_RAD, Candidate
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import attitude_sigma_rad, position_sigma_m
from satpose_ros.geometry.pose import unit
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.runtime.bundle import Bundle


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A refined pose, with the network's opinion of it. `hedged` is its belief in near look-alikes."""

    fit: Fit
    opinion: Candidate
    hedged: float = 0.0

    @property
    def agreement(self) -> float:
        """Doubt about which way round the target lies is for the rivals to settle."""
        return min(self.opinion.agreement + self.hedged, 1)

    @property
    def merit(self) -> float:
        """Log odds, from the edges and the network together."""
        return self.fit.log_odds / 5 + 1.5 * float(logit(0.005 + 0.99 * self.opinion.agreement))

    @property
    def trust(self) -> float:
        """From 0 to 1. Edges that fit very well make up for a network in doubt."""
        return float(np.clip(self.agreement + self.fit.log_odds / 85, 0.05, 1))

    @property
    def conclusive(self) -> bool:
        """Both witnesses are so sure that no rival is worth the time to refine."""
        return self.opinion.agreement > 0.9 and self.fit.log_odds > 50

    def rivals_among(self, others: list["Hypothesis"], symmetry: Symmetry) -> list["Hypothesis"]:
        return [one for one in others if symmetry.angle_between(one.fit.pose, self.fit.pose) > RIVAL_RAD]


class Gate:
    def __init__(self, bundle: Bundle) -> None:
        self._limits, self._scale = bundle.manifest.limits, bundle.manifest.covariance_scale
        self._centre, self._diameter_m, self._cloud = bundle.centre, bundle.diameter_m, bundle.cloud.points
        self._symmetry = bundle.symmetry

    def judge(self, camera: Camera, hypotheses: list[Hypothesis]) -> Result:
        best, *others = sorted(hypotheses, key=lambda one: -one.merit)
        rivals = [one.merit for one in best.rivals_among(others, self._symmetry)]
        estimate = self._estimate(camera, best, float(np.exp(max(rivals, default=-np.inf) - best.merit)))
        fault = self._fault(estimate.evidence)
        return estimate if fault is None else Rejection(*fault, best_guess=estimate)

    def _estimate(self, camera: Camera, best: Hypothesis, rival: float) -> Estimate:
        fit = best.fit
        points = fit.pose.apply(self._cloud)
        in_view = float((camera.contains(camera.project(points)) & (points[:, 2] > 0)).mean())
        # A part of the target fits more wrong poses than the whole does, and fits them as well.
        trust = best.trust * max(in_view, 0.01) ** 0.5
        persistent = self._scale.mesh * fit.from_mesh / trust**2
        covariance = self._scale.image * fit.from_image / trust**2 + persistent
        centre = fit.pose.apply(self._centre)
        range_m = float(np.linalg.norm(centre))
        evidence = {
            "size_px": camera.focal_px * self._diameter_m / range_m,
            "size_rad": 2 * float(np.arctan2(self._diameter_m / 2, range_m)),
            "agreement": best.agreement,
            "covered": best.opinion.covered,
            "support": fit.support,
            "log_odds": fit.log_odds,
            "in_view": in_view,
            "trust": trust,
            "rival": rival,
            "mesh_error_m": fit.mesh_error_m,
            "attitude_sigma_deg": float(np.degrees(attitude_sigma_rad(covariance))),
            "position_sigma": position_sigma_m(covariance) / range_m,
            "persistent_attitude": (attitude_sigma_rad(persistent) / attitude_sigma_rad(covariance)) ** 2,
            "persistent_position": (position_sigma_m(persistent) / position_sigma_m(covariance)) ** 2,
        }
        symmetric = [(matrix + matrix.T) / 2 for matrix in (covariance, persistent)]
        return Estimate(fit.pose, symmetric[0], symmetric[1], unit(centre), evidence)

    def _fault(self, evidence: dict[str, float]) -> tuple[Status, str] | None:
        limits = self._limits
        # Edges that fit well make up for a dark part that the mask misses.
        min_covered = limits.min_covered - float(np.clip(evidence["log_odds"] / 600, 0, 0.07))
        # On a part of the target the network is often sure and wrong, so there the edges must bear it out.
        min_log_odds = 30 * (1 - evidence["in_view"]) if evidence["in_view"] < 0.95 else -np.inf
        # Nor can the edges make up for its doubt there: a panel alone fits as well turned half way round.
        min_agreement_on_part = 0.6 if evidence["in_view"] < 0.8 else 0.0
        # The agreement comes first: without it, the pose's size means nothing.
        checks = [
            (Status.POOR_FIT, "agreement", "under", limits.min_agreement),
            (Status.TOO_SMALL, "size_px", "under", limits.min_size_px),
            (Status.TOO_CLOSE, "size_rad", "over", limits.max_size_rad),
            (Status.RIVAL_POSES, "rival", "over", limits.max_rival),
            (Status.TOO_LITTLE_SEEN, "in_view", "under", limits.min_trust**2),
            (Status.TOO_LITTLE_SEEN, "log_odds", "under", min_log_odds),
            (Status.TOO_LITTLE_SEEN, "agreement", "under", min_agreement_on_part),
            (Status.POOR_FIT, "trust", "under", limits.min_trust),
            (Status.POOR_FIT, "support", "under", limits.min_support),
            (Status.TOO_LITTLE_SEEN, "covered", "under", min_covered),
            (Status.TOO_LITTLE_SEEN, "attitude_sigma_deg", "over", limits.max_attitude_sigma_deg),
            (Status.TOO_LITTLE_SEEN, "position_sigma", "over", limits.max_position_sigma),
        ]
        for status, name, side, limit in checks:
            # Written so that a value which is not a number fails.
            if not (evidence[name] >= limit if side == "under" else evidence[name] <= limit):
                return status, f"{name} is {evidence[name]:.3g}, {side} the limit of {limit:.3g}"
        return None
