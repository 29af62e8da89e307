import numpy as np
import pytest

from satpose_ros import Estimate, Pose
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.runtime.manifest import CovarianceScale, Limits
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.scenes import empty_frame
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.training.calibration.fitting import fit_covariance_scale, fit_gate


def test_known_factors_are_recovered():
    rng, truth, outcomes = np.random.default_rng(0), Pose(np.eye(3), np.array([0, 0, 10.0])), []
    for _ in range(1500):
        image, mesh = (np.diag(1e-6 * np.exp(rng.normal(0, 1.5, 6))) for _ in range(2))
        error = rng.multivariate_normal(np.zeros(6), 4 * image + 1.5 * mesh)
        outcomes.append(
            Outcome(Estimate(truth.moved(error), image + mesh, mesh, np.zeros(3)), truth, np.zeros(4), [])
        )
    scale = fit_covariance_scale(outcomes, CovarianceScale(image=1, mesh=2))
    assert (scale.image, scale.mesh) == pytest.approx((4, 3), rel=0.2)
    assert fit_covariance_scale(outcomes[:10], CovarianceScale()) is None


@pytest.mark.parametrize(("wrong_below", "expected"), [(0, 0.65), (0.72, 0.725)])
def test_the_gate_tightens_just_enough_to_shed_wrong_poses(wrong_below, expected):
    truth, outcomes = Pose(np.eye(3), np.array([0, 0, 10.0])), []
    for trust in np.linspace(0.65, 1, 100):
        pose = truth.moved(np.array([0, 0, 0, 0, 0, float(trust < wrong_below)]))
        estimate = Estimate(
            pose, np.eye(6), np.eye(6), np.zeros(3), {"trust": trust, "agreement": 0.9, "rival": 0}
        )
        outcomes.append(Outcome(estimate, truth, np.zeros(4), []))
    assert fit_gate(outcomes, Limits()) == Limits(min_trust=expected)


def test_the_shipped_covariance_holds_the_truth_on_a_perturbed_mesh(estimator, camera):
    frames = FrameSet(tango(), camera, 31, (3, 18), mesh_error_m=estimator.bundle.manifest.mesh_tolerance_m)
    figures = pose_figures(
        [try_frame(estimator, image, camera, truth) for image, truth in frames.frames(range(80))]
    )
    assert figures["right_share"] > 0.88
    assert figures["coverage_95"] > 0.85
    assert figures["attitude_sigma_median_deg"] < 3 * figures["attitude_median_deg"]


def test_earth_stars_and_glare_get_no_pose(estimator, camera):
    rng = np.random.default_rng(31)
    assert not any(
        isinstance(estimator.estimate(empty_frame(camera, rng), camera), Estimate) for _ in range(30)
    )


def test_other_spacecraft_get_no_pose(estimator, camera):
    rng = np.random.default_rng(31)
    for index in range(20):
        image, _ = next(FrameSet(random_decoy(rng), camera, 31, (4, 12)).frames([index]))
        assert not isinstance(estimator.estimate(image, camera), Estimate)
