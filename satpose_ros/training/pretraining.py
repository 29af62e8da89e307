"""A base for new targets: the detector and the dense network, trained on many procedural spacecraft."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from satpose_ros.formats.atomic import replacing, writing
from satpose_ros.geometry.cloud import Cloud
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.meshes.procedural import procedural_spacecraft
from satpose_ros.simulation.targets.visibility import analyse_visibility
from satpose_ros.training.calibration.card import LOSS_PLOT
from satpose_ros.training.config import DETECTOR_WIDTH, default_tolerance_m
from satpose_ros.training.export import half_weights
from satpose_ros.training.optimisation import tasks, weights
from satpose_ros.training.optimisation.loss_plot import plot_losses
from satpose_ros.training.optimisation.stage import Stage, run_record, stages
from satpose_ros.training.preparation import Worker, fill_cache
from satpose_ros.training.synthesis.mosaics import MOSAIC_KINDS
from satpose_ros.training.synthesis.pose_batches import DENSE_KINDS
from satpose_ros.training.synthesis.renders import RenderCache
from satpose_ros.training.synthesis.sources import RENDERS, Shape, Sources, count_records
from satpose_ros.training.workers import Report, run_jobs, torchrun_rank
from satpose_ros.training.workspace import Workspace

_RENDERING_SHARE, _DETECTOR_SHARE, _EXPORTING_S = 0.1, 0.23, 3
# Each spacecraft's shards, by their numbers. None is of decoys, since the base is to find any spacecraft.
_SHARDS = (0, 1, 4, 2)
# Lower seeds are left for testing.
_FIRST_SEED = 10**6
_TARGETS = "targets"


@dataclass(frozen=True)
class PretrainingConfig:
    """`start` is an earlier base to go on from."""

    minutes: float
    seed: int
    start: Path | None


def pretrain(config: PretrainingConfig, space: Workspace, started: float) -> None:
    """The budget counts from `started`. The output is touched only at the end. A repeat resumes."""
    seconds, earlier = 60 * config.minutes, weights.Weights.load(config.start) if config.start else None
    start = tasks.Initialisation(earlier, earlier, earlier is not None, _DETECTOR_SHARE)
    space.claim({"pretrain": [config.seed, str(config.start)]})
    fill_cache(space.work, config.seed, _RENDERING_SHARE * seconds, _render)
    parts = stages(space.work, config.seed, started + seconds - _EXPORTING_S)
    with writing(space.work):
        run_jobs("training", [partial(_optimise, config, start, space.draft, stage) for stage in parts])
    space.publish()


def _render(worker: Worker, report: Report) -> None:
    first_seed = _FIRST_SEED * (1 + worker.run_seed) + 1000 * torchrun_rank()

    def add_shard(number: int) -> None:
        turn, slot = divmod(number, len(_SHARDS))
        target = turn * worker.count + worker.number
        _spacecraft(worker.folder, target, first_seed + target).add_shard(first_seed + target, _SHARDS[slot])

    worker.render(add_shard, report)


@lru_cache(maxsize=1)
def _spacecraft(folder: Path, target: int, seed: int) -> RenderCache:
    """Turn it to its canonical axes, and store its shape and its cloud."""
    seen = analyse_visibility(procedural_spacecraft(seed)).with_main_body()
    mesh, cloud = seen.light_mesh(), seen.cloud().points
    axes = weights.canonical_axes(cloud)
    mesh = replace(mesh, vertices=mesh.vertices @ axes.T, known_main_body=mesh.main_body @ axes.T)
    (folder / _TARGETS).mkdir(exist_ok=True)
    with replacing(folder / _TARGETS / f"{target}.npz") as draft:
        np.savez(draft, cloud=cloud @ axes.T, **vars(Shape.of(mesh)))
    return RenderCache(folder / RENDERS, mesh, Symmetry(), default_tolerance_m(mesh), target)


def _stored_targets(folder: Path) -> tuple[list[Shape], list[Cloud]]:
    stored = {int(path.stem): dict(np.load(path)) for path in (folder / _TARGETS).glob("[0-9]*.npz")}
    # A slower worker leaves gaps in the numbers, which no render refers to.
    targets = [dict(stored.get(target, stored[0])) for target in range(max(stored) + 1)]
    clouds = [Cloud(target.pop("cloud")) for target in targets]
    return [Shape(**target) for target in targets], clouds


def _optimise(
    config: PretrainingConfig, start: tasks.Initialisation, draft: Path, stage: Stage, report: Report
) -> None:
    shapes, clouds = _stored_targets(stage.work)
    width = start.detector.detector_width if start.detector else DETECTOR_WIDTH
    with stage.running():
        sources = partial(Sources, stage.work, shapes=shapes, device=stage.group.device)
        detector = tasks.detector_task(start, width, sources(MOSAIC_KINDS), stage.group)
        dense = tasks.dense_task(start, clouds, sources(DENSE_KINDS))
        progress = stage.fit({"detector": detector, "dense": dense}, start.detector_share, report)
    if not stage.group.leads:
        return
    finder: Any = detector.module
    pose: Any = dense.module
    arrays = half_weights(finder.network, weights.DETECTOR_NETWORK) | {
        "anchors_px": finder.anchors_px.numpy()
    }
    arrays |= half_weights(pose.network, weights.POSE_NETWORK) | half_weights(pose.keys, weights.KEY_NETWORK)
    np.savez_compressed(draft / weights.BASE_WEIGHTS, **arrays)  # type: ignore[arg-type]
    plot_losses(draft / LOSS_PLOT, {name: done.history for name, done in progress.items()})
    command = f"satpose pretrain --minutes {config.minutes:g} --seed {config.seed}"
    command += " --from PREVIOUS" if start.continued else " --no-pretrained"
    before = start.pose.training if start.pose else []
    runs = [*before, run_record(command, progress, *count_records(stage.work))]
    manifest = weights.BaseManifest(detector_width=width, training=runs)
    (draft / weights.BASE_MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
