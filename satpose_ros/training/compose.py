"""From a sprite to a photograph: fresh light, backdrop and camera for every sample."""

import cv2
import numpy as np

from satpose_ros.simulation.rendering.appearance import log_uniform
from satpose_ros.simulation.rendering.earth import earth_tile, random_earth
from satpose_ros.simulation.rendering.sensor import random_sensor
from satpose_ros.simulation.rendering.sky import add_glare, add_stars

# Scenes for testing take their tiles from other seeds.
_EARTH_SEEDS = (1000, 1060)


def backdrop(rng: np.random.Generator, width: int, height: int, zoom: tuple[float, float]) -> np.ndarray:
    radiance = np.zeros((height, width), np.float32)
    if rng.random() < 0.55:
        tile = earth_tile(int(rng.integers(*_EARTH_SEEDS)))
        level = rng.uniform(0.3, 1.5) if rng.random() < 0.7 else log_uniform(rng, 0.03, 0.3)
        radiance = random_earth(rng, tile, width, height, log_uniform(rng, *zoom)) * level
    if rng.random() < 0.25:
        add_stars(rng, radiance, int(rng.integers(1, 20)))
    if rng.random() < 0.1:
        _add_shapes(rng, radiance)
    return radiance


def paste(rng: np.random.Generator, radiance: np.ndarray, sprite: np.void, warp: np.ndarray) -> None:
    """Relight the sprite, and lay it over `radiance` through the affine `warp` (2, 3)."""
    stored = sprite["layers"].astype(np.float32)
    roots = cv2.multiply(stored, stored)
    diffuse = 1.0 if rng.random() < 0.9 else log_uniform(rng, 0.01, 1)
    gains = np.array([diffuse, log_uniform(rng, 0.3, 3), log_uniform(rng, 0.0015, 0.3)])
    light = cv2.transform(roots, np.append(gains * sprite["peak"] / 255**2, 0)[None])
    if rng.random() < 0.35:
        light *= np.exp(_blotches(rng, light.shape) * rng.uniform(0.1, 1.0))

    coverage = stored[..., 3] / 255
    shown = light[::5, ::5][coverage[::5, ::5] > 0.5]
    bright = np.sort(shown)[int(0.9 * len(shown))] if len(shown) else 1.0
    if rng.random() < 0.3:
        exposure = log_uniform(rng, 0.7, 2)
    else:
        exposure = min(log_uniform(rng, 0.04, 6) / max(bright, 1e-4), 40)
    light *= float(exposure)
    if rng.random() < 0.25:
        light += _glints(rng, light.shape) * coverage
    layers = cv2.merge([light, coverage])

    scale = float(np.sqrt(abs(np.linalg.det(warp[:, :2]))))
    if scale < 0.7:
        layers = cv2.GaussianBlur(layers, (0, 0), 0.35 / scale)
    layers = cv2.warpAffine(layers, warp, radiance.shape[::-1])
    radiance *= 1 - layers[..., 1]
    radiance += layers[..., 0]


def photograph(rng: np.random.Generator, radiance: np.ndarray, enlarged: float = 1) -> np.ndarray:
    """An 8-bit image that was `enlarged` from the sensor's pixels, or reduced from them if 1."""
    if rng.random() < 0.12:
        add_glare(rng, radiance)
    if enlarged == 1:
        return random_sensor(rng, log_uniform(rng, 0.25, 0.9), log_uniform(rng, 0.3, 4)).capture(
            radiance, rng
        )
    size = radiance.shape[::-1]
    small = cv2.resize(radiance, [round(side / enlarged) for side in size], interpolation=cv2.INTER_AREA)
    image = random_sensor(rng, rng.uniform(0.4, 1.3), log_uniform(rng, 1, 7)).capture(small, rng)
    return cv2.resize(image, size)


def _blotches(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Smooth noise: uneven light, or the sheen of a bowed panel."""
    coarse = rng.standard_normal(rng.integers(2, 7, 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _glints(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Creases in foil catch the light in short streaks, even on a face that is otherwise black."""
    streaks, level = np.zeros(shape, np.float32), log_uniform(rng, 0.03, 2)
    for centre in rng.uniform(0.2, 0.8, (rng.integers(1, 4), 2)) * shape:
        heading = rng.uniform(0, 180)
        for x, y in (centre + rng.normal(0, 10, (rng.integers(1, 7), 2))).astype(int).tolist():
            axes = int(rng.integers(2, 14)), int(rng.random() < 0.3)
            cv2.ellipse(streaks, (x, y), axes, heading + rng.normal(0, 20), 0, 360, level * rng.random(), -1)
    return cv2.blur(streaks, (2, 2))


def _add_shapes(rng: np.random.Generator, radiance: np.ndarray) -> None:
    """Straight-edged things, such as a laboratory's walls or the chaser's own structure."""
    size = np.array(radiance.shape[::-1])
    for _ in range(rng.integers(1, 6)):
        centre, sides = rng.uniform(0, 1, 2) * size, np.exp(rng.uniform(-4, 0, 2)) * size
        corners = cv2.boxPoints((centre.tolist(), sides.tolist(), rng.uniform(0, 180)))
        cv2.fillConvexPoly(radiance, corners.astype(np.int32), log_uniform(rng, 0.01, 1))
