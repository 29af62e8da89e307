"""One frame's result, set against its truth."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from satpose_ros.estimation.confidence_model import RIGHT_RAD, RIGHT_SHARE_OF_RANGE
from satpose_ros.estimation.detection import Detection
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, Result, best_guess
from satpose_ros.geometry.boxes import box_around
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class Outcome:
    """Errors are those of the best guess. Without one they are π and 1.

    An ambiguous estimate is held to whichever symmetry-equivalent true pose it has allowed for.
    A frame that the detector never saw has no `detections`.
    """

    result: Result
    truth: Pose
    true_box: np.ndarray = field(default_factory=lambda: np.zeros(4))
    detections: list[Detection] | None = None

    @property
    def accepted(self) -> bool:
        return isinstance(self.result, Estimate)

    @cached_property
    def error(self) -> np.ndarray | None:
        """(δt, δθ), as the covariance describes it."""
        guess = best_guess(self.result)
        return None if guess is None else guess.pose.step_to(self.truth)

    @property
    def attitude_error_rad(self) -> float:
        return np.pi if self.error is None else float(np.linalg.norm(self.error[3:]))

    @property
    def position_error(self) -> float:
        """As a share of the range."""
        return 1.0 if self.error is None else float(np.linalg.norm(self.error[:3])) / self.truth.range_m

    @property
    def score(self) -> float:
        """SPEED's."""
        return self.attitude_error_rad + self.position_error

    @property
    def near_truth(self) -> bool:
        return bool(self.attitude_error_rad <= RIGHT_RAD and self.position_error <= RIGHT_SHARE_OF_RANGE)


def try_frame(estimator: Estimator, image: np.ndarray, camera: Camera, truth: Pose) -> Outcome:
    """Estimate from a cold start. The truth is never shown to the estimator."""
    return outcome_of(estimator, estimator.estimate(image, camera), camera, truth)


def outcome_of(estimator: Estimator, result: Result, camera: Camera, truth: Pose) -> Outcome:
    """For the estimator's latest result."""
    body = camera.to_optical(truth).apply(estimator.bundle.main_body)
    true_box = box_around(camera.project(camera.rays_in_view(body)))
    if isinstance(result, Estimate) and result.ambiguous:
        allowed_rad = min(truth.angle_to(pose) for pose in (result.pose, *result.look_alikes))
        nearest = estimator.bundle.symmetry.nearest(truth, result.pose.rotation)
        truth = nearest if allowed_rad < nearest.angle_to(result.pose) + RIGHT_RAD else truth
    return Outcome(result, truth, true_box, estimator.trace.detections)
