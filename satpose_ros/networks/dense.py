"""The dense point-prior network: for each coarse pixel, which point of the target it shows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.networks.blocks import Residual, conv

CROP_PX = 128
CELLS = 32
DESCRIPTOR = 27


def encoder_stages() -> list[nn.Module]:
    return [
        nn.Sequential(conv(2, 16, 4, 2), conv(16, 48, 4, 2), Residual(48)),
        nn.Sequential(conv(48, 96, 3, 2), Residual(96)),
        nn.Sequential(conv(96, 160, 3, 2), Residual(160), Residual(160)),
        nn.Sequential(conv(160, 256, 3, 2), Residual(256)),
    ]


class DenseNetwork(nn.Module):
    """Crops (n, 2, 128, 128) to maps (n, 32, 32, 32).

    The channels are the mask's logit, the log of the point's expected error, the point's offset
    from the cloud (3), and a descriptor. Lengths are in units of the cloud's spacing.
    """

    crop_px = CROP_PX

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(encoder_stages())
        # Which way round a near-symmetric spacecraft lies is one fact about the whole crop.
        self.context = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(256, 256, 1))
        self.narrow = nn.ModuleList([conv(256, 160, 1), conv(160, 96, 1), conv(96, 48, 1)])
        self.up = nn.ModuleList([conv(160, 160), nn.Sequential(conv(96, 96), conv(96, 96)), conv(48, 64)])
        self.head = nn.Sequential(conv(64, 96, 1), nn.Conv2d(96, 5 + DESCRIPTOR, 1))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        x = x + self.context(x)
        for narrow, stage, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = stage(functional.interpolate(narrow(x), scale_factor=2.0) + skip)
        return self.head(x)


class PointKeys(nn.Module):
    """A PointNet that gives each point of the cloud a key. After training the keys are constants."""

    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Sequential(nn.Linear(21, 96), nn.SiLU(), nn.Linear(96, 96), nn.SiLU())
        self.key = nn.Sequential(nn.Linear(192, 96), nn.SiLU(), nn.Linear(96, DESCRIPTOR))

    def forward(self, cloud: Tensor) -> Tensor:
        """Points (..., n, 3) to keys (..., n, 27)."""
        points = (cloud - cloud.mean(-2, True)) / cloud.std(-2, keepdim=True).norm(dim=-1, keepdim=True)
        angles = torch.cat([points * 2, points * 4, points * 8], dim=-1)
        local = self.local(torch.cat([points * 3, angles.sin(), angles.cos()], dim=-1))
        return 4 * self.key(torch.cat([local, local.amax(-2, True).expand_as(local)], dim=-1))
