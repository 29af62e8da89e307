"""An ideal camera turned toward the target, and the frame as that camera would see it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from satpose_ros.geometry.boxes import box_centre
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.kernel_math import rotated
from satpose_ros.geometry.lens_table import LensTable, in_image, lens_table, project
from satpose_ros.geometry.pose import Pose, turn_z_toward
from satpose_ros.geometry.pyramid import Pyramid
from satpose_ros.jit import Doubles2, kernel

# A reduction beyond the first needs a blur, and one beyond the second a coarser level of the pyramid.
_SHARP_REDUCTION, _MAX_REDUCTION = 1.2, 2.4


@dataclass(frozen=True, eq=False)
class View:
    """A turned pinhole camera with a square image, which shares the real one's centre."""

    camera_from_view: Pose
    focal_px: float
    size_px: int

    @cached_property
    def camera(self) -> Camera:
        return Camera.pinhole(self.size_px, self.size_px, self.focal_px)


@dataclass(frozen=True, eq=False)
class Crop:
    view: View
    image: np.ndarray
    in_frame: np.ndarray

    def turned(self, quarters: int) -> tuple[np.ndarray, np.ndarray]:
        """`image` and `in_frame` after that many quarter turns."""
        return np.rot90(self.image, quarters), np.rot90(self.in_frame, quarters)


def view_of_rays(rays: np.ndarray, margin: float, size_px: int) -> View:
    """The square view in which the rays' box is centred, and spans `1 / margin` of the side."""
    axis = np.ones(len(rays)) @ rays
    for _ in range(2):
        turn = turn_z_toward(axis)
        local = turn.T @ rays.T
        plane = local[:2] / np.maximum(local[2], 0.1)
        low, high = plane.min(axis=1), plane.max(axis=1)
        axis = turn[:, :2] @ (low + high) / 2 + turn[:, 2]
    side = margin * max(*(high - low), 1e-6)
    return View(Pose(turn_z_toward(axis), np.zeros(3)), float(size_px / side), size_px)


def view_of_box(camera: Camera, box: np.ndarray, margin: float, size_px: int) -> View:
    x, y = box_centre(box)
    return view_of_rays(
        camera.rays(np.array([[box[0], y], [box[2], y], [x, box[1]], [x, box[3]]])), margin, size_px
    )


def resample(pyramid: Pyramid, camera: Camera, view: View) -> Crop:
    """The view's image, with the real lens undone."""
    (x, y), in_frame = _source_pixels(
        lens_table(camera), view.camera_from_view.matrix, view.focal_px, view.size_px
    )
    middle = view.size_px // 2
    reduction = math.hypot(*(axis[middle, middle] - axis[middle, middle - 1] for axis in (x, y)))
    level = pyramid.level_for(reduction / _MAX_REDUCTION)
    window, (left, top) = pyramid.around(level, (x.min(), y.min(), x.max(), y.max()), 5)
    if (reduction := min(reduction / 2**level, _MAX_REDUCTION)) > _SHARP_REDUCTION:
        window = cv2.GaussianBlur(window, (0, 0), 0.45 * math.sqrt(reduction**2 - 1))
    x, y = x / 2**level - left, y / 2**level - top
    return Crop(view, cv2.remap(window, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), in_frame)


@kernel
def _source_pixels(
    lens: LensTable, camera_from_view: Doubles2, focal_px: float, size_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each of the view's pixels lies in the frame (2, size, size), and whether it does."""
    pixels, in_frame = np.empty((2, size_px, size_px), np.float32), np.empty((size_px, size_px), np.bool_)
    middle = (size_px - 1) / 2
    for i in range(size_px):
        for j in range(size_px):
            x, y = project(lens, rotated(camera_from_view, (j - middle, i - middle, focal_px)))
            pixels[0, i, j], pixels[1, i, j], in_frame[i, j] = x, y, in_image(lens, x, y, 0.0)
    return pixels, in_frame
