"""A run's last stage: calibrate a bundle on held-out frames, score it on others, and write its card."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, cycle
from pathlib import Path

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.confidence_model import ConfidenceModels
from satpose_ros.estimation.results import Status
from satpose_ros.evaluation.metrics import pose_figures
from satpose_ros.formats.atomic import replacing_files
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.jit import load_kernels
from satpose_ros.runtime.bundle import CARD, MANIFEST, MESH, Bundle, manifest_text
from satpose_ros.runtime.manifest import MIN_CALIBRATION_FRAMES, Calibration, Manifest
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.hard import HardSet
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.training.calibration.card import model_card
from satpose_ros.training.calibration.fitting import fit_confidence_offset, fit_covariance_scale
from satpose_ros.training.calibration.trials import Trial, run_trial, trial_estimator
from satpose_ros.training.photos import Labelled, read_photo
from satpose_ros.training.workers import Report, cores, run_jobs

_SEED = 7001
_OWN = "own"
# One in so many of the user's images is kept from calibration, to score on.
_SCORED_EVERY = 5

Shown = tuple[np.ndarray, Camera, Pose | None]


def calibrate(folder: Path, seconds: float, photos: Sequence[Labelled] = (), or_fail: bool = False) -> None:
    """Rewrite the manifest and the card, both or neither.

    Where enough `photos` get a pose, they set the covariance's scale. With `or_fail`, too few frames change
    nothing.
    """
    load_kernels()
    manifest, started = Bundle.load(folder).manifest, time.time()
    scoring = list(photos[::_SCORED_EVERY]) if len(photos) >= 2 * MIN_CALIBRATION_FRAMES else []
    fitting = [one for index, one in enumerate(photos) if not scoring or index % _SCORED_EVERY]
    tried = _try_sets(folder, manifest, "calibrating", started + 0.7 * seconds, fitting)
    scale, basis = fit_covariance_scale(tried[_OWN], manifest.covariance_scale), tried[_OWN]
    if scale is None and not (photos and or_fail):
        scale = fit_covariance_scale(basis := tried["hard"] + tried["perturbed"], manifest.covariance_scale)
    posed = sum(one.outcome.accepted for one in basis)
    if scale is None and or_fail:
        raise SatposeError(
            f"{folder}: {posed} of {len(basis)} frames got a pose in that time,"
            f" and calibration needs {MIN_CALIBRATION_FRAMES}"
        )
    model, every = ConfidenceModels.shipped().of(manifest.network), chain.from_iterable(tried.values())
    offset = fit_confidence_offset(
        [(partial(model.confidence, one.evidence), one.outcome.near_truth) for one in every if one.evidence]
    )
    calibration = Calibration(frames=posed, confidence_offset=offset)
    manifest = manifest.model_copy(
        update={"covariance_scale": scale or manifest.covariance_scale, "calibration": calibration}
    )
    figures = {
        name: pose_figures([one.outcome for one in trials])
        | {"rival_share": np.mean([one.outcome.result.status == Status.RIVAL_POSES for one in trials])}
        for name, trials in _try_sets(folder, manifest, "scoring", started + seconds - 1.5, scoring).items()
    }
    frames = (
        f"{posed:,} {'labelled images' if basis is tried[_OWN] else 'held-out renders'}" if scale else None
    )
    with replacing_files([folder / MANIFEST, folder / CARD]) as (manifest_draft, card_draft):
        manifest_draft.write_text(manifest_text(folder, manifest), encoding="utf-8")
        card_draft.write_text(model_card(folder, manifest, figures, frames), encoding="utf-8")


def _try_sets(
    folder: Path, manifest: Manifest, stage: str, deadline: float, photos: Sequence[Labelled]
) -> dict[str, list[Trial]]:
    jobs = [
        partial(_work, folder, manifest, stage, n, deadline, photos[n :: cores()]) for n in range(cores())
    ]
    trials = defaultdict(list)
    for results in run_jobs(stage, jobs):
        for name, trial in results:
            trials[name].append(trial)
    return trials


def _work(
    folder: Path,
    manifest: Manifest,
    stage: str,
    worker: int,
    deadline: float,
    photos: Sequence[Labelled],
    report: Report,
) -> list[tuple[str, Trial]]:
    bundle, started = replace(Bundle.load(folder), manifest=manifest), time.time()
    estimator, trials = trial_estimator(bundle), []
    for name, (image, camera, truth) in _frames(bundle, stage == "scoring", worker, photos):
        trials.append((name, run_trial(estimator, image, camera, truth, rendered=name != _OWN)))
        report((time.time() - started) / max(deadline - started, 1e-3))
        if time.time() > deadline:
            break
    return trials


def _frames(
    bundle: Bundle, scoring: bool, worker: int, photos: Sequence[Labelled]
) -> Iterator[tuple[str, Shown]]:
    """The sets take turns, without end. Each worker and each stage has frames of its own."""
    mesh, size_m, tolerance_m = (
        read_mesh(bundle.folder / MESH)[0],
        bundle.diameter_m,
        bundle.manifest.mesh_tolerance_m,
    )
    first = (worker + 100 * scoring) * 10**6
    exact = FrameSet(mesh, speed_camera(), _SEED, (2.7 * size_m, 36 * size_m))
    perturbed = replace(exact, mesh_error_m=tolerance_m)

    def shown(frames: FrameSet, slot: int) -> Iterator[Shown]:
        return ((image, frames.camera, truth) for image, truth in frames.frames(count(first + slot, 3)))

    streams = (
        {
            "exact": shown(exact, 0),
            "perturbed": shown(perturbed, 1),
            "varied": shown(replace(perturbed, style="varied"), 2),
        }
        if scoring
        else {
            "perturbed": shown(perturbed, 1),
            "hard": HardSet(mesh, tolerance_m, _SEED, wrong_mesh=0).frames(count(first)),
        }
    )
    own = iter(photos[index] for index in np.random.default_rng(0).permutation(len(photos)))
    for name in cycle(streams):
        yield name, next(streams[name])
        for _, photo in zip(range(3), own, strict=False):
            yield _OWN, (read_photo(photo), photo[1], photo[0].camera_from_target)
