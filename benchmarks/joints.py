"""Poses and joint angles of a bundle with joints, from a cold start, on a spacecraft that is off its mesh.

satpose train two-wing --joints examples/joints/two_wing.yaml --output two_wing
python benchmarks/joints.py two_wing
"""

import json
import time
from collections.abc import Iterable, Iterator

import numpy as np
import typer

from satpose_ros import Estimate, Estimator, Pose
from satpose_ros.estimation.config import Settings
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.evaluation.outcomes import try_frame
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.sets import FrameSet

GOOD_DEG, GROSS_DEG = 3, 10
POSE_FIGURES = ("frames", "accepted", "wrong", "attitude_median_deg")
Labelled = tuple[np.ndarray, Pose, dict[str, float]]


def frames(bundle: Bundle, seeds: int, count: int, range_m: tuple[float, float]) -> Iterator[Labelled]:
    mesh, tolerance_m = read_mesh(bundle.folder / MESH)[0], bundle.manifest.mesh_tolerance_m
    for seed in range(seeds):
        renders = FrameSet(mesh, speed_camera(), seed, range_m, mesh_error_m=tolerance_m)
        for index, (image, truth) in enumerate(renders.frames(range(count))):
            yield image, truth, renders.joint_angles_rad(index)


def figures(estimator: Estimator, labelled: Iterable[Labelled]) -> dict[str, object]:
    outcomes, rows, seconds = [], [], []
    for image, truth, angles_rad in labelled:
        started = time.process_time()
        outcomes.append(try_frame(estimator, image, speed_camera(), truth))
        seconds.append(time.process_time() - started)
        if isinstance(result := outcomes[-1].result, Estimate):
            for joint in estimator.bundle.manifest.joints:
                angle_rad, sigma_rad = result.joints[joint.name]
                error_rad = joint.apart_rad(angle_rad, angles_rad[joint.name])
                rows.append((*np.degrees([error_rad, sigma_rad]), joint.name in result.known_joints_rad))
    errors, sigmas, flags = np.reshape(rows, (-1, 3)).T
    known, of_poses = flags > 0, pose_figures(outcomes)
    return {name: of_poses[name] for name in POSE_FIGURES} | {
        "angles": len(errors),
        "angle_median_deg": float(np.median(errors)),
        "angles_within_3_deg": int((errors <= GOOD_DEG).sum()),
        "angles_within_3_sigma": int((errors <= 3 * sigmas).sum()),
        "angles_over_10_deg_and_3_sigma": int((errors > np.maximum(3 * sigmas, GROSS_DEG)).sum()),
        "in_joint_states": int(known.sum()),
        "in_joint_states_within_3_deg": int((errors[known] <= GOOD_DEG).sum()),
        "in_joint_states_worst_deg": float(errors[known].max(initial=0)),
        "median_cpu_ms": 1000 * float(np.median(seconds)),
    }


def main(
    model: str,
    seeds: int = 10,
    count: int = 30,
    range_m: tuple[float, float] = (15, 100),
    min_confidence: float = Settings().min_confidence,
) -> None:
    """`count` frames for each seed. At 15 m, `two-wing` nearly spans the frame."""
    estimator = Estimator(model, "cpu", min_confidence=min_confidence)
    print(json.dumps(figures(estimator, frames(estimator.bundle, seeds, count, range_m)), indent=1))


if __name__ == "__main__":
    typer.run(main)
