"""What the filter does with measurements and readings that are wrong."""

from dataclasses import replace

import numpy as np
import pytest

from checks import assert_pose_near
from satpose_ros import Pose
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.symmetry import CONTINUOUS, SymmetryAxis
from satpose_ros.navigation.measurements import BearingMeasurement, PoseMeasurement
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.settings import FilterSettings

SIGMAS = np.array([0.01, 0.01, 0.05, 0.01, 0.01, 0.01])
COVARIANCE, FORTY_DEG = np.diag(SIGMAS**2), np.array([0, 0, 0, 0.7, 0, 0])


def truth(time_s):
    return Pose(np.eye(3), np.array([0.2, 0, 8])).moved(time_s * np.array([0, 0.01, -0.02, 0.1, -0.2, 0.1]))


def seen(time_s, error=0.0, **fields):
    noise = np.random.default_rng(round(1000 * time_s)).normal(0, 0.3 * SIGMAS)
    return PoseMeasurement(time_s, truth(time_s).moved(noise + error), COVARIANCE, **fields)


def watch(navigator, start_s, count, error=0.0, **fields):
    return [navigator.add(seen(start_s + k / 10, error, **fields)) for k in range(count)]


def assert_covers(navigator, time_s, pose):
    solution = navigator.solution_at(time_s)
    assert squared_distance(solution.pose.step_to(pose), solution.covariance) < 2 * REGION_95


@pytest.fixture
def settled(bundle):
    """It has watched until 2.9 s."""
    navigator = Navigator(bundle)
    assert watch(navigator, 0, 30) == ["pending", "started", *["used"] * 28]
    return navigator


@pytest.mark.parametrize(("gap_s", "wrong"), [(10, 1), (10, 3), (2, 1), (40, 1)])
def test_after_a_gap_the_good_poses_win(settled, gap_s, wrong):
    watch(settled, 3 + gap_s, wrong, FORTY_DEG)
    if wrong == 1 and gap_s < 15:
        assert_covers(settled, 3 + gap_s, truth(3 + gap_s))
    good_s = 3 + gap_s + wrong / 10
    watch(settled, good_s, 3)
    assert_pose_near(settled.solution_at(good_s + 0.21).pose, truth(good_s + 0.21), 1.5, 1.5)


@pytest.mark.parametrize(("track_id", "needed"), [(None, 10), (7, 5)])
def test_outliers_are_gated_but_a_lasting_change_wins(settled, track_id, needed):
    verdicts = watch(settled, 3, needed - 1, FORTY_DEG, track_id=track_id)
    assert verdicts == ["gated"] * (needed - 1)
    now_s = 2.9 + needed / 10
    assert_pose_near(settled.solution_at(now_s).pose, truth(now_s))
    assert_covers(settled, now_s, truth(now_s).moved(FORTY_DEG))
    assert watch(settled, now_s, 2, FORTY_DEG, track_id=track_id) == ["restarted", "used"]


def test_a_slow_cameras_poses_are_all_used_and_a_wrong_one_does_not_last(bundle):
    def swaying(time_s, error=0.0):
        return seen(time_s, error + np.array([0, 0, 0, 0, 0.3 * np.sin(0.35 * time_s), 0]))

    navigator = Navigator(bundle)
    assert [navigator.add(swaying(3.0 * k)) for k in range(12)][3:] == ["used"] * 9
    navigator.add(swaying(36.0, FORTY_DEG))
    for time_s in (39.0, 42.0, 45.0):
        navigator.add(swaying(time_s))
    assert_pose_near(navigator.solution_at(45).pose, swaying(45.0).pose)


def test_a_new_track_that_agrees_goes_on_without_a_pause(settled):
    assert [settled.add(seen(3 + k / 10, track_id=k)) for k in range(3)] == ["used"] * 3


def test_a_frozen_camera_is_never_believed(settled, bundle):
    stuck = seen(2.9)
    assert {settled.add(replace(stuck, time_s=3 + k / 2)) for k in range(20)} == {"frozen"}
    assert_pose_near(settled.solution_at(12.5).pose, truth(12.5), 10, 5)
    assert {settled.add(replace(stuck, time_s=13 + k / 2)) for k in range(20)} == {"frozen"}
    assert settled.solution_at(23) is None
    watch(settled, 23, 3)
    assert_pose_near(settled.solution_at(23.3).pose, truth(23.3))


