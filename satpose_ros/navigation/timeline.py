"""Carrying a filter through time, on the IMU's readings and the chaser's attitude."""

from bisect import bisect_right
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from satpose_ros.navigation.filter import Filter
from satpose_ros.navigation.imu import HOLD_S, ImuBuffer
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.state import ANGULAR_VELOCITY

# A step is as long as both of the first two allow, but no shorter than the third.
_MAX_STEP_S, _MAX_STEP_RAD, _MIN_STEP_S = 0.5, 0.2, 0.05
# Attitudes closer together than this add little, and their errors are seldom independent.
_ATTITUDE_EVERY_S = 1.0


class Timeline:
    def __init__(self, settings: FilterSettings, memory_s: float) -> None:
        self.imu, self._memory_s = ImuBuffer(settings), memory_s
        self._attitude_times_s: list[float] = []
        self._attitudes: list[np.ndarray] = []
        # Through a long gap, each filter goes on from as far as can no longer change.
        self._settled: WeakKeyDictionary[Filter, Filter] = WeakKeyDictionary()

    def add_attitude(self, time_s: float, chaser_from_orbit: np.ndarray) -> None:
        times_s, attitudes = self._attitude_times_s, self._attitudes
        if times_s and abs(time_s - times_s[-1]) < _ATTITUDE_EVERY_S - 1e-3:
            return
        end = bisect_right(times_s, time_s)
        kept = slice(max(end - int(self._memory_s / _ATTITUDE_EVERY_S), 0), end)
        self._attitude_times_s, self._attitudes = (
            [*times_s[kept], time_s],
            [*attitudes[kept], chaser_from_orbit],
        )

    def advanced(self, start: Filter, time_s: float) -> Filter:
        bank = self._settled.get(start, start)
        if bank.time_s > time_s:
            bank = start
        while bank.time_s < time_s:
            following = bisect_right(self._attitude_times_s, bank.time_s)
            attitude_s = self._attitude_times_s[following] if following < len(self._attitudes) else np.inf
            end_s = min(time_s, attitude_s, bank.time_s + _step_s(bank))
            bank = bank.predicted(end_s, self.imu.increment(bank.time_s, end_s))
            if end_s == attitude_s and bank.increment:
                bank = bank.with_orbit_attitude(self._attitudes[following])
            if end_s <= time_s - HOLD_S:
                self._settled[start] = bank
        return bank


def drifted(bank: Filter, time_s: float) -> Filter:
    """Into the future, for a chaser that neither thrusts nor turns. With no gyro, it turns as it has."""
    if bank.increment:
        # The rates are inertial already, and a chaser that keeps still has no unmeasured motion.
        bank = replace(
            bank, increment=None, settings=bank.settings.model_copy(update={"unmeasured_noise": 0.0})
        )
    while bank.time_s < time_s:
        bank = bank.predicted(min(time_s, bank.time_s + _step_s(bank)), None)
    return bank


def _step_s(bank: Filter) -> float:
    rate = np.linalg.norm(bank.state.values[bank.probabilities.argmax(), ANGULAR_VELOCITY])
    return max(_MAX_STEP_RAD / max(float(rate), _MAX_STEP_RAD / _MAX_STEP_S), _MIN_STEP_S)
