"""PointNet and PointNet++ on a cloud that never changes, so sampling and grouping are constants.

Features are (n, channels, points, 1). Radii and widths are those of the published classifiers.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.geometry.cloud import farthest_points
from satpose_ros.networks.blocks import conv

# Each level has its centres, then a radius, a count of neighbours and widths for each scale.
Level = tuple[int, Sequence[tuple[float, int, Sequence[int]]]]
LEVELS: dict[str, Sequence[Level]] = {
    "pointnet": [],
    "single-scale": [(512, [(0.2, 32, (64, 64, 128))]), (128, [(0.4, 64, (128, 128, 256))])],
    "multi-scale": [
        (512, [(0.1, 16, (32, 32, 64)), (0.2, 32, (64, 64, 128)), (0.4, 128, (64, 96, 128))]),
        (128, [(0.2, 32, (64, 64, 128)), (0.4, 64, (128, 128, 256)), (0.8, 128, (128, 128, 256))]),
    ],
}
_FULL_POINTS = 1024


class Grouping(nn.Module):
    """A shared network over each group's points, then the maximum. `groups` (centres, k) index `points`."""

    def __init__(self, offsets: np.ndarray, groups: np.ndarray, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.groups = nn.Buffer(torch.tensor(groups))
        self.offsets = nn.Buffer(
            torch.tensor(offsets, dtype=torch.float32).permute(2, 0, 1)[None].contiguous()
        )
        # One layer over the coordinates joined to the features is the sum of a layer over each.
        self.from_features = nn.Conv2d(inputs, widths[0], 1, bias=False)
        self.from_offsets = nn.Conv2d(3, widths[0], 1)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(widths[0]),
            nn.ReLU(inplace=True),
            *(conv(a, b, 1) for a, b in pairwise(widths[:-1])),
            conv(widths[-2], widths[-1], 1, act=nn.Identity),
        )
        self._window = (1, groups.shape[1])

    def forward(self, features: Tensor) -> Tensor:
        # Whole rows of channels are gathered, and the last ReLU waits for the maximum: both spare memory.
        rows = self.from_features(features).flatten(2).transpose(1, 2).index_select(1, self.groups.flatten())
        grouped = rows.reshape(-1, *self.groups.shape, rows.shape[2]).permute(0, 3, 1, 2)
        pooled = functional.max_pool2d(self.rest(grouped + self.from_offsets(self.offsets)), self._window)
        return pooled.relu()


class PointNetwork(nn.Module):
    """Three features for each point of `cloud`, which fits a unit sphere, to one vector (n, outputs, 1, 1).

    A cloud of under 1,024 points has fewer centres and neighbours to match, and layers a quarter as wide.
    """

    def __init__(self, kind: str, cloud: np.ndarray, outputs: int) -> None:
        super().__init__()
        fewer = _FULL_POINTS // len(cloud)
        thinner = 1 if fewer == 1 else 4
        self.levels, inputs = nn.ModuleList(), 3
        for count, scales in LEVELS[kind]:
            centres, level = cloud[farthest_points(cloud, count // fewer)], nn.ModuleList()
            for radius, neighbours, widths in scales:
                distances, groups = cKDTree(cloud).query(centres, max(neighbours // fewer, 2))
                groups = np.where(distances <= radius * fewer**0.25, groups, groups[:, :1])
                level.append(
                    Grouping(cloud[groups] - centres[:, None], groups, inputs, [w // thinner for w in widths])
                )
            self.levels.append(level)
            cloud, inputs = centres, sum(widths[-1] // thinner for *_, widths in scales)
        last = [width // thinner for width in ((256, 512, 1024) if LEVELS[kind] else (64, 64, 64, 128, 1024))]
        self.whole = Grouping(cloud[None], np.arange(len(cloud))[None], inputs, last)
        self.narrow = conv(last[-1], outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        for level in self.levels:
            features = torch.cat([scale(features) for scale in level], dim=1)  # type: ignore[attr-defined]
        return self.narrow(self.whole(features))
