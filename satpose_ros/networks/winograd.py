"""A 3×3 convolution that trains in a quarter of the multiplications, as Lavin and Gray's F(4×4, 3×3).

On a CPU without bfloat16, torch's own kernels already run at the processor's limit, and have no such mode.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# With fewer channels, moving the tiles about costs as much as is saved.
_MIN_CHANNELS = 64
# A 6×6 tile and a kernel go to 36 numbers each, whose products give 4×4 outputs.
_TILE, _KERNEL, _OUTPUT = (
    torch.kron(one := torch.tensor(rows, dtype=torch.float32), one)
    for rows in (
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    )
)


class WinogradConv(nn.Conv2d):
    """Wherever tiles do not pay, and in an exported network, it is a plain convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pays = self.training and x.is_cpu and not torch.is_autocast_enabled("cpu")
        if pays and self.in_channels >= _MIN_CHANNELS and x.shape[2] % 4 == x.shape[3] % 4 == 0:
            return _Tiled.apply(x, self.weight)
        return super().forward(x)


def _transformed(matrix: Tensor, planes: Tensor, channels: int) -> Tensor:
    """The leading axes of `planes` hold a tile, and the last the `channels`."""
    return (matrix @ planes.reshape(matrix.shape[1], -1)).view(len(matrix), -1, channels)


class _Tiled(torch.autograd.Function):
    """Autograd's own gradient of overlapping tiles would cost more than the convolution."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        count, inputs, height, width = x.shape
        tiles = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).unfold(1, 6, 4).unfold(2, 6, 4)
        tiles = _transformed(_TILE, tiles.permute(4, 5, 0, 1, 2, 3), inputs)
        kernels = _transformed(_KERNEL, weight.permute(2, 3, 0, 1), inputs)
        ctx.save_for_backward(tiles, kernels)
        blocks = _transformed(_OUTPUT, tiles @ kernels.mT, len(weight))
        blocks = blocks.view(4, 4, count, height // 4, width // 4, -1).permute(2, 3, 0, 4, 1, 5)
        return blocks.reshape(count, height, width, -1).permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        tiles, kernels = ctx.saved_tensors
        (count, outputs, height, width), inputs = gradient.shape, tiles.shape[2]
        rows, columns = height // 4, width // 4
        blocks = gradient.permute(0, 2, 3, 1).reshape(count, rows, 4, columns, 4, outputs)
        products = _transformed(_OUTPUT.T, blocks.permute(2, 4, 0, 1, 3, 5), outputs)
        of_weight = _transformed(_KERNEL.T, products.mT @ tiles, inputs).view(3, 3, outputs, inputs)
        of_tiles = _transformed(_TILE.T, products @ kernels, inputs)
        of_tiles = of_tiles.view(6, 6, count, rows, columns, inputs).permute(2, 3, 0, 4, 1, 5)
        padded = gradient.new_zeros(count, rows + 1, 4, columns + 1, 4, inputs)
        padded[:, :-1, :, :-1] = of_tiles[:, :, :4, :, :4]
        padded[:, 1:, :2, :-1] += of_tiles[:, :, 4:, :, :4]
        padded[:, :-1, :, 1:, :2] += of_tiles[:, :, :4, :, 4:]
        padded[:, 1:, :2, 1:, :2] += of_tiles[:, :, 4:, :, 4:]
        of_x = padded.view(count, height + 4, width + 4, inputs)[:, 1 : height + 1, 1 : width + 1]
        return of_x.permute(0, 3, 1, 2), of_weight.permute(2, 3, 0, 1)
