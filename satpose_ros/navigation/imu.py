"""An IMU's readings: screened, averaged into bins, and preintegrated over a step of the filter."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.state import rotvec_to_matrix, times

# A reading stands for at most this long.
HOLD_S = 1.0
# Averaging makes a fast IMU cost the filter no more than a slow one.
_BIN_S = 0.0499
# The widest scales of ordinary IMUs: 2000°/s and 16 g.
_MAX_RATE, _MAX_FORCE = 35.0, 160.0
# In m/s². Free fall reads under the first, and no thruster near a target gives the second.
_FREE_FALL, _MAX_THRUST = 0.5, 4.0
# A bin's columns: the gyro, its noise density squared, the accelerometer, and the share of time that it read.
_RATE, _NOISE, _FORCE, _FELT = slice(0, 3), 3, slice(4, 7), 7


@dataclass(frozen=True, eq=False)
class Increment:
    """The chaser's motion over a step, along its axes at the start, before biases are taken out.

    `rotation` is start_from_end. `felt` is the share of the step that the accelerometer covers.
    `rate` is the angular velocity at the end, along the axes there.
    """

    rotation: np.ndarray
    velocity: np.ndarray
    position: np.ndarray
    felt: float
    angle_variance: float
    rate: np.ndarray
    rate_covariance: np.ndarray


class ImuBuffer:
    def __init__(self, settings: FilterSettings) -> None:
        self._settings = settings
        self._chaser_from_imu = Rotation.from_quat(settings.camera_from_imu).as_matrix()
        self._ends_s: list[float] = []
        self._spans_s: list[float] = []
        self._means: list[list[float]] = []
        self.feels_gravity = False
        self._free_since_s: float | None = None

    def add(
        self, time_s: float, rate: Sequence[float], force: Sequence[float] | None, rate_variance: float
    ) -> bool:
        """Whether the reading was taken. It holds from the one before it up to its own stamp."""
        if not (math.hypot(*rate) <= _MAX_RATE and rate_variance <= _MAX_RATE**2):
            return False
        if self._ends_s and time_s <= self._ends_s[-1]:
            if time_s > self._ends_s[-1] - HOLD_S:
                return False
            self._delete(slice(bisect_left(self._ends_s, time_s), None))
        span_s = min(time_s - self._ends_s[-1], HOLD_S) if self._ends_s else _BIN_S
        noise = rate_variance * span_s if rate_variance > 0 else self._settings.gyro_noise**2
        usable = force is not None and self._settings.use_acceleration and self._is_thrust(time_s, force)
        row = [*rate, noise, *force, 1.0] if usable and force is not None else [*rate, noise, 0, 0, 0, 0]
        if self._ends_s and self._spans_s[-1] < _BIN_S and span_s < _BIN_S:
            self._ends_s[-1] = time_s
            self._spans_s[-1] += span_s
            weight = span_s / self._spans_s[-1]
            self._means[-1] = [a + weight * (b - a) for a, b in zip(self._means[-1], row, strict=True)]
        else:
            self._ends_s.append(time_s)
            self._spans_s.append(span_s)
            self._means.append(row)
        return True

    def keep_last(self, span_s: float) -> None:
        """Bounds the memory. It counts bins, so that one wild stamp cannot empty the buffer."""
        if len(self._ends_s) > 2 * (count := int(span_s / _BIN_S)):
            self._delete(slice(0, -count))

    def increment(self, start_s: float, end_s: float) -> Increment | None:
        """None if no reading is near enough."""
        first, last = (min(bisect_left(self._ends_s, t), len(self._ends_s) - 1) for t in (start_s, end_s))
        if last > 0 and self._ends_s[last] - end_s > HOLD_S:
            first, last = min(first, last - 1), last - 1
        if last < 0 or abs(self._ends_s[last] - end_s) > HOLD_S:
            return None
        means = np.array(self._means[first : last + 1], float)
        bounds_s = np.array([start_s, *self._ends_s[first:last], end_s])
        spans_s = np.diff(bounds_s)
        halves = rotvec_to_matrix(means[:, _RATE] @ self._chaser_from_imu.T * spans_s[:, None] / 2)
        turned = np.array(list(accumulate(np.repeat(halves, 2, axis=0), np.matmul)))
        kicks = times(turned[::2], means[:, _FORCE] @ self._chaser_from_imu.T) * spans_s[:, None]
        return Increment(
            turned[-1],
            kicks.sum(axis=0),
            (end_s - bounds_s[1:] + spans_s / 2) @ kicks,
            float(spans_s @ means[:, _FELT]) / (end_s - start_s),
            float(spans_s @ means[:, _NOISE]),
            *self._rate_at(last, end_s),
        )

    def _rate_at(self, index: int, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """A bin's mean lags the present rate, by about as much as it differs from the one before."""
        if index and self._spans_s[index] < _BIN_S / 2:
            index -= 1
        before, mean, span_s = self._means[max(index - 1, 0)], self._means[index], self._spans_s[index]
        lag = abs(time_s - self._ends_s[index] + span_s / 2) / span_s
        change = min(lag, 2) * self._chaser_from_imu @ np.subtract(mean[_RATE], before[_RATE])
        return self._chaser_from_imu @ mean[_RATE], mean[_NOISE] / span_s * np.eye(3) + np.diag(change**2)

    def _is_thrust(self, time_s: float, force: Sequence[float]) -> bool:
        """Gravity is what is too strong for a thruster, or what has been there from the start."""
        size = math.hypot(*force)
        if not size <= _MAX_FORCE:
            return False
        if size > (_FREE_FALL if self.feels_gravity or self._free_since_s is None else _MAX_THRUST):
            self.feels_gravity, self._free_since_s = True, time_s
        elif self._free_since_s is None or abs(time_s - self._free_since_s) > HOLD_S:
            self.feels_gravity, self._free_since_s = False, time_s
        return not self.feels_gravity

    def _delete(self, bins: slice) -> None:
        del self._ends_s[bins], self._spans_s[bins], self._means[bins]
