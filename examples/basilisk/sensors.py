"""What the chaser has: two cameras, an IMU, and one hand-over from ground tracking at the start."""

from typing import Any

import numpy as np

from dynamics import ORBIT_RATE, STEP_S, Dynamics
from satpose_ros import Pose
from satpose_ros.geometry.pose import unit
from satpose_ros.navigation.measurements import InitialGuess
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.rendezvous_config import CameraConfig
from satpose_ros.simulation.scenarios.star_field import StarField

NARROW = CameraConfig(
    name="narrow", width=640, height=480, field_of_view_deg=15, mounting=[0.1, 0, 0, 0, 0, 0, 1]
)
WIDE = CameraConfig(name="wide", width=640, height=480, field_of_view_deg=77)
CAMERAS = NARROW, WIDE
# The gyro's in rad/s/√Hz and rad/s, then the accelerometer's in m/s²/√Hz and m/s².
_NOISE, _BIAS = np.array([[1e-5], [1e-4]]), np.array([[5e-6], [2e-4]])
# Of the hand-over: the position in metres and the velocity in m/s, along the chaser's axes, and its attitude.
_GUESS_SIGMAS, _ATTITUDE_SIGMA_RAD = np.array([20, 20, 100, 0.05, 0.05, 0.05]), 1e-3
_SUN = unit(np.array([0.4, -0.75, 0.5]))
_STARS, _HOT_PIXELS, _COSMIC_RAYS = 40, 20, 2

CHASER_FRAME = "chaser"
# The simulated lenses and the spacecraft's size are exact.
ESTIMATOR_SETTINGS: dict[str, Any] = {"focal_sigma": 0.0, "scale_sigma": 0.0}
FILTER_SETTINGS: dict[str, Any] = {
    "output_frame": CHASER_FRAME,
    "camera_frames": [one.frame_id for one in CAMERAS],
    "camera_mountings": [number for one in CAMERAS for number in one.mounting],
    "max_coast_s": 60.0,
    "orbit_rate": ORBIT_RATE,
    "attitude_sigma_rad": _ATTITUDE_SIGMA_RAD,
    "gyro_noise": _NOISE[0].item(),
    "gyro_bias_sigma": _BIAS[0].item(),
    "accelerometer_bias_sigma": _BIAS[1].item(),
}


def cameras_due(second: int, range_m: float) -> list[CameraConfig]:
    """Only a camera that has something to see is run, and far out only at every third second."""
    narrow = range_m > 8 and (range_m < 90 or second % 3 == 0)
    return [NARROW] * narrow + [WIDE] * (range_m < 10)


class Sensors:
    def __init__(self, world: Dynamics, bundle: Bundle, seed: int) -> None:
        self._world, self._middle, self._rng = world, bundle.centre, np.random.default_rng([seed, 1])
        self._biases, self._turn_rate = self._rng.normal(0, _BIAS, (2, 3)), world.turn_rate
        mesh, tolerance_m = read_mesh(bundle.folder / MESH)[0], bundle.manifest.mesh_tolerance_m
        # One seed builds one spacecraft, off its mesh by the tolerance.
        self._flights = {one.name: Flight(mesh, one.camera, tolerance_m, True, seed) for one in CAMERAS}
        self._stars = StarField(NARROW.camera, _STARS, _HOT_PIXELS, self._rng)

    def imu(self, thrust: np.ndarray) -> np.ndarray:
        """The gyro's and the accelerometer's means (2, 3) over the step that has just been flown."""
        before, self._turn_rate = self._turn_rate, self._world.turn_rate
        perfect = np.array([(before + self._turn_rate) / 2, thrust])
        return self._rng.normal(perfect + self._biases, _NOISE / STEP_S**0.5)

    def guess(self, time_s: float) -> InitialGuess:
        position = self._world.chaser_from_target.apply(self._middle)
        told = self._rng.normal([*position, *self._world.velocity], _GUESS_SIGMAS)
        return InitialGuess(time_s, told[:3], told[3:], np.diag(_GUESS_SIGMAS**2), CHASER_FRAME)

    def attitude(self) -> Pose:
        """orbit_from_chaser."""
        error = np.append(np.zeros(3), self._rng.normal(0, _ATTITUDE_SIGMA_RAD, 3))
        return Pose(self._world.orbit_from_chaser, np.zeros(3)).moved(error)

    def image(self, camera: CameraConfig, time_s: float) -> np.ndarray:
        """Only the narrow camera is sensitive enough for stars. Both have the chaser's axes."""
        world = self._world
        pose = Pose.from_numbers(camera.mounting).inverse() @ world.chaser_from_target
        sun, nadir = _SUN @ world.inertial_from_chaser, -world.orbit_from_chaser[0]
        stars = self._stars.radiance(world.inertial_from_chaser) if camera is NARROW else None
        image = self._flights[camera.name].frame_at(pose, sun, nadir, time_s, stars)
        return self._stars.with_defects(image, _COSMIC_RAYS) if camera is NARROW else image
