"""Warps, blurs and the input features, on batches of square images."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from satpose_ros.runtime.features import Operations, feature_channels
from satpose_ros.training.synthesis.draws import Draws


def similarity(angle_rad: np.ndarray, scale: np.ndarray, pivot: float, to: np.ndarray) -> np.ndarray:
    """Warps (n, 3, 3) that turn and scale about the pixel (pivot, pivot), and move it to `to` (n, 2)."""
    warps = np.tile(np.eye(3), (len(angle_rad), 1, 1))
    cos, sin = scale * np.cos(angle_rad), scale * np.sin(angle_rad)
    warps[:, :2, :2] = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
    warps[:, :2, 2] = to - warps[:, :2, :2].sum(axis=2) * pivot
    return warps


def scale_of(warps: np.ndarray) -> np.ndarray:
    return np.hypot(warps[:, 0, 0], warps[:, 0, 1])


def warped_boxes(warps: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The boxes (n, 4) round pixels (n, k, 2) after the warps."""
    moved = pixels @ warps[:, :2, :2].swapaxes(1, 2) + warps[:, None, :2, 2]
    return np.hstack([moved.min(axis=1), moved.max(axis=1)])


def source_pixels(draws: Draws, warps: np.ndarray, line: Tensor) -> Tensor:
    """Where (n, k, k, 2) the pixels whose rows and columns are `line` (k,) come from."""
    back = draws.tensor(np.linalg.inv(warps)[:, None, None, :2])
    return back[..., 0] * line[:, None] + (back[..., 1] * line[:, None, None] + back[..., 2])


def warp(
    draws: Draws, planes: Tensor, warps: np.ndarray, size_px: int, padding: str = "zeros", smooth: bool = True
) -> Tensor:
    """Planes (n, c, s, s) through the warps. `smooth` prevents aliasing where those shrink them."""
    scale, half = scale_of(warps), (planes.shape[-1] - 1) / 2
    for rows, small in draws.where(smooth & (scale < 0.7)):
        planes = planes.index_copy(0, rows, blur(planes[rows], small.each(0.35 / scale[small.rows])[:, None]))
    from_unit = np.array([[half, 0, half], [0, half, half], [0, 0, 1]])
    grid = source_pixels(draws, warps @ from_unit, pixel_line(size_px, planes.device))
    return functional.grid_sample(planes, grid, padding_mode=padding, align_corners=True)


def box_masks(draws: Draws, boxes: np.ndarray, size_px: int) -> Tensor:
    """Which pixels (n, s, s) lie in each box. Its right and bottom are outside."""
    line, edges = pixel_line(size_px, draws.device), draws.tensor(boxes)[..., None]
    inside = (line >= edges[:, :2]) & (line < edges[:, 2:])
    return inside[:, 1, :, None] & inside[:, 0, None]


@cache
def pixel_line(size_px: int, device: torch.device) -> Tensor:
    return torch.arange(size_px, dtype=torch.float32, device=device)


def gaussian_rows(centres: Tensor, sigma_px: Tensor | float) -> Tensor:
    """Matrices (..., s, s) whose rows average a line of pixels about `centres` (..., s, 1)."""
    distances = (pixel_line(centres.shape[-2], centres.device) - centres) / sigma_px
    # Without the floor, the tails are subnormal numbers, which some CPUs multiply very slowly.
    return (-0.5 * distances.square_()).clamp_(min=-40).softmax(-1)


def blur(images: Tensor, sigma_px: Tensor | float) -> Tensor:
    rows = gaussian_rows(pixel_line(images.shape[-1], images.device)[:, None], sigma_px)
    return rows @ images @ rows.mT


@cache
def _box_columns(size_px: int, side: int, device: torch.device) -> Tensor:
    padded = functional.pad(torch.eye(size_px, device=device)[None], [side // 2] * 2, mode="reflect")
    return padded[0].unfold(1, side, 1).mean(-1)


def _box_blur(images: Tensor, side: int) -> Tensor:
    columns = _box_columns(images.shape[-1], side, images.device)
    return columns.T @ (images @ columns)


_TORCH = Operations(
    box_blur=_box_blur,
    log=torch.log,
    at_least=torch.clamp_min,
    minimum=lambda images, mask: images.where(mask, 255).amin((1, 2), keepdim=True),
    masked=lambda images, mask, value: images.where(mask, value),
)


def network_inputs(grey: Tensor, in_frame: Tensor) -> Tensor:
    """The features (n, 2, s, s) of grey levels (n, s, s), channels last in memory."""
    return torch.stack(feature_channels(_TORCH, grey, in_frame), -1).permute(0, 3, 1, 2)
