"""The dense network with its point network and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.geometry.cloud import Cloud
from satpose_ros.networks.dense import DenseNetwork, PointKeys


class DenseLoss(nn.Module):
    """There is a cloud for each target. Only pretraining has more than one."""

    def __init__(self, clouds: Sequence[Cloud]) -> None:
        super().__init__()
        self.network = DenseNetwork()
        self.keys = PointKeys()
        self.spacings_m = _constant([cloud.spacing_m for cloud in clouds], torch.float32)
        self.clouds = _constant([cloud.points for cloud in clouds], torch.float32)
        self.neighbours = _constant([cloud.neighbours for cloud in clouds], torch.long)

    def forward(self, crops: Tensor, masks: Tensor, cells: Tensor, points: Tensor, targets: Tensor) -> Tensor:
        """`cells` (n, k) index pixels of the maps, or are -1; `points` (n, k, 3) are what they show."""
        maps = self.network(crops)
        with torch.autocast(crops.device.type, enabled=False):
            maps = maps.permute(0, 2, 3, 1).flatten(1, 2)
            mask_loss = functional.binary_cross_entropy_with_logits(maps[..., 0].float(), masks.float())
            outputs = maps.take_along_dim(cells.clamp(min=0)[..., None], 1).float()
            clouds = self.clouds[targets]
            logits = outputs[..., 5:] @ self.keys(self.clouds[0] if len(self.clouds) == 1 else clouds).mT

            middles = clouds.mean(1, keepdim=True)
            nearest = torch.cdist(points - middles, clouds - middles).min(-1).indices
            around = self.neighbours[targets[:, None], nearest]
            residuals = self.clouds[targets[:, None, None], around] - points[:, :, None]
            residuals = residuals / self.spacings_m[targets, None, None, None]
            wanted = torch.softmax(-2.5 * residuals.square().sum(-1), dim=-1)
            local = logits.log_softmax(-1).gather(2, around)
            correspondence_loss = -(wanted * local).sum(-1)

            # The estimator takes this same mean around its best point, and adds the offset.
            error = ((local.softmax(-1)[..., None] * residuals).sum(2) + outputs[..., 2:5]).abs().mean(-1)
            log_scale, labelled = outputs[..., 1].clamp(-3, 2), cells >= 0
            cell_losses = correspondence_loss + error * torch.exp(-log_scale) + log_scale
            return 3 * mask_loss + (cell_losses * labelled).sum() / labelled.sum().clamp(min=1)


def _constant(values: list, dtype: torch.dtype) -> Tensor:
    return nn.Buffer(torch.tensor(np.array(values), dtype=dtype), persistent=False)
