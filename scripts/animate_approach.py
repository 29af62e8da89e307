"""Make the README's picture: the estimator's overlay on a simulated approach, from 40 m to the port."""

from pathlib import Path

import typer
from PIL import Image

from satpose_ros import Estimator
from satpose_ros.evaluation.animation import write_animation
from satpose_ros.evaluation.overlay import draw_overlay
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_file import load_scenario

FLIGHT = {
    "duration_s": 120,
    "rate_hz": 3,
    "target": {"tumble_deg_s": 0.5},
    "chaser": {"dock": True, "start_distance_m": 40, "end_distance_m": 0.4, "sway_deg": 0.2},
    "cameras": [{"field_of_view_deg": 77, "noise": 1}],
}
SHOWN_EVERY, SIZE_PX = 6, (576, 360)


def main(output: Path = Path("docs/demo.gif"), seed: int = 0) -> None:
    estimator, scenario = Estimator(), load_scenario("approach", seed=seed, **FLIGHT)
    (sensor,), overlays = Rendezvous.of(scenario, estimator.bundle).cameras, []
    for index in range(scenario.frames_until(scenario.duration_s)):
        image = sensor.image(time_s := index / scenario.rate_hz)
        result = estimator.estimate(image, sensor.camera, time_s)
        if index % SHOWN_EVERY == 0:
            overlay = draw_overlay(image, sensor.camera, result, estimator.bundle.edges)
            overlays.append(Image.fromarray(overlay).resize(SIZE_PX))
    write_animation(output, overlays)


if __name__ == "__main__":
    typer.run(main)
