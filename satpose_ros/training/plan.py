"""What a training run is to do, and the folder that a killed one resumes from."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from satpose_ros.errors import reading
from satpose_ros.runtime.manifest import Manifest
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.training.photos import Labelled
from satpose_ros.training.workers import torchrun_rank


def default_tolerance_m(mesh: Mesh) -> float:
    """0.45% of the diameter, which is 5 mm on Tango."""
    return float(f"{0.0045 * mesh.diameter_m:.2g}")


@dataclass(frozen=True, eq=False)
class Plan:
    """`manifest` is the new bundle's, before this run is added to it.

    `start` is a bundle of this target to go on from. `pretrained` is one of any target, whose
    networks have learnt to see. `detector` is one whose detector is taken as it is. `photos` are
    learnt from, beside renders unless `renders` is off, and `held_photos` calibrate.
    """

    mesh: Mesh
    manifest: Manifest
    output: Path
    minutes: float
    seed: int
    command: str
    start: Path | None = None
    pretrained: Path | None = None
    detector: Path | None = None
    photos: list[Labelled] = field(default_factory=list)
    held_photos: list[Labelled] = field(default_factory=list)
    renders: bool = True
    loss: str = "L4"
    paper_schedule: bool = False

    @property
    def work(self) -> Path:
        """Each of torchrun's processes has its own, so that machines need share no disk."""
        output, rank = self.output.resolve(), torchrun_rank()
        return output.with_name(f"{output.name}.training{rank or ''}")

    @property
    def sprite_folder(self) -> Path:
        return self.work / "sprites"

    @property
    def photo_folder(self) -> Path:
        return self.work / "photos"

    @property
    def edge_file(self) -> Path:
        return self.work / "edges.npz"

    @property
    def draft(self) -> Path:
        return self.work / "bundle"

    def claim_work_folder(self) -> None:
        """Only a run with the same settings may resume. The budget may differ."""
        settings = {
            "manifest": self.manifest.model_dump(
                include={"network", "full_size", "detector_width", "mesh_tolerance_m"}
            ),
            "symmetry": [str(turn) for turn in self.manifest.symmetry],
            "mesh": hashlib.sha256(self.mesh.vertices.astype("f4").tobytes()).hexdigest(),
            "run": [
                self.seed,
                str(self.start),
                str(self.pretrained),
                len(self.photos),
                self.loss,
                self.paper_schedule,
            ],
        }
        stamp = self.work / "settings.json"
        with reading(self.work):
            if self.work.exists() and not (stamp.exists() and stamp.read_text() == json.dumps(settings)):
                raise ValueError(
                    "it belongs to a run with other settings. Repeat that command, or delete the folder"
                )
            self.draft.mkdir(parents=True, exist_ok=True)
            stamp.write_text(json.dumps(settings))
