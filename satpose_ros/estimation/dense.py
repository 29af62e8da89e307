"""The dense network as a `PoseNetwork`: one forward pass for an easy crop, and more for a hard one."""

from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.correspondences import CorrespondenceDecoder, Correspondences
from satpose_ros.estimation.pnp import PnP
from satpose_ros.estimation.pose_network import Hypothesis, PoseNetwork, Prediction, Score
from satpose_ros.estimation.regions import Region, view_of_pose
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import Crop, View
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.engine import Engine


@dataclass(frozen=True, eq=False)
class DensePrediction(Prediction):
    """`crops` has the correspondences of one crop or two."""

    crops: list[Correspondences]
    symmetry: Symmetry

    def score(self, pose: Pose) -> Score:
        scores = [crop.score(pose, self.symmetry) for crop in self.crops]
        return Score(*(sum(values) / len(scores) for values in zip(*scores, strict=True)))


class DenseNetwork(PoseNetwork):
    def __init__(self, engine: Engine, bundle: Bundle, config: Config) -> None:
        self._engine, self._bundle, self._config = engine, bundle, config.network
        self._decode = CorrespondenceDecoder(bundle.cloud, bundle.keys, config.network)
        self._alternative_rad = config.refinement.alternative_rad

    def predict(self, frame: Frame, region: Region, budget: Budget) -> DensePrediction:
        """Mistakes seldom survive a better crop, all four quarter turns of it, and a wider one."""
        config, crop = self._config, frame.crop(region.view(frame.camera, self._bundle))
        maps = self._forward(crop, [0], budget)
        found = self._decode(crop, maps)
        if region.kind == "track" and (followed := self._follow(found, region.expected)):
            return followed
        prediction = self._solve(found)
        if prediction.best_score < config.min_score:
            return prediction

        better = view_of_pose(frame.camera, self._bundle, prediction.hypotheses[0].pose)
        if budget.forward_passes > 0 and _offset(crop.view, better) > config.recrop_shift:
            second_maps = self._forward(second_crop := frame.crop(better), [0], budget)
            second = self._solve(self._decode(second_crop, second_maps))
            if second.hypotheses and second.best_score > prediction.best_score - 0.1:
                crop, maps, prediction = second_crop, second_maps, second
        if budget.forward_passes >= 3 and prediction.best_score < config.augment_below:
            maps = np.concatenate([maps, self._forward(crop, [1, 2, 3], budget)])
            prediction = self._solve(self._decode(crop, maps))
        if budget.forward_passes >= 4 and config.min_score < prediction.best_score < config.second_crop_below:
            pose = prediction.hypotheses[0].pose
            crop = frame.crop(view_of_pose(frame.camera, self._bundle, pose, config.second_crop_margin))
            prediction = self._joined(
                prediction, self._solve(self._decode(crop, self._forward(crop, [0, 1, 2, 3], budget)))
            )
        return prediction

    def _forward(self, crop: Crop, quarter_turns: list[int], budget: Budget) -> np.ndarray:
        """The network's maps for each turn of the crop, turned back."""
        budget.forward_passes -= len(quarter_turns)
        return np.stack([np.rot90(self._engine(*crop.turned(k))[0][0], -k, (1, 2)) for k in quarter_turns])

    def _follow(self, found: Correspondences, expected: Pose | None) -> DensePrediction | None:
        """Where the network plainly agrees with the track, RANSAC is spared."""
        symmetry = self._bundle.symmetry
        near = expected and PnP(found, symmetry, self._config).follow(expected)
        if near and near.score.correspondence > self._config.augment_tracked_below:
            return DensePrediction([near], [found], symmetry)
        return None

    def _solve(self, found: Correspondences) -> DensePrediction:
        symmetry = self._bundle.symmetry
        return DensePrediction(self._distinct(PnP(found, symmetry, self._config).search()), [found], symmetry)

    def _joined(self, first: DensePrediction, second: DensePrediction) -> DensePrediction:
        both = replace(first, crops=first.crops + second.crops)
        rescored = [replace(one, score=both.score(one.pose)) for one in first.hypotheses + second.hypotheses]
        return replace(both, hypotheses=self._distinct(rescored))

    def _distinct(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        kept: list[Hypothesis] = []
        for one in sorted(hypotheses, key=lambda one: -one.score.correspondence):
            if all(
                self._bundle.symmetry.angle_between(one.pose, other.pose) > self._alternative_rad
                for other in kept
            ):
                kept.append(one)
        return kept


def _offset(view: View, other: View) -> float:
    """How far two views differ: in aim, as a share of the side, or in half the log of their zoom."""
    shift = view.camera_from_view.angle_to(other.camera_from_view) * view.focal_px / view.size_px
    return max(shift, abs(float(np.log(view.focal_px / other.focal_px))) / 2)
