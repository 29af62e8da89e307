"""The second paper's pose network: HRNet-W32, made light, with scSE, and two heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from satpose_ros.networks.blocks import conv
from satpose_ros.networks.mixture import mixture_layer, spread_attitudes

# Whether each is light, and whether it has scSE.
VARIANTS = {
    "hrnet": (False, False),
    "lhrnet": (True, False),
    "scse-hrnet": (False, True),
    "scse-lhrnet": (True, True),
}


def _spatial(width: int, light: bool, act: type[nn.Module] = nn.ReLU) -> nn.Module:
    """A 3×3 convolution, which is depthwise-separable in a light network."""
    if light:
        return nn.Sequential(
            nn.Conv2d(width, width, 3, 1, 1, groups=width, bias=False), conv(width, width, 1, 1, act)
        )
    return conv(width, width, act=act)


class Block(nn.Module):
    """A basic block, or a bottleneck where `inner` is given."""

    def __init__(self, inputs: int, outputs: int, light: bool, inner: int = 0) -> None:
        super().__init__()
        layers = [_spatial(outputs, light), _spatial(outputs, light, nn.Identity)]
        if inner:
            layers = [conv(inputs, inner, 1), _spatial(inner, light), conv(inner, outputs, 1, 1, nn.Identity)]
        self.body = nn.Sequential(*layers)
        self.skip = nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, 1, nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return (self.skip(x) + self.body(x)).relu_()


class SpatialAndChannelGate(nn.Module):
    """scSE: the sum of the input gated by pixel and the input gated by channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_pixel = nn.Conv2d(width, 1, 1)
        self.by_channel = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, width // 2, 1),
            nn.ReLU(),
            nn.Conv2d(width // 2, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.by_pixel(x).sigmoid() + self.by_channel(x).sigmoid())


class Exchange(nn.Module):
    """Blocks at each resolution, then a fusion of every resolution into every other."""

    def __init__(self, widths: Sequence[int], blocks: int, light: bool, gated: bool) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                *(Block(width, width, light) for _ in range(blocks)),
                SpatialAndChannelGate(width) if gated else nn.Identity(),
            )
            for width in widths
        )
        count = len(widths)
        self.links = nn.ModuleList(
            _link(widths, source, goal) for goal in range(count) for source in range(count)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        levels, links = [branch(x) for branch, x in zip(self.branches, levels, strict=True)], iter(self.links)
        parts = [[next(links)(x) for x in levels] for _ in levels]
        return [sum(rest, first).relu() for first, *rest in parts]


def _link(widths: Sequence[int], source: int, goal: int) -> nn.Module:
    inputs, outputs = widths[source], widths[goal]
    if source > goal:
        return nn.Sequential(
            conv(inputs, outputs, 1, 1, nn.Identity), nn.Upsample(scale_factor=2 ** (source - goal))
        )
    if source < goal:
        halvings = (conv(inputs, inputs, 3, 2) for _ in range(goal - source - 1))
        return nn.Sequential(*halvings, conv(inputs, outputs, 3, 2, nn.Identity))
    return nn.Identity()


class HrNetwork(nn.Module):
    """Crops to the target's place in the crop (3), then a mixture of quaternions x, y, z, w.

    `base` is the width of the finest branch.
    """

    def __init__(self, light: bool, gated: bool, full_size: bool, base: int, components: int) -> None:
        super().__init__()
        blocks, repeats, self.crop_px = (4, (1, 4, 3), 256) if full_size else (1, (1, 1, 1), 96)
        widths, stem = [base << level for level in range(4)], 2 * base if full_size else base
        self.stem = nn.Sequential(
            conv(2, stem, 3, 2),
            conv(stem, stem, 3, 2),
            *(Block(4 * stem if index else stem, 4 * stem, light, stem) for index in range(blocks)),
        )
        self.first = conv(4 * stem, base)
        self.splits = nn.ModuleList(
            conv(a, b, 3, 2) for a, b in zip([4 * stem, *widths[1:]], widths[1:], strict=False)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(Exchange(widths[: stage + 2], blocks, light, gated) for _ in range(count)))
            for stage, count in enumerate(repeats)
        )
        self.pool, self.grid_widths = nn.AdaptiveAvgPool2d(1), widths[1:]
        self.heads = nn.ModuleList(
            nn.Sequential(conv(sum(widths), 256, 1), last)
            for last in (nn.Conv2d(256, 3, 1), mixture_layer(256, spread_attitudes(components).as_quat()))
        )

    def forward(self, crops: Tensor) -> Tensor:
        return self.with_grids(crops)[0]

    def with_grids(self, crops: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The answer, and the coarser grids of features that it comes from."""
        lowest = self.stem(crops)
        levels = [self.first(lowest)]
        for split, stage in zip(self.splits, self.stages, strict=True):
            levels = stage([*levels, split(lowest)])
            lowest = levels[-1]
        features = torch.cat([self.pool(level) for level in levels], dim=1)
        return torch.cat([head(features) for head in self.heads], dim=1), levels[1:]
