"""A whole training run: render, optimise, calibrate, and write the bundle."""

import logging
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from satpose_ros.formats.atomic import writing
from satpose_ros.formats.images import write_image
from satpose_ros.runtime.bundle import ARRAYS, DETECTOR, MESH, POSE, write_manifest
from satpose_ros.simulation.meshes.files import write_mesh
from satpose_ros.simulation.targets.preview import preview_sheet
from satpose_ros.training.calibration.card import LOSS_PLOT, PREVIEW
from satpose_ros.training.calibration.procedure import calibrate
from satpose_ros.training.config import TrainingConfig
from satpose_ros.training.export import export_network, half_weights, measure_ranges
from satpose_ros.training.optimisation import tasks
from satpose_ros.training.optimisation.loop import Progress, Task
from satpose_ros.training.optimisation.loss_plot import plot_losses
from satpose_ros.training.optimisation.stage import Stage, run_record, stages
from satpose_ros.training.optimisation.weights import KEY_NETWORK
from satpose_ros.training.preparation import EDGES, fill_cache, prepare
from satpose_ros.training.synthesis.mosaics import MOSAIC_KINDS
from satpose_ros.training.synthesis.pose_batches import DENSE_KINDS, REGRESSION_KINDS
from satpose_ros.training.synthesis.sources import Shape, Sources, count_records
from satpose_ros.training.workers import Report, run_jobs, torchrun_rank
from satpose_ros.training.workspace import Workspace

# A render costs about two samples, and a network that sees each one fifty times learns it by heart.
_RENDERING_SHARE, _CALIBRATING_SHARE = 0.13, 0.07
_MIN_RENDERING_S, _MIN_CALIBRATING_S, _EXPORTING_S = 7, 12, 6
# By then a protocol's validation images are used up.
_FIXED_SET_CALIBRATING_S = 90

_log = logging.getLogger(__name__)


def train(config: TrainingConfig, space: Workspace, started: float) -> None:
    """The budget counts from `started`. The output is touched only at the end. A repeat resumes."""
    space.claim(config.identity())
    write_draft(config, space, started)
    space.publish()


def write_draft(config: TrainingConfig, space: Workspace, started: float) -> None:
    seconds, start = 60 * config.minutes, tasks.initialisation(config)
    write_image(space.draft / PREVIEW, preview_sheet(config.mesh, config.manifest.target)[..., ::-1])
    _log.info("Check the axes and the size in %s", space.draft / PREVIEW)
    rendering_s = max(_RENDERING_SHARE * seconds, _MIN_RENDERING_S)
    fill_cache(space.work, config.seed, rendering_s, partial(prepare, config))

    calibrating_s = max(_CALIBRATING_SHARE * seconds, _MIN_CALIBRATING_S)
    calibrating_s = calibrating_s if config.renders else min(calibrating_s, _FIXED_SET_CALIBRATING_S)
    parts = stages(space.work, config.seed, started + seconds - calibrating_s - _EXPORTING_S)
    with writing(space.work):
        run_jobs("training", [partial(_optimise, config, start, space.draft, stage) for stage in parts])
    if torchrun_rank() == 0:
        calibrate(space.draft, min(started + seconds - time.time() - 1, calibrating_s), config.held_photos)


def _optimise(
    config: TrainingConfig, start: tasks.Initialisation, draft: Path, stage: Stage, report: Report
) -> None:
    manifest, group = config.manifest, stage.group
    with stage.running():
        sources = partial(Sources, stage.work, shapes=[Shape.of(config.mesh)], device=group.device)
        detector = tasks.detector_task(start, manifest.detector_width, sources(MOSAIC_KINDS), group)
        if manifest.network == "dense":
            pose = tasks.dense_task(start, [group.from_lead(config.cloud)], sources(DENSE_KINDS))
        else:
            pose = tasks.regression_task(start, config, sources(REGRESSION_KINDS))
        pose = replace(pose, max_samples=config.samples)
        progress = stage.fit({"detector": detector, manifest.network: pose}, start.detector_share, report)
    if group.leads:
        _export(config, draft, stage.work, detector.module, pose, progress)


def _export(
    config: TrainingConfig, draft: Path, work: Path, detector: Any, pose: Task, progress: dict[str, Progress]
) -> None:
    module: Any = pose.module
    export_network(detector.network, draft / DETECTOR)
    export_network(module.network, draft / POSE, module.network.crop_px)
    arrays = {"anchors_px": detector.anchors_px.numpy(), "keys": np.zeros((0, 0))}
    arrays |= {"bulk": config.mesh.main_body, "cloud": config.cloud.points}
    if config.manifest.network == "dense":
        crops = pose.batches(np.random.default_rng(config.seed), 96, 1)[0]
        measure_ranges(draft / POSE, crops.cpu().contiguous().numpy())
        arrays |= {
            "keys": module.keys(module.clouds[0]).detach().numpy(),
            **half_weights(module.keys, KEY_NETWORK),
        }
    with np.load(work / EDGES) as edges:
        np.savez_compressed(draft / ARRAYS, **arrays, **edges)
    write_mesh(draft / MESH, config.mesh)
    plot_losses(draft / LOSS_PLOT, {name: done.history for name, done in progress.items() if done.history})
    run = run_record(config.command, progress, *count_records(work))
    added = {"training": [*config.manifest.training, run], "crop_px": module.network.crop_px}
    write_manifest(draft, config.manifest.model_copy(update=added))
