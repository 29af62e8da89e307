"""The frames that a chaser's camera takes."""

import cv2
import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, turn_z_toward, unit
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.earth import earth_tile
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.scenarios.orbit import FlyAround
from satpose_ros.simulation.scenarios.scenes import Scene, radiance_of

# In the orbital frame. A dawn-dusk orbit keeps the sun near its normal.
_SUN = unit(np.array([0.55, -0.2, -0.8]))
EARTH_RADIUS_RAD = np.radians(68)


def orbit_from_frame(nadir: np.ndarray) -> np.ndarray:
    """An attitude in the orbital frame, of a frame in which Earth lies toward `nadir`."""
    return np.roll(turn_z_toward(-nadir).T, 1, axis=0)


class Flight:
    """One spacecraft, built once to `mesh_error_m`, seen by one camera."""

    def __init__(self, mesh: Mesh, camera: Camera, mesh_error_m: float, earth: bool, seed: int) -> None:
        self._camera, self._rng = camera, np.random.default_rng(seed)
        self._renderer = Renderer(mesh)
        self._renderer.reshape(perturbed_vertices(mesh, mesh_error_m, self._rng))
        self._tile = earth_tile(seed) if earth else None
        columns, rows = np.meshgrid(np.linspace(0, camera.width, 160), np.linspace(0, camera.height, 100))
        self._rays = camera.rays(np.column_stack([columns.ravel(), rows.ravel()])).reshape(100, 160, 3)

    def frame(self, path: FlyAround, time_s: float) -> tuple[np.ndarray, Pose]:
        attitude, pose = (
            path.camera_attitude(time_s),
            path.camera_from_target(time_s, self._renderer.mesh.centre),
        )
        return Sensor().capture(self.radiance(pose, attitude.T @ _SUN, attitude, time_s), self._rng), pose

    def frame_at(
        self,
        pose: Pose,
        sun: np.ndarray,
        nadir: np.ndarray | None,
        time_s: float,
        sky: np.ndarray | None = None,
    ) -> np.ndarray:
        """Directions are in the camera's frame. Without a `nadir` there is no Earth."""
        attitude = None if nadir is None else orbit_from_frame(nadir)
        return Sensor().capture(self.radiance(pose, unit(sun), attitude, time_s, sky), self._rng)

    def radiance(
        self,
        pose: Pose,
        sun: np.ndarray,
        attitude: np.ndarray | None,
        time_s: float,
        sky: np.ndarray | None = None,
    ) -> np.ndarray:
        """What reaches the sensor. `attitude` is orbit_from_camera, and `sky` is light behind the target."""
        backdrop = self._backdrop(attitude, time_s)
        look = nominal_appearance(self._renderer.mesh, sun)
        scene = Scene(pose, look, backdrop if sky is None else backdrop + sky, fill=0.08, exposure=1.3)
        return radiance_of(self._renderer, self._camera, scene)

    def _backdrop(self, attitude: np.ndarray | None, time_s: float) -> np.ndarray:
        size = self._camera.width, self._camera.height
        if self._tile is None or attitude is None:
            return np.zeros(size[::-1], np.float32)
        rays = (self._rays @ attitude.T).astype(np.float32)
        down = -rays[..., 0]
        ground = 800 * rays[..., 1:] / np.maximum(down, 0.2)[..., None]
        ground += np.array([450 + 8 * (time_s % 256), 510], np.float32)
        disc = np.clip((down - np.float32(np.cos(EARTH_RADIUS_RAD))) * 80, 0, 1)
        view = cv2.remap(
            self._tile, cv2.resize(ground, size), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        return view * cv2.resize(0.6 * disc, size)
