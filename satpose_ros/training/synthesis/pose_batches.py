"""Crops with the labels of each kind of pose network."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from satpose_ros.geometry.pose import turn_z_toward
from satpose_ros.geometry.view_angles import rotation_to_angles
from satpose_ros.networks.dense import CROP_PX
from satpose_ros.training.synthesis.crops import Crops, crop_batch
from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import network_inputs, scale_of
from satpose_ros.training.synthesis.sources import Sources
from satpose_ros.training.synthesis.views import Kind

# The papers' networks cannot say "no target", and a box that the frame cuts gives them no position.
REGRESSION_KINDS = (Kind.WHOLE, Kind.CORE, Kind.TIGHT)
DENSE_KINDS = (*REGRESSION_KINDS, Kind.CLOSE_UP, Kind.DECOY)
_LABELLED_CELLS = 128


@dataclass(frozen=True, eq=False)
class DenseBatches:
    sources: Sources

    def __call__(self, rng: np.random.Generator, size: int, difficulty: float) -> tuple[Tensor, ...]:
        """The arguments of `DenseLoss`."""
        draws = self.sources.draws(rng, size, difficulty)
        crops = crop_batch(self.sources, draws, CROP_PX, may_be_empty=True)
        targets = draws[0].tensor(crops.views["target"], torch.long)
        return network_inputs(crops.grey, crops.in_frame), crops.mask, *_some_cells(draws[0], crops), targets


@dataclass(frozen=True, eq=False)
class RegressionBatches:
    sources: Sources
    crop_px: int

    def __call__(self, rng: np.random.Generator, size: int, difficulty: float) -> tuple[Tensor, ...]:
        """The arguments of `RegressionLoss`. Poses are those in a camera turned to the crop's middle."""
        draws = self.sources.draws(rng, size, difficulty)
        crops, tensor = crop_batch(self.sources, draws, self.crop_px, may_be_empty=False), draws[0].tensor
        views, (centre,), (diameter_m,) = crops.views, self.sources.centres, self.sources.diameters_m
        rolls = np.tile(np.eye(3), (size, 1, 1))
        rolls[:, :2, :2] = crops.warps[:, :2, :2] / scale_of(crops.warps)[:, None, None]
        crop_from_ray = crops.warps @ views["matrix"] @ rolls.swapaxes(1, 2)
        axes = np.linalg.inv(crop_from_ray) @ ([(self.crop_px - 1) / 2] * 2 + [1])
        crop_from_view = np.array([turn_z_toward(axis).T for axis in axes]) @ rolls
        rotations = crop_from_view @ views["rotation"]
        centres = crop_from_view @ (views["rotation"] @ centre + views["position"])[..., None]
        cells, points = _some_cells(draws[0], crops)
        return (
            network_inputs(crops.grey, crops.in_frame),
            cells,
            (points - tensor(centre)) / diameter_m,
            tensor([rotation_to_angles(rotation) for rotation in rotations]),
            tensor(Rotation.from_matrix(rotations).as_quat()),
            tensor(centres[..., 0] / diameter_m),
            tensor(crop_from_ray[:, 0, 0] / self.crop_px),
        )


def _some_cells(draws: Draws, crops: Crops) -> tuple[Tensor, Tensor]:
    """Random cells (n, k) of each mask, padded with -1, and their points (n, k, 3)."""
    order, cells = (crops.mask * draws.tensor(draws.rng.uniform(1, 2, crops.mask.shape))).topk(
        _LABELLED_CELLS
    )
    return cells.where(order > 0, -1), crops.points.take_along_dim(cells[..., None], 1)
