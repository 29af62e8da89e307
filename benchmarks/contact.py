"""Approaches to contact, each down another side of the target: how well the track holds at the end."""

from collections.abc import Iterator

import numpy as np
import typer

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate
from satpose_ros.evaluation.outcomes import Outcome, outcome_of
from satpose_ros.evaluation.tables import table
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_config import Scenario
from satpose_ros.simulation.targets.loading import load_target

# A lens's field of view in degrees, and the distance from the port at which its approach ends.
LENSES = {77: 0.3, 35: 0.8}
START_M, SCORED_M, DURATION_S, RATE_HZ = 4.0, 1.6, 20, 3
SIDES = np.vstack([np.eye(3), -np.eye(3)])[::-1]


def approach(
    model: str, lens_deg: int, seed: int, exact: bool
) -> Iterator[tuple[float, np.ndarray, Camera, Pose]]:
    """Each frame's time, image, camera and truth. The sun is within about 70° of the camera."""
    rng, end_m = np.random.default_rng([seed, lens_deg]), LENSES[lens_deg]
    chaser = {"dock": True, "start_distance_m": START_M, "end_distance_m": end_m}
    scenario = Scenario.model_validate(
        {
            "seed": seed,
            "duration_s": DURATION_S,
            "rate_hz": RATE_HZ,
            "sun": [*rng.uniform(0.3, 2.7) * unit(rng.normal(size=2)), -1],
            "target": {"tumble_deg_s": 0.5},
            "chaser": chaser | {"port_axis": (SIDES[seed % 6] + rng.normal(0, 0.15, 3)).tolist()},
            "cameras": [{"field_of_view_deg": lens_deg}],
        }
    )
    tolerance_m = 0 if exact else Bundle.load(model).manifest.mesh_tolerance_m
    (view,) = Rendezvous(scenario, load_target(model), tolerance_m).cameras
    for time_s in np.arange(scenario.frames_until(DURATION_S)) / RATE_HZ:
        yield time_s, view.image(time_s), view.camera, view.truth(time_s)


def is_scored(lens_deg: int, time_s: float) -> bool:
    end_m = LENSES[lens_deg]
    return bool(START_M * (end_m / START_M) ** (time_s / DURATION_S) <= SCORED_M)


def figures(outcomes: list[Outcome]) -> list[str]:
    accepted = [(one, one.result) for one in outcomes if isinstance(one.result, Estimate)]
    counts = [
        len(accepted),
        sum(
            squared_distance(pose.pose.step_to(one.truth), pose.covariance) < REGION_95
            for one, pose in accepted
        ),
        sum(one.attitude_error_rad < np.radians(2) and one.position_error < 0.02 for one, _ in accepted),
    ]
    wrong = sum(not one.near_truth for one, _ in accepted)
    return [str(len(outcomes)), *(f"{count / len(outcomes):.1%}" for count in counts), str(wrong)]


def main(model: str = "tango", first: int = 0, seeds: int = 10) -> None:
    rows = [["Lens", "Mesh", "Frames", "Accepted", "Inside the 95% region", "Within 2° and 2%", "Wrong"]]
    for lens_deg in LENSES:
        for exact in (False, True):
            outcomes = []
            for seed in range(first, first + seeds):
                estimator = Estimator(model, "cpu")
                for time_s, image, camera, truth in approach(model, lens_deg, seed, exact):
                    result = estimator.estimate(image, camera, time_s)
                    if is_scored(lens_deg, time_s):
                        outcomes.append(outcome_of(estimator, result, camera, truth))
            rows.append([f"{lens_deg}°", "Exact" if exact else "Off by its tolerance", *figures(outcomes)])
    print(table(rows))


if __name__ == "__main__":
    typer.run(main)
