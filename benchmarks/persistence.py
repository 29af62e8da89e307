"""The share of the squared error that is left after averaging a run of poses of one imperfect spacecraft."""

import numpy as np
import typer

from satpose_ros import Camera, Estimate, Estimator
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround

FRAMES = 10


def main(spacecraft: int = 30) -> None:
    estimator, camera, mesh = Estimator(), Camera.pinhole(960, 600, 1500), tango()
    tolerance_m = estimator.bundle.manifest.mesh_tolerance_m
    for turned_deg in (10, 180):
        left, whole, stated, posed = np.zeros(2), np.zeros(2), [], 0
        for seed in range(spacecraft):
            path = FlyAround(
                5, 5500, np.radians(turned_deg) / FRAMES, random_rotation(np.random.default_rng(seed))
            )
            flight, errors = Flight(mesh, camera, tolerance_m, False, seed), []
            for time_s in range(FRAMES):
                image, truth = flight.frame(path, time_s)
                if isinstance(result := estimator.estimate(image, camera, time_s), Estimate):
                    errors.append(result.pose.step_to(truth).reshape(2, 3))
                    stated.append(
                        [result.evidence[f"persistent_{name}"] for name in ("position", "attitude")]
                    )
            if errors:
                left += len(errors) * np.square(np.mean(errors, axis=0)).sum(axis=1)
                whole += np.square(errors).sum(axis=(0, 2))
                posed += len(errors)
        print(
            f"Turning {turned_deg}° in {FRAMES} frames, with {posed} poses from {spacecraft * FRAMES} frames"
        )
        print(f"  left of position and attitude: {(left / whole).round(2)}")
        print(f"  the estimator's own median persistent shares: {np.median(stated, axis=0).round(2)}")


if __name__ == "__main__":
    typer.run(main)
