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
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.hard import HardSet
from satpose_ros.simulation.scenarios.standard import STANDARD_RANGE_M, standard_range_m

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


def hard_frames(bundle: Bundle, close: bool = False) -> HardSet:
    """Renders to fit and test the shared confidence model on. The `close` ones are 1.5 to 3 m from Tango."""
    mesh, tolerance_m = read_mesh(bundle.folder / MESH)[0], bundle.manifest.mesh_tolerance_m
    if not close:
        return HardSet(mesh, tolerance_m, 11)
    near_m, far_m = np.array([1.5, 3]) * standard_range_m(mesh.vertices)[0] / STANDARD_RANGE_M[0]
    shares = {
        "other_objects": 0,
        "wrong_mesh": 0,
        "other_materials": 0.3,
        "occluded": 0.2,
        "dim": 0.2,
        "burnt_out": 0,
    }
    return HardSet(mesh, tolerance_m, 12, (near_m, far_m), (Camera.pinhole(960, 600, 1500),), **shares)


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
