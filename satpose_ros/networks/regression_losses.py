"""The papers' networks with their losses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.estimation.regression import PLACE_UNIT, split_output
from satpose_ros.networks.dense import CELLS
from satpose_ros.networks.hrnet import HrNetwork
from satpose_ros.networks.mixture import mixture_loss
from satpose_ros.networks.point_prior import PointPriorNetwork

# Of yaw, pitch and roll.
_SCALES_DEG, _L4_WEIGHTS = (180, 90, 360), (1.3, 0.4, 1.3)
# Each is about the loss of an answer that is 10° off.
_ATTITUDE_SCALE, _POSE_SCALE = 0.2, 0.1
_HINT_WEIGHT, _PLACE_WEIGHT = 2, 6


def attitude_loss(angles_deg: Tensor, true_deg: Tensor, name: str) -> Tensor:
    """One of the first paper's four, for each row of angles (..., 3)."""
    errors = ((angles_deg - true_deg + 180) % 360 - 180).abs() / angles_deg.new_tensor(_SCALES_DEG)
    terms = {"L1": errors.square(), "L2": errors}.get(name, torch.log2(2 * errors + 1))
    return (terms * angles_deg.new_tensor(_L4_WEIGHTS if name == "L4" else 1)).sum(-1)


def pose_loss(position: Tensor, xyzw: Tensor, true_position: Tensor, true_xyzw: Tensor) -> Tensor:
    """The two terms of SPEED's score, weighed as in the second paper."""
    cosine = (functional.normalize(xyzw, dim=-1) * true_xyzw).sum(-1).abs().clamp(max=1 - 1e-6)
    return 0.6 * 2 * cosine.acos() + 0.4 * (position - true_position).norm(dim=-1) / true_position.norm(
        dim=-1
    )


class LandmarkLoss(nn.Module):
    """Throw-away layers that must tell from the features which of the `landmarks` (k, 3) each cell shows.

    One pose is little to learn from a whole image.
    """

    def __init__(self, widths: Sequence[int], landmarks: np.ndarray) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width, len(landmarks), 1) for width in widths)
        self.landmarks = nn.Buffer(torch.tensor(landmarks, dtype=torch.float32), persistent=False)
        self._spacing = float(torch.cdist(self.landmarks, self.landmarks).sort().values[:, 1].mean())

    def forward(self, grids: list[Tensor], cells: Tensor, points: Tensor) -> Tensor:
        places = (torch.stack([cells % CELLS, cells // CELLS], -1)[:, None] + 0.5) * 2 / CELLS - 1
        logits = torch.stack(
            [
                functional.grid_sample(
                    layer(grid).float(), places, padding_mode="border", align_corners=False
                )
                for layer, grid in zip(self.layers, grids, strict=True)
            ]
        ).sum(0)
        wanted = (-2.5 * (torch.cdist(self.landmarks, points) / self._spacing).square()).softmax(1)
        losses, labelled = functional.cross_entropy(logits[:, :, 0], wanted, reduction="none"), cells >= 0
        return (losses * labelled).sum() / labelled.sum().clamp(min=1)


class RegressionLoss(nn.Module):
    """`loss` names an attitude network's. Without `landmarks` it is the paper's alone."""

    def __init__(
        self, network: PointPriorNetwork | HrNetwork, loss: str, landmarks: np.ndarray | None
    ) -> None:
        super().__init__()
        self.network, self._loss = network, loss
        self.hints = None if landmarks is None else LandmarkLoss(network.grid_widths, landmarks)

    def forward(
        self,
        crops: Tensor,
        cells: Tensor,
        points: Tensor,
        angles_deg: Tensor,
        xyzw: Tensor,
        position: Tensor,
        focal: Tensor,
    ) -> Tensor:
        """`cells` and `points` are as the dense network's. `focal` is in sides of the crop.

        Points are from the target's centre, and `position` is of it, both in its diameters.
        """
        output, grids = self.network.with_grids(crops)
        place, answers, logits = split_output(output.float().flatten(1), isinstance(self.network, HrNetwork))
        if isinstance(self.network, HrNetwork):
            guess = (
                torch.cat([PLACE_UNIT * place[:, :2], focal[:, None]], 1) / (PLACE_UNIT * place[:, 2:]).exp()
            )
            losses = pose_loss(guess[:, None], answers, position[:, None], xyzw[:, None])
            loss = mixture_loss(losses, logits, _POSE_SCALE).mean()
        else:
            loss = mixture_loss(self._of_angles(answers, angles_deg[:, None]), logits, _ATTITUDE_SCALE).mean()
        if place.numel():
            # A far target's place across the crop is next to nothing in SPEED's score, but edges need it.
            size = (focal / position[:, 2])[:, None]
            wanted = torch.cat([position[:, :2] * size, size.log()], 1) / PLACE_UNIT
            loss = loss + _PLACE_WEIGHT * (place - wanted).abs().mean()
        return loss + _HINT_WEIGHT * self.hints(grids, cells, points) if self.hints else loss

    def _of_angles(self, answers: Tensor, true_deg: Tensor) -> Tensor:
        cosines, sines = answers.chunk(2, dim=-1)
        # An angle's gradient is unbounded where its pair nears zero, so pairs are drawn to the true ones.
        drift = (cosines - true_deg.deg2rad().cos()).square() + (sines - true_deg.deg2rad().sin()).square()
        return attitude_loss(torch.atan2(sines, cosines).rad2deg(), true_deg, self._loss) + drift.mean(-1)
