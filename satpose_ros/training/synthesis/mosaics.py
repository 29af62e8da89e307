"""Batches for the detector: mosaics of small scenes, with the target's boxes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor

from satpose_ros.geometry.boxes import box_area
from satpose_ros.training.synthesis.camera_model import backdrops, capture, recapture
from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import box_masks, network_inputs, similarity, warp, warped_boxes
from satpose_ros.training.synthesis.lighting import relight
from satpose_ros.training.synthesis.photo_cache import PHOTO_PX
from satpose_ros.training.synthesis.renders import RENDER_PX
from satpose_ros.training.synthesis.sources import Sources
from satpose_ros.training.synthesis.views import Kind

MOSAIC_PX = 160
MOSAIC_KINDS = (Kind.WHOLE, Kind.SPRAWLING, Kind.CLOSE_UP, Kind.DECOY, Kind.TIGHT, Kind.WIDE)
_TILES, _TILE_PX = 4, MOSAIC_PX // 2
_TILE_CORNERS = _TILE_PX * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


@dataclass(frozen=True, eq=False)
class MosaicBatches:
    sources: Sources

    def __call__(self, rng: np.random.Generator, size: int, difficulty: float) -> tuple[Tensor, ...]:
        """The arguments of `DetectorLoss`."""
        makers = zip(
            (self._of_renders, self._of_photos), self.sources.draws(rng, size, difficulty), strict=True
        )
        parts = [make(draws) for make, draws in makers if len(draws)]
        grey, in_frame, boxes = (torch.cat(column) for column in zip(*parts, strict=True))
        return network_inputs(grey, in_frame), boxes

    def fit_anchors(self) -> np.ndarray:
        """Widths and heights (3 levels, 3, 2), by k-means on the logarithms of sampled boxes."""
        rng = np.random.default_rng(0)
        boxes = self(rng, 96, 0)[1].flatten(0, 1).cpu().numpy().astype(float)
        sizes = (boxes[:, 2:] - boxes[:, :2])[box_area(boxes) > 0]
        anchors = np.exp(kmeans2(np.log(sizes), 9, iter=30, minit="++", seed=rng)[0])
        return anchors[np.argsort(anchors.prod(axis=1))].reshape(3, 3, 2)

    def _of_renders(self, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """Half are one scene, letterboxed or not. The others are four."""
        rng, count, single = draws.rng, len(draws), draws.chance(0.5)
        short_sides = np.where(~single | draws.chance(0.6), MOSAIC_PX, rng.integers(88, MOSAIC_PX, count))
        sizes = rng.permuted(np.column_stack([np.full(count, MOSAIC_PX), short_sides]), axis=1)
        radiance, boxes = backdrops(draws, MOSAIC_PX), np.zeros((count, _TILES, 4))
        for rows, some in draws.where(single):
            planes, boxes[single, 0] = self._objects(some, sizes[single], across=1)
            radiance[rows] = planes[:, 0].addcmul(radiance[rows], 1 - planes[:, 1])
        for rows, some in draws.where(~single):
            tiles = some.take(np.arange(len(some)).repeat(_TILES))
            planes, found = self._objects(tiles, np.full((len(tiles), 2), _TILE_PX), across=2)
            boxes[~single] = found.reshape(-1, _TILES, 4) + np.tile(_TILE_CORNERS, 2)
            planes = (
                planes.unflatten(0, (-1, 2, 2)).permute(0, 3, 1, 4, 2, 5).reshape(-1, 2, MOSAIC_PX, MOSAIC_PX)
            )
            radiance[rows] = planes[:, 0].addcmul(radiance[rows], 1 - planes[:, 1])
        enlarged = np.where(single & draws.chance(0.2), rng.uniform(1.01, 2.5, count), 1)
        in_frame = box_masks(draws, np.hstack([np.zeros((count, 2)), sizes]), MOSAIC_PX)
        boxes *= (box_area(boxes) > 4)[..., None]
        return capture(draws, radiance, enlarged), in_frame, draws.tensor(boxes)

    def _objects(self, draws: Draws, sizes: np.ndarray, across: int) -> tuple[Tensor, np.ndarray]:
        """A render in each tile of `sizes` (n, 2), `across` to a side: its two planes, and its box."""
        rng, count, picked = draws.rng, len(draws), self.sources.pick_renders(draws)
        views = self.sources.renders.views[picked]
        close, decoy = views["kind"] == Kind.CLOSE_UP, views["kind"] == Kind.DECOY
        size_px = draws.spread(40, 220) if across == 1 else draws.spread(8, 90)
        # A decoy of a few pixels looks the same as the target, so it would only teach doubt.
        shown = draws.chance(0.92) & ~(close & (across > 1)) & ~(decoy & (size_px < 25))
        outlines = self.sources.main_body_pixels(views)
        # Long booms fill much of a render, and it is the main body whose size matters.
        zoom = np.where(decoy, 1, (0.55 * RENDER_PX / np.ptp(outlines, axis=1).max(axis=1)).clip(1))
        scale = np.where(close, sizes.max(axis=1), size_px * zoom) / RENDER_PX
        angle_rad = np.where(close, rng.integers(4, size=count), rng.uniform(0, 4, count)) * np.pi / 2
        aside = (np.where(draws.chance(0.4), 0.45, 0.2) * ~close)[:, None] * rng.uniform(-1, 1, (count, 2))
        middles = sizes * (0.5 + aside) - 0.5
        warps = similarity(angle_rad, scale, (RENDER_PX - 1) / 2, middles)
        boxes = warped_boxes(warps, outlines).clip(-0.5, np.tile(sizes, 2) - 0.5)

        # Small objects are relit at half the resolution, for a quarter of the work.
        pixels = self.sources.renders.pixels(picked)
        if across > 1:
            pixels = pixels[..., ::2, :].short() + pixels[..., 1::2, :]
            pixels = (pixels[..., ::2] + pixels[..., 1::2]) / 4
        warps = similarity(angle_rad, across * scale, (RENDER_PX / across - 1) / 2, middles)
        planes = warp(draws, relight(draws, pixels, views), warps, MOSAIC_PX // across)
        return planes.mul_(draws.each(shown)[:, None]), boxes * (shown & ~decoy)[:, None]

    def _of_photos(self, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        rng, count, picked = draws.rng, len(draws), self.sources.pick_photos(draws)
        middles = MOSAIC_PX * rng.uniform(0.35, 0.65, (count, 2))
        warps = similarity(
            rng.uniform(0, 2 * np.pi, count), draws.spread(0.55, 1.4), (PHOTO_PX - 1) / 2, middles
        )
        grey, in_frame = recapture(draws, self.sources.photos.pixels(picked), warps, MOSAIC_PX)
        spans = torch.stack([in_frame.any(1), in_frame.any(2)], 1).byte()
        first, last = spans.argmax(2), MOSAIC_PX - 1 - spans.flip(2).argmax(2)
        outlines = self.sources.main_body_pixels(self.sources.photos.views[picked])
        found = draws.tensor(warped_boxes(warps, outlines)).clamp(first.tile(2), last.tile(2))
        boxes = found.new_zeros(count, _TILES, 4)
        boxes[:, 0] = found * ((found[:, 2:] - found[:, :2]).prod(1, keepdim=True) > 4)
        return grey, in_frame, boxes
