"""The papers' networks as a `PoseNetwork`. They answer with a pose rather than with correspondences."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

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
from satpose_ros.geometry.virtual_camera import Crop
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.engine import Engine
from satpose_ros.runtime.features import CROP_MARGIN

# A place is the centre's offset from the middle of the crop, and the log of the diameter, both in
# sides of the crop. The network gives it in this unit.
PLACE_UNIT = 0.2


@dataclass(frozen=True, eq=False)
class RegressionPrediction(Prediction):
    """`answers` are the network's, one for each quarter turn of the crop."""

    answers: list[Pose]
    symmetry: Symmetry
    config: RegressionConfig

    def closeness(self, pose: Pose) -> np.ndarray:
        angles = np.array([self.symmetry.angle_between(one, pose) for one in self.answers])
        return np.exp(-((angles / self.config.agreeing_rad) ** 2))

    def score(self, pose: Pose) -> Score:
        least = self.config.min_score
        return Score(least + (1 - least) * float(self.closeness(pose).mean()), 1.0)


class RegressionNetwork(PoseNetwork):
    def __init__(self, engine: Engine, bundle: Bundle, config: Config) -> None:
        self._engine, self._bundle, self._config = engine, bundle, config.regression

    def predict(self, frame: Frame, region: Region, budget: Budget) -> RegressionPrediction:
        """The mean of the answers that agree best, then those that stand apart from it."""
        bundle, crop = self._bundle, frame.crop(region.view(frame.camera, self._bundle))
        budget.forward_passes -= 4
        answers = [self._forward(crop, quarters) for quarters in range(4)]
        prediction = RegressionPrediction([], answers, bundle.symmetry, self._config)
        middle = max(answers, key=lambda pose: prediction.closeness(pose).sum())
        answers = [bundle.symmetry.nearest(pose, middle.rotation) for pose in answers]
        weights = prediction.closeness(middle)
        rotation = Rotation.from_matrix([pose.rotation for pose in answers]).mean(weights).as_matrix()
        centre = np.average([pose.apply(bundle.centre) for pose in answers], axis=0, weights=weights)
        starts = [Pose(rotation, centre - rotation @ bundle.centre)]
        for pose in answers:
            if all(pose.angle_to(start) > 2 * self._config.sigma_rad for start in starts):
                starts.append(pose)
        return replace(
            prediction, hypotheses=[self._hypothesis(one, prediction.score(one)) for one in starts]
        )

    def _forward(self, crop: Crop, quarters: int) -> Pose:
        output, view, bundle = (
            self._engine(*crop.turned(quarters))[0].ravel().astype(float),
            crop.view,
            self._bundle,
        )
        focal = view.focal_px / view.size_px
        if len(output) == 6:
            rotation = angles_to_rotation(np.degrees(np.arctan2(output[3:], output[:3])))
            centre = centre_from_box(
                (bundle.main_body - bundle.centre) @ rotation.T, 1 / (CROP_MARGIN * focal)
            )
        else:
            rotation, (x, y, log_size) = Rotation.from_quat(output[3:]).as_matrix(), PLACE_UNIT * output[:3]
            centre = bundle.diameter_m * np.array([x, y, focal]) / np.exp(log_size)
        upright = Pose(Rotation.from_euler("z", 90 * quarters, degrees=True).as_matrix(), np.zeros(3))
        return view.camera_from_view @ upright @ Pose(rotation, centre - rotation @ bundle.centre)

    def _hypothesis(self, pose: Pose, score: Score) -> Hypothesis:
        bundle, config = self._bundle, self._config
        sigmas = config.sigma_across * bundle.diameter_m, config.sigma_range, config.sigma_rad
        return Hypothesis(
            pose, line_of_sight_covariance(pose, bundle.centre, *sigmas), score, config.searches
        )


def centre_from_box(offsets: np.ndarray, side: float) -> np.ndarray:
    """Where to put points (n, 3) so that their box is centred, with this longer side at unit depth."""
    centre = np.array([0, 0, np.ptp(offsets, axis=0).max() * max(1 / side, 1)])
    for _ in range(6):
        seen = offsets + centre
        box = box_around(seen[:, :2] / np.maximum(seen[:, 2:], 0.1 * centre[2]))
        centre = np.append(centre[:2] - box_centre(box) * centre[2], centre[2] * box_side(box) / side)
    return centre
