"""The papers' networks with their losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.estimation.regression import PLACE_UNIT
from satpose_ros.networks.dense import CELLS
from satpose_ros.networks.hrnet import HrNetwork
from satpose_ros.networks.point_prior import PointPriorNetwork

# Of yaw, pitch and roll.
_SCALES_DEG, _L4_WEIGHTS = (180, 90, 360), (1.3, 0.4, 1.3)
_HINT_WEIGHT = 8


def attitude_loss(angles_deg: Tensor, true_deg: Tensor, name: str) -> Tensor:
    """One of the first paper's four, for each row of angles (n, 3)."""
    errors = ((angles_deg - true_deg + 180) % 360 - 180).abs() / angles_deg.new_tensor(_SCALES_DEG)
    terms = {"L1": errors.square(), "L2": errors}.get(name, torch.log2(2 * errors + 1))
    return (terms * angles_deg.new_tensor(_L4_WEIGHTS if name == "L4" else 1)).sum(1)


def pose_loss(position: Tensor, xyzw: Tensor, true_position: Tensor, true_xyzw: Tensor) -> Tensor:
    """The two terms of SPEED's score, weighed as in the second paper."""
    cosine = (functional.normalize(xyzw) * true_xyzw).sum(1).abs().clamp(max=1 - 1e-6)
    return 0.6 * 2 * cosine.acos() + 0.4 * (position - true_position).norm(dim=1) / true_position.norm(dim=1)


class RegressionLoss(nn.Module):
    """With `hints`, a throw-away layer must also tell from the features which point each cell shows.

    One pose is little to learn from a whole image. `loss` names an attitude network's.
    """

    def __init__(self, network: PointPriorNetwork | HrNetwork, loss: str, hints: bool) -> None:
        super().__init__()
        self.network, self._loss = network, loss
        self.hints = nn.Conv2d(network.grid_width, 3, 1) if hints else None

    def forward(
        self, crops: Tensor, cells: Tensor, points: Tensor, angles_deg: Tensor, *placed: Tensor
    ) -> Tensor:
        """`cells` and `points` are as the dense network's, in diameters from the target's centre."""
        answer, grid = self.network.with_grid(crops)
        answer = answer.float().flatten(1)
        loss = self._of_pose(answer, *placed) if answer.shape[1] == 7 else self._of_angles(answer, angles_deg)
        if self.hints is None:
            return loss.mean()
        maps = functional.interpolate(self.hints(grid).float(), (CELLS, CELLS), mode="bilinear")
        sample, slot = torch.nonzero(cells >= 0, as_tuple=True)
        misses = maps.flatten(2)[sample, :, cells[sample, slot]] / 4 - points[sample, slot]
        return loss.mean() + _HINT_WEIGHT * misses.abs().sum() / max(len(misses), 1)

    def _of_angles(self, answer: Tensor, true_deg: Tensor) -> Tensor:
        cosines, sines = answer.chunk(2, dim=1)
        # An angle's gradient is unbounded where its pair nears zero, so pairs are drawn to the true ones.
        drift = (cosines - true_deg.deg2rad().cos()).square() + (sines - true_deg.deg2rad().sin()).square()
        return attitude_loss(torch.atan2(sines, cosines).rad2deg(), true_deg, self._loss) + drift.mean(1)

    @staticmethod
    def _of_pose(answer: Tensor, true_xyzw: Tensor, true_position: Tensor, focal: Tensor) -> Tensor:
        """Positions are of the target's centre, in its diameters. `focal` is in sides of the crop."""
        place = PLACE_UNIT * answer[:, :3]
        position = torch.cat([place[:, :2], focal[:, None]], dim=1) / place[:, 2:].exp()
        return pose_loss(position, answer[:, 3:], true_position, true_xyzw)
