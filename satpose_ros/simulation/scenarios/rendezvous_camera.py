"""One camera of a rendezvous: motion blur, eclipses and the sun."""

import numpy as np

from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.scenarios.flight import EARTH_RADIUS_RAD, Flight, orbit_from_frame
from satpose_ros.simulation.scenarios.rendezvous_config import CameraConfig, Scenario
from satpose_ros.simulation.scenarios.rendezvous_motion import Motion

# A blurred frame is the mean of renders about this far apart.
_BLUR_STEP_PX, _MAX_RENDERS = 1.5, 16
_PENUMBRA_S = 2.0
_SUN_RADIUS_RAD, _SUN_RADIANCE = np.radians(0.27), 1e3
# The lens's glare: its radiance beside the sun, and the angle over which it falls off.
_GLARE, _GLARE_RAD = 3.0, np.radians(3)


class RendezvousCamera:
    def __init__(
        self, scenario: Scenario, index: int, mesh: Mesh, mesh_error_m: float, motion: Motion
    ) -> None:
        self.config: CameraConfig = scenario.cameras[index]
        self.camera, self.mounting = self.config.camera, Pose.from_numbers(self.config.mounting)
        self._scenario, self._motion, self._main_body = scenario, motion, mesh.main_body
        # One seed builds one spacecraft, whichever camera looks at it.
        self._flight = Flight(mesh, self.camera, mesh_error_m, scenario.earth, scenario.seed)
        self._rng = np.random.default_rng([scenario.seed, 0xCA, index])

    def truth(self, time_s: float) -> Pose:
        """camera_from_target."""
        return self._motion.sensor_from_target(time_s, self.mounting)

    def image(self, time_s: float) -> np.ndarray:
        radiance = np.zeros((self.camera.height, self.camera.width), np.float32)
        if sunlight := self._sunlight(time_s):
            count = self._renders(time_s)
            for share in (np.arange(count) + 0.5) / count - 0.5:
                radiance += sunlight / count * self._radiance(time_s + share * self.config.exposure_s)
        return Sensor(noise=self.config.noise).capture(radiance, self._rng)

    def _sunlight(self, time_s: float) -> float:
        """It fades before an eclipse starts, and returns after it ends."""
        outside_s = (max(start_s - time_s, time_s - end_s, 0) for start_s, end_s in self._scenario.eclipses)
        return min([_PENUMBRA_S, *outside_s]) / _PENUMBRA_S

    def _renders(self, time_s: float) -> int:
        if not self.config.exposure_s:
            return 1
        first, last = (
            self.camera.rays_in_view(
                self.truth(time_s + share * self.config.exposure_s).apply(self._main_body)
            )
            for share in (-0.5, 0.5)
        )
        blur_px = self.camera.focal_px * np.linalg.norm(last - first, axis=1).max()
        return int(np.clip(np.ceil(blur_px / _BLUR_STEP_PX), 1, _MAX_RENDERS))

    def _radiance(self, time_s: float) -> np.ndarray:
        scenario, attitude = self._scenario, self._motion.world_from_sensor(time_s, self.mounting).rotation
        sun, nadir = attitude.T @ scenario.sun, np.array(scenario.nadir)
        view = self.truth(time_s), sun, orbit_from_frame(nadir) @ attitude, time_s
        if sun[2] <= 0 or (scenario.earth and nadir @ scenario.sun > np.cos(EARTH_RADIUS_RAD)):
            return self._flight.radiance(*view)
        off_sun_rad = self._angles_from(sun)
        disc = off_sun_rad < max(_SUN_RADIUS_RAD, 1 / self.camera.focal_px)
        radiance = self._flight.radiance(*view, sky=np.float32(_SUN_RADIANCE) * disc)
        # Glare comes of the part of the sun that the target does not hide.
        unhidden = float(radiance[disc].mean()) / _SUN_RADIANCE if disc.any() else 1.0
        return radiance + unhidden * _GLARE / (1 + np.square(off_sun_rad / float(_GLARE_RAD))) ** 1.5

    def _angles_from(self, direction: np.ndarray) -> np.ndarray:
        camera, (along_x, along_y, along_z) = self.camera, direction.tolist()
        x, y = (
            ((np.arange(side) - (side - 1) / 2) / camera.focal_px).astype(np.float32)
            for side in (camera.width, camera.height)
        )
        cosines = (along_x * x + along_y * y[:, None] + along_z) / np.sqrt(1 + x**2 + y[:, None] ** 2)
        return np.arccos(cosines.clip(-1, 1))
