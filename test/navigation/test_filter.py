"""The filter's models, against flights that were integrated by other equations."""

from dataclasses import replace

import numpy as np
import pytest

from checks import assert_pose_near
from satpose_ros import Pose
from satpose_ros.geometry.covariance import squared_distance
from satpose_ros.geometry.pose import unit
from satpose_ros.navigation.consistency import Consistency, errors_and_sigmas
from satpose_ros.navigation.dynamics import propagated
from satpose_ros.navigation.imu import ImuBuffer
from satpose_ros.navigation.measurements import BearingMeasurement, InitialGuess, PoseMeasurement
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.state import ATTITUDE, CORE, ORBIT_ATTITUDE, matrix_to_rotvec
from satpose_ros.navigation.synthetic import Scenario, SyntheticFlight

MOVING = Scenario(30, tumble_deg_s=10, thrust=0.01, sway_rad=0.1)


def with_imu(bundle, flight, rate_hz=20, **settings):
    navigator = Navigator(bundle, FilterSettings(**settings))
    for time_s, *reading in flight.imu(rate_hz).tolist():
        navigator.add_imu(time_s, reading[:3], reading[3:])
    return navigator


def exact(flight, time_s, sigma=0.002):
    return PoseMeasurement(time_s, flight.pose(time_s), sigma**2 * np.eye(6), np.zeros((6, 6)))


def test_it_learns_a_tumble_and_coasts_through_a_minute_of_eclipse(bundle):
    flight = SyntheticFlight(Scenario(360, thrust=0.005, sway_rad=0.1), bundle.centre, 11)
    navigator = Navigator(bundle, FilterSettings(max_coast_s=61.0))
    for time_s, *reading in flight.imu(10).tolist():
        navigator.add_imu(time_s, reading[:3], reading[3:])
        if time_s <= 300 and time_s % 1 == 0:
            navigator.add(flight.measurement(time_s))
    solution = navigator.solution_at(360)
    assert np.degrees(solution.pose.angle_to(flight.pose(360))) < 5
    errors, sigmas = errors_and_sigmas(solution, flight.pose(360), flight.twist(360))
    assert (np.abs(errors) < 3 * sigmas).all()
    assert np.abs(flight.inertia - np.eye(3)).max() > 0.15
    assert solution.inertia == pytest.approx(flight.inertia, abs=0.04)
    assert solution.accelerometer_bias == pytest.approx(flight.accelerometer_bias, abs=0.001)
    assert navigator.solution_at(361.5) is None


def test_it_finds_the_centre_of_mass(bundle):
    flight, navigator = SyntheticFlight(Scenario(40, tumble_deg_s=25), bundle.centre, 0), Navigator(bundle)
    for time_s in np.arange(0.5, 40, 0.5):
        navigator.add(exact(flight, time_s))
    assert np.linalg.norm(flight.centre_of_mass - bundle.centre) > 0.03
    assert navigator.solution_at(40).centre_of_mass == pytest.approx(flight.centre_of_mass, abs=0.005)


@pytest.mark.parametrize("has_imu", [True, False])
def test_its_sigmas_match_errors_that_persist(bundle, has_imu):
    rows = []
    for seed in range(4):
        flight = SyntheticFlight(MOVING, bundle.centre, seed)
        navigator = with_imu(bundle, flight) if has_imu else Navigator(bundle)
        for time_s in np.arange(0.5, 25, 0.5):
            navigator.add(flight.measurement(time_s))
            if time_s > 5 and time_s % 1 == 0:
                rows.append(
                    errors_and_sigmas(
                        navigator.solution_at(time_s), flight.pose(time_s), flight.twist(time_s)
                    )
                )
    consistency = Consistency.of(np.array(rows))
    assert consistency.within_3_sigma > 0.93
    assert ((consistency.sigma_over_error > 0.6) & (consistency.sigma_over_error < 3)).all()


