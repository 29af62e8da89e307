"""Users' own labelled images, cut out round the target and stored as sprites are."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Frame
from satpose_ros.formats.dataset import Dataset, Sample
from satpose_ros.formats.images import read_image
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.virtual_camera import view_of_rays
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.appearance import log_uniform, nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.training.shelves import Shelf, shelve
from satpose_ros.training.sprites import VIEWPOINT, viewpoint

PHOTO_PX = 224
# A `TIGHT` one serves both networks. A `WIDE` one shows the detector what else the camera sees.
TIGHT, WIDE = 10, 11
_PER_FILE = 10
_HELD_SHARE, _MAX_HELD = 0.2, 1000
# `layers` are the grey, whether the pixel is in the frame, and the target's coverage.
PHOTO = np.dtype(
    [("layers", "u1", (PHOTO_PX, PHOTO_PX, 3)), ("depth", "u1", (PHOTO_PX, PHOTO_PX)), *VIEWPOINT]
)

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


def check_labels(mesh: Mesh, photos: Sequence[Labelled]) -> None:
    """Refuse labels that put the target out of sight, as a wrong unit or an inverted pose does."""
    shown = 0
    for sample, camera in photos:
        points = sample.camera_from_target.apply(mesh.main_body)
        big = camera.focal_px * mesh.diameter_m / sample.camera_from_target.range_m > 8
        shown += big and (camera.contains(camera.project(points)) & (points[:, 2] > 0)).any()
    if shown < 0.5 * len(photos):
        raise SatposeError(
            f"--data: only {shown} of {len(photos)} labels put the target in view. They must give the"
            " target's body frame in the camera's, in metres"
        )


def store_photos(
    mesh: Mesh, photos: Sequence[Labelled], folder: Path, seed: int, more: Callable[[float], bool]
) -> None:
    """Store them in a random order, while `more(share done)`."""
    renderer, rng = Renderer(mesh, shadow_px=4), np.random.default_rng(seed)
    ahead = [one for one in photos if one[0].camera_from_target.apply(mesh.centre)[2] > 0]
    order = rng.permutation(len(ahead))
    for start in range(0, len(order), _PER_FILE):
        group = [(ahead[index], read_photo(ahead[index])) for index in order[start : start + _PER_FILE]]
        for kind, margin in ((TIGHT, 2.0), (WIDE, log_uniform(rng, 4, 14))):
            shelve(
                folder,
                f"{seed}_{start}",
                kind,
                (_record(renderer, *one, kind, margin) for one in group),
                PHOTO,
            )
        if not more(start / len(order)):
            break


def photo_shelf(folder: Path, *kinds: int) -> Shelf:
    return Shelf(folder, PHOTO, kinds)


def retake(
    rng: np.random.Generator, photo: np.void, warp: np.ndarray, size_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """The photo through the affine `warp`, exposed afresh, and which of its pixels lie in the frame."""
    scale = float(np.sqrt(abs(np.linalg.det(warp[:, :2]))))
    grey = cv2.GaussianBlur(photo["layers"][..., 0].astype(np.float32), (0, 0), rng.uniform(0.2, 0.6) / scale)
    grey = cv2.warpAffine(grey, warp, (size_px, size_px), borderMode=cv2.BORDER_REPLICATE)
    in_frame = cv2.warpAffine(np.ascontiguousarray(photo["layers"][..., 1]), warp, (size_px, size_px)) > 127
    grey = 255 * log_uniform(rng, 0.6, 1.6) * cv2.pow(grey / 255, log_uniform(rng, 0.7, 1.4))
    grey += rng.uniform(0, 2.5) * rng.standard_normal(grey.shape, np.float32)
    return grey.clip(0, 255).astype(np.uint8), in_frame


def _record(
    renderer: Renderer, photo: Labelled, image: np.ndarray, kind: int, margin: float
) -> tuple[object, ...]:
    (sample, camera), mesh = photo, renderer.mesh
    view = view_of_rays(
        camera.rays_in_view(sample.camera_from_target.apply(mesh.main_body)), margin, PHOTO_PX
    )
    crop, pose = Frame(image, camera).crop(view), view.camera_from_view.inverse() @ sample.camera_from_target
    render = renderer.render(view.camera, pose, nominal_appearance(mesh, np.array([0, 0, -1.0])), samples=1)
    layers = np.dstack([crop.image, 255 * crop.in_frame, 255 * render.coverage])
    return layers, *viewpoint(mesh, view.camera, pose, render.depth_m, kind)