@pytest.mark.parametrize(("settings", "repeated"), [({"allow_repeats": True}, False), ({}, True)])
def test_a_noise_free_scene_may_stop(bundle, settings, repeated):
    navigator = Navigator(bundle, FilterSettings(**settings))
    watch(navigator, 0, 20)
    for k in range(30):
        navigator.add(replace(seen(1.9), time_s=2 + k / 10, repeated=repeated))
    assert_pose_near(navigator.solution_at(5).pose, truth(1.9))


def test_time_that_jumps_needs_two_poses_and_nonsense_changes_nothing(settled):
    before = settled.filter
    assert settled.add(seen(2.9)) == "stale"
    lopsided = COVARIANCE + np.triu(np.ones((6, 6)), 1)
    for covariance in (0 * COVARIANCE, np.nan * COVARIANCE, -COVARIANCE, 1e200 * COVARIANCE, lopsided):
        assert settled.add(replace(seen(3), covariance=covariance)) == "invalid"
    for position in (np.zeros(3), np.full(3, 1e200)):
        assert settled.add(replace(seen(3), pose=Pose(np.eye(3), position))) == "invalid"
    for bearing, sigma_rad in ((np.zeros(3), 0.01), (np.full(3, 1e200), 0.01), (np.eye(3)[2], 0.0)):
        assert settled.add(BearingMeasurement(3, bearing, sigma_rad)) == "invalid"
    assert settled.add(replace(seen(2.95), time_s=1e9)) == "pending"
    assert settled.filter is before
    assert watch(settled, 3, 2) == ["used", "used"]
    assert watch(settled, 0, 3) == ["pending", "started", "used"]
    assert_covers(settled, 0.3, truth(0.3))


@pytest.mark.parametrize("gravity", [9.81, 1.0])
def test_gravity_and_impossible_readings_are_left_out(bundle, gravity):
    navigator = Navigator(bundle)
    for k in range(1, 100):
        assert navigator.add_imu(k / 10, (0, 0, 0), (0, 1e200 if k == 50 else gravity, 0))
        assert not any(
            navigator.add_imu(k / 10 + 0.05, (rate, 0, 0)) for rate in (1e200, np.nan, -np.inf, 100)
        )
    assert set(watch(navigator, 0.1, 40)[2:]) == {"used"}
    assert navigator.feels_gravity
    assert_pose_near(navigator.solution_at(7).pose, truth(7), 3, 3)


def test_a_strong_thruster_is_not_taken_for_gravity(bundle):
    navigator, still = Navigator(bundle), truth(0)
    for k in range(1, 51):
        navigator.add_imu(k / 10, (0, 0, 0), (0, 0, 1.0 * (k > 30)))
    for k in range(1, 31):
        navigator.add(PoseMeasurement(k / 10, still, COVARIANCE))
    assert not navigator.feels_gravity
    assert navigator.solution_at(5).pose.position == pytest.approx(still.position - [0, 0, 2], abs=0.01)


@pytest.mark.parametrize("order", [4, CONTINUOUS])
def test_ambiguous_poses_give_one_branch_at_full_precision(bundle, settled, order):
    axis = SymmetryAxis((0, 0, 1), (0.1, 0, 0), order, "exact")
    symmetric = replace(bundle, manifest=bundle.manifest.model_copy(update={"symmetry": [axis]}))
    navigator, rng = Navigator(symmetric), np.random.default_rng(0)

    def ambiguous(time_s, share, **fields):
        pose = seen(time_s).pose @ axis.by(np.array([share]))[0]
        pose, *others = (pose @ motion for motion in symmetric.symmetry.branches)
        return replace(seen(time_s, **fields), pose=pose, look_alikes=tuple(others))

    shares = [0, *(rng.integers(order or 1000, size=29) / (order or 1000))]
    assert {navigator.add(ambiguous(k / 10, one)) for k, one in enumerate(shares)} == {
        "pending",
        "started",
        "used",
    }
    solution, plain = navigator.solution_at(3), settled.solution_at(3)
    assert np.degrees(symmetric.symmetry.angle_between(solution.pose, truth(3))) < 0.8
    assert np.trace(solution.branch_covariance) < 2 * np.trace(plain.covariance)
    assert navigator.ambiguous
    assert_covers(navigator, 3, truth(3) @ axis.by(np.array([0.25]))[0])
    assert (solution.twist_covariance[5, 5] >= 1) == (order == CONTINUOUS)

    chosen = ambiguous(3.1, 0.5, sets_branch=True)
    assert [navigator.add(one) for one in (chosen, ambiguous(3.2, 0))] == ["pending", "started"]
    assert_pose_near(navigator.solution_at(3.2).pose, chosen.pose, 5, 2)
