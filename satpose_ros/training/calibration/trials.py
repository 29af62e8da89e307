"""The estimator's evidence on frames with ground truth."""

from dataclasses import dataclass

import numpy as np

from satpose_ros.estimation.config import Config, MirrorConfig
from satpose_ros.estimation.covariance import calibration_covariance
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.evidence import Evidence
from satpose_ros.estimation.results import best_guess
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import Bundle

# No pose is right for a frame of another object.
_NOWHERE = Pose(np.eye(3), np.array([0, 0, -1.0]))


@dataclass(frozen=True, eq=False)
class Trial:
    """One frame. If it has a best guess, it has `evidence`, and that guess's covariance in three parts.

    The parts are from the image and the mesh, as the bundle scaled them, and from the camera's calibration.
    """

    outcome: Outcome
    evidence: Evidence | None = None
    covariances: np.ndarray | None = None


def trial_estimator(bundle: Bundle, config: Config | None = None) -> Estimator:
    """Labelled frames are known not to be mirrored."""
    return Estimator(bundle, "cpu", config=(config or Config())._replace(mirror=MirrorConfig(max_views=0)))


def run_trial(
    estimator: Estimator, image: np.ndarray, camera: Camera, truth: Pose | None, rendered: bool = True
) -> Trial:
    """A `rendered` frame has an exact calibration and size, so it gets no allowance for their errors."""
    outcome = try_frame(estimator, image, camera, truth or _NOWHERE)
    if (guess := best_guess(outcome.result)) is None:
        return Trial(outcome)
    guess, centre = guess.on_its_branch(), guess.pose.apply(estimator.bundle.centre)
    fixed = calibration_covariance(guess.pose, centre, estimator.settings, Config().covariance)
    parts = (
        guess.covariance - guess.persistent_covariance,
        guess.persistent_covariance - fixed,
        fixed * (not rendered),
    )
    return Trial(outcome, estimator.trace.evidence, np.array(parts))
