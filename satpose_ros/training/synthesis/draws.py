"""A batch's random choices. They are made on the host, so a GPU is never asked for a result midway."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from satpose_ros.training.synthesis.shards import Shards
from satpose_ros.training.synthesis.textures import Texture


@dataclass(frozen=True, eq=False)
class Draws:
    """`harsh` (n,) marks the samples in bare sunlight, with an exposure that burns out what it lights.

    `difficulty`, from 0 to 1, scales the odds of every effect. `rows` are these samples' places in the
    batch that they were chosen from. Numbers come as tensors (n, 1, 1), to scale images (n, h, w).
    """

    rng: np.random.Generator
    device: torch.device
    textures: Mapping[Texture, Shards]
    difficulty: float
    harsh: np.ndarray
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.harsh)

    def tensor(self, values: ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(np.array(values), dtype=dtype).to(self.device, non_blocking=True)

    def each(self, values: ArrayLike) -> Tensor:
        return self.tensor(values).view(-1, 1, 1)

    def chance(self, odds: ArrayLike) -> np.ndarray:
        return self.rng.random(len(self)) < np.asarray(odds)

    def spread(self, low: ArrayLike, high: ArrayLike) -> np.ndarray:
        """Log-uniform numbers (n,), on the host."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), len(self)))

    def uniform(self, low: float, high: float) -> Tensor:
        return self.each(self.rng.uniform(low, high, len(self)))

    def log_uniform(self, low: ArrayLike, high: ArrayLike) -> Tensor:
        return self.each(self.spread(low, high))

    def noise(self, *shape: int) -> Tensor:
        generator = torch.Generator(self.device).manual_seed(int(self.rng.integers(2**62)))
        return torch.randn(len(self), *shape, generator=generator, device=self.device)

    def texture(self, kind: Texture, like: Tensor) -> Tensor:
        """Images from a bank, of the size of `like`'s."""
        bank, side = self.textures[kind], like.shape[-1]
        images = bank.pixels(self.rng.integers(len(bank), size=len(self)))
        top, left = self.rng.integers(images.shape[-1] - side + 1, size=2)
        images = images[:, top : top + side, left : left + side].float()
        return images.flip([axis for axis in (1, 2) if self.rng.random() < 0.5])

    def take(self, rows: np.ndarray) -> Draws:
        return replace(self, harsh=self.harsh[rows], rows=rows)

    def where(self, chosen: np.ndarray) -> Iterator[tuple[Tensor, Draws]]:
        """The chosen samples' indices and their draws, once, or never if there are none."""
        if chosen.any():
            yield self.tensor(rows := np.flatnonzero(chosen), torch.long), self.take(rows)

    def sometimes(self, odds: ArrayLike, harsh: ArrayLike | None = None) -> Iterator[tuple[Tensor, Draws]]:
        """`where` an effect is on. Harsh samples may have odds of their own, whatever the difficulty."""
        usual = np.multiply(odds, self.difficulty)
        return self.where(self.chance(usual if harsh is None else np.where(self.harsh, harsh, usual)))
