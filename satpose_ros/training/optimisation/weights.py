"""Trained weights that a run starts from: a bundle's, or those of a base from `satpose pretrain`."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError

from satpose_ros.errors import first_fault, reading
from satpose_ros.networks.blocks import load_weights
from satpose_ros.networks.dense_loss import DenseLoss
from satpose_ros.runtime.bundle import ARRAYS, Bundle
from satpose_ros.runtime.provenance import Record, TrainingRun

BASE_MANIFEST, BASE_WEIGHTS = "base.json", "weights.npz"
# Prefixes of the arrays' names.
DETECTOR_NETWORK, POSE_NETWORK, KEY_NETWORK = "detector.", "pose.", "key_network."


class BaseManifest(Record):
    detector_width: float
    training: list[TrainingRun]


@dataclass(frozen=True, eq=False)
class Weights:
    """`axes` takes the body frame that the pose network learnt in to canonical axes."""

    arrays: Mapping[str, np.ndarray]
    network: str
    detector_width: float
    axes: np.ndarray
    training: Sequence[TrainingRun]

    @staticmethod
    def load(folder: Path) -> Weights:
        if (folder / BASE_MANIFEST).exists():
            with reading(folder / BASE_MANIFEST):
                try:
                    base = BaseManifest.model_validate_json((folder / BASE_MANIFEST).read_bytes())
                except ValidationError as error:
                    raise ValueError(first_fault(error)) from error
            return Weights(
                _read(folder / BASE_WEIGHTS), "dense", base.detector_width, np.eye(3), base.training
            )
        bundle = Bundle.load(folder)
        arrays, manifest = _read(bundle.folder / ARRAYS), bundle.manifest
        for prefix, graph in ((DETECTOR_NETWORK, bundle.detector), (POSE_NETWORK, bundle.pose)):
            arrays |= {prefix + name: value for name, value in graph.weights().items()}
        axes = canonical_axes(bundle.cloud.points)
        return Weights(arrays, manifest.network, manifest.detector_width, axes, manifest.training)

    @property
    def of_pose_network(self) -> dict[str, np.ndarray]:
        arrays = self.arrays.items()
        return {name.removeprefix(POSE_NETWORK): one for name, one in arrays if name.startswith(POSE_NETWORK)}

    def samples(self, network: str) -> int:
        return sum(run.networks[network].samples for run in self.training if network in run.networks)

    @torch.no_grad()
    def load_dense(self, module: DenseLoss, axes: np.ndarray) -> None:
        """For a target with these canonical `axes`. Quarter turns fold into the weights exactly."""
        load_weights(module.network, self.arrays, POSE_NETWORK)
        load_weights(module.keys, self.arrays, KEY_NETWORK)
        turn = torch.tensor(axes.T @ self.axes, dtype=torch.float32)
        first, last = module.keys.local[0].get_parameter("weight"), module.network.head[-1]
        # The keys' inputs are a point and three sines of it, which are odd, then three even cosines.
        first.copy_(first @ torch.block_diag(*[turn.T] * 4, *[turn.T.abs()] * 3))
        for offsets in (last.get_parameter("weight")[2:5, :, 0, 0], last.get_parameter("bias")[2:5]):
            offsets.copy_(turn @ offsets)


def canonical_axes(points: np.ndarray) -> np.ndarray:
    """The quarter turns that order a cloud's axes from longest to shortest, with its long tails positive."""
    centred = points - points.mean(axis=0)
    turn = np.eye(3)[np.argsort(-centred.std(axis=0))]
    skew = turn @ ((centred**3).mean(axis=0) / (centred.std(axis=0) ** 3 + 1e-30))
    turn *= np.where(skew < 0, -1, 1)[:, None]
    turn[np.abs(skew).argmin()] *= np.linalg.det(turn)
    return turn


def _read(path: Path) -> dict[str, np.ndarray]:
    with reading(path, EOFError, zipfile.BadZipFile), np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
