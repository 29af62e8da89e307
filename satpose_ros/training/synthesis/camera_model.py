"""What lies behind and before the target, and how a lens and a sensor turn it all into grey levels."""

import numpy as np
import torch
from torch import Tensor

from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import blur, gaussian_rows, pixel_line, warp
from satpose_ros.training.synthesis.textures import Texture

# A lens's bloom is a sum of Gaussians: each one's σ in pixels, its odds, and its most energy in harsh light.
_BLOOM = ((1.5, 0.25, 0.08), (4.5, 0.4, 0.05), (16, 0.15, 0.05))
_RESTAGED_SHARE = 0.6


def backdrops(draws: Draws, size_px: int) -> Tensor:
    radiance = torch.zeros(len(draws), size_px, size_px, device=draws.device)
    for rows, some in draws.where(draws.chance(np.where(draws.harsh, 0.3, 0.62))):
        faint = some.chance(np.where(some.harsh, 0.6, 0.3))
        level = np.where(faint, some.spread(0.02, 0.3), some.rng.uniform(0.3, 1.5, len(some)))
        radiance[rows] = some.texture(Texture.BACKDROP, radiance) * some.each(level)
    for rows, some in draws.sometimes(0.1, harsh=0.5):
        # Stray light behind the target, against which its unlit faces show as a silhouette.
        radiance[rows] += _haze(some, radiance) * some.log_uniform(0.002, 0.04)
    return radiance


def capture(draws: Draws, radiance: Tensor, enlarged: np.ndarray) -> Tensor:
    """Grey levels of images that were `enlarged` (n,) from the sensor's pixels, or reduced from them if 1."""
    _add_foreground(draws, radiance)
    for sigma_px, odds, most in _BLOOM:
        for rows, some in draws.sometimes(odds, harsh=0.75):
            energy = some.log_uniform(0.003, np.where(some.harsh, most, 0.1))
            radiance[rows] += blur(radiance[rows].clamp(max=60), sigma_px) * energy

    line, far, factor = (
        pixel_line(radiance.shape[-1], draws.device)[:, None],
        enlarged > 1,
        draws.each(enlarged),
    )
    # A reduced image saturated before it was averaged, so its highlights spread less.
    radiance.clamp_(max=draws.each(np.where(far | draws.chance(0.3), np.inf, draws.spread(1.2, 4))))
    blur_px = np.where(far, draws.rng.uniform(0.4, 1.3, len(draws)), draws.spread(0.25, 0.9))
    variance = (blur_px * enlarged) ** 2 + (enlarged**2 - 1) / 12
    smear_px = draws.chance(0.05 * draws.difficulty) * draws.rng.uniform(0.5, 2.5, len(draws))
    centres = ((line + 0.5) * factor - 0.5).clamp(max=len(line) - 1)
    down, across = (gaussian_rows(centres, draws.each(np.sqrt(variance + one**2))) for one in (0, smear_px))
    grey = _read_out(
        draws, down @ radiance @ across.mT, np.where(far, draws.spread(1, 7), draws.spread(0.3, 4))
    )
    for rows, _ in draws.where(far):
        linear = (1 - (line.T - ((line + 0.5) / factor[rows] - 0.5).clamp(min=0)).abs()).relu_()
        grey[rows] = (linear @ grey[rows] @ linear.mT).round_()
    return grey


def recapture(draws: Draws, pixels: Tensor, warps: np.ndarray, size_px: int) -> tuple[Tensor, Tensor]:
    """Photographs through the warps, exposed afresh, and which of their pixels lie in the frame."""
    light = warp(draws, pixels[:, :1].float(), warps, size_px, padding="border")[:, 0] / 255
    light = blur(light, draws.uniform(0.2, 0.6)).clamp_(min=1e-6)
    light = light.log_().mul_(draws.log_uniform(0.7, 1.4)).exp_().mul_(draws.log_uniform(0.6, 1.6))
    # A run on a fixed set of images, as the papers prescribe, has no textures.
    restaged = draws.chance(_RESTAGED_SHARE * bool(len(draws.textures[Texture.BLOTCHES])))
    for rows, some in draws.where(~restaged):
        grain = some.noise(size_px, size_px) * some.uniform(0, 2.5)
        light[rows] = grain.add_(light[rows], alpha=255).clamp_(0, 255).round_()
    for rows, some in draws.where(restaged):
        coverage = warp(some, pixels[rows, 2:3].float(), warps[some.rows], size_px)[:, 0] / 255
        light[rows] = _restaged(some, light[rows], coverage)
    return light, warp(draws, pixels[:, 1:2].float(), warps, size_px, smooth=False)[:, 0] > 127


def _restaged(draws: Draws, light: Tensor, coverage: Tensor) -> Tensor:
    """The frames that have labels are the easy ones. These stand for the unevenly lit, dim and far ones."""
    light *= (draws.texture(Texture.BLOTCHES, light) * draws.uniform(0, 1)).exp_() * draws.log_uniform(
        0.25, 2
    )
    for rows, some in draws.where(draws.chance(0.5)):
        light[rows] = backdrops(some, light.shape[-1]).lerp_(light[rows], coverage[rows])
    return capture(draws, light, np.where(draws.chance(0.4), draws.spread(1.01, 2.5), 1))


def _haze(draws: Draws, like: Tensor) -> Tensor:
    broad, fine = draws.texture(Texture.BLOTCHES, like), draws.texture(Texture.CLOUDS, like)
    return (broad * draws.uniform(0.2, 1) + fine * draws.uniform(0, 0.35)).exp_()


def _add_foreground(draws: Draws, radiance: Tensor) -> None:
    """An arm, and light that is scattered in the lens."""
    for rows, some in draws.sometimes(0.07):
        arm = (some.texture(Texture.CLUTTER, radiance) + some.uniform(0, 1)) * some.log_uniform(0.005, 1.5)
        radiance[rows] = radiance[rows].lerp(arm, some.texture(Texture.ARM, radiance))
    for rows, some in draws.sometimes(0.06, harsh=0.4):
        radiance[rows] += _haze(some, radiance) * some.log_uniform(0.002, 0.06)
    for rows, some in draws.sometimes(0.12, harsh=0.2):
        radiance[rows] += some.texture(Texture.FLARE, radiance) * some.log_uniform(0.15, 1)


def _read_out(draws: Draws, light: Tensor, noise: np.ndarray) -> Tensor:
    light = light.clamp_(1e-9, 1)
    for rows, some in draws.where(draws.chance(np.where(draws.harsh, 0.2, 0.2 + 0.25 * draws.difficulty))):
        light[rows] = light[rows].pow_(1 / some.uniform(0.8, 2.4))
    black = draws.each(draws.chance(0.6) * draws.rng.uniform(0, 45, len(draws)))
    # An overexposed pixel stays at white, whatever the noise.
    grain = draws.noise(*light.shape[1:]) * draws.each(noise * np.where(draws.harsh, 0.5, 1)) * (light < 1)
    return grain.addcmul_(light, 255 - black).add_(black).clamp_(0, 255).round_()
