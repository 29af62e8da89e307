"""What one network's batches are made from, and how often each record is picked."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.photo_cache import PHOTO
from satpose_ros.training.synthesis.renders import RENDER
from satpose_ros.training.synthesis.shards import Shards
from satpose_ros.training.synthesis.textures import TEXTURE, Texture
from satpose_ros.training.synthesis.views import Kind, project

RENDERS, PHOTOS, TEXTURES = "renders", "photos", "textures"

_PHOTO_SHARE, _HARSH_SHARE = 0.5, 0.42
# Against the other renders, at full difficulty.
_RARE_ODDS = {Kind.CLOSE_UP: 0.18, Kind.DECOY: 0.09}
# Fewer photographs than this get less than the whole share, or they would be learnt by heart.
_PLENTY_OF_PHOTOS = 400


@dataclass(frozen=True, eq=False)
class Shape:
    """What samples need to know of a target: these fields of its `Mesh`."""

    main_body: np.ndarray
    centre: np.ndarray
    reach_m: float
    diameter_m: float

    @staticmethod
    def of(mesh: Mesh) -> Shape:
        return Shape(mesh.main_body, mesh.centre, mesh.reach_m, mesh.diameter_m)


class Sources:
    """The records of these `kinds` in a run's cache folder."""

    def __init__(
        self, folder: Path, kinds: Collection[Kind], shapes: Sequence[Shape], device: torch.device
    ) -> None:
        self.renders, self.photos = (
            Shards(folder / RENDERS, RENDER, kinds),
            Shards(folder / PHOTOS, PHOTO, kinds),
        )
        self._textures = {kind: Shards(folder / TEXTURES, TEXTURE, [kind]) for kind in Texture}
        self._device, most = device, max(len(shape.main_body) for shape in shapes)
        self._main_bodies = np.array([np.resize(shape.main_body, (most, 3)) for shape in shapes])
        self.centres = np.array([shape.centre for shape in shapes])
        self.reaches_m = np.array([shape.reach_m for shape in shapes])
        self.diameters_m = np.array([shape.diameter_m for shape in shapes])
        if device.type != "cpu":
            for shards in (self.renders, self.photos, *self._textures.values()):
                shards.keep_on(device)

    def draws(self, rng: np.random.Generator, size: int, difficulty: float) -> tuple[Draws, Draws]:
        """For a batch's renders, and for its photographs. Either may be empty."""
        share = _PHOTO_SHARE * np.sqrt(min(len(self.photos) / _PLENTY_OF_PHOTOS, 1))
        photos = rng.binomial(size, share) if len(self.renders) else size
        harsh = rng.random(size - photos) < _HARSH_SHARE * difficulty
        return (
            Draws(rng, self._device, self._textures, difficulty, harsh),
            Draws(rng, self._device, self._textures, difficulty, np.zeros(photos, bool)),
        )

    def pick_renders(self, draws: Draws) -> np.ndarray:
        """Indices. Easy batches show more of the target's own materials, and fewer close-ups and decoys."""
        views, ends = self.renders.views, np.array([1 - draws.difficulty, draws.difficulty])
        weights = np.where(views["nominal"], ends @ [3, 0.7], 1.0)
        rare = np.isin(views["kind"], list(_RARE_ODDS))
        usual = weights[~rare].sum() or 1
        for kind, odds in _RARE_ODDS.items():
            if (chosen := views["kind"] == kind).any():
                weights[chosen] *= (ends @ [0.35, 1]) * odds * usual / weights[chosen].sum()
        return draws.rng.choice(len(views), len(draws), p=weights / weights.sum())

    def pick_photos(self, draws: Draws) -> np.ndarray:
        return draws.rng.integers(len(self.photos), size=len(draws))

    def main_body_pixels(self, views: np.ndarray) -> np.ndarray:
        return project(views, self._main_bodies[views["target"]])


def count_records(folder: Path) -> tuple[int, int]:
    """How many renders a cache folder holds, and how many photographs."""
    return len(Shards(folder / RENDERS, RENDER, list(Kind))), len(
        Shards(folder / PHOTOS, PHOTO, [Kind.TIGHT])
    )
