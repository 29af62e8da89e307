"""The filter as its users see it: measurements and readings in, in any order, and a solution at any time.

navigator = Navigator(bundle)
navigator.add_imu(time_s, angular_velocity, acceleration)
navigator.add_result(time_s, estimator.estimate(image, camera, time_s))
solution = navigator.solution_at(time_s)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.results import Prior, Result
from satpose_ros.geometry.covariance import squared_distance
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.navigation.association import Associator, Hypotheses, Verdict
from satpose_ros.navigation.filter import Filter
from satpose_ros.navigation.measurements import (
    BearingMeasurement,
    InitialGuess,
    Measurement,
    PoseMeasurement,
    result_to_measurement,
)
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.solution import Solution
from satpose_ros.navigation.timeline import Timeline, drifted
from satpose_ros.runtime.bundle import Bundle

# A measurement this much older than the newest is still fused in its place. An older one means a new time.
_MAX_LATE_S = 1.0
# The track outlives the odometry, so that an eclipse does not cost what was learnt of the target.
_MEMORY_S = 300.0
MAX_PREDICTION_S = 600.0
# The estimator refuses a frozen camera before this many repeats, so more of them show a noise-free scene.
_VOUCHED_REPEATS = 10
# Of the spin about an axis of continuous symmetry, which no image shows.
_UNSEEN_SPIN_RAD_S = 1.0


@dataclass(frozen=True, eq=False)
class _Stream:
    """One camera's newest pose, how many times it has come again, and whether the target was moving then."""

    last: PoseMeasurement
    repeats: int = 0
    frozen: bool = False


