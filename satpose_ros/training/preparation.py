"""The first stage of a run: the edge model, the user's images, the renders and the textures."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from satpose_ros.formats.atomic import replacing
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.targets.edge_extraction import edge_arrays
from satpose_ros.training.config import TrainingConfig
from satpose_ros.training.synthesis.photo_cache import cache_photos
from satpose_ros.training.synthesis.renders import RENDERS_PER_SHARD, RenderCache
from satpose_ros.training.synthesis.sources import PHOTOS, RENDERS, TEXTURES
from satpose_ros.training.synthesis.textures import add_texture_shards
from satpose_ros.training.workers import Report, cores, run_jobs, torchrun_rank

EDGES = "edges.npz"
# 4 GB of disk, and 0.6 GB.
_MAX_RENDER_SHARDS, _MAX_TEXTURE_SHARDS = 32_000 // RENDERS_PER_SHARD, 48
_RENDER_SHARDS_PER_TEXTURE = 8


@dataclass(frozen=True)
class Worker:
    """The `number`-th of `count` processes that fill `folder`, from `started` until `deadline`."""

    folder: Path
    run_seed: int
    number: int
    count: int
    started: float
    deadline: float

    @property
    def seed(self) -> int:
        return 10_000 * self.run_seed + 100 * torchrun_rank() + self.number

    def time_used(self, report: Report) -> float:
        used = (time.time() - self.started) / max(self.deadline - self.started, 1e-3)
        report(used)
        return used

    def render(self, add_shard: Callable[[int], None], report: Report) -> None:
        """Add shards of renders by their number, and of textures, while time and the disk's limit allow."""
        for number in range(_MAX_RENDER_SHARDS // self.count):
            if number >= 2 and self.time_used(report) >= 1:
                break
            turn, rest = divmod(number, _RENDER_SHARDS_PER_TEXTURE)
            if not rest and turn < _MAX_TEXTURE_SHARDS / self.count:
                add_texture_shards(self.folder / TEXTURES, self.seed, turn)
            add_shard(number)


def fill_cache(folder: Path, seed: int, seconds: float, job: Callable[[Worker, Report], None]) -> None:
    """Run `job` on every core, unless an earlier run finished it."""
    if not (done := folder / "rendered").exists():
        workers = [
            Worker(folder, seed, n, cores(), time.time(), time.time() + seconds) for n in range(cores())
        ]
        run_jobs("rendering", [partial(job, worker) for worker in workers])
        done.touch()


def prepare(config: TrainingConfig, worker: Worker, report: Report) -> None:
    mesh, symmetry = config.visibility.light_mesh(), Symmetry(config.manifest.symmetry)
    edge_file, time_used = worker.folder / EDGES, partial(worker.time_used, report)
    if worker.number == torchrun_rank() == 0 and not edge_file.exists():
        arrays = edge_arrays(config.visibility, lambda share: time_used() < 0.4 * share)
        with replacing(edge_file) as draft:
            np.savez(draft, **arrays)  # type: ignore[arg-type]
    photos = config.photos[worker.number :: worker.count]
    cache_photos(
        worker.folder / PHOTOS,
        mesh,
        symmetry,
        photos,
        worker.seed,
        lambda: time_used() < 0.6 or not config.renders,
    )
    if config.renders:
        cache = RenderCache(worker.folder / RENDERS, mesh, symmetry, config.manifest.mesh_tolerance_m)
        worker.render(partial(cache.add_shard, worker.seed), report)
