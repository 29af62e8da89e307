"""A whole training run: render, learn, calibrate, and write the bundle."""

import logging
import os
import platform
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from satpose_ros.errors import SatposeError, reading
from satpose_ros.formats.images import write_image
from satpose_ros.geometry.cloud import Cloud
from satpose_ros.runtime.bundle import ARRAYS, CARD, DATA_FILES, MANIFEST, MESH, write_manifest
from satpose_ros.runtime.provenance import NetworkRun, TrainingRun
from satpose_ros.simulation.meshes.files import write_mesh
from satpose_ros.simulation.targets.preview import preview_sheet
from satpose_ros.training.calibration.card import LOSS_PLOT, PREVIEW
from satpose_ros.training.calibration.procedure import calibrate
from satpose_ros.training.learning import Learnt, learn
from satpose_ros.training.loss_plot import plot_losses
from satpose_ros.training.plan import Plan
from satpose_ros.training.preparing import Share, prepare
from satpose_ros.training.team import Team
from satpose_ros.training.workers import cores, run_jobs, torchrun_rank

_RENDERING_SHARE, _CALIBRATING_SHARE = 0.07, 0.07
_MIN_RENDERING_S, _MIN_CALIBRATING_S, _EXPORTING_S = 7, 12, 6
_MAX_LOCAL_LEARNERS = 4

_log = logging.getLogger(__name__)


def train(plan: Plan, cloud: Cloud, started: float) -> None:
    """The budget counts from `started`. The output is touched only at the end. A repeat resumes."""
    seconds = 60 * plan.minutes
    _check_output(plan.output)
    plan.claim_work_folder()
    write_image(plan.draft / PREVIEW, preview_sheet(plan.mesh, plan.manifest.target)[..., ::-1])
    _log.info("Check the axes and the size in %s", plan.draft / PREVIEW)

    if not (rendered := plan.work / "rendered").exists():
        deadline = time.time() + max(_RENDERING_SHARE * seconds, _MIN_RENDERING_S)
        run_jobs("rendering", [partial(prepare, plan, Share(n, cores(), deadline)) for n in range(cores())])
        rendered.touch()
    calibrating_s = max(_CALIBRATING_SHARE * seconds, _MIN_CALIBRATING_S)
    deadline = started + seconds - calibrating_s - _EXPORTING_S
    learnt = run_jobs("learning", [partial(learn, plan, cloud, team, deadline) for team in _teams(plan)])[0]
    if torchrun_rank() == 0:
        _write_draft(plan, learnt)
        calibrate(plan.draft, min(started + seconds - time.time() - 1, calibrating_s), plan.held_photos)
        _check_output(plan.output)
        if plan.output.exists():
            plan.output.resolve().rename(plan.work / "replaced")
        plan.draft.rename(plan.output.resolve())
    shutil.rmtree(plan.work)


def _teams(plan: Plan) -> list[Team]:
    """This machine's learners. On a CPU, a process a core is faster than one process with threads."""
    if "WORLD_SIZE" in os.environ or torch.cuda.is_available() or cores() > _MAX_LOCAL_LEARNERS:
        return [Team(torchrun_rank(), int(os.environ.get("WORLD_SIZE", "1")))]
    (meeting := plan.work / "meeting").unlink(missing_ok=True)
    return [Team(rank, cores(), meeting) for rank in range(cores())]


def _write_draft(plan: Plan, learnt: Learnt) -> None:
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    run = TrainingRun(
        command=plan.command,
        hardware=f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, {gpu}",
        sprites=learnt.sprites,
        photos=learnt.photos,
        networks={
            name: NetworkRun(
                minutes=round(done.seconds / 60, 1), samples=done.samples, loss=round(done.loss, 3)
            )
            for name, done in learnt.progress.items()
        },
    )
    write_mesh(plan.draft / MESH, plan.mesh)
    plot_losses(
        plan.draft / LOSS_PLOT, {name: done.history for name, done in learnt.progress.items() if done.history}
    )
    with np.load(plan.edge_file) as edges:
        np.savez_compressed(plan.draft / ARRAYS, **learnt.arrays, **edges)  # type: ignore[arg-type]
    added = {"training": [*plan.manifest.training, run], "crop_px": learnt.crop_px}
    write_manifest(plan.draft, plan.manifest.model_copy(update=added))


def _check_output(output: Path) -> None:
    with reading(output):
        names = {path.name for path in output.iterdir()} if output.exists() else set()
    if names and (MANIFEST not in names or names - {MANIFEST, CARD, PREVIEW, LOSS_PLOT, *DATA_FILES}):
        raise SatposeError(f"{output}: it holds files that are not a bundle's, and training would replace it")
