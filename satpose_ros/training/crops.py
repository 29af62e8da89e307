"""Crops as the estimator would cut them, and the dense network's labels for them."""

from dataclasses import dataclass

import cv2
import numpy as np

from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.cloud import Cloud
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.networks.dense import CELLS, CROP_PX
from satpose_ros.runtime.features import CROP_MARGIN, network_input
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.appearance import log_uniform
from satpose_ros.training.compose import backdrop, paste, photograph
from satpose_ros.training.photos import retake
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.sprites import CLOSE_UP, DECOY, WHOLE, sprite_pixels, sprite_points, sprite_pose

_LABELLED_CELLS = 96
# As shares of the crop's side.
_CELL_CENTRES = (np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T + 0.5) / CELLS


@dataclass(frozen=True, eq=False)
class TrainingCrop:
    """`image` is the network's input. `warp` (2, 3) takes pixels of the `source` sprite or photo to it."""

    image: np.ndarray
    in_frame: np.ndarray
    source: np.void
    warp: np.ndarray
    shows_target: bool


class Cropper:
    def __init__(self, pictures: Pictures, main_body: np.ndarray, size_px: int) -> None:
        self._pictures, self._main_body, self._size_px = pictures, main_body, size_px

    def __call__(self, rng: np.random.Generator) -> TrainingCrop:
        if (photo := self._pictures.pick_photo(rng)) is not None:
            warp, in_frame = self._framing(rng, photo)
            grey, in_photo = retake(rng, photo, warp, self._size_px)
            return TrainingCrop(
                network_input(grey, in_frame & in_photo), in_frame & in_photo, photo, warp, True
            )
        sprite = self._pictures.sprites.pick(rng)
        warp, in_frame = self._framing(rng, sprite)
        radiance = backdrop(rng, self._size_px, self._size_px, zoom=(0.2, 3))
        empty = rng.random() < 0.03
        if not empty:
            paste(rng, radiance, sprite, warp)
        far = sprite["kind"] != CLOSE_UP and rng.random() < 0.27
        image = network_input(photograph(rng, radiance, log_uniform(rng, 1.01, 3.0) if far else 1), in_frame)
        return TrainingCrop(image, in_frame, sprite, warp, not empty and sprite["kind"] != DECOY)

    def _framing(self, rng: np.random.Generator, sprite: np.void) -> tuple[np.ndarray, np.ndarray]:
        """The warp from the sprite to the crop, and which of the crop's pixels lie in the frame."""
        close, half, size_px = sprite["kind"] == CLOSE_UP, (len(sprite["depth"]) - 1) / 2, self._size_px
        angle_deg = 90.0 * rng.integers(4) if close else rng.uniform(0, 360)
        turn = cv2.getRotationMatrix2D((half, half), angle_deg, 1)
        if sprite["kind"] == DECOY:
            box = half + np.array([-1, -1, 1, 1]) * half * rng.uniform(0.5, 1)
        else:
            box = box_around(sprite_pixels(sprite, self._main_body) @ turn[:, :2].T + turn[:, 2])
            if sprite["kind"] == WHOLE and rng.random() < 0.1:
                box = _toward_lit_part(rng, sprite, turn, box)

        inward = np.array([1, 1, -1, -1])
        if close:
            frame = half - inward * half * np.tile(rng.permutation([1, rng.uniform(0.55, 1)]), 2)
        else:
            cut = box + inward * np.tile(box[2:] - box[:2], 2) * rng.uniform(-0.2, 0.45, 4)
            frame = np.where(rng.random(4) < 0.08, cut, -1e4 * inward)
        box = np.clip(box, np.tile(frame[:2], 2), np.tile(frame[2:], 2))

        slop = 0.04 if rng.random() < 0.7 else 0.14
        side = max(box_side(box), 20) * CROP_MARGIN * np.exp(rng.normal(0, 1.6 * slop))
        scale = size_px / side
        shift = (size_px - 1) / 2 - scale * (box_centre(box) + side * rng.normal(0, 0.6 * slop, 2))
        warp = scale * turn
        warp[:, 2] += shift
        left, top, right, bottom = np.clip(np.ceil(frame * scale + np.tile(shift, 2)), 0, size_px).astype(int)
        in_frame = np.zeros((size_px, size_px), bool)
        in_frame[top:bottom, left:right] = True
        return warp, in_frame


class CellLabeller:
    """Which point of the target each cell of a crop shows, on a grid of 32×32 cells."""

    def __init__(self, mesh: Mesh, symmetry: Symmetry) -> None:
        self._centre, self._reach_m, self._symmetry = mesh.centre, mesh.reach_m, symmetry

    def __call__(self, rng: np.random.Generator, crop: TrainingCrop) -> tuple[np.ndarray, ...]:
        """The mask, some of its cells (padded with -1), and their points."""
        sprite, back = crop.source, cv2.invertAffineTransform(crop.warp)
        last, centres = len(sprite["depth"]) - 1, _CELL_CENTRES * len(crop.in_frame) - 0.5
        pixels = centres @ back[:, :2].T + back[:, 2]
        inside, pixels = ((pixels > 0) & (pixels < last)).all(axis=1), pixels.clip(0, last)
        columns, rows = np.rint(pixels).astype(int).T
        mask = (sprite["layers"][rows, columns, -1] > 127) & inside & crop.shows_target
        mask &= crop.in_frame[tuple((centres + 0.5).astype(int).T[::-1])]
        # Look-alike views get one label between them, so that they do not fight.
        shown = self._symmetry.canonical(sprite_pose(sprite)).inverse().apply(sprite_points(sprite, pixels))
        mask &= np.linalg.norm(shown - self._centre, axis=1) < 1.05 * self._reach_m

        cells, points = np.full(_LABELLED_CELLS, -1), np.zeros((_LABELLED_CELLS, 3), np.float32)
        chosen = rng.permutation(np.flatnonzero(mask))[:_LABELLED_CELLS]
        cells[: len(chosen)], points[: len(chosen)] = chosen, shown[chosen]
        return mask.astype(np.float32), cells, points


class DenseSamples:
    def __init__(self, pictures: Pictures, mesh: Mesh, cloud: Cloud, symmetry: Symmetry) -> None:
        self._cropper, self._labeller = (
            Cropper(pictures, mesh.main_body, CROP_PX),
            CellLabeller(mesh, symmetry),
        )
        self._cloud = cloud

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The arguments of `DenseLearner`, for one crop."""
        crop = self._cropper(rng)
        mask, cells, points = self._labeller(rng, crop)
        return crop.image, mask, cells, points, self._cloud.nearest(points)


def _toward_lit_part(
    rng: np.random.Generator, sprite: np.void, turn: np.ndarray, box: np.ndarray
) -> np.ndarray:
    """When the rest is black, a detector boxes the lit face alone, and the network must see past that."""
    rows, columns = np.nonzero(sprite["layers"][::4, ::4, 0] > 150)
    if len(rows) < 60:
        return box
    lit = box_around(4 * np.column_stack([columns, rows]) @ turn[:, :2].T + turn[:, 2])
    return box + rng.uniform(0.5, 1) * (lit - box)
