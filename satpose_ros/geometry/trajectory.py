"""Poses over time."""

import numpy as np

from satpose_ros.geometry.pose import Pose

# Samples further apart than this many of the usual periods have a dropout between them.
_DROPOUT_PERIODS = 3.5
_SAME_TIME_S = 1e-5
# A gap this short is jitter, whatever the period.
_JITTER_S = 0.05
# Bursts come at least this often, and fill at most this share of the time.
_MAX_BURST_PERIOD_S, _MAX_BURST_SHARE = 0.6, 1 / 3


class Trajectory:
    """`rows` (n, 8) are a time, x, y, z and a quaternion. One that is not a pose counts as missing."""

    def __init__(self, rows: np.ndarray, max_gap_s: float | None = None) -> None:
        # Motion capture marks a hidden marker with zeros, or with numbers that are not numbers.
        valid = np.isfinite(rows).all(axis=1) & (np.abs(np.linalg.norm(rows[:, 4:], axis=1) - 1) < 0.02)
        valid &= rows[:, 1:7].any(axis=1) | ~rows[valid, 1:7].any()
        # Of samples with one stamp, the last to come is the newest.
        times_s, last = np.unique(rows[valid, 0][::-1], return_index=True)
        kept = _burst_ends(times_s)
        self._times_s, self._poses = times_s[kept], rows[valid, 1:][::-1][last][kept]
        period_s = np.median(np.diff(self._times_s)) if len(self) > 1 else 0
        self._max_gap_s = max(_DROPOUT_PERIODS * period_s, _JITTER_S) if max_gap_s is None else max_gap_s

    def __len__(self) -> int:
        return len(self._times_s)

    def at(self, time_s: float) -> Pose | None:
        """None before the first sample, after the last, and in a dropout."""
        after = int(np.searchsorted(self._times_s, time_s - _SAME_TIME_S))
        if after == len(self._times_s):
            return None
        later = Pose.from_numbers(self._poses[after])
        if self._times_s[after] <= time_s + _SAME_TIME_S:
            return later
        if after == 0 or (gap_s := self._times_s[after] - self._times_s[after - 1]) > self._max_gap_s:
            return None
        earlier = Pose.from_numbers(self._poses[after - 1])
        return earlier.moved(earlier.step_to(later) * (time_s - self._times_s[after - 1]) / gap_s)


def twist_between(before: Pose, after: Pose, span_s: float) -> np.ndarray:
    """The linear and angular velocity midway between two poses, along the child's axes."""
    step = before.step_to(after)
    return (step.reshape(2, 3) @ before.moved(step / 2).rotation).ravel() / span_s


def _burst_ends(times_s: np.ndarray) -> np.ndarray:
    """Which samples to keep: all, unless they were stamped on arrival and came in bursts.

    Then only the last of a burst has about the time at which it was measured.
    """
    gaps_s, kept = np.diff(times_s), np.ones(len(times_s), bool)
    ordered_s = np.sort(gaps_s[gaps_s <= _MAX_BURST_PERIOD_S])
    if not ordered_s.size:
        return kept
    # The gap that a moment picked at random typically falls in.
    elapsed_s = np.cumsum(ordered_s)
    within_s = ordered_s[np.searchsorted(elapsed_s, elapsed_s[-1] / 2)] / _DROPOUT_PERIODS
    inner_s = ordered_s[ordered_s < within_s]
    recurs = len(ordered_s) - len(inner_s) > 1
    if recurs and 2 * len(inner_s) >= len(ordered_s) and inner_s.sum() <= _MAX_BURST_SHARE * elapsed_s[-1]:
        kept[1:-1] = gaps_s[1:] >= within_s
    return kept
