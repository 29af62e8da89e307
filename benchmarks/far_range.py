"""Bearings to a distant Tango among stars: how many are right, how many wrong, and whether σ is honest."""

import time
from dataclasses import replace

import numpy as np
import typer

from satpose_ros import Estimator, Rejection, Status
from satpose_ros.estimation.far_range.bearings import FarRange
from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.geometry.pose import unit
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.scenarios.star_field import FarScenario, far_frames

SETTLING_FRAMES, RIGHT_PX, WRONG_SIGMAS = 12, 1.5, 5
SCENARIOS = {
    "pointed": FarScenario(),
    "inertial": FarScenario(star_drift_px=0, roll_px=0, target_drift_px=1.5),
    "slow": FarScenario(star_drift_px=0.5, roll_px=0.1),
    "fast": FarScenario(star_drift_px=12, roll_px=4, target_drift_px=2, jitter_px=2),
    "earth": FarScenario(earth=0.3),
    "12px": FarScenario(size_px=(12, 12)),
    "crescent": FarScenario(size_px=(12, 12), max_phase_deg=150, fill=0),
    "30px": FarScenario(size_px=(30, 30)),
    "receding": FarScenario(size_px=(80, 3)),
    "approaching": FarScenario(size_px=(3, 80)),
}
NOTHING = Rejection(Status.NO_TARGET, "the networks did not run")


def main(
    scenarios: str = ",".join(SCENARIOS),
    seeds: int = 10,
    frames: int = 40,
    width: int = 1920,
    target: bool = True,
    networks: bool = True,
) -> None:
    """Without `networks`, the far range runs alone, and the time is its own."""
    bundle, camera = Bundle.load("tango"), Camera.pinhole(width, width * 5 // 8, speed_camera().focal_px)
    estimator, far_range = Estimator(bundle, "cpu") if networks else None, FarRange(bundle, FarRangeConfig())
    mesh = read_mesh(bundle.folder / MESH)[0]
    renderer = Renderer(mesh, shadow_px=256) if target else None
    print("scenario     bearing  ≤1.5 px  wrong  RMS px  σ px  in 95% region  CPU ms")
    for name in scenarios.split(","):
        rows, costs_s = [], []
        for seed in range(seeds):
            if renderer:
                tolerance_m = bundle.manifest.mesh_tolerance_m
                renderer.reshape(perturbed_vertices(mesh, tolerance_m, np.random.default_rng(seed)))
            scenario = replace(SCENARIOS[name], frames=frames)
            for index, (time_s, image, truth) in enumerate(far_frames(renderer, camera, scenario, seed)):
                started_s = time.process_time()
                if estimator:
                    result = estimator.estimate(image, camera, time_s)
                else:
                    result = far_range(Frame(image, camera, time_s), NOTHING, None)
                costs_s.append(time.process_time() - started_s)
                error = np.nan if result.bearing is None else np.inf
                if truth and result.bearing is not None:
                    error = float(np.linalg.norm(result.bearing - unit(truth.apply(bundle.centre))))
                rows.append(
                    (index, camera.focal_px * error, camera.focal_px * (result.bearing_sigma_rad or 0))
                )
        print(f"{name:12} {_figures(*np.array(rows).T)} {1e3 * np.median(costs_s):7.1f}", flush=True)


def _figures(index: np.ndarray, error_px: np.ndarray, sigma_px: np.ndarray) -> str:
    """Shares are of the frames after the first twelve. The RMS error and σ are along one axis."""
    settled, given = error_px[index >= SETTLING_FRAMES], ~np.isnan(error_px)
    wrong = np.sum(error_px > np.maximum(WRONG_SIGMAS * sigma_px, RIGHT_PX))
    counts = f"{np.mean(~np.isnan(settled)):7.1%} {np.mean(settled <= RIGHT_PX):8.1%} {wrong:6}"
    if not given.any():
        return counts + " " * 29
    error_px, sigma_px = error_px[given], sigma_px[given]
    rms_px, covered = np.sqrt(np.mean(error_px**2) / 2), np.mean(error_px < 2.448 * sigma_px)
    return f"{counts} {rms_px:7.2f} {sigma_px.mean():5.2f} {covered:14.1%}"


if __name__ == "__main__":
    typer.run(main)
