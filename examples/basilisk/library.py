"""The estimators and the filter as a library, in Basilisk's own process."""

import numpy as np

from guidance import Odometry
from satpose_ros import Estimator, Pose
from satpose_ros.navigation.measurements import InitialGuess
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.simulation.scenarios.rendezvous_config import CameraConfig
from sensors import CAMERAS, ESTIMATOR_SETTINGS, FILTER_SETTINGS


class Library:
    def __init__(self, bundle: Bundle) -> None:
        self._navigator = Navigator(bundle, FilterSettings(**FILTER_SETTINGS))
        self._estimators = {one.name: Estimator(bundle, **ESTIMATOR_SETTINGS) for one in CAMERAS}

    def add_imu(self, time_s: float, reading: np.ndarray) -> None:
        self._navigator.add_imu(time_s, reading[0].tolist(), reading[1].tolist())

    def add_guess(self, guess: InitialGuess) -> None:
        self._navigator.add(guess)

    def add_attitude(self, time_s: float, orbit_from_chaser: Pose) -> None:
        self._navigator.add_attitude(time_s, orbit_from_chaser.rotation)

    def add_image(self, time_s: float, camera: CameraConfig, image: np.ndarray) -> str:
        """Returns the frame's status."""
        prior = self._navigator.prior(time_s, camera.frame_id)
        result = self._estimators[camera.name].estimate(image, camera.camera, time_s, prior)
        self._navigator.add_result(time_s, result, camera.frame_id)
        return result.status.value

    def odometry(self, time_s: float) -> Odometry | None:
        if not (solution := self._navigator.solution_at(time_s)):
            return None
        variances = np.append(solution.covariance.diagonal(), solution.twist_covariance.diagonal())
        return Odometry(solution.pose, solution.twist, np.sqrt(variances))
