"""Batches of crops as the estimator would cut them, with the body point that each cell shows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from satpose_ros.networks.dense import CELLS
from satpose_ros.runtime.features import CROP_MARGIN
from satpose_ros.training.synthesis.camera_model import backdrops, capture, recapture
from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import (
    box_masks,
    pixel_line,
    similarity,
    source_pixels,
    warp,
    warped_boxes,
)
from satpose_ros.training.synthesis.lighting import relight
from satpose_ros.training.synthesis.sources import Sources
from satpose_ros.training.synthesis.views import COVERAGE, DEPTH, Kind

_INWARD = np.array([1, 1, -1, -1])
_EMPTY_SHARE, _ENLARGED_SHARE = 0.025, 0.27


@dataclass(frozen=True, eq=False)
class Crops:
    """`grey` and `in_frame` are (n, s, s). `warps` (n, 3, 3) take the pixels of the `views` to them.

    `mask` (n, 1024) marks the cells that show the target, and `points` (n, 1024, 3) what they show.
    """

    grey: Tensor
    in_frame: Tensor
    mask: Tensor
    points: Tensor
    views: np.ndarray
    warps: np.ndarray


def crop_batch(sources: Sources, draws: tuple[Draws, Draws], size_px: int, may_be_empty: bool) -> Crops:
    parts = [_of_renders(sources, draws[0], size_px, may_be_empty)] if len(draws[0]) else []
    parts += [_of_photos(sources, draws[1], size_px)] if len(draws[1]) else []
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Crops(*(torch.cat(one) if isinstance(one[0], Tensor) else np.concatenate(one) for one in columns))  # type: ignore[arg-type]


def _of_renders(sources: Sources, draws: Draws, size_px: int, may_be_empty: bool) -> Crops:
    picked = sources.pick_renders(draws)
    views, pixels = sources.renders.views[picked], sources.renders.pixels(picked)
    warps, in_frame = _framing(sources, draws, views, pixels.shape[-1], size_px)
    present = ~draws.chance(_EMPTY_SHARE * may_be_empty)
    planes = warp(draws, relight(draws, pixels, views), warps, size_px) * draws.each(present)[:, None]
    radiance = planes[:, 0].addcmul(backdrops(draws, size_px), 1 - planes[:, 1])
    far = (views["kind"] != Kind.CLOSE_UP) & draws.chance(_ENLARGED_SHARE * np.where(draws.harsh, 0.4, 1))
    grey = capture(draws, radiance, np.where(far, draws.spread(1.01, 2 + draws.difficulty), 1))
    mask, points = _cell_labels(sources, draws, pixels, views, warps, in_frame)
    mask &= draws.tensor(present & (views["kind"] != Kind.DECOY), torch.bool)[:, None]
    return Crops(grey, in_frame, mask, points, views, warps)


def _of_photos(sources: Sources, draws: Draws, size_px: int) -> Crops:
    picked = sources.pick_photos(draws)
    views, pixels = sources.photos.views[picked], sources.photos.pixels(picked)
    warps, in_frame = _framing(sources, draws, views, pixels.shape[-1], size_px)
    grey, in_photo = recapture(draws, pixels, warps, size_px)
    in_frame &= in_photo
    return Crops(grey, in_frame, *_cell_labels(sources, draws, pixels, views, warps, in_frame), views, warps)


def _framing(
    sources: Sources, draws: Draws, views: np.ndarray, source_px: int, size_px: int
) -> tuple[np.ndarray, Tensor]:
    """The warps from the records to the crops, and which of the crops' pixels lie in the frame."""
    rng, count, half = draws.rng, len(draws), (source_px - 1) / 2
    close, decoy = (views["kind"][:, None] == kind for kind in (Kind.CLOSE_UP, Kind.DECOY))
    angle_rad = np.where(close[:, 0], rng.integers(4, size=count), rng.uniform(0, 4, count)) * np.pi / 2
    turns = similarity(angle_rad, np.ones(count), half, np.zeros((count, 2)))
    boxes = warped_boxes(turns, sources.main_body_pixels(views))
    # When the rest is black, a detector boxes the lit part alone, and the network must see past that.
    misled = draws.chance(np.where(draws.harsh, 0.2, 0.08 * draws.difficulty))
    misled &= views["lit_outline"].any(axis=(1, 2)) & (views["kind"] == Kind.WHOLE)
    boxes += (misled * rng.uniform(0.4, 1, count))[:, None] * (
        warped_boxes(turns, views["lit_outline"]) - boxes
    )
    boxes = np.where(decoy, -_INWARD * half * rng.uniform(0.5, 1, (count, 1)), boxes)

    cuts = boxes + _INWARD * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.uniform(-0.2, 0.45, (count, 4))
    frames = np.where(rng.random((count, 4)) < 0.04 + 0.03 * draws.difficulty, cuts, -1e4 * _INWARD)
    aspects = rng.permuted(np.column_stack([np.ones(count), rng.uniform(0.55, 1, count)]), axis=1)
    frames = np.where(close, -_INWARD * half * np.tile(aspects, 2), frames)
    boxes = np.clip(boxes, np.tile(frames[:, :2], 2), np.tile(frames[:, 2:], 2))

    error = np.where(draws.chance(0.15 + 0.1 * draws.difficulty), 0.13, 0.04)[:, None]
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True).clip(20) * CROP_MARGIN
    sides = sides * np.exp(rng.normal(0, 1.6 * error))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + sides * rng.normal(0, 0.6 * error, (count, 2))
    scale = size_px / sides
    shifts = (size_px - 1) / 2 - scale * centres
    in_frame = box_masks(draws, frames * scale + np.tile(shifts, 2), size_px)
    return similarity(angle_rad, scale[:, 0], half, shifts), in_frame


def _cell_labels(
    sources: Sources, draws: Draws, pixels: Tensor, views: np.ndarray, warps: np.ndarray, in_frame: Tensor
) -> tuple[Tensor, Tensor]:
    last = pixels.shape[-1] - 1
    centres = (pixel_line(CELLS, draws.device) + 0.5) * in_frame.shape[-1] / CELLS - 0.5
    places = source_pixels(draws, warps, centres).flatten(1, 2)
    columns, rows = places.round().clamp(0, last).long().unbind(-1)
    coverage, depth = (
        pixels[:, k].flatten(1).gather(1, rows * (last + 1) + columns) for k in (COVERAGE, DEPTH)
    )
    near_m, far_m = draws.tensor(views["depth_range_m"].T[..., None])
    depth_m = near_m.lerp(far_m, depth / 255)[..., None]
    camera_from_pixel = draws.tensor(np.linalg.inv(views["matrix"]))
    rays = places @ camera_from_pixel[..., :2].mT + camera_from_pixel[:, None, :, 2]
    points = (rays * depth_m - draws.tensor(views["position"])[:, None]) @ draws.tensor(views["rotation"])

    at = (centres + 0.5).long()
    mask = (coverage > 127) & ((places > 0) & (places < last)).all(-1) & in_frame[:, at][:, :, at].flatten(1)
    offsets_m = (points - draws.tensor(sources.centres[views["target"], None])).norm(dim=-1)
    return mask & (offsets_m < 1.05 * draws.tensor(sources.reaches_m[views["target"], None])), points
