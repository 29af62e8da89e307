import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.covariance import invert_covariance, rotate_covariance
from satpose_ros.geometry.pose import Pose, random_rotation, turn_z_toward, unit


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def random_pose(rng):
    return Pose(random_rotation(rng), rng.normal(size=3) + np.array([0, 0, 9]))


def test_quaternions_are_scipys_even_at_half_turns():
    half_turns = np.pi * np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0, -0.8]])
    for vector in [np.zeros(3), *half_turns, *np.random.default_rng(0).normal(0, 2, (50, 3))]:
        turn = Rotation.from_rotvec(vector)
        quaternion = Pose(turn.as_matrix(), np.zeros(3)).quaternion
        assert quaternion[3] >= 0
        assert np.outer(quaternion, quaternion) == pytest.approx(np.outer(*[turn.as_quat()] * 2), abs=1e-14)


def test_a_quaternion_is_hamilton_with_w_last():
    quarter_turn_about_z = Pose.from_quaternion([0, 0, 0.5**0.5, 0.5**0.5], [0, 0, 5])
    assert quarter_turn_about_z.apply(np.array([1.0, 0, 0])) == pytest.approx([0, 1, 5])


def test_poses_compose_and_invert(rng):
    a, b, points = random_pose(rng), random_pose(rng), rng.normal(size=(5, 3))
    assert (a @ b).apply(points) == pytest.approx(a.apply(b.apply(points)))
    assert a.inverse().apply(a.apply(points)) == pytest.approx(points)
    assert Pose.from_quaternion(a.quaternion, a.position).rotation == pytest.approx(a.rotation)


def test_errors_lie_in_the_parent_frame(rng):
    pose, step = random_pose(rng), rng.normal(0, 1e-5, 6)
    moved = pose.moved(step)
    assert moved.rotation - pose.rotation == pytest.approx(np.cross(step[3:], pose.rotation.T).T, abs=1e-8)
    assert pose.step_to(moved) == pytest.approx(step)


def test_z_turns_toward_any_direction(rng):
    for direction in (rng.normal(size=3), np.array([0, 0, -2.0])):
        turn = turn_z_toward(direction)
        assert turn[:, 2] == pytest.approx(unit(direction))
        assert np.linalg.det(turn) == pytest.approx(1)


def test_carried_covariances_match_the_spread_of_carried_samples(rng):
    pose, turn = random_pose(rng), Pose(random_rotation(rng), np.zeros(3))
    # These twelve steps have exactly the covariance below.
    root = rng.normal(0, 1e-5, (6, 6))
    samples, covariance = [pose.moved(step) for step in np.vstack([root, -root])], root.T @ root / 6
    inverted = np.array([pose.inverse().step_to(sample.inverse()) for sample in samples])
    turned = np.array([(turn @ pose).step_to(turn @ sample) for sample in samples])
    assert invert_covariance(pose, covariance) == pytest.approx(
        inverted.T @ inverted / 12, rel=1e-3, abs=1e-14
    )
    assert rotate_covariance(turn.rotation, covariance) == pytest.approx(
        turned.T @ turned / 12, rel=1e-3, abs=1e-14
    )
