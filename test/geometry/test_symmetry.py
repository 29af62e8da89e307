import numpy as np
import pytest

from satpose_ros import Estimate, Pose
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.geometry.symmetry import CONTINUOUS, Symmetry, SymmetryAxis

PIVOT = (0.3, -0.2, 0.5)
FLIP = SymmetryAxis((1, 0, 0), PIVOT, 2, "exact")
GROUPS = {
    "half turn": [FLIP],
    "prism": [SymmetryAxis((0, 0, 1), PIVOT, 4, "exact"), FLIP],
    "cylinder": [SymmetryAxis((0, 0, 1), PIVOT, CONTINUOUS, "exact"), FLIP],
}


@pytest.fixture(params=GROUPS)
def symmetry(request):
    return Symmetry(GROUPS[request.param])


def poses(count):
    rng = np.random.default_rng(0)
    return [Pose(random_rotation(rng), rng.normal(size=3) + np.array([0, 0, 9])) for _ in range(count)]


def test_look_alikes_share_one_canonical_pose(symmetry):
    for pose in poses(10):
        first = symmetry.canonical(pose)
        for motion in symmetry.branches:
            assert symmetry.canonical(pose @ motion).step_to(first) == pytest.approx(0, abs=2e-3)


def test_the_nearest_look_alike_undoes_any_branch(symmetry):
    for pose in poses(5):
        for motion in symmetry.branches:
            assert symmetry.nearest(pose @ motion, pose.rotation).step_to(pose) == pytest.approx(0, abs=1e-6)


def test_an_ambiguous_covariance_covers_every_branch_in_both_frames(symmetry):
    for pose in poses(5):
        narrow = Estimate(pose, 1e-6 * np.eye(6), 1e-7 * np.eye(6), np.zeros(3))
        wide = narrow.among([pose @ motion for motion in symmetry.branches[1:]])
        inverse, covariance = wide.inverted()
        for other in wide.look_alikes:
            assert squared_distance(pose.step_to(other), wide.covariance) < REGION_95
            assert squared_distance(inverse.step_to(other.inverse()), covariance) < REGION_95
        assert wide.on_its_branch().covariance == pytest.approx(narrow.covariance, abs=1e-12)


def test_the_covariance_stays_narrow_across_the_axis():
    pose, turn = poses(1)[0], Symmetry([FLIP]).branches[1]
    wide = Estimate(pose, 1e-6 * np.eye(6), np.zeros((6, 6)), np.zeros(3)).among([pose @ turn])
    in_body = np.diag(pose.rotation.T @ wide.covariance[3:, 3:] @ pose.rotation)
    # A half turn magnifies an error across it by π / 2.
    across = 1e-6 * (1 + np.pi**2 / 4)
    assert in_body == pytest.approx([np.pi**2 / 2, across, across], rel=1e-3)


def test_turns_that_no_solid_has_together_are_refused():
    with pytest.raises(ValueError, match="no solid"):
        Symmetry(
            [SymmetryAxis((0, 0, 1), PIVOT, 5, "declared"), SymmetryAxis((1, 0, 0), PIVOT, 3, "declared")]
        )


def test_a_widened_covariance_holds_a_noisy_truth_on_every_branch():
    symmetry, rng = Symmetry([SymmetryAxis((0, 0, 1), (0, 0, 0), 4, "exact")]), np.random.default_rng(0)
    pose, sigmas = Pose(random_rotation(rng), np.array([0, 0, 5.0])), np.array([1, 1, 9, 8, 1, 1]) * 1e-3
    narrow = Estimate(pose, np.diag(sigmas**2), np.zeros((6, 6)), np.zeros(3))
    wide = narrow.among([pose @ motion for motion in symmetry.branches[1:]]).covariance
    for motion in symmetry.branches:
        truths = [pose.moved(rng.normal(0, sigmas)) @ motion for _ in range(100)]
        assert np.mean([squared_distance(pose.step_to(one), wide) < REGION_95 for one in truths]) > 0.93
