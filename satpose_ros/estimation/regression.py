"""Steps 2 to 4 with the papers' networks, which answer with a pose rather than with matches."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.estimation.proposals import Proposal, Proposer
from satpose_ros.estimation.results import Frame
from satpose_ros.estimation.solving import Candidate
from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.covariance import rotate_covariance, shift_covariance
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.view_angles import angles_to_rotation
from satpose_ros.geometry.virtual_camera import Crop, View
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.engine import Engine
from satpose_ros.runtime.features import CROP_MARGIN

# A place is the centre's offset from the middle of the crop, and the log of the diameter, both in
# sides of the crop. The network gives it in this unit.
PLACE_UNIT = 0.2
# Looks that are this far apart have mostly stopped agreeing.
_AGREEING_RAD = np.radians(25)
# Such a network answers for anything in the crop. Its word is worth this much: the edges must do the rest.
_MAX_AGREEMENT = 0.45
# All four looks can be wrong alike, so they rule no pose out.
_LEAST_CLOSENESS = 0.2
_SIGMA_RAD, _SIGMA_ACROSS, _SIGMA_RANGE = np.radians(3.5), 0.012, 0.025
_MAX_CANDIDATES = 4


@dataclass(frozen=True, eq=False)
class Looks(Proposal):
    """`poses` are the network's answers, one for each quarter turn of the crop."""

    poses: list[Pose]


class RegressionProposer(Proposer[Looks]):
    def __init__(self, engine: Engine, bundle: Bundle) -> None:
        super().__init__(bundle)
        self._engine, self._centre, self._diameter_m = engine, bundle.centre, bundle.diameter_m

    def propose(self, frame: Frame, view: View) -> Looks:
        """The mean of the looks that agree best, then those that stand apart from it."""
        crop = frame.crop(view)
        poses = [self._look(crop, turns) for turns in range(4)]
        middle = max(poses, key=lambda pose: self._closeness(poses, pose).sum())
        poses = [self._symmetry.nearest(pose, middle.rotation) for pose in poses]
        weights = self._closeness(poses, middle)
        rotation = Rotation.from_matrix([pose.rotation for pose in poses]).mean(weights).as_matrix()
        centre = np.average([pose.apply(self._centre) for pose in poses], axis=0, weights=weights)
        starts = [Pose(rotation, centre - rotation @ self._centre)]
        for pose in poses:
            if all(pose.angle_to(start) > 2 * _SIGMA_RAD for start in starts):
                starts.append(pose)
        looks = Looks([], poses)
        candidates = [
            self.reconsider(looks, self._candidate(view, start)) for start in starts[:_MAX_CANDIDATES]
        ]
        return replace(looks, candidates=candidates)

    def reconsider(self, proposal: Looks, candidate: Candidate) -> Candidate:
        closeness = self._closeness(proposal.poses, candidate.pose).mean()
        closeness = max(closeness, _LEAST_CLOSENESS)
        return replace(candidate, agreement=_MAX_AGREEMENT * float(np.sqrt(closeness)))

    def hedged(self, proposal: Looks, candidate: Candidate) -> float:
        """Nothing: every pose gets the least closeness, and a few look-alikes would add up to certainty."""
        return 0.0

    def _closeness(self, poses: list[Pose], pose: Pose) -> np.ndarray:
        angles = np.array([self._symmetry.angle_between(one, pose) for one in poses])
        return np.exp(-((angles / _AGREEING_RAD) ** 2))

    def _look(self, crop: Crop, turns: int) -> Pose:
        output, view = self._engine(*crop.turned(turns))[0].ravel().astype(float), crop.view
        focal = view.camera.focal_px / view.camera.width
        if len(output) == 6:
            rotation = angles_to_rotation(np.degrees(np.arctan2(output[3:], output[:3])))
            centre = centre_from_box((self._main_body - self._centre) @ rotation.T, 1 / (CROP_MARGIN * focal))
        else:
            rotation, (x, y, log_size) = Rotation.from_quat(output[3:]).as_matrix(), PLACE_UNIT * output[:3]
            centre = self._diameter_m * np.array([x, y, focal]) / np.exp(log_size)
        upright = Pose(Rotation.from_euler("z", 90 * turns, degrees=True).as_matrix(), np.zeros(3))
        return view.camera_from_view @ upright @ Pose(rotation, centre - rotation @ self._centre)

    def _candidate(self, view: View, pose: Pose) -> Candidate:
        centre = pose.apply(self._centre)
        sigmas = [
            *[_SIGMA_ACROSS * self._diameter_m] * 2,
            _SIGMA_RANGE * np.linalg.norm(centre),
            *[_SIGMA_RAD] * 3,
        ]
        about_centre = rotate_covariance(view.camera_from_view.rotation, np.diag(np.square(sigmas)))
        return Candidate(pose, shift_covariance(pose.position - centre, about_centre), 0, 1, searches=3)


def centre_from_box(offsets: np.ndarray, side: float) -> np.ndarray:
    """Where to put points (n, 3) so that their box is centred, with this longer side at unit depth."""
    centre = np.array([0, 0, np.ptp(offsets, axis=0).max() * max(1 / side, 1)])
    for _ in range(6):
        seen = offsets + centre
        box = box_around(seen[:, :2] / np.maximum(seen[:, 2:], 0.1 * centre[2]))
        centre = np.append(centre[:2] - box_centre(box) * centre[2], centre[2] * box_side(box) / side)
    return centre
