"""A flight with no images, for trying the filter. It shares none of the filter's models.

The truth is integrated in the rotating orbital frame. Each pose is a least-squares fit to the landmarks that
face the camera, on a spacecraft that is off its mesh and its scale. So its errors persist as real ones do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.pose import Pose, random_rotation, unit
from satpose_ros.navigation.measurements import PoseMeasurement
from satpose_ros.navigation.state import rotvec_to_matrix, times, transposed

_LANDMARKS, _HALF_SIZE_M = 40, np.array([0.4, 0.38, 0.16])
_MESH_SIGMA_M, _MESH_CORRELATION_M, _SCALE_SIGMA, _IMAGE_SIGMA_RAD = 0.005, 0.15, 0.005, 1.5 / 1500
_GYRO_NOISE, _GYRO_BIAS, _ACCELEROMETER_NOISE, _ACCELEROMETER_BIAS = 1e-4, 5e-4, 2e-4, 5e-3
_DIFFERENCE_S = 1e-3


@dataclass(frozen=True)
class Scenario:
    """The chaser thrusts at up to `thrust` m/s², and its aim swings by up to `sway_rad`."""

    duration_s: float
    range_m: float = 8.0
    tumble_deg_s: float = 3.0
    orbit_rate: float = 0.0
    thrust: float = 0.0
    sway_rad: float = 0.0


class SyntheticFlight:
    """The chaser's frame is its camera's. `middle` is that of the target's main body, in its body frame."""

    def __init__(self, scenario: Scenario, middle: np.ndarray, seed: int) -> None:
        self._scenario, self._middle = scenario, middle
        self._rng = rng = np.random.default_rng(seed)
        self.centre_of_mass = middle + rng.normal(0, 0.05, 3)
        # Second moments of mass along three axes give an inertia that a body can have.
        axes, spread = random_rotation(rng), np.array([1.0, 2.0, 4.0]) * rng.uniform(0.8, 1.2, 3)
        self.inertia = axes @ np.diag(spread.sum() - spread) @ axes.T * 1.5 / spread.sum()
        self._aim, self._push = random_rotation(rng), unit(rng.normal(size=3))
        start = [
            -scenario.range_m * self._aim[:, 2],
            rng.normal(0, 0.003, 3),
            np.radians(scenario.tumble_deg_s) * unit(rng.normal(size=3)),
            rng.normal(size=4),
        ]
        span_s = (0, scenario.duration_s + 1)
        self._truth = solve_ivp(
            self._derivative,
            span_s,
            np.concatenate(start),
            "DOP853",
            dense_output=True,
            rtol=1e-9,
            atol=1e-11,
        ).sol
        self.gyro_bias, self.accelerometer_bias = rng.normal(0, [[_GYRO_BIAS], [_ACCELEROMETER_BIAS]], (2, 3))

        self._normals = unit(rng.normal(size=(_LANDMARKS, 3)))
        self._landmarks = middle + _HALF_SIZE_M * self._normals / np.abs(self._normals).max(axis=1)[:, None]
        alike = np.exp(-cdist(self._landmarks, self._landmarks) / _MESH_CORRELATION_M)
        of_mesh = _MESH_SIGMA_M * np.kron(np.linalg.cholesky(alike), np.eye(3))
        self._by_flaw = np.column_stack([of_mesh, _SCALE_SIGMA * self._landmarks.ravel()])
        self._flaws = rng.normal(size=self._by_flaw.shape[1])

    def pose(self, time_s: float) -> Pose:
        """chaser_from_target."""
        state = self._truth(time_s)
        attitude = Rotation.from_quat(state[9:]).as_matrix()
        chaser = Pose(self._orbit(time_s), np.zeros(3)) @ Pose(self.orbit_from_chaser(time_s), state[:3])
        return chaser.inverse() @ Pose(attitude, -attitude @ self.centre_of_mass)

    def twist(self, time_s: float) -> np.ndarray:
        """That pose's rate of change along the target's axes."""
        rate = self.pose(time_s - _DIFFERENCE_S).step_to(self.pose(time_s + _DIFFERENCE_S)) / (
            2 * _DIFFERENCE_S
        )
        return (rate.reshape(2, 3) @ self.pose(time_s).rotation).ravel()

    def orbit_from_chaser(self, time_s: float | np.ndarray) -> np.ndarray:
        sway = self._scenario.sway_rad * np.sin(np.multiply.outer(time_s, [0.11, 0.17, 0.07]))
        return self._aim @ rotvec_to_matrix(sway)

    def imu(self, rate_hz: float) -> np.ndarray:
        """Rows of a time, the gyro and the accelerometer. Each is the mean since the row before."""
        times_s = np.arange(int(self._scenario.duration_s * rate_hz) + 1) / rate_hz
        attitudes, middles_s = (
            self._orbit(times_s) @ self.orbit_from_chaser(times_s),
            times_s[1:] - 0.5 / rate_hz,
        )
        rates = Rotation.from_matrix(transposed(attitudes[:-1]) @ attitudes[1:]).as_rotvec() * rate_hz
        forces = times(transposed(self.orbit_from_chaser(middles_s)), self._thrust(middles_s))
        sigmas = np.repeat([_GYRO_NOISE, _ACCELEROMETER_NOISE], 3) * rate_hz**0.5
        readings = np.hstack([rates + self.gyro_bias, forces + self.accelerometer_bias])
        return np.column_stack([times_s[1:], self._rng.normal(readings, sigmas)])

    def measurement(self, time_s: float, mounting: Pose | None = None, frame_id: str = "") -> PoseMeasurement:
        """By a camera at `mounting` on the chaser. It misses a tenth of the landmarks, at random."""
        pose = (mounting or Pose.identity()).inverse() @ self.pose(time_s)
        points = pose.apply(self._landmarks)
        facing = -(self._normals @ pose.rotation.T * unit(points)).sum(axis=1)
        weights = np.repeat((facing + 0.4).clip(0, 1) * (self._rng.random(_LANDMARKS) > 0.1), 2)
        by_point = np.dstack([np.tile(np.eye(2), (_LANDMARKS, 1, 1)), -points[:, :2] / points[:, 2:]])
        by_point /= points[:, 2, None, None]
        by_turn = np.cross((points - pose.position)[:, None], by_point)
        jacobian = np.concatenate([by_point, by_turn], axis=2).reshape(-1, 6)
        gain = np.linalg.solve(jacobian.T * weights @ jacobian, jacobian.T * weights)
        by_flaw = gain @ (by_point @ pose.rotation @ self._by_flaw.reshape(_LANDMARKS, 3, -1)).reshape(
            2 * _LANDMARKS, -1
        )
        error = by_flaw @ self._flaws + gain @ self._rng.normal(0, _IMAGE_SIGMA_RAD, 2 * _LANDMARKS)
        persistent = by_flaw @ by_flaw.T
        covariance = persistent + _IMAGE_SIGMA_RAD**2 * gain @ gain.T
        return PoseMeasurement(time_s, pose.moved(error), covariance, persistent, frame_id=frame_id)

    def _orbit(self, time_s: float | np.ndarray) -> np.ndarray:
        """The orbital frame's attitude among the stars."""
        return rotvec_to_matrix(np.multiply.outer(time_s, [0, 0, self._scenario.orbit_rate]))

    def _thrust(self, time_s: float | np.ndarray) -> np.ndarray:
        return self._scenario.thrust * np.multiply.outer(np.cos(0.1 * time_s), self._push)

    def _derivative(self, time_s: float, state: np.ndarray) -> np.ndarray:
        """Hill's equations for the chaser, and Euler's for the target."""
        (x, _, z), velocity, rate, vector, scalar = state[:3], state[3:6], state[6:9], state[9:12], state[12]
        n = self._scenario.orbit_rate
        hill = np.array([3 * n**2 * x + 2 * n * velocity[1], -2 * n * velocity[0], -(n**2) * z])
        euler = np.linalg.solve(self.inertia, np.cross(self.inertia @ rate, rate))
        quaternion = np.append(scalar * rate + np.cross(vector, rate), -vector @ rate) / 2
        return np.concatenate([velocity, hill + self._thrust(time_s), euler, quaternion])
