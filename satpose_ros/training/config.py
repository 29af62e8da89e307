"""What a training run is to do."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from satpose_ros.geometry.cloud import Cloud
from satpose_ros.runtime.manifest import Manifest
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.targets.visibility import Visibility
from satpose_ros.training.photos import Labelled

DETECTOR_WIDTH = 0.5


def default_tolerance_m(mesh: Mesh) -> float:
    """0.45% of the diameter, which is 5 mm on Tango."""
    return float(f"{0.0045 * mesh.diameter_m:.2g}")


@dataclass(frozen=True, eq=False)
class TrainingConfig:
    """`manifest` is the new bundle's, before this run is added to it.

    `start` is a bundle of this target to go on from. `base` is a base, or a bundle of any target, to
    start a new one from. `detector` is a bundle whose detector is taken as it is. If it is `base` too, an
    attitude network borrows its encoder. `photos` are learnt from, beside renders unless `renders` is off,
    and `held_photos` calibrate. The pose network stops after `samples`, if time is left by then.
    """

    visibility: Visibility
    cloud: Cloud
    manifest: Manifest
    minutes: float
    seed: int
    command: str
    start: Path | None = None
    base: Path | None = None
    detector: Path | None = None
    photos: list[Labelled] = field(default_factory=list)
    held_photos: list[Labelled] = field(default_factory=list)
    renders: bool = True
    loss: str = "L4"
    paper_schedule: bool = False
    samples: int | None = None

    @property
    def mesh(self) -> Mesh:
        return self.visibility.mesh

    def identity(self) -> dict[str, object]:
        """What a run must share with a killed one to resume it. The budget may differ."""
        return {
            **self.manifest.model_dump(
                include={"network", "full_size", "detector_width", "mesh_tolerance_m"}
            ),
            "symmetry": [str(axis) for axis in self.manifest.symmetry],
            "mesh": hashlib.sha256(self.mesh.vertices.astype("f4").tobytes()).hexdigest(),
            "joints": [*map(str, self.mesh.joints), np.bincount(self.mesh.vertex_link).tolist()],
            "run": [
                self.seed,
                str(self.start),
                str(self.base),
                len(self.photos),
                self.loss,
                self.paper_schedule,
            ],
        }
