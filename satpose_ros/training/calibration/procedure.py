"""A run's last stage: tune a bundle on held-out frames, score it on others, and write its card."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, cycle
from pathlib import Path

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Status
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import CARD, MESH, Bundle, write_manifest
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.training.calibration.card import model_card
from satpose_ros.training.calibration.fitting import MIN_FRAMES, fit_covariance_scale, fit_gate, fit_sizes
from satpose_ros.training.photos import Labelled, read_photo
from satpose_ros.training.workers import Report, cores, run_jobs

_SEED = 7001
_OWN = "own"

Shown = tuple[str, np.ndarray, Camera, Pose]


def calibrate(folder: Path, seconds: float, photos: Sequence[Labelled] = (), or_fail: bool = False) -> None:
    """Rewrite the manifest and the card. Where enough `photos` get a pose, they set the covariance's scale.

    With `or_fail`, too few frames change nothing.
    """
    bundle, started = Bundle.load(folder), time.time()
    tried = _try_sets(folder, "calibrating", started + 0.65 * seconds, photos)
    used, on = bundle.manifest.covariance_scale, _OWN
    if (scale := fit_covariance_scale(tried[on], used)) is None and not (photos and or_fail):
        scale = fit_covariance_scale(tried[on := "perturbed"], used)
    if scale is None and or_fail:
        got = f"{sum(one.accepted for one in tried[on])} of {len(tried[on])} frames"
        raise SatposeError(f"{folder}: {got} got a pose in that time, and calibration needs {MIN_FRAMES}")
    limits = fit_gate(tried["perturbed"], fit_sizes(tried["far"], tried["near"], bundle))
    manifest = bundle.manifest.model_copy(
        update={"covariance_scale": scale or used, "limits": fit_gate(tried[_OWN], limits)}
    )
    write_manifest(folder, manifest)
    scored = _try_sets(folder, "scoring", started + seconds - 1.5, photos)
    figures = {
        name: pose_figures(outcomes)
        | {"rival_share": np.mean([one.result.status == Status.RIVAL_POSES for one in outcomes])}
        for name, outcomes in scored.items()
    }
    basis = f"{len(tried[on]):,} {'labelled images' if on == _OWN else 'held-out renders'}" if scale else None
    (folder / CARD).write_text(model_card(folder, manifest, figures, basis), encoding="utf-8")


def _try_sets(
    folder: Path, stage: str, deadline: float, photos: Sequence[Labelled]
) -> dict[str, list[Outcome]]:
    jobs = [partial(_work, folder, stage, n, deadline, photos[n :: cores()]) for n in range(cores())]
    outcomes = defaultdict(list)
    for results in run_jobs(stage, jobs):
        for name, outcome in results:
            outcomes[name].append(outcome)
    return outcomes


def _work(
    folder: Path, stage: str, worker: int, deadline: float, photos: Sequence[Labelled], report: Report
) -> list[tuple[str, Outcome]]:
    bundle, started = Bundle.load(folder), time.time()
    size_m = bundle.diameter_m
    exact = FrameSet(read_mesh(folder / MESH)[0], speed_camera(), _SEED, (2.7 * size_m, 36 * size_m))
    perturbed = replace(exact, mesh_error_m=bundle.manifest.mesh_tolerance_m)
    sets = {"exact": exact, "perturbed": perturbed, "varied": replace(perturbed, style="varied")}
    turns = list(sets)
    if stage == "calibrating":
        far, near = (replace(perturbed, range_m=(a * size_m, b * size_m)) for a, b in ((45, 125), (0.8, 2.5)))
        sets, turns = {"perturbed": perturbed, "far": far, "near": near}, ["perturbed"] * 4 + ["far", "near"]
        any_size = bundle.manifest.limits.model_copy(update={"min_size_px": 1, "max_size_rad": np.pi})
        bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"limits": any_size}))
    first = (worker + 100 * (stage == "scoring")) * 10**6
    streams = {
        name: one.frames(count(first + slot, len(sets))) for slot, (name, one) in enumerate(sets.items())
    }

    def frames() -> Iterator[Shown]:
        own = iter(photos[index] for index in np.random.default_rng(0).permutation(len(photos)))
        for name in cycle(turns):
            image, truth = next(streams[name])
            yield name, image, exact.camera, truth
            for _, photo in zip(range(3), own, strict=False):
                yield _OWN, read_photo(photo), photo[1], photo[0].camera_from_target

    estimator, outcomes = Estimator(bundle, "cpu"), []
    for name, image, camera, truth in frames():
        outcomes.append((name, try_frame(estimator, image, camera, truth)))
        report((time.time() - started) / max(deadline - started, 1e-3))
        if time.time() > deadline:
            break
    return outcomes