def test_flickering_covariances_do_not_seem_to_reveal_the_persistent_error(bundle):
    rng, navigator, truth = (
        np.random.default_rng(0),
        Navigator(bundle),
        Pose(np.eye(3), np.array([0, 0, 6.0])),
    )
    sigmas = np.array([0.01, 0.01, 0.05, 0.01, 0.01, 0.01])
    for time_s in np.arange(0, 15, 0.1):
        stated = np.diag((sigmas * np.exp(rng.normal(0, 0.3, 6))) ** 2)
        navigator.add(
            PoseMeasurement(time_s, truth.moved(sigmas * rng.normal(1.5, 0.2, 6)), stated, 0.9 * stated)
        )
    errors, stated = errors_and_sigmas(navigator.solution_at(15), truth, np.zeros(6))
    assert np.abs(errors / stated).max() < 2.5


def test_an_orbit_rate_bends_the_coast_and_the_attitude_shows_the_gyros_bias(bundle):
    flight = SyntheticFlight(Scenario(90, range_m=40, orbit_rate=0.005), bundle.centre, 1)
    misses_m = []
    for orbit_rate in (0.0, 0.005):
        navigator = with_imu(
            bundle, flight, 5, orbit_rate=orbit_rate, max_coast_s=60.0, use_acceleration=False
        )
        for time_s in range(90):
            navigator.add_attitude(time_s, flight.orbit_from_chaser(time_s))
        for time_s in range(1, 41):
            navigator.add(exact(flight, time_s, 0.01))
        solution = navigator.solution_at(89)
        misses_m.append(np.linalg.norm(solution.pose.position - flight.pose(89).position))
    assert misses_m[1] < 0.2 < 1 < misses_m[0]
    assert solution.gyro_bias == pytest.approx(flight.gyro_bias, abs=5e-5)


def test_bearings_alone_hold_the_direction_and_a_star_is_gated(bundle):
    flight = SyntheticFlight(replace(MOVING, duration_s=40), bundle.centre, 2)
    navigator = Navigator(bundle)

    def bearing(pose):
        return unit(pose.apply(bundle.centre))

    assert navigator.add(BearingMeasurement(0, bearing(flight.pose(0)), 0.001)) == "pending"
    for time_s in np.arange(0.5, 5, 0.5):
        navigator.add(exact(flight, time_s))
    for time_s in np.arange(5, 25, 0.5):
        assert navigator.add(BearingMeasurement(time_s, bearing(flight.pose(time_s)), 0.001)) == "used"
    for wrong in (bearing(flight.pose(25)) + np.array([0.3, 0, 0]), -bearing(flight.pose(25))):
        assert navigator.add(BearingMeasurement(24.6 + wrong[2] / 100, unit(wrong), 0.001)) == "gated"
    solution = navigator.solution_at(24.5)
    assert bearing(solution.pose) == pytest.approx(bearing(flight.pose(24.5)), abs=0.002)
    assert solution.covariance[2, 2] > 100 * 0.002**2


def far_flight(bundle, seed):
    """A chaser 600 m out that thrusts, with a fine gyro, and a guess that is 2σ too far and to one side."""
    flight = SyntheticFlight(Scenario(62, range_m=600, thrust=0.05), bundle.centre, seed)
    navigator = Navigator(bundle, FilterSettings(gyro_bias_sigma=0.0, gyro_noise=1e-6))
    for time_s, *reading in flight.imu(10).tolist():
        navigator.add_imu(time_s, (0, 0, 0), reading[3:])
    sigmas, pose = np.array([15, 15, 60, 0.5, 0.5, 0.5]), flight.pose(1)
    position = pose.apply(bundle.centre) + sigmas[:3] * [2, -1, 2]
    guess = InitialGuess(1, position, np.zeros(3), np.diag(sigmas**2))
    assert navigator.add(guess) == "started"
    return flight, navigator, guess


