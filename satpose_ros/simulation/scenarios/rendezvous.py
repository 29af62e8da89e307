"""A scenario, flown: what each sensor reads at any time. It knows neither bags nor ROS."""

from __future__ import annotations

import math

import numpy as np

from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.scenarios.rendezvous_camera import RendezvousCamera
from satpose_ros.simulation.scenarios.rendezvous_config import Scenario
from satpose_ros.simulation.scenarios.rendezvous_motion import Motion

CHASER_FRAME, IMU_FRAME, TARGET_FRAME = "chaser", "imu", "target"


class Rendezvous:
    """`tolerance_m` is how far the target is off its mesh, unless the scenario says."""

    def __init__(self, scenario: Scenario, mesh: Mesh, tolerance_m: float) -> None:
        self.scenario, imu, error_m = scenario, scenario.imu, scenario.target.mesh_error_m
        self.motion = Motion(scenario, mesh, np.random.default_rng([scenario.seed, 0xA7]))
        self.cameras = [
            RendezvousCamera(scenario, index, mesh, tolerance_m if error_m is None else error_m, self.motion)
            for index in range(len(scenario.cameras))
        ]
        self._rng = np.random.default_rng([scenario.seed, 0x14])
        self._biases = self._rng.normal(0, np.repeat([imu.gyro_bias_sigma, imu.accelerometer_bias_sigma], 3))
        # Of one reading's noise: the gyro's three axes, then the accelerometer's.
        self.imu_variances = np.repeat([imu.gyro_noise, imu.accelerometer_noise], 3) ** 2 * imu.rate_hz

    @staticmethod
    def of(scenario: Scenario, bundle: Bundle) -> Rendezvous:
        return Rendezvous(scenario, read_mesh(bundle.folder / MESH)[0], bundle.manifest.mesh_tolerance_m)

    @property
    def mountings(self) -> dict[str, Pose]:
        """chaser_from_sensor, by frame."""
        imu = {IMU_FRAME: Pose.from_numbers(self.scenario.imu.mounting)} if self.scenario.imu.rate_hz else {}
        return {one.config.frame_id: one.mounting for one in self.cameras} | imu

    def imu(self, after_s: float, until_s: float) -> np.ndarray:
        """Rows of a time, the gyro and the accelerometer. Each is the mean since the reading before it."""
        rate_hz = self.scenario.imu.rate_hz
        first, last = (math.floor(max(time_s, 0) * rate_hz + 1e-6) for time_s in (after_s, until_s))
        if last <= first:
            return np.empty((0, 7))
        times_s = np.arange(first, last + 1) / rate_hz
        perfect = self.motion.inertial(times_s, self.mountings[IMU_FRAME])
        readings = self._rng.normal(perfect + self._biases, np.sqrt(self.imu_variances))
        return np.column_stack([times_s[1:], readings])
