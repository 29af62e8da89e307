"""Which poses to believe: the published track, and the candidates that may take its place.

A pose that the track does not expect is never fused into it. It starts candidates instead, and a candidate
becomes the track once enough poses in a row agree with it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.navigation.filter import Filter, Update
from satpose_ros.navigation.measurements import BearingMeasurement, InitialGuess, PoseMeasurement
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.timeline import Timeline

Verdict = Literal[
    "used", "needless", "pending", "gated", "started", "restarted", "stale", "frozen", "foreign", "invalid"
]

# After this long with no pose, the gate is too wide to vouch for the next.
_GAP_S = 1.0
# The poses in a row that overrule a settled track, or one that the estimator has itself let go of.
_OVERRULE, _OVERRULE_NEW_TRACK = 10, 5
_MAX_CANDIDATES = 5
# With no pose to vouch for the track, so many gated bearings in a row show that the guess was too sure.
_DOUBT_GUESS = 3
# Nearer than this the target overfills a frame, and a bearing is toward whichever part is in view.
_BEARING_DIAMETERS = 1.5


@dataclass(frozen=True, eq=False)
class Track:
    """`support` counts its poses since it was last in doubt.

    `last` is the newest of them, on the track's own branch, and came `interval_s` after the one before.
    A track that has had no pose has its initial guess there instead.
    As a candidate it needs a support of `needs`, and is a `rival` if it does not continue the track.
    """

    filter: Filter
    last: PoseMeasurement | InitialGuess
    support: int = 1
    needs: int = 2
    rival: bool = False
    interval_s: float = 0.0
    gated_bearings: int = 0

    @property
    def last_pose(self) -> PoseMeasurement | None:
        return self.last if isinstance(self.last, PoseMeasurement) else None


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """`fallback` is the track as it was before a candidate took over, in case that was a mistake."""

    track: Track | None = None
    fallback: Track | None = None
    candidates: tuple[Track, ...] = ()


@dataclass(frozen=True, eq=False)
class Associator:
    """`middle` and `size_m` are of the target's main body. A track is forgotten after `memory_s`."""

    settings: FilterSettings
    timeline: Timeline
    symmetry: Symmetry
    middle: np.ndarray
    size_m: float
    memory_s: float

    def with_pose(
        self, before: Hypotheses, measured: PoseMeasurement, mounting: Pose
    ) -> tuple[Hypotheses, Verdict]:
        track, gate = before.track, self.settings.gate
        followed, update = self._extended(track, measured, mounting)
        if track and track.last_pose and followed and update:
            interval_s = measured.time_s - track.last.time_s
            unchecked = interval_s > _GAP_S or _is_new_track(track, measured)
            if (update.alone if unchecked else update.likely) <= gate:
                fallback = before.fallback if followed.support < 3 * _OVERRULE else None
                return Hypotheses(followed, fallback), "used"
            if interval_s > _GAP_S:
                followed = replace(followed, support=1)
                # A slow camera's every pose comes after a gap. It is used at once, but is easily overruled.
                if interval_s < 2 * track.interval_s and update.likely <= gate:
                    return Hypotheses(followed, track), "used"

        waiting = [one for one in before.candidates if self._is_live(one, measured.time_s)]
        extended = (self._extended(one, measured, mounting)[0] for one in waiting)
        agreeing = [one for one in extended if one]
        if winner := next((one for one in agreeing if one.support >= one.needs), None):
            if not winner.rival:
                return Hypotheses(winner, track), "used"
            live = track and self._is_live(track, measured.time_s)
            return Hypotheses(replace(winner, rival=False), track), "restarted" if live else "started"

        refuted = update is not None and followed is None
        candidates = agreeing or [
            *self._candidates(before, followed, refuted, measured, mounting),
            *waiting,
        ]
        after = replace(before, candidates=tuple(candidates[:_MAX_CANDIDATES]))
        return after, "gated" if refuted else "pending"

    def with_guess(self, before: Hypotheses, guess: InitialGuess) -> tuple[Hypotheses, Verdict]:
        """It starts a track unless a camera holds one, so it never counts twice, however often it comes."""
        track = before.track
        if track and track.filter.sources and guess.time_s <= track.filter.time_s + self.settings.max_coast_s:
            return before, "needless"
        position = guess.position - self.settings.imu_position
        point = Filter.of_point(
            self.settings, guess.time_s, position, guess.velocity, guess.covariance, self.middle
        )
        # With a gyro the filter's velocity is inertial, as the guess's is.
        point = replace(point, increment=self.timeline.imu.increment(guess.time_s - 1e-3, guess.time_s))
        return replace(before, track=Track(point, guess, support=0)), "started"

    def with_bearing(
        self, before: Hypotheses, measured: BearingMeasurement, mounting: Pose
    ) -> tuple[Hypotheses, Verdict]:
        """A bearing holds a track, but has no range to start one with."""
        if not (track := before.track) or not (bank := self._advanced(track, measured.time_s)):
            return before, "pending"
        if (
            np.linalg.norm(bank.pose.apply(self.middle) - mounting.position)
            < _BEARING_DIAMETERS * self.size_m
        ):
            return before, "needless"
        update = bank.with_bearing(measured, mounting, self.middle)
        if update.likely <= self.settings.gate:
            return replace(before, track=replace(track, filter=update.filter, gated_bearings=0)), "used"
        track = replace(track, gated_bearings=track.gated_bearings + 1)
        if not bank.knows_attitude and track.gated_bearings >= _DOUBT_GUESS and update.likely < np.inf:
            track = replace(track, filter=bank.widened_across())
        return replace(before, track=track), "gated"

    def _candidates(
        self,
        before: Hypotheses,
        followed: Track | None,
        refuted: bool,
        measured: PoseMeasurement,
        mounting: Pose,
    ) -> list[Track]:
        """Those that keep the most of what was learnt come first, and win a tie."""
        needs = 3 if followed else 2
        if before.track and refuted:
            most = _OVERRULE_NEW_TRACK if _is_new_track(before.track, measured) else _OVERRULE
            needs = int(np.clip(before.track.support, 2, most))
        restored, _ = self._extended(before.fallback, measured, mounting)
        first = Filter.first(self.settings, measured, mounting, self.middle, self.size_m)
        return [
            *([replace(followed, needs=followed.support + 1)] if followed else []),
            *([Track(restored.filter, restored.last, needs=needs, rival=True)] if restored else []),
            Track(first, measured, needs=needs, rival=True),
        ]

    def _is_live(self, track: Track, time_s: float) -> bool:
        return 0 <= time_s - track.filter.time_s <= self.settings.max_coast_s

    def _advanced(self, track: Track, time_s: float) -> Filter | None:
        within = 0 <= time_s - track.filter.time_s <= self.memory_s
        return self.timeline.advanced(track.filter, time_s) if within else None

    def _extended(
        self, track: Track | None, measured: PoseMeasurement, mounting: Pose
    ) -> tuple[Track | None, Update | None]:
        """The track with this pose if any model's gate lets it in, and the update if it could be tried."""
        if not track or not (bank := self._advanced(track, measured.time_s)):
            return None, None
        if not bank.knows_attitude:
            bank = bank.with_body(mounting.rotation @ measured.pose.rotation, self.size_m)
        if measured.look_alikes:
            expected = mounting.inverse() @ bank.pose
            if len(measured.look_alikes) + 1 == len(self.symmetry.branches):
                measured = measured.on_branch(self.symmetry.nearest(measured.pose, expected.rotation))
            else:
                measured = measured.on_branch(
                    min(measured.pose, *measured.look_alikes, key=expected.angle_to)
                )
        update = bank.with_pose(measured, mounting)
        if not update.least <= self.settings.gate:
            return None, update
        interval_s = measured.time_s - track.last.time_s
        return replace(
            track, filter=update.filter, last=measured, support=track.support + 1, interval_s=interval_s
        ), update


def _is_new_track(track: Track, measured: PoseMeasurement) -> bool:
    last = track.last_pose
    return last is not None and measured.frame_id == last.frame_id and measured.track_id != last.track_id
