"""The long stage of a run: a process group trains the detector, then the pose network."""

import os
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch

from satpose_ros.runtime.provenance import NetworkRun, TrainingRun
from satpose_ros.training.optimisation.loop import Progress, Task, fit
from satpose_ros.training.optimisation.process_group import ProcessGroup
from satpose_ros.training.workers import Report, cores, torchrun_rank

_MAX_LOCAL_PROCESSES = 4


@dataclass(frozen=True)
class Stage:
    """One process's part. Checkpoints go in `work`, and `deadline` is in seconds since the epoch."""

    group: ProcessGroup
    work: Path
    seed: int
    deadline: float

    @contextmanager
    def running(self) -> Iterator[None]:
        torch.manual_seed(self.seed)
        torch.set_num_threads(1 if self.group.rendezvous or self.group.device.type == "cuda" else cores())
        with self.group.joined():
            yield

    def fit(self, tasks: Mapping[str, Task], detector_share: float, report: Report) -> dict[str, Progress]:
        """`tasks` are the detector's, then the pose network's."""
        seconds, progress = max(self.deadline - time.time(), 1e-3), {name: Progress() for name in tasks}
        for (name, task), (first, last) in zip(tasks.items(), pairwise((0, detector_share, 1)), strict=True):
            if share := last - first:
                progress[name] = fit(
                    task,
                    min(share * seconds, self.deadline - time.time()),
                    self.work / f"{name}.pt",
                    self.seed,
                    partial(_report_part, report, first, share),
                    self.group,
                )
        return progress


def _report_part(report: Report, first: float, share: float, progress: Progress) -> None:
    report(first + share * progress.share)


def stages(work: Path, seed: int, deadline: float) -> list[Stage]:
    """This machine's processes. On a CPU, a process a core is faster than one process with threads."""
    if "WORLD_SIZE" in os.environ or torch.cuda.is_available() or cores() > _MAX_LOCAL_PROCESSES:
        groups = [ProcessGroup(torchrun_rank(), int(os.environ.get("WORLD_SIZE", "1")))]
    else:
        (rendezvous := work / "rendezvous").unlink(missing_ok=True)
        groups = [ProcessGroup(rank, cores(), rendezvous) for rank in range(cores())]
    return [Stage(group, work, seed, deadline) for group in groups]


def run_record(command: str, progress: Mapping[str, Progress], renders: int, photos: int = 0) -> TrainingRun:
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return TrainingRun(
        command=command,
        hardware=f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, {gpu}",
        sprites=renders,
        photos=photos,
        networks={
            name: NetworkRun(
                minutes=round(done.seconds / 60, 1), samples=done.samples, loss=round(done.loss, 3)
            )
            for name, done in progress.items()
        },
    )
