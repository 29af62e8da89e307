"""A tracked tumble of a bundle's target: how many frames get a pose, and whether the attitude ever flips."""

import json

import numpy as np
import typer

from satpose_ros import Estimate, Estimator
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.evaluation.outcomes import outcome_of
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.runtime.bundle import MESH
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround

RATE_HZ, SPIN_DEG_S, FLIP_DEG = 5, 15, 30


def main(model: str, frames: int = 300, seed: int = 0, diameters: float = 8) -> None:
    estimator, camera = Estimator(model, "cpu"), speed_camera()
    start = random_rotation(np.random.default_rng(seed))
    path = FlyAround(diameters * estimator.bundle.diameter_m, 90, np.radians(SPIN_DEG_S), start)
    flight = Flight(read_mesh(estimator.bundle.folder / MESH)[0], camera, 0, True, seed)
    outcomes, offsets, covered = [], [], []
    for time_s in np.arange(frames) / RATE_HZ:
        image, truth = flight.frame(path, time_s)
        result = estimator.estimate(image, camera, time_s)
        outcomes.append(outcome_of(estimator, result, camera, truth))
        if isinstance(result, Estimate):
            offsets.append(truth.inverse() @ result.pose)
            covered.append(squared_distance(result.pose.step_to(truth), result.covariance) <= REGION_95)
    flips = sum(np.degrees(offsets[k].angle_to(offsets[k - 1])) > FLIP_DEG for k in range(1, len(offsets)))
    extra = {"flips": int(flips), "published_covariance_holds_truth": float(np.mean(covered))}
    print(json.dumps(pose_figures(outcomes) | extra, indent=1))


if __name__ == "__main__":
    typer.run(main)
