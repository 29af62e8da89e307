"""The first stage of a run: the edge model, the user's images, and the sprites."""

import time
from dataclasses import dataclass

import numpy as np

from satpose_ros.simulation.targets.edge_extraction import extract_edges
from satpose_ros.simulation.targets.visibility import analyse_visibility
from satpose_ros.training.photos import store_photos
from satpose_ros.training.plan import Plan
from satpose_ros.training.sprites import render_sprites
from satpose_ros.training.workers import Report, torchrun_rank

# 4 GB of disk.
_MAX_SPRITES = 32_000


@dataclass(frozen=True)
class Share:
    """This process's part of the stage, which ends at `deadline`, in seconds since the epoch."""

    worker: int
    workers: int
    deadline: float


def prepare(plan: Plan, share: Share, report: Report) -> None:
    started, seen = time.time(), analyse_visibility(plan.mesh)
    mesh, seed = seen.light_mesh(), 10_000 * plan.seed + 100 * torchrun_rank() + share.worker

    def time_used() -> float:
        used = (time.time() - started) / max(share.deadline - started, 1e-3)
        report(used)
        return used

    if share.worker == torchrun_rank() == 0 and not plan.edge_file.exists():
        edges = extract_edges(seen, lambda _: time_used() < 0.7)
        with plan.edge_file.with_suffix(".part").open("wb") as file:
            np.savez(file, **edges.to_arrays())  # type: ignore[arg-type]
        plan.edge_file.with_suffix(".part").replace(plan.edge_file)
    photos = plan.photos[share.worker :: share.workers]
    store_photos(mesh, photos, plan.photo_folder, seed, lambda _: not plan.renders or time_used() < 0.6)
    if plan.renders:
        most, tolerance_m = _MAX_SPRITES / share.workers, plan.manifest.mesh_tolerance_m
        render_sprites(
            mesh, tolerance_m, plan.sprite_folder, seed, lambda count: count < most and time_used() < 1
        )