@pytest.mark.parametrize("seed", range(2))
def test_from_a_guess_bearings_show_the_range_as_far_as_the_thrust_allows(bundle, seed):
    flight, navigator, guess = far_flight(bundle, seed)
    rng, sigmas_m = np.random.default_rng(seed), []
    for time_s in range(2, 60):
        middle = flight.pose(time_s).apply(bundle.centre)
        assert navigator.add(BearingMeasurement(time_s, unit(rng.normal(middle, 0.05)), 2e-4)) == "used"
        solution = navigator.solution_at(time_s)
        error = solution.pose.apply(bundle.centre) - middle
        assert squared_distance(error, solution.covariance[:3, :3]) < 14
        sigmas_m.append(solution.covariance[2, 2] ** 0.5)
    assert sigmas_m[-1] < 30 < 50 < sigmas_m[2]
    assert not solution.knows_attitude and solution.covariance.diagonal()[3:].min() > 1
    assert navigator.add(replace(guess, time_s=59.5)) == "needless"


def test_bearings_win_against_a_guess_that_was_too_sure(bundle):
    flight, navigator, guess = far_flight(bundle, 0)
    navigator.add(replace(guess, time_s=1.5, covariance=guess.covariance * np.diag([0.01, 0.01, 1, 1, 1, 1])))
    verdicts = [
        navigator.add(BearingMeasurement(time_s, unit(flight.pose(time_s).apply(bundle.centre)), 2e-4))
        for time_s in range(2, 12)
    ]
    assert (set(verdicts[:3]), set(verdicts[-4:])) == ({"gated"}, {"used"})


def test_the_first_poses_add_the_body_to_what_a_guess_knew_and_overrule_a_wrong_one(bundle):
    flight = SyntheticFlight(Scenario(5, range_m=30), bundle.centre, 6)
    middle, covariance = flight.pose(0).apply(bundle.centre), np.diag([1, 1, 1, 1e-4, 1e-4, 1e-4])
    for off_m, verdicts in ((0.5, ["pending", "used"]), (20, ["gated", "restarted"])):
        navigator = with_imu(bundle, flight, gyro_noise=0.0)
        assert navigator.add(InitialGuess(0, middle, np.zeros(3), 0 * covariance)) == "invalid"
        navigator.add(InitialGuess(0.2, middle + off_m, np.zeros(3), covariance))
        assert navigator.add(InitialGuess(0.3, middle, np.zeros(3), covariance, "camera")) == "foreign"
        assert navigator.add(exact(flight, 0.5, 0.01)) == verdicts[0]
        assert not navigator.solution_at(0.5).knows_attitude
        assert navigator.add(exact(flight, 1, 0.01)) == verdicts[1]
        assert_pose_near(navigator.solution_at(1).pose, flight.pose(1), 0.5, 0.2)


def test_a_run_of_doubtful_poses_that_err_together_is_not_taken_for_motion(bundle):
    flight, navigator = SyntheticFlight(Scenario(7, tumble_deg_s=15), bundle.centre, 7), Navigator(bundle)
    of_mesh, rng, worst = 0.005**2 * np.eye(6), np.random.default_rng(0), 0
    for k in range(1, 70):
        # For a second they drift off by three of their own sigmas.
        sigma, drift = (0.03, 0.009 * (k - 50)) if 50 < k <= 60 else (0.004, 0)
        pose = flight.pose(k / 10).moved(rng.normal([0, 0, 0, drift, 0, 0], 0.004))
        navigator.add(PoseMeasurement(k / 10, pose, of_mesh + sigma**2 * np.eye(6), of_mesh))
        if k > 50:
            worst = max(worst, navigator.solution_at(k / 10).pose.angle_to(flight.pose(k / 10)))
    assert worst < 0.015


