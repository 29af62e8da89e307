"""`satpose train`."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satpose_ros.cli.options import (
    BodyFromMesh,
    CameraFile,
    Data,
    FullSize,
    ImageTopic,
    Loss,
    LossName,
    PaperSchedule,
    Samples,
    Size,
    Target,
    TruthSource,
    Units,
    checked_network,
    read_sets,
)
from satpose_ros.cli.preview import JointFile
from satpose_ros.errors import SatposeError
from satpose_ros.formats.sources import InputOptions
from satpose_ros.geometry.symmetry import SymmetryAxis
from satpose_ros.runtime.bundle import (
    CARD,
    DEFAULT_MODEL,
    MANIFEST,
    Bundle,
    find_bundle,
    shipped_base,
    shipped_bundles,
)
from satpose_ros.runtime.manifest import Manifest

if TYPE_CHECKING:
    from satpose_ros.simulation.targets.visibility import Visibility

_log = logging.getLogger(__name__)

Minutes = Annotated[float, typer.Option(min=0.1, max=100_000, help="The whole command's budget.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Default: the number of runs before this one.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a model that --output already holds.")]
Base = Annotated[
    str | None,
    typer.Option(
        help="What a new target starts from: `satpose pretrain`'s folder, or any bundle."
        " Default: the shipped base."
    ),
]


def train(
    target: Target,
    output: Annotated[Path | None, typer.Option(help="The bundle's folder. Default: models/TARGET.")] = None,
    minutes: Minutes = 60,
    samples: Samples = None,
    units: Units = None,
    size: Size = None,
    body_from_mesh: BodyFromMesh = None,
    joints: JointFile = None,
    symmetry: Annotated[
        list[str] | None,
        typer.Option(
            help="Such as z:4, z:inf, 1,1,0:2 or none. May be repeated. Default: found in the mesh."
        ),
    ] = None,
    data: Data = None,
    truth: TruthSource = None,
    camera_file: CameraFile = None,
    image_topic: ImageTopic = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Go on from this bundle of the same target.")
    ] = None,
    overwrite: Overwrite = False,
    base: Base = None,
    pretrained: Annotated[bool, typer.Option(help="Start a new target from the shipped base.")] = True,
    mesh_tolerance: Annotated[
        float | None,
        typer.Option(
            min=1e-6,
            max=10,
            help="How far the spacecraft may be off its mesh (1σ, metres). Default: 0.45% of its size.",
        ),
    ] = None,
    detector_width: Annotated[
        float | None, typer.Option(min=0.1, max=2, help="1 is YOLOv5s at its published size. Default: 0.5.")
    ] = None,
    network: Annotated[
        str | None, typer.Option(help="`satpose networks` lists them. Default: dense, or that of --from.")
    ] = None,
    full_size: FullSize = False,
    loss: Loss = LossName.L4,
    paper_schedule: PaperSchedule = False,
    seed: Seed = None,
) -> None:
    """Train a bundle for a spacecraft. Repeat the command to resume a run that was killed."""
    started = time.time()
    from satpose_ros.simulation.targets.joint_preview import link_lines
    from satpose_ros.simulation.targets.loading import Placing, load_target, load_with_visibility, target_name
    from satpose_ros.training import photos
    from satpose_ros.training.config import DETECTOR_WIDTH, TrainingConfig, default_tolerance_m
    from satpose_ros.training.workers import torchrun_rank
    from satpose_ros.training.workspace import Workspace

    if base and (start or not pretrained):
        raise SatposeError("--base cannot be given with --from or --no-pretrained")
    name = target_name(target)
    space = Workspace(output or Path("models") / name, find_bundle(start) if start else None, overwrite)
    space.check()
    earlier = Bundle.load(start) if start else None
    kept = load_target(str(earlier.folder)) if earlier and not joints else None
    seen = load_with_visibility(target, Placing(units, size, body_from_mesh), joints or kept)
    mesh, sets = seen.mesh, read_sets(data, InputOptions(camera_file, image_topic=image_topic), truth)
    photos.check_labels(mesh, photos.labelled(sets))
    if network == "yolov5s":
        network, detector_width = "dense", 1.0
    if earlier:
        _check_start(earlier, seen, network, full_size, detector_width)
    before = earlier.manifest if earlier else None
    new_joints = before and before.joints != list(mesh.joints)
    manifest = Manifest(
        target=name,
        network=checked_network(network or (before.network if before else "dense"), loss, paper_schedule),
        full_size=before.full_size if before else full_size,
        detector_width=detector_width or (before.detector_width if before else DETECTOR_WIDTH),
        mesh_tolerance_m=mesh_tolerance or (before.mesh_tolerance_m if before else default_tolerance_m(mesh)),
        symmetry=before.symmetry if before and not (symmetry or new_joints) else _symmetry(seen, symmetry),
        joints=list(mesh.joints),
        training=before.training if before else [],
    )
    _log.info("Symmetry: %s", "; ".join(map(str, manifest.symmetry)) or "none")
    for text, _ in link_lines(mesh):
        _log.info("%s", text)

    seed = len(manifest.training) if seed is None else seed
    # Folders are left out, since the card travels with the bundle.
    given = {"units": units, "size": size, "body-from-mesh": body_from_mesh, "mesh-tolerance": mesh_tolerance}
    given |= {
        "detector-width": detector_width,
        "joints": joints.name if joints else None,
        "data": "IMAGES" if data else None,
        "from": start and "PREVIOUS",
        "base": base and "BASE",
    }
    given |= {"samples": samples, "network": network, "loss": loss != LossName.L4 and loss.value}
    flags = {"no-pretrained": not pretrained, "full-size": full_size, "paper-schedule": paper_schedule}
    words = [f"satpose train {Path(target).resolve().name} --minutes {minutes:g} --seed {seed}"]
    words += [f"--{option} {value}" for option, value in given.items() if value]
    words += [f"--symmetry {text}" for text in symmetry or []] + [
        f"--{flag}" for flag in flags if flags[flag]
    ]
    learnt, held = photos.split(sets)
    if base:
        origin: Path | None = _base_folder(base)
    elif target == DEFAULT_MODEL:
        # Tango's own dense network is trained afresh.
        origin = None if manifest.network == "dense" else shipped_bundles()[DEFAULT_MODEL]
    else:
        origin = shipped_base()
    origin = origin if pretrained and not earlier else None
    ready = origin and not sets and manifest.network != "dense" and _has_detector_for(origin, seen, manifest)
    config = TrainingConfig(
        seen,
        earlier.cloud if earlier else seen.cloud(),
        manifest,
        minutes,
        seed,
        " ".join(words),
        start=earlier.folder.resolve() if earlier else None,
        base=origin,
        detector=origin if ready else None,
        photos=learnt,
        held_photos=held,
        loss=loss.value,
        paper_schedule=paper_schedule,
        samples=samples,
    )
    from satpose_ros.training import pipeline

    pipeline.train(config, space, started)
    if torchrun_rank() == 0:
        typer.echo((space.output / CARD).read_text(encoding="utf-8"))


def _base_folder(name: str) -> Path:
    return (folder if (folder := Path(name).expanduser()).is_dir() else find_bundle(name)).resolve()


def _has_detector_for(folder: Path, seen: "Visibility", manifest: Manifest) -> bool:
    if not (folder / MANIFEST).exists():
        return False
    other = Bundle.load(folder)
    return other.manifest.detector_width == manifest.detector_width and seen.holds(other.cloud)


def _symmetry(seen: "Visibility", texts: list[str] | None) -> list[SymmetryAxis]:
    """What the user declares makes poses equivalent. What is found beside it is only watched for."""
    from dataclasses import replace

    from satpose_ros.simulation.targets.symmetry_search import declared_symmetries, find_symmetries

    found = find_symmetries(seen)
    if not texts:
        return found
    declared = [] if texts == ["none"] else declared_symmetries(seen, texts)
    return [*declared, *(replace(turn, kind="near") for turn in found)]


def _check_start(
    earlier: Bundle, seen: "Visibility", network: str | None, full_size: bool, detector_width: float | None
) -> None:
    if network not in (None, earlier.manifest.network) or full_size > earlier.manifest.full_size:
        raise SatposeError(
            f"{earlier.folder}: going on from it keeps its {earlier.manifest.network} network and size"
        )
    if detector_width not in (None, earlier.manifest.detector_width):
        raise SatposeError(
            f"{earlier.folder}: going on from it needs --detector-width {earlier.manifest.detector_width}"
        )
    if not seen.holds(earlier.cloud):
        raise SatposeError(
            f"{earlier.folder}: it was trained on another target, in another unit or frame,"
            " or with other parts fixed"
        )
