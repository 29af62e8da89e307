"""Banks of random images, drawn once a run, that the batches mix into backdrops, surfaces and flare."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from satpose_ros.simulation.rendering.appearance import log_uniform
from satpose_ros.simulation.rendering.earth import earth_tile, random_earth
from satpose_ros.simulation.rendering.sky import add_glare, add_stars
from satpose_ros.training.synthesis.renders import RENDER_PX
from satpose_ros.training.synthesis.shards import write_shard

TEXTURE = np.dtype([("pixels", "f2", (RENDER_PX, RENDER_PX))])
_SHAPE = (RENDER_PX, RENDER_PX)
_PER_SHARD = 20
# Scenes for testing take their Earth from lower seeds.
_FIRST_EARTH_SEED = 1000


class Texture(IntEnum):
    BACKDROP = 0
    BLOTCHES = 1
    CLOUDS = 2
    CLUTTER = 3
    CREASES = 4
    FOIL = 5
    FLARE = 6
    ARM = 7


def add_texture_shards(folder: Path, seed: int, number: int) -> None:
    """One more shard of each bank. Its backdrops show a new piece of Earth."""
    rng = np.random.default_rng([seed, number, 0xEF])
    backdrop = partial(_backdrop, _FIRST_EARTH_SEED + int(rng.integers(10**6)))
    makers: list[Callable[[np.random.Generator], np.ndarray]]
    makers = [backdrop, _blotches, _clouds, _clutter, _creases, _foil, _flare, _arm]
    for kind, make in zip(Texture, makers, strict=True):
        images = ((make(rng),) for _ in range(_PER_SHARD * (5 if kind == Texture.BACKDROP else 1)))
        write_shard(folder, f"{seed}_{number:05d}", kind, images, TEXTURE)


def _backdrop(earth_seed: int, rng: np.random.Generator) -> np.ndarray:
    """Earth, stars or a laboratory's clutter, in radiance."""
    radiance, choice = np.zeros(_SHAPE, np.float32), rng.random()
    if choice < 0.8:
        radiance = random_earth(rng, earth_tile(earth_seed), *_SHAPE, log_uniform(rng, 0.12, 3))
    elif choice < 0.9:
        radiance = _clutter(rng, most=int(log_uniform(rng, 3, 100))) * log_uniform(rng, 0.05, 1)
    if choice > 0.9 or rng.random() < 0.15:
        add_stars(rng, radiance, int(rng.integers(1, 30)))
    return radiance


def _noise(rng: np.random.Generator, cells: np.ndarray | tuple[int, int]) -> np.ndarray:
    return cv2.resize(rng.standard_normal(cells, np.float32), _SHAPE, interpolation=cv2.INTER_CUBIC)


def _blotches(rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit variance: uneven light, or the sheen of a bowed panel."""
    return _noise(rng, rng.integers(2, 8, 2))


def _clouds(rng: np.random.Generator) -> np.ndarray:
    """Noise of unit variance, with detail at every scale."""
    falloff = rng.uniform(0.45, 0.9)
    noise = np.sum([falloff**octave * _noise(rng, (4 << octave,) * 2) for octave in range(5)], axis=0)
    return noise / noise.std()


def _clutter(rng: np.random.Generator, most: int = 150) -> np.ndarray:
    """The dead leaves model: overlapping shapes of every size, from 0 to 1."""
    image = np.full(_SHAPE, rng.random() ** 3, np.float32)
    sides = np.exp(rng.uniform(np.log(3), np.log(rng.uniform(20, 160)), rng.integers(most // 6, most) + 1))
    for side in np.sort(sides)[::-1]:
        centre, sizes = rng.uniform(0, RENDER_PX, 2).tolist(), [side, side * log_uniform(rng, 0.06, 1)]
        shape, level = (centre, sizes, rng.uniform(0, 180)), rng.random() ** 2
        if rng.random() < 0.3:
            cv2.ellipse(image, shape, level, -1)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), level)
    return cv2.GaussianBlur(image, (0, 0), 0.6)


def _creases(rng: np.random.Generator) -> np.ndarray:
    """Short bent streaks, from 0 to 1: foil's creases catch the light even on a face that is black."""
    image = np.zeros(_SHAPE, np.uint8)
    for centre in rng.uniform(0.15, 0.85, (rng.integers(2, 9), 2)) * RENDER_PX:
        heading, spread_px, fan = rng.uniform(0, np.pi), rng.uniform(4, 22), rng.uniform(0.1, 0.8)
        for start in centre + rng.normal(0, spread_px, (rng.integers(1, 12), 2)):
            angles = rng.normal(heading, fan) + rng.normal(0, 0.2, 4).cumsum()
            steps = np.column_stack([np.cos(angles), np.sin(angles)]) * log_uniform(rng, 0.7, 8)
            line, level = (start + steps.cumsum(axis=0)).astype(np.int32), 255 * log_uniform(rng, 0.15, 1)
            cv2.polylines(image, [line], False, level, 1 + int(rng.random() < 0.1), cv2.LINE_AA)
    return np.square(image / np.float32(255))


def _foil(rng: np.random.Generator) -> np.ndarray:
    """The log gain of a crumpled blanket: long folds, each bright or dark."""
    folds = _noise(rng, (int(rng.integers(3, 12)), int(rng.integers(12, 60))))
    turn = cv2.getRotationMatrix2D((RENDER_PX / 2,) * 2, rng.uniform(0, 180), 1)
    places = np.indices(_SHAPE, np.float32)[::-1].transpose(1, 2, 0) @ turn[:, :2].T + turn[:, 2]
    places += rng.uniform(1, 6) * np.dstack([_clouds(rng), _blotches(rng)])
    folds = cv2.remap(folds, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.tanh(folds * rng.uniform(0.7, 3))


def _flare(rng: np.random.Generator) -> np.ndarray:
    """A halo with ghosts, and at times rays from its middle or the rim of a large ghost."""
    radiance = np.zeros(_SHAPE, np.float32)
    add_glare(rng, radiance)
    if rng.random() < 0.4:
        rows, columns = np.indices(_SHAPE) - np.argwhere(radiance == radiance.max())[0, :, None, None]
        rays = np.exp(rng.normal(0, 0.5, rng.integers(8, 90)))
        headings = np.linspace(0, 2 * np.pi, len(rays), endpoint=False)
        radiance *= np.interp(np.arctan2(rows, columns), headings, rays, period=2 * np.pi)
    if rng.random() < 0.3:
        ghost, centre = np.zeros_like(radiance), (rng.uniform(-0.3, 1.3, 2) * RENDER_PX).astype(int)
        cv2.circle(ghost, centre.tolist(), int(rng.integers(30, 130)), log_uniform(rng, 0.01, 0.15), -1)
        radiance += cv2.blur(ghost, (5, 5))
    return radiance


def _arm(rng: np.random.Generator) -> np.ndarray:
    """The coverage of a jointed arm that reaches in from outside."""
    image, heading = np.zeros(_SHAPE, np.float32), rng.uniform(0, 2 * np.pi)
    joint, width_px = rng.uniform(0.25, 0.75, 2) * RENDER_PX, log_uniform(rng, 3, 26)
    for length_px in (rng.uniform(15, 60), 2 * RENDER_PX):
        ahead = joint + length_px * np.array([np.cos(heading), np.sin(heading)])
        cv2.line(image, joint.astype(int).tolist(), ahead.astype(int).tolist(), 1, int(width_px))
        joint, heading, width_px = ahead, heading + rng.normal(0, 0.5), width_px * rng.uniform(1, 1.4)
    return cv2.blur(image, (2, 2))
