"""A model bundle: a folder of plain data. Loading one runs none of its content."""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from satpose_ros.errors import SatposeError, first_fault, reading
from satpose_ros.geometry.cloud import Cloud
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.runtime.graph import Graph
from satpose_ros.runtime.manifest import FORMAT_VERSION, MIN_CALIBRATION_FRAMES, Manifest, migrated

DEFAULT_MODEL = "tango"
MANIFEST, MESH, ARRAYS, CARD = "manifest.json", "mesh.glb", "arrays.npz", "README.md"
DETECTOR, POSE = "detector.onnx", "pose.onnx"
DATA_FILES = (DETECTOR, POSE, ARRAYS, MESH)

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
_SHIPPED = (_PACKAGE / "models", _PACKAGE.parent / "models")


@dataclass(frozen=True, eq=False)
class Bundle:
    """`keys` has a row for each point of `cloud`. `main_body` are the points that the box holds.

    Those and `edges` are of the fixed part. `joint_edges` has a model for each of the manifest's joints.
    """

    folder: Path
    manifest: Manifest
    detector: Graph
    pose: Graph
    anchors_px: np.ndarray
    main_body: np.ndarray
    cloud: Cloud
    keys: np.ndarray
    edges: EdgeModel
    joint_edges: tuple[EdgeModel, ...] = ()

    def __post_init__(self) -> None:
        dense = self.manifest.network == "dense"
        channels = self.pose.weights()[self.pose.model.graph.node[-1].input[1]].shape[0] if dense else 0
        for name, values, shape in (
            ("anchors_px", self.anchors_px, (3, 3, 2)),
            ("main body", self.main_body, (max(len(np.atleast_1d(self.main_body)), 2), 3)),
            ("keys", self.keys, (len(self.cloud.points), channels - 5) if dense else self.keys.shape),
        ):
            if values.shape != shape or not np.isfinite(values).all():
                raise ValueError(f"the {name} must be finite and of shape {shape}, not {values.shape}")

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.main_body.min(axis=0) + self.main_body.max(axis=0)) / 2

    @cached_property
    def diameter_m(self) -> float:
        """Of the sphere about `centre` that holds the main body."""
        return 2 * float(np.linalg.norm(self.main_body - self.centre, axis=1).max())

    @cached_property
    def outline(self) -> np.ndarray:
        """The cloud, and points on any edges that reach well beyond it."""
        reach_m = np.linalg.norm(self.cloud.points - self.centre, axis=1).max()
        points = self.edges.points[::8]
        return np.vstack(
            [self.cloud.points, points[np.linalg.norm(points - self.centre, axis=1) > 1.1 * reach_m]]
        )

    @cached_property
    def symmetry(self) -> Symmetry:
        return Symmetry(self.manifest.symmetry)

    @property
    def warnings(self) -> list[str]:
        frames = self.manifest.calibration.frames
        if frames is None or frames >= MIN_CALIBRATION_FRAMES:
            return []
        return [
            f"the bundle is not calibrated: too few frames got a pose, so its covariance and confidence may"
            f" mislead. Run: satpose calibrate {self.folder}"
        ]

    def scaled(self, scale: float) -> Bundle:
        """The bundle of a mock-up that is `scale` times the mesh's size. It looks the same, only nearer."""
        if not 0 < scale < np.inf:
            raise SatposeError(f"the target's scale must be over zero, not {scale}")
        manifest, joints = self.manifest, [joint.scaled(scale) for joint in self.manifest.joints]
        turns = [replace(one, point_m=tuple(scale * np.array(one.point_m))) for one in manifest.symmetry]
        lengths = {"mesh_tolerance_m": scale * manifest.mesh_tolerance_m, "symmetry": turns, "joints": joints}
        return replace(
            self,
            manifest=manifest.model_copy(update=lengths),
            main_body=scale * self.main_body,
            cloud=Cloud(scale * self.cloud.points),
            edges=self.edges.scaled(scale),
            joint_edges=tuple(edges.scaled(scale) for edges in self.joint_edges),
        )

    @staticmethod
    def load(model: str | Path = DEFAULT_MODEL) -> Bundle:
        """Open a bundle's folder, or the shipped bundle of that name."""
        folder = find_bundle(model)
        manifest = read_manifest(folder / MANIFEST)
        data = {name: _read_whole(_stored_at(folder, name, manifest), manifest) for name in DATA_FILES}
        detector, pose = (Graph.parse(data[name], folder / name) for name in (DETECTOR, POSE))
        with (
            reading(folder / ARRAYS, KeyError, TypeError, EOFError, zipfile.BadZipFile),
            np.load(io.BytesIO(data[ARRAYS]), allow_pickle=False) as arrays,
        ):
            return Bundle(
                folder,
                manifest,
                detector,
                pose,
                anchors_px=arrays["anchors_px"],
                main_body=arrays["bulk"],
                cloud=Cloud(arrays["cloud"]),
                keys=arrays["keys"],
                edges=EdgeModel.from_arrays(arrays),
                joint_edges=tuple(EdgeModel.from_arrays(arrays, k + 1) for k in range(len(manifest.joints))),
            )


def shipped_bundles() -> dict[str, Path]:
    return {path.parent.name: path.parent for root in _SHIPPED for path in root.glob(f"*/{MANIFEST}")}


def shipped_base() -> Path:
    """The weights that a new target starts from."""
    return shipped_bundles()[DEFAULT_MODEL].with_name("base")


def find_bundle(model: str | Path) -> Path:
    given, shipped = Path(model).expanduser(), shipped_bundles()
    if (given / MANIFEST).exists():
        return given
    if str(model) in shipped:
        return shipped[str(model)]
    if given.is_dir():
        raise SatposeError(f"{given / MANIFEST}: No such file, so this folder is not a bundle")
    raise SatposeError(
        f"{model}: neither a bundle's folder nor a shipped bundle ({', '.join(sorted(shipped))})"
    )


def read_manifest(path: Path) -> Manifest:
    with reading(path):
        try:
            content = json.loads(path.read_bytes())
        except json.JSONDecodeError as error:
            raise ValueError(f"not valid JSON: {error}") from error
        version = content.get("format_version") if isinstance(content, dict) else None
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"its format_version is {version}, and this release reads 1 to {FORMAT_VERSION}")
        try:
            return Manifest.model_validate(migrated(content))
        except ValidationError as error:
            raise ValueError(first_fault(error)) from error


def manifest_text(folder: Path, manifest: Manifest) -> str:
    """With the checksums of the files now in `folder`."""
    paths = {name: _stored_at(folder, name, manifest) for name in DATA_FILES}
    sums = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}
    return manifest.model_copy(update={"sha256": sums}).model_dump_json(indent=2) + "\n"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """For a bundle that is still a draft."""
    (folder / MANIFEST).write_text(manifest_text(folder, manifest), encoding="utf-8")


def _stored_at(folder: Path, name: str, manifest: Manifest) -> Path:
    """A bundle whose detector is a shipped bundle's, to the byte, need not hold a copy of it."""
    if name == DETECTOR and not (folder / name).exists():
        for other in shipped_bundles().values():
            same = read_manifest(other / MANIFEST).sha256[name] == manifest.sha256.get(name)
            if same and (other / name).exists():
                return other / name
    return folder / name


def _read_whole(path: Path, manifest: Manifest) -> bytes:
    with reading(path):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != manifest.sha256.get(path.name):
            raise ValueError(f"damaged: its checksum is not the one in {MANIFEST}")
    return data
