"""Layers that several networks share."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from satpose_ros.networks.winograd import WinogradConv


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, act: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    """Convolution, batch norm, activation."""
    layer = (
        WinogradConv(inputs, outputs)
        if (kernel, stride) == (3, 1)
        else nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    )
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), act(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width), conv(width, width, act=nn.Identity))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.body(x)).relu_()


def load_weights(module: nn.Module, weights: Mapping[str, np.ndarray], prefix: str = "") -> None:
    with torch.no_grad():
        for name, value in module.state_dict().items():
            if not name.endswith("num_batches_tracked"):
                value.copy_(torch.tensor(weights[prefix + name]))
