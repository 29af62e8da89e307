"""What carries over between frames. It says where to look, and is never blended into a pose."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.config import Config, TrackConfig
from satpose_ros.estimation.evidence import Evidence, Verdict
from satpose_ros.estimation.motion import Motion
from satpose_ros.estimation.results import Estimate, Frame, Prior, Result, best_guess
from satpose_ros.geometry.covariance import line_of_sight_covariance, shift_covariance
from satpose_ros.geometry.pose import Pose, skew
from satpose_ros.runtime.bundle import Bundle

MAX_GAP_S = TrackConfig().max_gap_s


@dataclass(frozen=True, eq=False)
class Forecast:
    """Where the track expects the target, `gap_s` after its last pose. `rates` are of `Pose.moved`'s step.

    `checked` is the evidence of the network's surest check, for as long as edges alone may carry the track.
    They have lately had `edge_log_odds`. The view is `partial`, or the next check is `due`, or a `sparse`
    fit may do. `scatter` is that of the last fit.
    """

    pose: Pose
    covariance: np.ndarray
    rates: np.ndarray | None
    gap_s: float
    checked: Evidence | None
    edge_log_odds: float
    partial: bool
    due: bool
    sparse: bool
    scatter: np.ndarray


class Track:
    def __init__(self, bundle: Bundle, config: Config) -> None:
        self._config, self._alternative_rad = config.track, config.refinement.alternative_rad
        self._symmetry, self._centre, self._diameter_m = bundle.symmetry, bundle.centre, bundle.diameter_m
        self._flip_rad, self._weak_quality = config.refinement.flip_rad, config.scatter.weak_quality
        self._id = 0
        self.reset()

    def reset(self) -> None:
        self._motion: Motion | None = None
        self._edge_log_odds, self._in_view, self._checked_s = 0.0, 1.0, 0.0
        self._surest: tuple[float, Evidence] | None = None
        self._frame: Frame | None = None
        self._hidden = self._sparse = False
        self._scatter = np.zeros(6)

    def forecast(self, stamp_s: float | None) -> Forecast | None:
        """None for a still, or when time has jumped either way."""
        config, motion = self._config, self._motion
        patience_s = config.occlusion_s if self._hidden else config.max_gap_s
        if stamp_s is None or motion is None or not 0 <= stamp_s - motion.stamp_s <= patience_s:
            self.reset()
            return None
        rates, centred = motion.rates, motion.at(stamp_s)
        pose = Pose(centred.rotation, centred.apply(-self._centre))
        sigmas = config.sigma_across * self._diameter_m, config.sigma_range, config.sigma_rad
        if rates is not None:
            rates = np.concatenate(
                [rates[:3] + skew(rates[3:]) @ (pose.position - centred.position), rates[3:]]
            )
        surest = None if self._hidden or self._edge_log_odds < config.min_edge_log_odds else self._surest
        fresh = stamp_s - self._checked_s < config.check_every_s
        partial = self._in_view <= config.min_checked_view
        sparse = fresh and rates is not None and self._sparse and not partial
        return Forecast(
            pose,
            line_of_sight_covariance(pose, self._centre, *sigmas),
            rates,
            stamp_s - motion.stamp_s,
            surest[1] if surest else None,
            self._edge_log_odds,
            partial,
            not (fresh or partial),
            sparse,
            self._scatter,
        )

    def edges_hold(self, forecast: Forecast, verdict: Verdict) -> bool:
        """Whether a fit that no network has seen lies where the track expects, and is as good as of late."""
        config, estimate, evidence = self._config, verdict.result, verdict.evidence
        least = max(config.min_edge_share * forecast.edge_log_odds, config.min_edge_log_odds)
        return (
            isinstance(estimate, Estimate)
            and evidence is not None
            and evidence.edge_log_odds
            > (config.sparse_log_odds if verdict.fit and verdict.fit.rough.sampling == "sparse" else least)
            and estimate.pose.angle_to(forecast.pose) < 3 * config.sigma_rad + evidence.attitude_sigma
        )

    def edges_suffice(self, forecast: Forecast, held: Verdict) -> bool:
        """Whether a fit that holds needs no check. A vague one gets a check, but still competes in it."""
        config, evidence = self._config, held.evidence
        assert evidence is not None
        precise = evidence.attitude_sigma < config.max_edge_sigma_rad
        return not forecast.due and (precise or evidence.in_view <= config.min_checked_view)

    def outlasts(self, held: Verdict, check: Verdict) -> bool:
        """Whether the edges' fit stands, though the network's check rejects it or tilts it.

        The network knows a flip or another object better than edges do, but not the tilt of a flat face, nor
        a part of the target.
        """
        config, ours, theirs = self._config, held.fit, check.fit
        rejected = not isinstance(check.result, Estimate)
        if rejected and held.evidence and held.evidence.in_view < config.min_veto_view:
            return True
        if not (ours and theirs and check.evidence and check.evidence.shape_score > config.recognised_score):
            return False
        apart_rad = self._symmetry.angle_between(ours.pose, theirs.pose)
        if apart_rad < config.agreeing_rad:
            return rejected
        return apart_rad < self._flip_rad and theirs.log_odds < ours.log_odds

    def overrules(self, forecast: Forecast, estimate: Estimate, evidence: Evidence) -> bool:
        """On a part of the target the network is often sure and wrong, so it may not end the track."""
        pose = self._symmetry.nearest(estimate.pose, forecast.pose.rotation)
        partial = forecast.partial and evidence.in_view <= self._config.min_checked_view
        return partial and not self._continues(forecast, pose)

    def is_intruder(
        self, forecast: Forecast, estimate: Estimate, search: Callable[[Frame, Prior], Result]
    ) -> bool:
        """Whether the pose is of a second object: one that a `search` finds in the track's last frame too.

        After a cut to another scene, or a wrong track, there is no such object.
        """
        tracked, other = forecast.pose.apply(self._centre), estimate.pose.apply(self._centre)
        far_m, near_m = math.hypot(*tracked), math.hypot(*other)
        apart_m = max(self._diameter_m, self._config.gate_range * far_m)
        if forecast.rates is None or self._frame is None or math.dist(tracked, other) < apart_m:
            return False
        if not self._hidden:
            earlier = best_guess(search(self._frame, Prior(estimate.pose, estimate.covariance)))
            there = earlier.pose.apply(self._centre) if earlier and earlier.confidence > 0.5 else tracked
            if math.dist(there, tracked) < apart_m or math.dist(there, other) > math.dist(there, tracked):
                return False
        apart_rad = math.dist(tracked / far_m, other / near_m)
        self._hidden |= near_m < far_m and apart_rad < self._diameter_m * (1 / far_m + 1 / near_m)
        return True

    def update(
        self, frame: Frame, forecast: Forecast | None, estimate: Estimate, verdict: Verdict, checked: bool
    ) -> Estimate:
        """Give the estimate its track's number. It was `checked` if the network saw this frame."""
        stamp_s, fit, evidence = frame.stamp_s, verdict.fit, verdict.evidence
        assert fit is not None and evidence is not None
        pose = self._symmetry.nearest(estimate.pose, forecast.pose.rotation) if forecast else estimate.pose
        if stamp_s is None or not (forecast and self._continues(forecast, pose)):
            self._id += 1
            self.reset()
        if stamp_s is not None:
            self._frame, self._hidden, self._in_view = frame, False, evidence.in_view
            self._scatter = fit.scatter
            centred = Pose(pose.rotation, pose.apply(self._centre))
            # A clear fit counts in full, or the scatter of a manoeuvre would keep the rates from following.
            from_view = fit.from_view if fit.quality < self._weak_quality else fit.from_image
            spread = shift_covariance(fit.pose.rotation @ self._centre, from_view + fit.from_mesh)
            if not (sparse := fit.rough.sampling == "sparse"):
                kept = self._config.edge_memory if self._motion else 0
                self._edge_log_odds = kept * self._edge_log_odds + (1 - kept) * evidence.edge_log_odds
            # Once a sparse fit has failed, none is tried before the next check.
            ample = evidence.edge_log_odds > 2 * self._config.sparse_log_odds
            self._sparse = sparse or (ample and (checked or not forecast or forecast.rates is None))
            if self._motion:
                self._motion.update(stamp_s, centred, spread)
            else:
                self._motion = Motion(stamp_s, centred, spread, self._diameter_m, self._config)
            if checked:
                self._checked_s = stamp_s
                if not self._surest or estimate.confidence >= self._surest[0]:
                    self._surest = estimate.confidence, evidence
        return replace(estimate, track_id=self._id)

    def _continues(self, forecast: Forecast, pose: Pose) -> bool:
        config, expected = self._config, forecast.pose.apply(self._centre)
        # Measured rates leave far less room than unknown ones.
        drift_s = forecast.gap_s * 2 * (1 if forecast.rates is None else config.rate_error)
        range_m, moved = math.hypot(*expected), pose.apply(self._centre) - expected
        along_m, drift_m = (
            float(moved @ expected) / range_m,
            drift_s * config.unknown_speed * self._diameter_m,
        )
        return (
            pose.angle_to(forecast.pose) < self._alternative_rad + drift_s * config.unknown_rad_s
            and abs(along_m) < config.gate_range * range_m + drift_m
            and math.dist(moved, along_m / range_m * expected)
            < config.gate_across * self._diameter_m + drift_m
        )
