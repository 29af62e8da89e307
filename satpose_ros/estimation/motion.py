"""A constant-velocity Kalman filter of a track's poses. It only says where to look next."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from satpose_ros.estimation.config import TrackConfig
from satpose_ros.geometry.pose import Pose

_RATES_TO_POSE, _EYE = np.eye(12, k=6), np.eye(12)
_AXES = np.arange(6)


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
        expected, transition = self.at(stamp_s), _EYE + gap_s * _RATES_TO_POSE
        spread = transition @ self._covariance @ transition.T
        density = self._variances(self._config.speed_walk, self._config.rate_walk_rad_s)
        spread[_AXES, _AXES] += density * (gap_s**3 / 3)
        spread[_AXES + 6, _AXES + 6] += density * gap_s
        spread[_AXES, _AXES + 6] = spread[_AXES + 6, _AXES] = spread[_AXES, _AXES + 6] + density * (
            gap_s**2 / 2
        )
        gain = dposv(spread[:6, :6] + covariance, spread[:6])[1].T
        step, spread = gain @ expected.step_to(pose), spread - gain @ spread[:6]
        self.stamp_s, self._pose, self._covariance = (
            stamp_s,
            expected.moved(step[:6]),
            (spread + spread.T) / 2,
        )
        self.rates = step[6:] if self.rates is None else self.rates + step[6:]

    def _variances(self, diameters_s: float, rad_s: float) -> np.ndarray:
        """A turn of the camera moves the target too."""
        speed_m_s = math.hypot(diameters_s * self._diameter_m, rad_s * math.hypot(*self._pose.position))
        return np.array([speed_m_s**2] * 3 + [rad_s**2] * 3)
