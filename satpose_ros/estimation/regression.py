"""The papers' networks as a `PoseNetwork`. They answer with poses rather than with correspondences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config, RegressionConfig
from satpose_ros.estimation.pose_network import Hypothesis, PoseNetwork, Prediction, Score
from satpose_ros.estimation.regions import Region
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.covariance import line_of_sight_covariance
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.view_angles import angles_to_rotation
from satpose_ros.geometry.virtual_camera import Crop, View
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.engine import Engine
from satpose_ros.runtime.features import CROP_MARGIN
from satpose_ros.runtime.manifest import ATTITUDE_NETWORKS

# A place is the centre's offset from the middle of the crop, and the log of the diameter, both in
# sides of the crop. The network gives it in this unit.
PLACE_UNIT = 0.2

# Of NumPy, or of torch.
Array = Any


@dataclass(frozen=True, eq=False)
class RegressionPrediction(Prediction):
    """`answers` are the network's attitudes for all four quarter turns of the crop, with their `weights`."""

    answers: list[Pose]
    weights: np.ndarray
    symmetry: Symmetry
    config: RegressionConfig

    def around(self, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's nearest look-alike (n, 3, 3), and the weight that it lends to that attitude."""
        nearest = np.array([self.symmetry.nearest(one, rotation).rotation for one in self.answers])
        angles = np.arccos(np.clip((np.einsum("nij,ij->n", nearest, rotation) - 1) / 2, -1, 1))
        return nearest, self.weights * np.exp(-((angles / self.config.agreeing_rad) ** 2))

    def modes(self) -> Iterator[tuple[np.ndarray, float]]:
        """One step of mean shift from each answer, likeliest first: an attitude, and the scatter about it."""
        found = list[Pose]()
        for nearest, weights in sorted(
            (self.around(one.rotation) for one in self.answers), key=lambda pair: -pair[1].sum()
        ):
            mean = (answers := Rotation.from_matrix(nearest)).mean(weights)
            mode = Pose(mean.as_matrix(), np.zeros(3))
            if all(self.symmetry.angle_between(mode, other) > self.config.distinct_rad for other in found):
                found.append(mode)
                variance = np.average((answers * mean.inv()).magnitude() ** 2, weights=weights) / 3
                yield mode.rotation, float(np.sqrt(variance))

    def score(self, pose: Pose) -> Score:
        least = self.config.min_score
        return Score(least + (1 - least) * float(self.around(pose.rotation)[1].sum()), 1.0)


class RegressionNetwork(PoseNetwork):
    def __init__(self, engine: Engine, bundle: Bundle, config: Config) -> None:
        self._engine, self._bundle, self._config = engine, bundle, config.regression
        self._quaternions = bundle.manifest.network not in ATTITUDE_NETWORKS

    def predict(self, frame: Frame, region: Region, budget: Budget) -> RegressionPrediction:
        crop = frame.crop(region.view(frame.camera, self._bundle))
        budget.forward_passes -= 4
        rotations, weights, places = zip(*(self._forward(crop, turn) for turn in range(4)), strict=True)
        answers = [
            Pose(one, np.zeros(3)) for one in crop.view.camera_from_view.rotation @ np.vstack(rotations)
        ]
        prediction = RegressionPrediction(
            [], answers, np.concatenate(weights) / 4, self._bundle.symmetry, self._config
        )
        place = np.mean(places, axis=0)
        hypotheses = [
            self._hypothesis(prediction, self._placed(crop.view, rotation, place), scatter_rad)
            for rotation, scatter_rad in islice(prediction.modes(), self._config.modes)
        ]
        return replace(prediction, hypotheses=sorted(hypotheses, key=lambda one: -one.score.correspondence))

    def _forward(self, crop: Crop, quarters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the upright view: the likeliest attitudes, their weights, and the place if there is one."""
        output = self._engine(*crop.turned(quarters))[0].reshape(1, -1).astype(float)
        (place,), (answers,), (logits,) = split_output(output, self._quaternions)
        weights = softmax(logits) if len(logits) else np.ones(1)
        kept = np.argsort(-weights)[: self._config.answers]
        if self._quaternions:
            rotations = Rotation.from_quat(answers[kept]).as_matrix()
        else:
            angles_deg = np.degrees(np.arctan2(answers[kept, 3:], answers[kept, :3]))
            rotations = np.array([angles_to_rotation(one) for one in angles_deg])
        upright = Rotation.from_euler("z", 90 * quarters, degrees=True).as_matrix()
        return upright @ rotations, weights[kept], upright @ (PLACE_UNIT * place) if len(place) else place

    def _placed(self, view: View, rotation: np.ndarray, place: np.ndarray) -> Pose:
        bundle, focal = self._bundle, view.focal_px / view.size_px
        in_view = view.camera_from_view.rotation.T @ rotation
        if len(place):
            centre = bundle.diameter_m * np.array([*place[:2], focal]) / np.exp(place[2])
        else:
            centre = centre_from_box(
                (bundle.main_body - bundle.centre) @ in_view.T, 1 / (CROP_MARGIN * focal)
            )
        return view.camera_from_view @ Pose(in_view, centre - in_view @ bundle.centre)

    def _hypothesis(self, prediction: RegressionPrediction, pose: Pose, scatter_rad: float) -> Hypothesis:
        bundle, config = self._bundle, self._config
        sigmas = (
            config.sigma_across * bundle.diameter_m,
            config.sigma_range,
            np.hypot(config.sigma_rad, scatter_rad),
        )
        covariance = line_of_sight_covariance(pose, bundle.centre, *sigmas)
        return Hypothesis(pose, covariance, prediction.score(pose), config.searches)


def mixture_components(channels: int, size: int) -> int:
    """How many answers of this size a head gives. Several are followed by their logits, and one is not."""
    return max(channels // (size + 1), 1)


def split_output(output: Array, quaternions: bool) -> tuple[Array, Array, Array]:
    """Outputs (n, c) as places (n, 3), answers (n, k, 4 or 6) and logits (n, k). What it lacks is empty."""
    size, start = 4 if quaternions else 6, 3 * (output.shape[1] > 6)
    end = start + size * mixture_components(output.shape[1] - start, size)
    return output[:, :start], output[:, start:end].reshape(len(output), -1, size), output[:, end:]


def centre_from_box(offsets: np.ndarray, side: float) -> np.ndarray:
    """Where to put points (n, 3) so that their box is centred, with this longer side at unit depth."""
    centre = np.array([0, 0, np.ptp(offsets, axis=0).max() * max(1 / side, 1)])
    for _ in range(6):
        seen = offsets + centre
        box = box_around(seen[:, :2] / np.maximum(seen[:, 2:], 0.1 * centre[2]))
        centre = np.append(centre[:2] - box_centre(box) * centre[2], centre[2] * box_side(box) / side)
    return centre
