import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from satpose_ros.evaluation.filter_metrics import FilterScore, filter_errors
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry, SymmetryAxis
from satpose_ros.navigation.solution import Solution

HALF_TURN = Pose(np.diag([-1.0, -1, 1]), np.zeros(3))


def truth(time_s):
    """It drifts along x at 0.1 m/s, and rolls about x at 0.2 rad/s."""
    return Pose(Rotation.from_rotvec([0.2 * time_s, 0, 0]).as_matrix(), np.array([0.1 * time_s, 0, 5]))


def solution(pose, twist, alternatives=()):
    covariance, nothing = 0.01**2 * np.eye(6), np.zeros(3)
    return Solution(
        2.0, pose, covariance, alternatives, np.array(twist), covariance, nothing, np.eye(3), nothing, nothing
    )


def test_a_wrong_velocity_counts_against_the_velocity_alone():
    score = FilterScore()
    for speed in (0.1, 0.1, 0.1, 0.15):
        one = solution(truth(2.01), [speed, 0, 0, 0.201, 0, 0])
        score.add(one, filter_errors(one, truth, Pose.identity(), None))
    score.add(None, None)
    figures = score.figures()
    assert (figures["frames"], figures["solutions"], figures["within_3_sigma"]) == (5, 4, 0.75)
    assert figures["velocity"]["rms_m_s"] == pytest.approx(0.025)
    assert figures["angular_velocity"]["within_3_sigma"] == 1


def test_a_symmetric_target_is_scored_on_its_own_branch_and_in_the_output_frame():
    mounting = Pose.from_numbers([1, 2, 3, 0.5, 0.5, 0.5, 0.5])
    turned = solution(mounting @ truth(2) @ HALF_TURN, [-0.1, 0, 0, -0.2, 0, 0], (mounting @ truth(2),))
    symmetry = Symmetry([SymmetryAxis(axis=(0, 0, 1), point_m=(0, 0, 0), order=2, kind="exact")])
    errors, sigmas = filter_errors(turned, truth, mounting, symmetry)
    assert np.abs(errors).max() < 1e-9
    assert sigmas == pytest.approx([0.01] * 12)
