"""A constant-velocity Kalman filter of a track's poses. It only says where to look next."""

import math

import numpy as np

from satpose_ros.estimation.config import TrackConfig
from satpose_ros.geometry.kernel_math import product, solve_positive
from satpose_ros.geometry.pose import Pose
from satpose_ros.jit import Doubles1, Doubles2, kernel


class Motion:
    """Of a frame at the target's middle, whose path is the smoothest. `rates` are of `Pose.moved`'s step.

    Extrapolating the last few poses instead would double each error along a weakly measured direction.
    """

    def __init__(
        self, stamp_s: float, pose: Pose, covariance: np.ndarray, diameter_m: float, config: TrackConfig
    ) -> None:
        self.stamp_s, self._pose, self._diameter_m, self._config = stamp_s, pose, diameter_m, config
        self.rates: np.ndarray | None = None
        self._covariance = np.zeros((12, 12))
        self._covariance[:6, :6] = covariance
        self._covariance[6:, 6:] = np.diag(self._variances(config.unknown_speed, config.unknown_rad_s))

    def at(self, stamp_s: float) -> Pose:
        return self._pose if self.rates is None else self._pose.moved((stamp_s - self.stamp_s) * self.rates)

    def update(self, stamp_s: float, pose: Pose, covariance: np.ndarray) -> None:
        if not (gap_s := stamp_s - self.stamp_s):
            return
        expected, config = self.at(stamp_s), self._config
        density = self._variances(config.speed_walk, config.rate_walk_rad_s)
        step = _predict_and_update(self._covariance, gap_s, density, expected.step_to(pose), covariance)
        self.stamp_s, self._pose = stamp_s, expected.moved(step[:6])
        self.rates = step[6:] if self.rates is None else self.rates + step[6:]

    def _variances(self, diameters_s: float, rad_s: float) -> np.ndarray:
        """A turn of the camera moves the target too."""
        speed_m_s = math.hypot(diameters_s * self._diameter_m, rad_s * math.hypot(*self._pose.position))
        return np.array([speed_m_s**2] * 3 + [rad_s**2] * 3)


@kernel
def _predict_and_update(
    covariance: Doubles2, gap_s: float, density: Doubles1, innovation: Doubles1, noise: Doubles2
) -> np.ndarray:
    """Change the state's `covariance` (12, 12) in place, and give the state's correction."""
    for a in range(6):
        for b in range(12):
            covariance[a, b] += gap_s * covariance[6 + a, b]
    for a in range(6):
        for b in range(12):
            covariance[b, a] += gap_s * covariance[b, 6 + a]
    cross, spread, step = np.empty((12, 6)), noise.copy(), np.zeros(12)
    for a in range(6):
        covariance[a, a] += density[a] * gap_s**3 / 3
        covariance[a, 6 + a] += density[a] * gap_s**2 / 2
        covariance[6 + a, a] += density[a] * gap_s**2 / 2
        covariance[6 + a, 6 + a] += density[a] * gap_s
    for a in range(6):
        for b in range(12):
            cross[b, a] = covariance[b, a]
        for b in range(6):
            spread[a, b] += covariance[a, b]
    gain = solve_positive(spread, cross)
    shrink = product(gain, cross)
    for a in range(12):
        for b in range(6):
            step[a] += gain[a, b] * innovation[b]
        for b in range(a + 1):
            covariance[a, b] = covariance[b, a] = covariance[a, b] - shrink[a, b]
    return step
