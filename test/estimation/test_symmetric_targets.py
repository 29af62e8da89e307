"""Tango's own networks, with a half turn added to its manifest."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from checks import assert_found, with_half_turn
from satpose_ros import Estimate, Estimator, Pose, Prior
from satpose_ros.estimation.config import TrackConfig
from satpose_ros.estimation.symmetry import BranchKeeper
from satpose_ros.geometry.symmetry import Symmetry, SymmetryAxis


def test_an_exact_symmetry_is_reported_and_the_initial_pose_picks_the_branch(bundle_copy, frames, camera):
    estimator, (image, truth) = Estimator(with_half_turn(bundle_copy, "exact"), "cpu"), frames[0]
    for wanted in (truth @ motion for motion in estimator.bundle.symmetry.branches):
        estimator.reset(wanted.moved(np.array([1, 1, 1, 0.5, 0.3, 0])))
        assert_found(result := estimator.estimate(image, camera, 0.0), wanted)
        assert result.ambiguous
        assert not isinstance(estimator.estimate(0 * image, camera, 1.0), Estimate)
        assert_found(estimator.estimate(image, camera, 9.0), wanted)


def test_a_prior_picks_the_branch_and_leaves_it_ambiguous(bundle_copy, frames, camera):
    estimator, (image, truth) = Estimator(with_half_turn(bundle_copy, "exact"), "cpu"), frames[0]
    for wanted in (truth @ motion for motion in estimator.bundle.symmetry.branches):
        assert_found(
            result := estimator.estimate(image, camera, prior=Prior(wanted, 0.01 * np.eye(6))), wanted
        )
        assert result.ambiguous


def test_a_branch_that_a_prior_chose_is_kept_when_the_prior_stops(bundle_copy, frames, camera):
    estimator, image = Estimator(with_half_turn(bundle_copy, "exact"), "cpu"), frames[0][0]
    other = estimator.estimate(image, camera, 0.0).look_alikes[0]
    assert_found(estimator.estimate(image, camera, 0.1, Prior(other, 0.01 * np.eye(6))), other)
    assert_found(estimator.estimate(image, camera, 0.2), other)


def test_small_differences_overrule_a_declared_symmetry(bundle_copy, frames, camera):
    estimator = Estimator(with_half_turn(bundle_copy, "declared"), "cpu")
    for image, truth in frames:
        estimator.reset(truth @ estimator.bundle.symmetry.branches[1])
        assert_found(result := estimator.estimate(image, camera), truth)
        assert not result.ambiguous


def test_a_near_symmetry_never_makes_a_pose_ambiguous(bundle_copy, frames, camera):
    result = Estimator(with_half_turn(bundle_copy, "near"), "cpu").estimate(frames[0][0], camera)
    assert_found(result, frames[0][1])
    assert not result.ambiguous


@pytest.mark.parametrize("wrong_s", [(), (1.0, 1.1, 1.2, 2.5)])
def test_a_spin_keeps_its_branch_through_wrong_poses_and_a_gap_of_several_branches(wrong_s):
    symmetry, rng = Symmetry([SymmetryAxis((0, 0, 1), (0, 0, 0), 4, "exact")]), np.random.default_rng(0)
    keeper, offsets = BranchKeeper(symmetry, TrackConfig()), []
    for time_s in [*np.arange(0, 3, 0.1), *np.arange(13, 15, 0.1)]:
        truth = Pose(Rotation.from_rotvec([0, 0, 0.35 * time_s]).as_matrix(), np.array([0, 0, 9.0]))
        seen = (truth @ symmetry.branches[rng.integers(4)]).moved(rng.normal(0, 0.003, 6))
        wrong = round(time_s, 1) in wrong_s
        seen = seen.moved(wrong * np.array([0, 0, 0, 2, 2, 0]))
        kept = keeper.keep(Estimate(seen, np.eye(6), np.eye(6), np.zeros(3)), symmetry.branches, time_s)
        offsets += [truth.inverse() @ kept.pose] * (not wrong)
    assert max(offsets[0].angle_to(offset) for offset in offsets) < 0.05


@pytest.mark.parametrize("scale", [0.1, 3])
def test_a_mock_up_has_the_same_attitude_at_a_range_to_scale(bundle, estimator, frames, camera, scale):
    full = estimator.estimate(frames[0][0], camera)
    mock_up = Estimator(bundle, "cpu", scale).estimate(frames[0][0], camera)
    assert_found(mock_up, Pose(full.pose.rotation, scale * full.pose.position), 0.1, 0.1)
    expected = np.diag(full.covariance) * np.repeat([scale**2, 1], 3)
    assert np.diag(mock_up.covariance) == pytest.approx(expected, rel=0.3)
