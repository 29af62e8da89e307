"""A head that gives several weighted answers. One answer would have to fall between two look-alike views."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from satpose_ros.geometry.cloud import farthest_points

# Of a reduced network. A full-size one has the papers' single answer.
COMPONENTS = 96


def spread_attitudes(count: int) -> Rotation:
    many = Rotation.from_quat(np.random.default_rng(0).normal(size=(40 * count, 4)))
    return many[farthest_points(many.as_matrix().reshape(-1, 9), count)]


def mixture_layer(inputs: int, starts: np.ndarray) -> nn.Conv2d:
    """Its channels are k answers, which begin at `starts` (k, d), then their logits if k is over one."""
    count = len(starts)
    layer = nn.Conv2d(inputs, starts.size + count * (count > 1), 1)
    if count > 1:
        with torch.no_grad():
            layer.weight.mul_(0.1)
            layer.get_parameter("bias").copy_(torch.tensor(np.append(starts, np.zeros(count))))
    return layer


def mixture_loss(losses: Tensor, logits: Tensor, scale: float) -> Tensor:
    """The negative log likelihood (n,), if each answer's error has the density exp(-loss / scale)."""
    if losses.shape[1] == 1:
        return losses[:, 0]
    return -(logits.log_softmax(1) - losses / scale).logsumexp(1)