def test_two_mounted_cameras_give_the_same_in_any_order(bundle):
    flight = SyntheticFlight(MOVING, bundle.centre, 3)
    mountings = {
        name: Pose.identity().moved(side * np.array([0.4, 0.1, 0, 0, -0.1, 1]))
        for name, side in (("a", 1), ("b", -1))
    }
    settings = {"output_frame": "base", "camera_frames": ["a", "b"]}
    settings["camera_mountings"] = mountings["a"].numbers + mountings["b"].numbers
    in_order, late = (Navigator(bundle, FilterSettings(**settings)) for _ in range(2))
    measurements = [flight.measurement(k / 10, mountings[name], name) for k, name in enumerate("ab" * 15)]
    for measured in measurements:
        in_order.add(measured)
    for measured in sorted(measurements, key=lambda one: one.time_s + 0.35 * (one.frame_id == "b")):
        late.add(measured)
    assert late.solution_at(3).pose.step_to(in_order.solution_at(3).pose) == pytest.approx(0, abs=1e-9)
    assert_pose_near(late.solution_at(3).pose, flight.pose(3), 3, 3)
    assert late.add(replace(measurements[-1], time_s=3.1, frame_id="c")) == "foreign"


def test_an_imu_off_the_frames_origin_feels_the_turn_without_moving_the_target(bundle):
    """The chaser spins about its camera, beside a still target."""
    arm, rate, start = np.array([1.0, 0, 0]), 0.3, Pose(np.eye(3), np.array([0, 0, 5.0]))
    navigator = Navigator(bundle, FilterSettings(imu_position=arm.tolist(), accelerometer_bias_sigma=0.0))

    def truth(time_s):
        return Pose.identity().moved(np.array([0, 0, 0, 0, 0, -rate * time_s])) @ start

    for k in range(1, 15001):
        navigator.add_imu(k / 1000, (0, 0, rate), -(rate**2) * arm)
    for time_s in np.arange(0.5, 5, 0.25):
        navigator.add(PoseMeasurement(time_s, truth(time_s), 1e-6 * np.eye(6)))
    solution = navigator.solution_at(14)
    assert_pose_near(solution.pose, truth(14), 0.2, 0.5)
    assert solution.twist == pytest.approx([0, 0, 0, 0, 0, -rate], abs=0.003)


def test_the_twist_stays_the_poses_rate_when_the_imu_comes_and_goes(bundle):
    flight, navigator = SyntheticFlight(MOVING, bundle.centre, 4), Navigator(bundle)
    for time_s, *reading in flight.imu(10)[:150].tolist():
        if 5 < time_s < 10:
            navigator.add_imu(time_s, reading[:3], reading[3:])
        verdict = navigator.add(exact(flight, time_s, 0.0005))
        if time_s > 2:
            assert verdict == "used"
            assert navigator.solution_at(time_s).twist == pytest.approx(flight.twist(time_s), abs=0.02)


def test_the_covariance_is_carried_by_the_steps_own_jacobian(bundle):
    flight, settings = SyntheticFlight(MOVING, bundle.centre, 5), FilterSettings()
    navigator, imu = with_imu(bundle, flight), ImuBuffer(settings)
    for time_s in np.arange(0.5, 10, 0.5):
        navigator.add(exact(flight, time_s))
    for time_s, *reading in flight.imu(20).tolist():
        imu.add(time_s, reading[:3], reading[3:], 0)
    state, rng = navigator.filter.state, np.random.default_rng(0)
    for index in range(CORE):
        step = np.zeros_like(state.values)
        step[:, index] = 1e-6 * rng.uniform(0.5, 1)
        start = replace(state, sensitivity=step[..., None])
        end, other = (
            propagated(one, 0.2, imu.increment(10, 10.2), 0.05, settings)
            for one in (start, start.moved(step))
        )
        change = other.values - end.values
        change[:, ATTITUDE] = matrix_to_rotvec(other.attitude @ end.attitude.swapaxes(1, 2))
        change[:, ORBIT_ATTITUDE] = matrix_to_rotvec(other.orbit_attitude @ end.orbit_attitude.swapaxes(1, 2))
        assert end.sensitivity[..., 0] == pytest.approx(change, abs=0.004 * np.abs(change).max())
