"""The dense network as a `PoseNetwork`: one forward pass for an easy crop, and more for a hard one."""

from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.correspondences import CorrespondenceDecoder, Correspondences
from satpose_ros.estimation.flips import flips_of
from satpose_ros.estimation.pnp import PnP
from satpose_ros.estimation.pose_network import Hypothesis, PoseNetwork, Prediction, Score
from satpose_ros.estimation.regions import Region, view_of_pose
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import Crop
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

    def flips(self, pose: Pose) -> list[Pose]:
        return flips_of(pose, self.crops[0].cloud.points)


class DenseNetwork(PoseNetwork):
    knows_absence = True

    def __init__(self, engine: Engine, bundle: Bundle, config: Config) -> None:
        self._engine, self._bundle, self._config = engine, bundle, config.network
        self._decode = CorrespondenceDecoder(bundle.cloud, bundle.keys, config.network)
        self._alternative_rad = config.refinement.alternative_rad

    def predict(self, frame: Frame, region: Region, budget: Budget) -> DensePrediction:
        """Mistakes seldom survive a second, wider crop round the first answer, in all four quarter turns."""
        config = self._config
        budget.forward_passes -= 1
        found = self._forward(frame.crop(region.view(frame.camera, self._bundle)), 1)
        if region.kind == "track" and (followed := self._follow(found, region.expected)):
            return followed
        prediction = self._solve(found)
        if config.min_score < prediction.best_score < config.second_crop_below and budget.spend(4):
            view = view_of_pose(
                frame.camera, self._bundle, prediction.hypotheses[0].pose, config.second_crop_margin
            )
            prediction = self._joined(prediction, self._solve(self._forward(frame.crop(view), 4)))
        return prediction

    def _forward(self, crop: Crop, quarter_turns: int) -> Correspondences:
        maps = [np.rot90(self._engine(*crop.turned(k))[0][0], -k, (1, 2)) for k in range(quarter_turns)]
        return self._decode(crop, np.stack(maps))

    def _follow(self, found: Correspondences, expected: Pose | None) -> DensePrediction | None:
        """Where the network plainly agrees with the track, RANSAC is spared."""
        symmetry = self._bundle.symmetry
        near = expected and PnP(found, symmetry, self._config).follow(expected)
        if near and near.score.correspondence > self._config.follow_above:
            return DensePrediction([near], [found], symmetry)
        return None

    def _solve(self, found: Correspondences) -> DensePrediction:
        symmetry = self._bundle.symmetry
        return DensePrediction(self._distinct(PnP(found, symmetry, self._config).search()), [found], symmetry)

    def _joined(self, first: DensePrediction, second: DensePrediction) -> DensePrediction:
        both, symmetry = replace(first, crops=first.crops + second.crops), self._bundle.symmetry
        hypotheses, left = [], list(first.hypotheses)
        for one in second.hypotheses:
            if same := next(
                (
                    other
                    for other in left
                    if symmetry.angle_between(other.pose, one.pose) < self._alternative_rad
                ),
                None,
            ):
                left.remove(same)
                step = one.pose.step_to(symmetry.nearest(same.pose, one.pose.rotation))
                one = replace(one, pose=one.pose.moved(self._config.first_crop_share * step))
            hypotheses.append(one)
        return replace(
            both,
            hypotheses=self._distinct(
                [replace(one, score=both.score(one.pose)) for one in hypotheses + left]
            ),
        )

    def _distinct(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        kept: list[Hypothesis] = []
        for one in sorted(hypotheses, key=lambda one: -one.score.correspondence):
            if self._bundle.symmetry.is_apart(
                one.pose, (other.pose for other in kept), self._alternative_rad
            ):
                kept.append(one)
        return kept