class Navigator:
    """Use it from one thread at a time. All times are on one clock, in seconds."""

    def __init__(self, bundle: Bundle, settings: FilterSettings | None = None) -> None:
        self.settings = settings = settings or FilterSettings()
        self._memory_s = max(settings.max_coast_s, _MEMORY_S)
        self._timeline, self._symmetry = Timeline(settings, self._memory_s), bundle.symmetry
        self._associator = Associator(
            settings, self._timeline, bundle.symmetry, bundle.centre, bundle.diameter_m, self._memory_s
        )
        self._chaser_from_output = Pose(np.eye(3), -np.array(settings.imu_position))
        self.output_frame: str | None = settings.output_frame or None
        self._mountings = settings.mountings
        self.reset()

    def reset(self) -> None:
        """Forget the target. The output frame stays."""
        self._hypotheses = Hypotheses()
        # The recent measurements in order of time, each with the hypotheses before it.
        self._history: list[tuple[Measurement, Hypotheses]] = []
        self._streams: dict[str, _Stream] = {}

    @property
    def filter(self) -> Filter | None:
        """As of the last measurement that was used."""
        return self._hypotheses.track.filter if self._hypotheses.track else None

    @property
    def last_pose_s(self) -> float:
        return self._last_pose.time_s if self._last_pose else -np.inf

    @property
    def ambiguous(self) -> bool:
        return bool(self._last_pose and self._last_pose.look_alikes)

    @property
    def _last_pose(self) -> PoseMeasurement | None:
        return self._hypotheses.track.last_pose if self._hypotheses.track else None

    @property
    def feels_gravity(self) -> bool:
        return self._timeline.imu.feels_gravity

    def mounting(self, frame_id: str) -> Pose | None:
        """output_from_camera, if it is known."""
        return Pose.identity() if frame_id == self.output_frame else self._mountings.get(frame_id)

    def add_imu(
        self,
        time_s: float,
        angular_velocity: Sequence[float],
        acceleration: Sequence[float] | None = None,
        angular_velocity_variance: float = 0.0,
    ) -> bool:
        """A reading along the IMU's own axes. False if it is impossible or out of order, and left out."""
        self._timeline.imu.keep_last(self._memory_s + _MAX_LATE_S)
        return self._timeline.imu.add(time_s, angular_velocity, acceleration, angular_velocity_variance)

    def add_attitude(self, time_s: float, orbit_from_output: np.ndarray) -> None:
        """The output frame's rotation in the orbital frame: x away from Earth, z along the orbit's normal."""
        if self.settings.orbit_rate:
            self._timeline.add_attitude(time_s, orbit_from_output.T)

    def prior(self, time_s: float, frame_id: str = "") -> Prior | None:
        """Where that camera should look."""
        mounting = self.mounting(frame_id)
        return solution.as_prior(mounting) if mounting and (solution := self.solution_at(time_s)) else None

    def add_result(self, time_s: float, result: Result, frame_id: str = "") -> Verdict | None:
        """An estimator's pose, or else its bearing. None if it has neither."""
        measured = result_to_measurement(time_s, result, frame_id)
        return self.add(measured) if measured else None

    def add(self, measured: Measurement) -> Verdict:
        if not measured.is_valid():
            return "invalid"
        if self.output_frame is None and not isinstance(measured, BearingMeasurement):
            self.output_frame = measured.frame_id
        if isinstance(measured, InitialGuess) and measured.frame_id != self.output_frame:
            return "foreign"
        if self.mounting(measured.frame_id) is None:
            return "pending" if self.output_frame is None else "foreign"
        if isinstance(measured, PoseMeasurement) and measured.sets_branch and measured.look_alikes:
            self.reset()
        if self._history and abs(measured.time_s - self._history[-1][0].time_s) > _MAX_LATE_S:
            self._history.clear()
        if any(_is_same(measured, earlier) for earlier, _ in self._history):
            return "stale"
        if isinstance(measured, PoseMeasurement) and self._is_frozen(measured):
            return "frozen"

        place = sum(earlier.time_s <= measured.time_s for earlier, _ in self._history)
        later = self._history[place:]
        if later:
            self._hypotheses, self._history = later[0][1], self._history[:place]
        verdict = self._fuse(measured)
        for again, _ in later:
            self._fuse(again)
        oldest_s = self._history[-1][0].time_s - _MAX_LATE_S
        self._history = [one for one in self._history if one[0].time_s >= oldest_s]
        return verdict

    def solution_at(self, time_s: float) -> Solution | None:
        """None before a guess or two poses that agree, and outside `max_coast_s` from the last one used."""
        if not self.filter or not 0 <= time_s - self.filter.time_s <= self._memory_s:
            return None
        # Even when there is no solution to give, this spreads the work of a long gap over its length.
        bank = self._timeline.advanced(self.filter, time_s)
        return self._solution(bank) if time_s - self.filter.time_s <= self.settings.max_coast_s else None

    def predictions(self, now_s: float, times_s: Sequence[float]) -> list[Solution]:
        """Solutions at rising times from `now_s` on, if the chaser neither thrusts nor turns after it.

        Empty if there is no solution now. Raises ValueError for times that cannot be predicted.
        """
        if not (np.diff([now_s, *times_s, now_s + MAX_PREDICTION_S]) >= 0).all():
            raise ValueError(f"the times must rise, and lie within the next {MAX_PREDICTION_S:.0f} s")
        if not self.filter or not self.solution_at(now_s):
            return []
        bank, solutions = self._timeline.advanced(self.filter, now_s), []
        for time_s in times_s:
            bank = drifted(bank, time_s)
            solutions.append(self._solution(bank))
        return solutions

    def _fuse(self, measured: Measurement) -> Verdict:
        self._history.append((measured, before := self._hypotheses))
        mounting = self._chaser_from_output @ self._mounting_of(measured)
        try:
            if isinstance(measured, PoseMeasurement):
                self._hypotheses, verdict = self._associator.with_pose(before, measured, mounting)
            elif isinstance(measured, BearingMeasurement):
                self._hypotheses, verdict = self._associator.with_bearing(before, measured, mounting)
            else:
                self._hypotheses, verdict = self._associator.with_guess(before, measured)
        except np.linalg.LinAlgError:
            return "invalid"
        return verdict

    def _mounting_of(self, measured: Measurement) -> Pose:
        return self._mountings.get(measured.frame_id) or Pose.identity()

    def _is_frozen(self, measured: PoseMeasurement) -> bool:
        """A source that repeats itself, of a target that was moving, has stuck."""
        stream = self._streams.get(measured.frame_id)
        if self.settings.allow_repeats or not stream or not _is_repeat(measured, stream.last):
            self._streams[measured.frame_id] = _Stream(measured)
            return False
        frozen = stream.frozen
        if not stream.repeats and self.filter:
            solution = Solution.of(self.filter, ())
            frozen = squared_distance(solution.twist, solution.twist_covariance) > self.settings.gate
        if measured.repeated and stream.repeats >= _VOUCHED_REPEATS:
            frozen = False
        self._streams[measured.frame_id] = _Stream(measured, stream.repeats + 1, frozen)
        return frozen

    def _solution(self, bank: Filter) -> Solution:
        if not (last := self._last_pose):
            return Solution.of(bank, ())
        solution = Solution.of(bank, tuple(last.pose.inverse() @ one for one in last.look_alikes))
        if last.look_alikes and self._symmetry.spin:
            spin = self._symmetry.spin
            axis = unit(np.array(spin.axis))
            unseen = _UNSEEN_SPIN_RAD_S * np.append(np.cross(spin.point_m, axis), axis)
            solution = replace(
                solution, twist_covariance=solution.twist_covariance + np.outer(unseen, unseen)
            )
        # Until a dispute is settled, either side may be right.
        disputed = [one.last_pose for one in self._hypotheses.candidates if one.support > 1 and one.rival][:1]
        disputed += [
            one.last
            for one in self._streams.values()
            if one.frozen and one.last.time_s > last.time_s + _MAX_LATE_S / 2
        ]
        others = (self._mounting_of(one) @ one.pose for one in disputed if one)
        return replace(solution, alternatives=(*solution.alternatives, *others))


def _is_same(one: Measurement, other: Measurement) -> bool:
    return (one.time_s, one.frame_id, type(one)) == (other.time_s, other.frame_id, type(other))


def _is_repeat(measured: PoseMeasurement, last: PoseMeasurement) -> bool:
    return measured.repeated or (
        np.array_equal(measured.pose.position, last.pose.position)
        and np.array_equal(measured.pose.rotation, last.pose.rotation)
    )
