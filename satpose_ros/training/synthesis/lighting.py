"""Fresh light, surfaces and exposure for cached renders. A radiance of 1 saturates the sensor."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import blur, pixel_line
from satpose_ros.training.synthesis.textures import Texture
from satpose_ros.training.synthesis.views import COVERAGE, DEPTH

_DIM_SHARE, _STARK_SHARE = 0.14, 0.18


def relight(draws: Draws, pixels: Tensor, views: np.ndarray) -> Tensor:
    """Radiance times coverage, and coverage (n, 2, s, s), from the renders' planes."""
    coverage, peak = pixels[:, COVERAGE] / 255, views["peak"] / 255**2
    diffuse, specular, fill = pixels[:, :3].to(torch.float32, copy=True).square_().unbind(1)
    # A mirror-like blanket has next to no diffuse light.
    matt = np.where(draws.chance(0.1 * draws.difficulty), draws.spread(0.01, 1), 1)
    sun = diffuse * draws.each(peak[:, 0] * matt) + specular * draws.each(peak[:, 1] * draws.spread(0.3, 3))
    fill = fill * draws.each(peak[:, 2])

    # With no Earth to fill them, shadows are black at any exposure.
    stark = ~draws.harsh & draws.chance(_STARK_SHARE * draws.difficulty)
    ambient = np.where(draws.harsh | stark, draws.spread(1e-4, 0.006), draws.spread(0.0015, 0.3))
    light = sun.addcmul_(fill, draws.each(ambient))
    _vary_surfaces(draws, light)
    light *= _exposure(draws, light, coverage, stark)
    albedo = (fill / _bright_level(fill, coverage)).clamp_(max=1.5)
    for rows, some in draws.sometimes(0.05, harsh=0.5):
        # Sunlit parts light those beside them.
        light[rows] += albedo[rows] * blur(light[rows].clamp(max=8), 10) * some.log_uniform(0.01, 0.25)
    _add_rim_glints(draws, light, pixels, views)
    _add_highlights(draws, light, coverage, albedo)
    for rows, some in draws.sometimes(0.05):
        light[rows] *= 1 - some.texture(Texture.ARM, light) * some.uniform(0.6, 1)
    return _roughened(draws, torch.stack([light, coverage], 1))


def _vary_surfaces(draws: Draws, light: Tensor) -> None:
    for rows, some in draws.sometimes(0.35, harsh=0.6):
        light[rows] *= (some.texture(Texture.BLOTCHES, light) * some.uniform(0.1, 1.1)).exp_()
    for rows, some in draws.sometimes(0.2, harsh=0.25):
        patches = (some.texture(Texture.BLOTCHES, light) + some.uniform(0, 1)).clamp_(0, 1)
        light[rows] *= (some.texture(Texture.FOIL, light) * patches * some.uniform(0.3, 2)).exp_()
    for rows, some in draws.sometimes(0.12):
        light[rows] *= ((some.texture(Texture.CLUTTER, light) - 0.3) * some.uniform(-3, 3)).exp_()
    for rows, some in draws.sometimes(0.12):
        light[rows] *= (some.texture(Texture.CLOUDS, light) * some.uniform(0.1, 0.7)).exp_()


def _bright_level(light: Tensor, coverage: Tensor) -> Tensor:
    """The level (n, 1, 1) that a tenth of the target exceeds."""
    on_target = coverage[:, ::6, ::6].flatten(1) > 0.5
    ranked = (light[:, ::6, ::6].flatten(1) * on_target).sort(descending=True).values
    return ranked.gather(1, on_target.sum(1, keepdim=True) // 10).clamp(min=1e-4)[..., None]


def _exposure(draws: Draws, light: Tensor, coverage: Tensor, stark: np.ndarray) -> Tensor:
    """Burnt out, very dim, fixed for a white face in the sun, or metered on the target."""
    dim = ~draws.harsh & draws.chance(_DIM_SHARE * draws.difficulty)
    fixed = stark | (~draws.harsh & ~dim & draws.chance(0.55 - 0.25 * draws.difficulty))
    level = np.select(
        [draws.harsh, dim],
        [draws.spread(1.2, 18), draws.spread(0.025, 0.14)],
        draws.spread(0.25 - 0.19 * draws.difficulty, 6),
    )
    gain = np.where(stark, draws.spread(0.15, 3), draws.spread(0.7, 2))
    least, most = np.select([fixed, draws.harsh], [gain, 1.5], 0), np.where(fixed, gain, 50)
    return (draws.each(level) / _bright_level(light, coverage)).clamp(draws.each(least), draws.each(most))


def _add_rim_glints(draws: Draws, light: Tensor, pixels: Tensor, views: np.ndarray) -> None:
    """No real edge is sharp: those on the sun's side shine even where both of their faces are black."""
    backlit = views["sun"][:, 2] > 0.2
    for rows, some in draws.sometimes(np.where(backlit, 0.7, 0.15), harsh=np.where(backlit, 0.95, 0.55)):
        planes = pixels[rows] / 255
        covered, fill = planes[:, COVERAGE], planes[:, 2]
        height = covered * (1.3 - planes[:, DEPTH])
        sun = views["sun"][some.rows]
        heading = np.arctan2(sun[:, 1], sun[:, 0]) + some.rng.normal(0, 0.4, len(some))
        down, across = torch.gradient(height, dim=(1, 2))
        sunward = -(across * some.each(np.cos(heading)) + down * some.each(np.sin(heading)))
        creases = torch.hypot(*torch.gradient(fill, dim=(1, 2)))
        rims = (8 * sunward - 0.15).clamp_(0, 1) + (creases - 0.04).relu_() * some.log_uniform(0.02, 3)
        broken = (some.texture(Texture.CLOUDS, light) + some.uniform(-0.6, 1)).relu_().square_()
        light[rows] += (
            rims
            * covered
            * broken
            * some.log_uniform(np.where(some.harsh, 0.3, 0.03), np.where(some.harsh, 10, 1))
        )


def _add_highlights(draws: Draws, light: Tensor, coverage: Tensor, albedo: Tensor) -> None:
    for rows, some in draws.sometimes(0.25, harsh=0.35):
        surface = coverage[rows].lerp(albedo[rows], some.uniform(0, 1).sqrt())
        level = some.log_uniform(np.where(some.harsh, 0.2, 0.03), np.where(some.harsh, 8, 2))
        light[rows] += surface * some.texture(Texture.CREASES, light) * level
    for rows, some in draws.sometimes(0.02, harsh=0.25):
        # The sun's own image in a glossy face.
        line, side = pixel_line(light.shape[-1], light.device), light.shape[-1]
        across, down = ((line - side * some.uniform(0.2, 0.8)) / some.log_uniform(3, 22) for _ in range(2))
        spot = (1 + across.square() + down.square().mT).pow_(-2.5)
        light[rows] += spot * (light[rows].clamp(max=1) + 0.1 * albedo[rows]) * some.log_uniform(10, 200)


def _roughened(draws: Draws, planes: Tensor) -> Tensor:
    """Blankets, tape and cables leave no outline quite straight."""
    line = torch.linspace(-1, 1, planes.shape[-1], device=planes.device)
    for rows, some in draws.sometimes(0.2, harsh=0.4):
        shifts = functional.interpolate(some.noise(2, 32, 32), len(line), mode="bilinear")
        shifts *= some.uniform(0.3, 1.1)[:, None] * 2 / len(line)
        grid = torch.stack([line + shifts[:, 0], line[:, None] + shifts[:, 1]], -1)
        planes[rows] = functional.grid_sample(planes[rows], grid, padding_mode="border", align_corners=True)
    return planes
