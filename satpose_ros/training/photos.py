"""Users' own labelled images."""

from collections.abc import Sequence

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Frame
from satpose_ros.formats.dataset import Dataset, Sample
from satpose_ros.formats.images import read_image
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.mesh import Mesh

_HELD_SHARE, _MAX_HELD = 0.2, 1000

Labelled = tuple[Sample, Camera]


def labelled(sets: Sequence[Dataset]) -> list[Labelled]:
    return [(sample, data.camera) for data in sets for sample in data.samples]


def split(sets: Sequence[Dataset]) -> tuple[list[Labelled], list[Labelled]]:
    """Those to learn from, and each set's last fifth. Frames of a video would leak across a random split."""
    learnt, held = list[Labelled](), list[Labelled]()
    for photos in (labelled([data]) for data in sets):
        cut = len(photos) - min(int(_HELD_SHARE * len(photos)), _MAX_HELD)
        learnt, held = learnt + photos[:cut], held + photos[cut:]
    return learnt, held


def read_photo(photo: Labelled) -> np.ndarray:
    sample, camera = photo
    image = read_image(sample.image)
    if fault := Frame(image, camera).fault():
        raise SatposeError(f"{sample.image}: {fault.detail}")
    return image


def optical_pose(photo: Labelled) -> Pose:
    """The label in the lens's own frame. A stereo pair's images may name another."""
    sample, offset = photo[0], photo[1].frame_from_optical
    return offset.inverse() @ sample.camera_from_target if offset else sample.camera_from_target


def check_labels(mesh: Mesh, photos: Sequence[Labelled]) -> None:
    """Refuse labels that put the target out of sight, as a wrong unit or an inverted pose does."""
    shown = 0
    for photo in photos:
        pose, camera = optical_pose(photo), photo[1]
        points = pose.apply(mesh.main_body)
        big = camera.focal_px * mesh.diameter_m / pose.range_m > 8
        shown += big and (camera.contains(camera.project(points)) & (points[:, 2] > 0)).any()
    if shown < 0.5 * len(photos):
        raise SatposeError(
            f"--data: only {shown} of {len(photos)} labels put the target in view. They must give the"
            " target's body frame in the camera's, in metres"
        )
