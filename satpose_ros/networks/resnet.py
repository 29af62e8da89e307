"""ResNet18's features."""

from collections.abc import Sequence

from torch import Tensor, nn

from satpose_ros.networks.blocks import conv
from satpose_ros.networks.dense import encoder_stages


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(inputs, outputs, 3, stride), conv(outputs, outputs, act=nn.Identity))
        changes = stride > 1 or inputs != outputs
        self.skip = conv(inputs, outputs, 1, stride, nn.Identity) if changes else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.skip(x) + self.body(x)).relu_()


def resnet18(widths: Sequence[int], crop_px: int) -> nn.Sequential:
    """Crops of 224 or 112 px to 7×7 features. For the smaller, the last stage does not halve."""
    layers: list[nn.Module] = [conv(2, widths[0], 7, 2), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs, stride in zip([widths[0], *widths], widths, (1, 2, 2, crop_px // 112), strict=False):
        layers += [BasicBlock(inputs, outputs, stride), BasicBlock(outputs, outputs, 1)]
    return nn.Sequential(*layers)


class BorrowedResNet(nn.Module):
    """The dense network's first three stages, frozen, then ResNet18's last: 112 px to 7×7 features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = nn.Sequential(*encoder_stages()[:3]).requires_grad_(False).eval()
        self.last = nn.Sequential(BasicBlock(160, width, 1), BasicBlock(width, width, 1))

    def train(self, mode: bool = True) -> "BorrowedResNet":
        super().train(mode)
        self.down.eval()
        return self

    def forward(self, crops: Tensor) -> Tensor:
        return self.last(self.down(crops))
