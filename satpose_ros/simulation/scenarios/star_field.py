"""The far range: stars fixed in inertial space, a sensor's defects, and a distant target among them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation, unit
from satpose_ros.simulation.rendering.appearance import nominal_appearance, random_sun
from satpose_ros.simulation.rendering.earth import earth_tile
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.rendering.views import place
from satpose_ros.simulation.scenarios.scenes import Scene, radiance_of

RATE_HZ = 2
# In full scales, summed over a star's pixels. Under the default sensor the faintest flicker at the threshold.
_FAINTEST, _BRIGHTEST = 0.25, 40.0
_TUMBLE_RAD_S = np.radians(3)


class StarField:
    """About `stars` are in view at any attitude."""

    def __init__(self, camera: Camera, stars: int, hot_pixels: int, rng: np.random.Generator) -> None:
        self._camera, self._rng = camera, rng
        corners = camera.rays(np.array([[0, 0], [camera.width, camera.height]], float))
        self._min_cosine = 0.999 * corners[:, 2].min()
        half_angles = np.arctan(np.array([camera.width, camera.height]) / (2 * camera.focal_px))
        count = round(stars * np.pi / np.arcsin(np.sin(half_angles).prod()))
        self._directions = unit(rng.normal(size=(count, 3)))
        self._flux = np.minimum(_FAINTEST * (1 + rng.pareto(0.8, count)), _BRIGHTEST)
        self._hot = rng.integers(camera.height, size=hot_pixels), rng.integers(camera.width, size=hot_pixels)
        self._hot_levels = rng.uniform(20, 255, hot_pixels)

    def radiance(self, inertial_from_camera: np.ndarray) -> np.ndarray:
        """Each star is shared between four pixels, so that its centroid is exact."""
        camera = self._camera
        ahead = self._directions @ inertial_from_camera[:, 2] > self._min_cosine
        pixels = camera.project(self._directions[ahead] @ inertial_from_camera)
        radiance = np.zeros((camera.height, camera.width), np.float32)
        for corner in np.ndindex(2, 2):
            at = np.floor(pixels) + corner
            light, inside = self._flux[ahead] * (1 - np.abs(pixels - at)).prod(axis=1), camera.contains(at)
            np.add.at(radiance, tuple(at[inside].astype(int).T[::-1]), light[inside])
        return radiance

    def with_defects(self, image: np.ndarray, cosmic_rays: int) -> np.ndarray:
        """Hot pixels, and short tracks of cosmic rays. Neither has passed through the lens."""
        image, rng = image.copy(), self._rng
        image[self._hot] = np.minimum(image[self._hot] + self._hot_levels, 255)
        for _ in range(cosmic_rays):
            track = rng.uniform(0, image.shape) + np.arange(rng.integers(1, 6))[:, None] * rng.uniform(
                -1, 1, 2
            )
            image[tuple(np.clip(track, 0, np.array(image.shape) - 1).astype(int).T)] = rng.integers(60, 256)
        return image


@dataclass(frozen=True)
class FarScenario:
    """Rates are in pixels a frame: of the stars across the image, at its corners by roll, and of the target.

    `size_px` is the target's first and last diameter. `jitter_px` is the 1σ error of the pointing.
    `earth` is the share of the frame's height that Earth fills.
    """

    frames: int = 40
    size_px: tuple[float, float] = (3.0, 3.0)
    star_drift_px: float = 1.5
    roll_px: float = 0.5
    target_drift_px: float = 0.03
    jitter_px: float = 0.0
    stars: int = 40
    hot_pixels: int = 20
    cosmic_rays: int = 2
    earth: float = 0.0
    max_phase_deg: float = 90.0
    fill: float = 0.08
    sensor: Sensor = Sensor()  # noqa: RUF009 (it is frozen)


def far_frames(
    renderer: Renderer | None, camera: Camera, scenario: FarScenario, seed: int
) -> Iterator[tuple[float, np.ndarray, Pose | None]]:
    """Each frame's time, image and ground truth. Without a `renderer` there is no target."""
    rng, size = np.random.default_rng(seed), np.array([camera.width, camera.height])
    field = StarField(camera, scenario.stars, scenario.hot_pixels, rng)
    start, attitude, sun = (
        random_rotation(rng),
        random_rotation(rng),
        random_sun(rng, -np.eye(3)[2], scenario.max_phase_deg),
    )
    star_heading, target_heading = unit(rng.normal(size=(2, 2)))
    roll_rad = 2 * scenario.roll_px / np.linalg.norm(size)
    turn_rad = np.append(star_heading * scenario.star_drift_px / camera.focal_px, roll_rad)
    middle_px, tumble = size * rng.uniform(0.3, 0.5, 2), _TUMBLE_RAD_S * unit(rng.normal(size=3))
    for index, size_px in enumerate(np.geomspace(*scenario.size_px, scenario.frames)):
        time_s = index / RATE_HZ
        jitter = Rotation.from_rotvec(rng.normal(size=3) * scenario.jitter_px / camera.focal_px).as_matrix()
        radiance = field.radiance(start @ Rotation.from_rotvec(index * turn_rad).as_matrix() @ jitter)
        if scenario.earth:
            _add_earth(radiance, scenario.earth, seed, 3 * index)
        pose = None
        if renderer:
            mesh, pixel = (
                renderer.mesh,
                middle_px + (index - scenario.frames / 2) * scenario.target_drift_px * target_heading,
            )
            centre = camera.rays(pixel[None])[0] @ jitter * camera.focal_px * mesh.diameter_m / size_px
            pose = place(Rotation.from_rotvec(time_s * tumble).as_matrix() @ attitude, mesh.centre, centre)
            scene = Scene(pose, nominal_appearance(mesh, sun), radiance, fill=scenario.fill, exposure=3.0)
            radiance = radiance_of(renderer, camera, scene, samples=int(np.clip(60 // size_px, 3, 16)))
        yield time_s, field.with_defects(scenario.sensor.capture(radiance, rng), scenario.cosmic_rays), pose


def _add_earth(radiance: np.ndarray, share: float, seed: int, shift_px: int) -> None:
    """Along the bottom of the frame, with the ground passing sideways."""
    tile, (height, width) = earth_tile(seed), radiance.shape
    rows = np.arange(round((1 - share) * height), height)
    radiance[rows] = 0.6 * tile[rows % len(tile)].take(np.arange(width) + shift_px, axis=1, mode="wrap")
