"""The first paper's protocol: its grid of views, its 1:1:18 split and its nine metrics."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, best_guess
from satpose_ros.evaluation.tables import table
from satpose_ros.experiments.closed_set import Entrant, narrowed, stored, trained
from satpose_ros.formats.atomic import replacing
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.view_angles import (
    angle_errors,
    angles_to_rotation,
    off_corner_deg,
    rotation_to_angles,
)
from satpose_ros.simulation.meshes.look_alikes import LOOK_ALIKES
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.scenarios.scenes import Scene, draw
from satpose_ros.training.workers import Report, cores, run_jobs

CAMERA = Camera.pinhole(256, 256, 720)
SHARE_OF_GRID = 20
STAGES = ("before refinement", "after refinement", "after, crediting symmetry")
_RANGE_RADII = 6
_SUN = unit(np.array([-0.3, -0.4, -1]))
# The rest of the validation share would only be rendered and left: calibration has no time for it.
_VALIDATION_USED = 400

Figures = dict[str, list[float]]


def view_grid() -> np.ndarray:
    """Yaw, pitch and roll (56656, 3): a view every 3° and one at each pole, each at eight rolls."""
    views = [(yaw, pitch) for pitch in range(-87, 90, 3) for yaw in range(-177, 181, 3)] + [(0, -90), (0, 90)]
    return np.array([(*view, roll) for view in views for roll in range(0, 360, 45)], float)


def split_grid(within_deg: float = 180) -> list[np.ndarray]:
    """Training, validation and test views, each in a random order."""
    grid = np.random.default_rng(0).permutation(view_grid())
    parts = np.split(grid, len(grid) // SHARE_OF_GRID * np.array([1, 2]))
    return [part[[off_corner_deg(angles_to_rotation(view)) <= within_deg for view in part]] for part in parts]


def run(
    folder: Path, target: str, entrant: Entrant, test_views: int, within_deg: float
) -> dict[str, Figures]:
    """For each stage, the three figures of each angle."""
    folder, mesh = folder / narrowed(target, within_deg), LOOK_ALIKES[target][0]()
    result = folder / f"{entrant}_{test_views}.json"
    if not result.exists():
        training, validation, test = split_grid(within_deg)
        sets = [
            stored(folder / name, CAMERA, frames(mesh, views))
            for name, views in (("training", training), ("validation", validation[:_VALIDATION_USED]))
        ]
        command = [f"views --target {target}", *entrant.options(within_deg)]
        command += ["--detector BUNDLE"] * bool(entrant.detector)
        model = trained(folder, mesh, entrant, sets[0], sets[1], command)
        jobs = [partial(_errors, model, target, test[n : test_views : cores()]) for n in range(cores())]
        rows = [row for part in run_jobs("testing", jobs) for row in part]
        errors, accepted = np.array([errors for errors, _ in rows]), np.mean([ok for _, ok in rows])
        figures = {
            stage: nine_metrics(one[:, :3])
            | {"attitude_median_deg": [np.median(one[:, 3])], "accepted": [accepted]}
            for stage, one in zip(STAGES, errors.swapaxes(0, 1), strict=True)
        }
        with replacing(result) as draft:
            draft.write_text(json.dumps(figures))
    return json.loads(result.read_text())


def frames(mesh: Mesh, views: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Pose]]:
    """At one range, on black, with the light fixed to the camera."""
    renderer, black = Renderer(mesh), np.zeros((CAMERA.height, CAMERA.width), np.float32)
    range_m = _RANGE_RADII * np.linalg.norm(mesh.vertices, axis=1).max()
    for angles in views:
        pose = Pose(angles_to_rotation(angles), np.array([0, 0, range_m]))
        scene = Scene(pose, nominal_appearance(mesh, _SUN), black, Sensor(blur_px=0.4, noise=0), fill=0.15)
        yield draw(renderer, CAMERA, scene, np.random.default_rng(0), samples=2), pose


def nine_metrics(errors_deg: np.ndarray) -> Figures:
    """Over rows (n, 3) of yaw, pitch and roll errors. One that is not a number does not count."""
    counts = np.isfinite(errors_deg).sum(axis=0)
    figures = {f"under_{limit}_deg": (errors_deg < limit).sum(axis=0) / counts for limit in (1, 5)}
    figures["mae_deg"] = np.nanmean(errors_deg, axis=0)
    return {name: values.tolist() for name, values in figures.items()}


def results_table(results: Mapping[str, Mapping[str, Figures]]) -> str:
    columns = {"accepted": "{:.1%}", "under_1_deg": "{:.3f}", "under_5_deg": "{:.3f}", "mae_deg": "{:.2f}"}
    columns["attitude_median_deg"] = "{:.2f}"
    rows = []
    for stage in STAGES:
        groups = {name: [stages[stage]] for name, stages in results.items()}
        groups |= {"mean": [stages[stage] for stages in results.values()]} if len(results) > 1 else {}
        for name, group in groups.items():
            means = {key: np.mean([one[key] for one in group], axis=0) for key in columns}
            rows.append([name, stage, *(" / ".join(map(columns[key].format, means[key])) for key in columns)])
    return table(
        [
            [
                "Look-alike",
                "Stage",
                "Accepted",
                "Under 1° (yaw / pitch / roll)",
                "Under 5°",
                "MAE",
                "Median attitude error",
            ],
            *rows,
        ]
    )


def _errors(
    model: Path, target: str, views: np.ndarray, report: Report
) -> list[tuple[list[np.ndarray], bool]]:
    """Each stage's errors in the three angles and in all, and whether the view was accepted.

    Every view counts. One without even a guess is scored as if all three angles were zero.
    """
    build, turns = LOOK_ALIKES[target]
    estimator, credit, rows = Estimator(model, "cpu"), Symmetry(turns), []
    for angles, (image, truth) in zip(views, frames(build(), views), strict=True):
        result = estimator.estimate(image, CAMERA)
        guess, blind = best_guess(result), Pose(angles_to_rotation(np.zeros(3)), truth.position)
        rough = estimator.trace.rough_pose or blind
        refined = guess.pose if guess else rough
        poses = rough, refined, credit.nearest(refined, truth.rotation)
        errors = [
            np.append(angle_errors(rotation_to_angles(one.rotation), angles), np.degrees(one.angle_to(truth)))
            for one in poses
        ]
        rows.append((errors, isinstance(result, Estimate)))
        report(len(rows) / len(views))
    return rows
