"""The filter on poses whose errors persist: its consistency, and a coast through eclipse.

The case `rendered` takes its poses from the estimator, and the others make them with no images.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import typer

from satpose_ros import Estimate, Estimator
from satpose_ros.navigation.consistency import Consistency, errors_and_sigmas
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.synthetic import Scenario, SyntheticFlight
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_file import load_scenario

WATCHED_S, ECLIPSE_S, SETTLING_S, IMU_HZ = 300, 60, 10, 50
STILL = Scenario(WATCHED_S + ECLIPSE_S)
MOVING = replace(STILL, orbit_rate=0.0011, thrust=0.005, sway_rad=0.1)
# Each case's flight, whether the filter has the IMU, and whether the poses state their persistent covariance.
CASES = {
    "orbit": (MOVING, True, True),
    "plain": (MOVING, True, False),
    "still": (STILL, False, True),
    "blind": (MOVING, False, True),
}


def fly(case: str, bundle: Bundle, seed: int, rate_hz: int) -> np.ndarray:
    """Errors and sigmas (seconds, 2, 12), half way between two poses."""
    scenario, has_imu, stated = CASES[case]
    flight = SyntheticFlight(scenario, bundle.centre, seed)
    settings = FilterSettings(max_coast_s=ECLIPSE_S + 1, orbit_rate=scenario.orbit_rate * has_imu)
    navigator, readings, rows = Navigator(bundle, settings), flight.imu(IMU_HZ).reshape(-1, IMU_HZ, 7), []
    for second in range(WATCHED_S + ECLIPSE_S):
        for time_s, *reading in readings[second].tolist() if has_imu else ():
            navigator.add_imu(time_s, reading[:3], reading[3:])
        navigator.add_attitude(second, flight.orbit_from_chaser(second))
        for time_s in second + np.arange(rate_hz * (second < WATCHED_S)) / rate_hz:
            measured = flight.measurement(time_s)
            navigator.add(measured if stated else replace(measured, persistent_covariance=None))
        now_s = second + 1 - 0.5 / rate_hz
        solution = navigator.solution_at(now_s)
        if second >= SETTLING_S:
            assert solution, f"no solution at {now_s} s"
            rows.append(errors_and_sigmas(solution, flight.pose(now_s), flight.twist(now_s)))
    return np.array(rows)


def fly_rendered(bundle: Bundle, seed: int, rate_hz: int) -> np.ndarray:
    """The scenario `eclipse`, drawn out. Errors and sigmas (seconds, 2, 12), at the frames."""
    camera = {"width": 640, "height": 400}
    scenario = load_scenario("eclipse", seed=seed, duration_s=STILL.duration_s, eclipses=[], cameras=[camera])
    flight, estimator = Rendezvous.of(scenario, bundle), Estimator(bundle, "cpu")
    navigator, (view,) = Navigator(bundle, FilterSettings(max_coast_s=ECLIPSE_S + 1)), flight.cameras
    rows, posed = [], 0
    for second in range(1, WATCHED_S + ECLIPSE_S + 1):
        for time_s, *reading in flight.imu(second - 1, second).tolist():
            navigator.add_imu(time_s, reading[:3], reading[3:])
        for time_s in second - np.arange(rate_hz * (second <= WATCHED_S))[::-1] / rate_hz:
            result = estimator.estimate(view.image(time_s), view.camera, time_s, navigator.prior(time_s))
            navigator.add_result(time_s, result)
            posed += isinstance(result, Estimate)
        if second > SETTLING_S:
            solution = navigator.solution_at(second)
            assert solution, f"no solution at {second} s"
            rows.append(errors_and_sigmas(solution, view.truth(second), flight.motion.twist(second)))
    print(f"seed {seed}: {posed} of {WATCHED_S * rate_hz} frames got a pose", flush=True)
    return np.array(rows)


def main(seeds: int = 10, rate_hz: int = 2, cases: str = ",".join([*CASES, "rendered"])) -> None:
    bundle = Bundle.load()
    for case in cases.split(","):
        started_s = time.process_time()
        flown = fly_rendered if case == "rendered" else partial(fly, case)
        runs = np.array([flown(bundle, seed, rate_hz) for seed in range(seeds)])
        print(f"\n{case}, {seeds} seeds ({time.process_time() - started_s:.0f} s of CPU)")
        print(f"Watching. {Consistency.of(runs[:, :-ECLIPSE_S])}")
        print(f"In eclipse. {Consistency.of(runs[:, -ECLIPSE_S:])}")
        degrees, metres = (np.linalg.norm(runs[:, -1, 0, k : k + 3], axis=1) for k in (3, 0))
        print(
            f"At its end: median {np.degrees(np.median(degrees)):.2f}° and {np.median(metres):.2f} m,",
            end=" ",
        )
        print(f"worst {np.degrees(degrees.max()):.2f}° and {metres.max():.2f} m")


if __name__ == "__main__":
    typer.run(main)
