"""Muon for the inner convolutions, AdamW for the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn


class ConvMuon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal. torch's own Muon takes no convolution kernels."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in (one for one in group["params"] if one.grad is not None):
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).permute(0, 2, 3, 1)
                step = _orthogonal(ahead.flatten(1)).reshape(ahead.shape)
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(step.permute(0, 3, 1, 2), alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz steps, which bring every singular value near 1.

    They run on the Gram matrix, which for a 3×3 kernel is a ninth of the size. In half precision its small
    eigenvalues are lost, so it is formed again halfway.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for steps in (2, 2) if torch.is_autocast_enabled(matrix.device.type) else (4,):
        gram, factors = matrix @ matrix.T, list[Tensor]()
        for _ in range(steps):
            if factors:
                gram = factors[-1] @ gram @ factors[-1]
            factors.append(torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315))
            factors[-1].diagonal().add_(3.4445)
        matrix = reduce(torch.mm, [*factors[::-1], matrix])
    return matrix


@dataclass(frozen=True, eq=False)
class Schedule:
    """`rate` gives the learning rate's factor, from the steps taken and the share of the time gone."""

    optimisers: list[torch.optim.Optimizer]
    rate: Callable[[int, float], float]

    def step(self, steps: int, share: float, scale: float) -> None:
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * scale * self.rate(steps, share)
            optimiser.step()


def default_schedule(module: nn.Module, speed: float = 1) -> Schedule:
    """`speed` scales the learning rates, and leaves the weights' decay in a step as it is."""
    convolutions = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
    # Those without a bias are followed by a batch norm. The first sees too few channels to gain.
    inner = [layer.weight for layer in convolutions[1:] if layer.bias is None and layer.groups == 1]
    inner = [kernel for kernel in inner if kernel.requires_grad]
    others = [p for p in module.parameters() if p.requires_grad and not any(p is kernel for kernel in inner)]
    optimisers = [
        ConvMuon(inner, lr=0.012 * speed, weight_decay=0.03 / speed),
        torch.optim.AdamW(others, lr=2e-3 * speed, betas=(0.9, 0.98), weight_decay=0.01 / speed, fused=True),
    ]
    return Schedule(optimisers, lambda steps, share: min(steps / 40, 1, 0.01 + 1.3 * (1 - share)))


def paper_schedule(module: nn.Module) -> Schedule:
    """The first paper's, with its 300 epochs spread over the time: 10 to warm up, a tenfold cut every 90."""
    sgd = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9)
    return Schedule([sgd], lambda _, share: min(max(300 * share, 1) / 10, 0.1 ** (300 * share // 90)))
