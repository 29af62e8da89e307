"""Labelled images in the layouts of SPEED and SPEED+."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from satpose_ros.errors import SatposeError, first_fault, reading
from satpose_ros.formats.atomic import replacing_folder
from satpose_ros.formats.calibration import read_camera, write_camera
from satpose_ros.formats.documents import read_json
from satpose_ros.formats.images import IMAGE_SUFFIXES, write_image
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.geometry.pose import Pose

IMAGES, LABELS, CAMERA = "images", "labels.json", "camera.json"
_LABEL_FILES = (LABELS, "test.json", "validation.json", "train.json", "real.json")
_MAX_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Sample:
    image: Path
    camera_from_target: Pose


@dataclass(frozen=True, eq=False)
class Dataset:
    camera: Camera
    samples: list[Sample]


class _Label(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)
    filename: str = Field(min_length=1)
    # SPEED stores the scalar first; ROS stores it last.
    wxyz: tuple[float, float, float, float] = Field(
        validation_alias=AliasChoices("q_vbs2tango_true", "q_vbs2tango")
    )
    position: tuple[float, float, float] = Field(validation_alias="r_Vo2To_vbs_true")


def read_dataset(path: Path, camera: Camera | None = None) -> Dataset:
    """`path` is a file of labels, or a folder that holds just one."""
    labels = _labels_in(path) if path.is_dir() else path
    with reading(labels):
        entries = read_json(labels, _MAX_BYTES)
        if not isinstance(entries, list) or not entries:
            raise ValueError("it must be a list of one or more labels")
        samples = [_sample(labels, number, entry) for number, entry in enumerate(entries, 1)]
        if len({sample.image for sample in samples}) < len(samples):
            raise ValueError("it labels an image twice")
    # Only the first SPEED uses this key, and it came with no camera file.
    camera = camera or camera_beside(labels) or (speed_camera() if "q_vbs2tango" in entries[0] else None)
    if camera is None:
        raise SatposeError(f"{labels.parent / CAMERA}: No such file, and no --camera was given")
    return Dataset(camera, samples)


def camera_beside(file: Path) -> Camera | None:
    """The camera of the data set that `file` lies in. SPEED+ keeps it two folders above its images."""
    folder = file.absolute().parent
    folder = folder.parent if folder.name == IMAGES else folder
    shared = folder.name in ("synthetic", "lightbox", "sunlamp")
    places = [folder / CAMERA, folder.parent / CAMERA] if shared else [folder / CAMERA]
    return next((read_camera(place) for place in places if place.exists()), None)


def write_dataset(folder: Path, camera: Camera, frames: Iterable[tuple[np.ndarray, Pose]]) -> None:
    """All of it, or nothing."""
    entries: list[dict[str, object]] = []
    with replacing_folder(folder) as draft:
        (draft / IMAGES).mkdir()
        write_camera(draft / CAMERA, camera)
        for image, pose in frames:
            name = f"img{len(entries) + 1:06d}.png"
            write_image(draft / IMAGES / name, image)
            wxyz, position = np.roll(pose.quaternion, 1).tolist(), pose.position.tolist()
            entries.append({"filename": name, "q_vbs2tango_true": wxyz, "r_Vo2To_vbs_true": position})
        (draft / LABELS).write_text(json.dumps(entries, indent=1))


def _labels_in(folder: Path) -> Path:
    if (folder / LABELS).exists():
        return folder / LABELS
    found = [
        file for name in _LABEL_FILES for file in [*folder.glob(name), *sorted(folder.glob(f"*/{name}"))]
    ]
    if not found:
        raise SatposeError(f"{folder / LABELS}: No such file, so this folder is not a data set")
    if len(found) > 1:
        raise SatposeError(f"{folder}: it holds several sets. Name one of {', '.join(map(str, found))}")
    return found[0]


def _sample(labels: Path, number: int, entry: object) -> Sample:
    try:
        label = _Label.model_validate(entry)
    except ValidationError as error:
        raise ValueError(f"label {number}: {first_fault(error)}") from error
    if abs(np.linalg.norm(label.wxyz) - 1) > 0.02:
        raise ValueError(f"label {number}: the quaternion's length is not 1")
    if not any(label.position):
        raise ValueError(f"label {number}: the position is zero")
    folders = [labels.parent / IMAGES, labels.parent / IMAGES / labels.stem]
    names = (label.filename + suffix for suffix in ("", *IMAGE_SUFFIXES))
    image = next((folder / name for name in names for folder in folders if (folder / name).is_file()), None)
    if image is None:
        raise ValueError(f"label {number}: there is no image {folders[0] / label.filename}")
    return Sample(image, Pose.from_quaternion(np.roll(label.wxyz, -1), label.position))
