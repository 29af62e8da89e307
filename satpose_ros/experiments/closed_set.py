"""Training on one fixed set of images and nothing else, as both papers do. Each step is kept once done."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from satpose_ros.formats.dataset import LABELS, Dataset, read_dataset, write_dataset
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import MANIFEST, Bundle
from satpose_ros.runtime.manifest import Manifest, PoseNetwork
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.targets.symmetry_search import find_symmetries
from satpose_ros.simulation.targets.visibility import analyse_visibility
from satpose_ros.training import pipeline
from satpose_ros.training.config import DETECTOR_WIDTH, TrainingConfig, default_tolerance_m
from satpose_ros.training.photos import labelled
from satpose_ros.training.workspace import Workspace


@dataclass(frozen=True)
class Entrant:
    network: PoseNetwork
    minutes: float
    full_size: bool = False
    loss: str = "L4"
    paper_schedule: bool = False
    detector: Path | None = None
    samples: int | None = None

    def __str__(self) -> str:
        notes = ["full"] * self.full_size + [self.loss] * (self.loss != "L4") + ["sgd"] * self.paper_schedule
        notes += [f"{self.detector.name}-detector"] if self.detector else []
        notes += [f"{self.samples}samples"] * bool(self.samples)
        return "_".join([self.network, *notes, f"{self.minutes:g}min"])

    def options(self, within_deg: float) -> list[str]:
        """The command line's, but for the detector's."""
        given = {"network": self.network, "minutes": f"{self.minutes:g}", "samples": self.samples}
        given |= {"loss": self.loss != "L4" and self.loss, "within": within_deg < 180 and f"{within_deg:g}"}
        flags = ["--full-size"] * self.full_size + ["--paper-schedule"] * self.paper_schedule
        return [f"--{name} {value}" for name, value in given.items() if value] + flags


def narrowed(name: str, within_deg: float) -> str:
    return name if within_deg == 180 else f"{name}_within_{within_deg:g}"


def stored(folder: Path, camera: Camera, frames: Iterable[tuple[np.ndarray, Pose]]) -> Dataset:
    if not (folder / LABELS).exists():
        write_dataset(folder, camera, frames)
    return read_dataset(folder)


def trained(
    folder: Path, mesh: Mesh, entrant: Entrant, training: Dataset, validation: Dataset, command: list[str]
) -> Path:
    """A bundle whose networks, but for a given detector, start from nothing and see only these images."""
    if not (output := folder / str(entrant)).joinpath(MANIFEST).exists():
        started, seen = time.time(), analyse_visibility(mesh)
        width = 1 if entrant.full_size else DETECTOR_WIDTH
        manifest = Manifest(
            target=folder.name,
            network=entrant.network,
            full_size=entrant.full_size,
            detector_width=Bundle.load(entrant.detector).manifest.detector_width
            if entrant.detector
            else width,
            mesh_tolerance_m=default_tolerance_m(mesh),
            symmetry=find_symmetries(seen),
        )
        config = TrainingConfig(
            seen,
            seen.cloud(),
            manifest,
            entrant.minutes,
            seed=0,
            command=" ".join(["satpose protocol", *command]),
            detector=entrant.detector,
            photos=labelled([training]),
            held_photos=labelled([validation]),
            renders=False,
            loss=entrant.loss,
            paper_schedule=entrant.paper_schedule,
            samples=entrant.samples,
        )
        pipeline.train(config, Workspace(output), started)
    return output
