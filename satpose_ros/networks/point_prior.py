"""The first paper's attitude network: an image branch, and a spatial branch that knows the cloud."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from satpose_ros.geometry.view_angles import rotation_to_angles
from satpose_ros.networks.blocks import conv
from satpose_ros.networks.mixture import mixture_layer, spread_attitudes
from satpose_ros.networks.pointnets import PointNetwork
from satpose_ros.networks.resnet import BorrowedResNet, resnet18


@dataclass(frozen=True)
class Variant:
    """Each path is a kernel, a stride and a pool, which take 7×7 features to 1×1."""

    point_network: str = ""
    paths: tuple[tuple[int, int, int], ...] = ()
    batch: int = 64


FULL_WIDTHS, REDUCED_WIDTHS, _BORROWED_WIDTH = (64, 128, 256, 512), (8, 16, 32, 64), 128
_STRIDED, _PLAIN, _MIXED = ((3, 2, 3),) * 3, ((3, 1, 5),) * 3, ((3, 1, 5), (5, 1, 3), (7, 1, 1))
VARIANTS = {
    "image-only": Variant(),
    "s1": Variant("pointnet", _STRIDED),
    "s2": Variant("single-scale", _STRIDED),
    "s3": Variant("single-scale", _PLAIN),
    "s4": Variant("single-scale", _MIXED),
    "s5": Variant("multi-scale", _STRIDED, 16),
    "s6": Variant("multi-scale", _MIXED, 16),
}


def cloud_points(full_size: bool) -> int:
    return 1024 if full_size else 128


class PointPriorNetwork(nn.Module):
    """Crops to a mixture of answers. Each has the cosines of yaw, pitch and roll, then their sines.

    The paper's network has one answer and no position. With several, the target's place in the crop (3)
    comes first. `widths` are those of ResNet18's stages. Without them, it borrows the dense network's.
    """

    def __init__(self, variant: Variant, cloud: np.ndarray, components: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.crop_px = 224 if widths == FULL_WIDTHS else 112
        self.features = resnet18(widths, self.crop_px) if widths else BorrowedResNet(_BORROWED_WIDTH)
        self.grid_widths = [width := widths[-1] if widths else _BORROWED_WIDTH]
        self.pool = nn.AvgPool2d(7)
        self.paths = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, len(cloud), kernel, stride, bias=False),
                nn.BatchNorm2d(len(cloud)),
                nn.MaxPool2d(pool),
            )
            for kernel, stride, pool in variant.paths
        )
        if variant.paths:
            self.points = PointNetwork(variant.point_network, cloud, width)
        joined = 2 * width if variant.paths else width
        starts = np.radians([rotation_to_angles(one) for one in spread_attitudes(components).as_matrix()])
        self.head = nn.Sequential(
            conv(joined, max(width, 256), 1),
            conv(max(width, 256), 256, 1),
            mixture_layer(256, np.hstack([np.cos(starts), np.sin(starts)])),
        )
        self.place = nn.Sequential(conv(joined, 64, 1), nn.Conv2d(64, 3, 1)) if components > 1 else None

    def forward(self, crops: Tensor) -> Tensor:
        return self.with_grids(crops)[0]

    def with_grids(self, crops: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The answer, and the grid of features that it comes from."""
        features = self.features(crops)
        branches = [self.pool(features)]
        if self.paths:
            columns = torch.cat([path(features) for path in self.paths], dim=2).transpose(1, 2)
            branches.append(self.points(columns))
        answers = self.head(joined := torch.cat(branches, dim=1))
        return torch.cat([self.place(joined), answers], dim=1) if self.place else answers, [features]
