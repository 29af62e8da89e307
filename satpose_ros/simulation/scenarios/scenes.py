"""Whole frames: a pose, a light, a backdrop and a sensor."""

from dataclasses import dataclass, field

import numpy as np

from satpose_ros.geometry.boxes import box_around
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.appearance import (
    Appearance,
    log_uniform,
    nominal_appearance,
    random_appearance,
    random_sun,
)
from satpose_ros.simulation.rendering.earth import earth_tile, random_earth
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor, random_sensor
from satpose_ros.simulation.rendering.sky import add_glare, add_stars
from satpose_ros.simulation.rendering.views import place

_EARTH_TILES = 24


@dataclass(frozen=True, eq=False)
class Scene:
    """`backdrop` is radiance, the size of the frame. `fill` is a share of the sun."""

    camera_from_target: Pose
    look: Appearance
    backdrop: np.ndarray
    sensor: Sensor = field(default_factory=Sensor)
    fill: float = 0.02
    exposure: float = 1.0


def draw(
    renderer: Renderer, camera: Camera, scene: Scene, rng: np.random.Generator, samples: int = 0
) -> np.ndarray:
    """The scene's 8-bit image."""
    return scene.sensor.capture(radiance_of(renderer, camera, scene, samples), rng)


def radiance_of(renderer: Renderer, camera: Camera, scene: Scene, samples: int = 0) -> np.ndarray:
    """What reaches the sensor through an ideal lens. By default a small target gets more `samples`."""
    radiance = scene.backdrop.copy()
    points = scene.camera_from_target.apply(renderer.vertices)
    limit = [camera.width, camera.height] * 2
    box = box_around(camera.project(points)) + np.array([-1, -1, 2, 2])
    left, top, right, bottom = np.clip(box, 0, limit).astype(int).tolist()
    if right > left and bottom > top:
        width, height = right - left, bottom - top
        samples = samples or int(np.clip(900 // max(width, height), 2, 5))
        render = renderer.render(
            camera.window(left, top, width, height), scene.camera_from_target, scene.look, samples
        )
        window = radiance[top:bottom, left:right]
        window *= 1 - render.coverage
        window += render.light @ (scene.exposure * np.array([1, 1, scene.fill], np.float32))
    return radiance


def standard_scene(
    mesh: Mesh, camera: Camera, range_m: tuple[float, float], rng: np.random.Generator
) -> Scene:
    """One draw from the standard set's distribution. Changing this changes every published figure."""
    pose = _random_pose(mesh, camera, range_m, rng)
    look = nominal_appearance(mesh, random_sun(rng, -pose.apply(mesh.centre), 120))
    return Scene(pose, look, _earth_or_black(camera, rng))


def varied_scene(mesh: Mesh, camera: Camera, range_m: tuple[float, float], rng: np.random.Generator) -> Scene:
    """Like a standard scene, but with random materials, exposure and sensor too."""
    pose = _random_pose(mesh, camera, range_m, rng)
    return Scene(
        pose,
        random_appearance(mesh, -pose.apply(mesh.centre), rng),
        _earth_or_black(camera, rng) * rng.uniform(0.2, 1.3),
        random_sensor(rng, rng.uniform(0.6, 2), rng.uniform(1, 6)),
        fill=log_uniform(rng, 0.005, 0.2),
        exposure=log_uniform(rng, 0.5, 5),
    )


def empty_frame(camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Earth, stars and glare, and no target."""
    radiance = _earth_or_black(camera, rng)
    stars = np.zeros_like(radiance)
    add_stars(rng, stars, int(rng.integers(300)))
    radiance += 8 * stars * (radiance == 0)
    if rng.random() < 0.5:
        add_glare(rng, radiance)
    return random_sensor(rng, rng.uniform(0.6, 2), rng.uniform(1, 6)).capture(radiance, rng)


def _random_pose(mesh: Mesh, camera: Camera, range_m: tuple[float, float], rng: np.random.Generator) -> Pose:
    pixel = rng.uniform(0.1, 0.9, (1, 2)) * (camera.width, camera.height)
    return place(random_rotation(rng), mesh.centre, camera.rays(pixel)[0] * log_uniform(rng, *range_m))


def _earth_or_black(camera: Camera, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return np.zeros((camera.height, camera.width), np.float32)
    tile = earth_tile(int(rng.integers(_EARTH_TILES)))
    return random_earth(rng, tile, camera.width, camera.height, rng.uniform(1, 2.5))
