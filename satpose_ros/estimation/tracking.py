"""What carries over between frames. It says where to look, and is never blended into a pose."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.config import Config, TrackConfig
from satpose_ros.estimation.evidence import Evidence, Verdict
from satpose_ros.estimation.results import Estimate, Frame, Prior, Result, best_guess
from satpose_ros.geometry.covariance import line_of_sight_covariance
from satpose_ros.geometry.pose import Pose, skew
from satpose_ros.runtime.bundle import Bundle

MAX_GAP_S = TrackConfig().max_gap_s


@dataclass(frozen=True, eq=False)
class Forecast:
    """Where the track expects the target. `rates` are those of `Pose.moved`'s step, if they are known.

    `checked` is the evidence of the network's surest check, for as long as edges alone may carry the track.
    They have lately had `edge_log_odds`. The next check is `due`, or not.
    """

    pose: Pose
    covariance: np.ndarray
    rates: np.ndarray | None
    checked: Evidence | None
    edge_log_odds: float
    due: bool


@dataclass(frozen=True, eq=False)
class _Sample:
    """`centred` has its origin at the middle of the target, whose path is the smoothest."""

    stamp_s: float
    centred: Pose
    evidence: Evidence


class Track:
    def __init__(self, bundle: Bundle, config: Config) -> None:
        self._config, self._alternative_rad = config.track, config.refinement.alternative_rad
        self._symmetry, self._centre, self._diameter_m = bundle.symmetry, bundle.centre, bundle.diameter_m
        self._id = 0
        self.reset()

    def reset(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=256)
        self._rates: np.ndarray | None = None
        self._checked_s = 0.0
        self._surest: tuple[float, Evidence] | None = None
        self._frame: Frame | None = None
        self._hidden = False

    def forecast(self, stamp_s: float | None) -> Forecast | None:
        """None for a still, or when time has jumped either way."""
        config, samples = self._config, self._samples
        patience_s = config.occlusion_s if self._hidden else config.max_gap_s
        if stamp_s is None or not samples or not 0 <= (gap_s := stamp_s - samples[-1].stamp_s) <= patience_s:
            self.reset()
            return None
        rates, centred = self._rates, samples[-1].centred
        centred = centred if rates is None else centred.moved(gap_s * rates)
        pose = Pose(centred.rotation, centred.apply(-self._centre))
        sigmas = config.sigma_across * self._diameter_m, config.sigma_range, config.sigma_rad
        if rates is not None:
            rates = np.concatenate(
                [rates[:3] + skew(rates[3:]) @ (pose.position - centred.position), rates[3:]]
            )
        log_odds = min(samples[0].evidence.edge_log_odds, samples[-1].evidence.edge_log_odds)
        surest = None if self._hidden or log_odds < config.min_edge_log_odds else self._surest
        due = stamp_s - self._checked_s >= config.check_every_s
        return Forecast(
            pose,
            line_of_sight_covariance(pose, self._centre, *sigmas),
            rates,
            surest[1] if surest else None,
            log_odds,
            due and samples[-1].evidence.in_view > config.min_checked_view,
        )

    def edges_hold(self, forecast: Forecast, verdict: Verdict) -> bool:
        """Whether a fit that no network has seen lies where the track expects, and is as good as of late."""
        config, estimate, evidence = self._config, verdict.result, verdict.evidence
        return (
            isinstance(estimate, Estimate)
            and evidence is not None
            and evidence.edge_log_odds
            > max(config.min_edge_share * forecast.edge_log_odds, config.min_edge_log_odds)
            and (
                evidence.attitude_sigma < config.max_edge_sigma_rad
                or evidence.in_view <= config.min_checked_view
            )
            and estimate.pose.angle_to(forecast.pose) < 3 * config.sigma_rad + evidence.attitude_sigma
        )

    def is_intruder(
        self, forecast: Forecast, estimate: Estimate, search: Callable[[Frame, Prior], Result]
    ) -> bool:
        """Whether the pose is of a second object: one that a `search` finds in the track's last frame too.

        After a cut to another scene, or a wrong track, there is no such object.
        """
        tracked, other = forecast.pose.apply(self._centre), estimate.pose.apply(self._centre)
        far_m, near_m = math.hypot(*tracked), math.hypot(*other)
        apart_m = max(self._diameter_m, self._config.gate_range * far_m)
        if self._rates is None or self._frame is None or math.dist(tracked, other) < apart_m:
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
        self,
        frame: Frame,
        forecast: Forecast | None,
        estimate: Estimate,
        evidence: Evidence,
        checked: bool,
    ) -> Estimate:
        """Give the estimate its track's number. It was `checked` if the network saw this frame."""
        stamp_s = frame.stamp_s
        pose = self._symmetry.nearest(estimate.pose, forecast.pose.rotation) if forecast else estimate.pose
        if stamp_s is None or not (forecast and self._continues(stamp_s, forecast, pose)):
            self._id += 1
            self.reset()
        if stamp_s is not None:
            samples, self._frame, self._hidden = self._samples, frame, False
            samples.append(_Sample(stamp_s, Pose(pose.rotation, pose.apply(self._centre)), evidence))
            while len(samples) > 2 and stamp_s - samples[1].stamp_s >= self._config.rate_window_s:
                samples.popleft()
            if (span_s := stamp_s - samples[0].stamp_s) > 0:
                self._rates = samples[0].centred.step_to(samples[-1].centred) / span_s
            if checked:
                self._checked_s = stamp_s
                if not self._surest or estimate.confidence >= self._surest[0]:
                    self._surest = estimate.confidence, evidence
        return replace(estimate, track_id=self._id)

    def _continues(self, stamp_s: float, forecast: Forecast, pose: Pose) -> bool:
        config, expected = self._config, forecast.pose.apply(self._centre)
        # Measured rates leave far less room than unknown ones.
        drift_s = (
            (stamp_s - self._samples[-1].stamp_s) * 2 * (1 if self._rates is None else config.rate_error)
        )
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
