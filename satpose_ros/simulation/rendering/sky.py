"""Bright things that are not the target: stars and glare."""

import cv2
import numpy as np

from satpose_ros.simulation.rendering.appearance import log_uniform


def add_stars(rng: np.random.Generator, radiance: np.ndarray, count: int) -> None:
    rows, columns = (rng.integers(side, size=count) for side in radiance.shape)
    radiance[rows, columns] += np.exp(rng.uniform(-3, 1.5, count))


def add_glare(rng: np.random.Generator, radiance: np.ndarray) -> None:
    """A halo, with a streak through it and a lens ghost or two."""
    height, width = radiance.shape
    size = max(width, height)
    x, y = (rng.uniform(-0.2, 1.2, 2) * (width, height)).tolist()
    across, down = np.arange(width, dtype=np.float32) - x, np.arange(height, dtype=np.float32) - y
    core_px = size * log_uniform(rng, 0.02, 0.3)
    radiance += log_uniform(rng, 0.05, 3) / (1 + (across**2 + down[:, None] ** 2) / core_px**2) ** 1.5
    ghosts = np.zeros_like(radiance)
    dx, dy = rng.normal(size=2) * size / 2
    if rng.random() < 0.5:
        ends = (int(x - dx), int(y - dy)), (int(x + dx), int(y + dy))
        cv2.line(ghosts, *ends, log_uniform(rng, 0.02, 0.5), 1 + size // 300)
    for along in rng.uniform(-1, 1, rng.integers(3)):
        centre, radius = (int(x + along * dx), int(y + along * dy)), size * rng.uniform(0.02, 0.12)
        cv2.circle(ghosts, centre, int(radius), log_uniform(rng, 0.01, 0.2), -1)
    radiance += cv2.blur(ghosts, (3 + size // 200,) * 2)
