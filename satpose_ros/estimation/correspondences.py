"""The dense network's output: which point of the target each cell of a crop shows."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from satpose_ros.estimation.config import NetworkConfig
from satpose_ros.estimation.pose_network import Score
from satpose_ros.geometry.cloud import Cloud
from satpose_ros.geometry.kernel_math import exp_minus, pinhole_pixel, row, transformed
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import Crop
from satpose_ros.jit import Doubles1, Doubles2, Doubles3, Flags2, Floats2, Floats3, Ints2, inner, kernel

# The likelihood of a cell that no pose explains, where that of a sure and exact one is 1.
_OUTLIER = 0.05


@dataclass(frozen=True, eq=False)
class Correspondences:
    """`mask` covers the crop. The rest has a row for each of the cells that show the target.

    `probability` (n, cloud) says which point a cell shows. `points` (n, 2, 3) are its two best
    peaks, `mass` (n, 2) their probabilities, and `error_m` the expected error of a right one.
    """

    crop: Crop
    mask: np.ndarray
    pixels: np.ndarray
    probability: np.ndarray
    points: np.ndarray
    mass: np.ndarray
    error_m: np.ndarray
    cloud: Cloud

    @property
    def cell_px(self) -> int:
        return len(self.crop.image) // len(self.mask)

    def score(self, camera_from_target: Pose, symmetry: Symmetry) -> Score:
        view, cloud = self.crop.view, self.cloud
        poses = np.array(
            [one.matrix for one in symmetry.likely(view.camera_from_view.inverse() @ camera_from_target)]
        )
        cells = self.probability, self.pixels, self._near_mask, self.crop.in_frame
        peaks = self.points, self.mass, self.error_m, self.pixels
        return Score(
            *_score(*cells, cloud.points, cloud.spacing_m, poses, view.focal_px),
            _likelihood(*peaks, poses, view.focal_px, view.size_px),
        )

    @cached_property
    def _near_mask(self) -> np.ndarray:
        return cv2.dilate(self.mask.astype(np.float32), np.ones((3, 3), np.uint8))


class CorrespondenceDecoder:
    def __init__(self, cloud: Cloud, keys: np.ndarray, config: NetworkConfig) -> None:
        self._cloud, self._keys = cloud, np.ascontiguousarray(keys.T, np.float32)
        self._thread_pools = ThreadpoolController().select(user_api="blas")
        self._apart = (
            np.linalg.norm(cloud.points[:, None] - cloud.points, axis=2) > config.peak_gap * cloud.spacing_m
        )

    def __call__(self, crop: Crop, maps: np.ndarray) -> Correspondences:
        """`maps` (passes, channels, cells, cells) are the network's outputs for one crop.

        They are averaged.
        """
        stride, cloud = len(crop.image) // maps.shape[-1], self._cloud
        mask = expit(maps[:, 0]).mean(axis=0) * crop.in_frame[stride // 2 :: stride, stride // 2 :: stride]
        rows, columns = np.nonzero(mask > 0.5)
        cells = np.moveaxis(maps, 1, -1)[:, rows, columns]
        # BLAS's threads would go on to spin on the cores that the networks need.
        with self._thread_pools.limit(limits=1):
            logits = np.ascontiguousarray(cells[..., 5:]) @ self._keys
        probability = _mean_softmax(logits, logits.max(axis=2))
        mass, means = _two_peaks(probability, cloud.points, self._apart, cloud.neighbours)
        extras = cells[..., :5].mean(axis=0)
        return Correspondences(
            crop,
            mask,
            pixels=np.column_stack([columns, rows]) * stride + (stride - 1) / 2,
            probability=probability,
            points=means + extras[:, None, 2:5] * cloud.spacing_m,
            mass=mass,
            error_m=np.exp(extras[:, 1].clip(-3, 2), dtype=float) * cloud.spacing_m,
            cloud=cloud,
        )


@inner
def cell_variance_px2(error_m: float, px_per_m: float, floor_px2: float) -> float:
    """Of a cell's reprojection on each axis, from the mean error that the network expects of it."""
    return (1.3 * error_m * px_per_m) ** 2 + floor_px2


@kernel
def _mean_softmax(logits: Floats3, largest: Floats2) -> np.ndarray:
    passes, cells, points = logits.shape
    mean, odds = np.zeros((cells, points), np.float32), np.empty(points, np.float32)
    for one in range(passes):
        for cell in range(cells):
            top, total = largest[one, cell], np.float32(0)
            for k in range(points):
                odds[k] = exp_minus(top - logits[one, cell, k])
                total += odds[k]
            scale = np.float32(1 / (total * passes))
            for k in range(points):
                mean[cell, k] += scale * odds[k]
    return mean


@kernel
def _two_peaks(
    probability: Floats2, cloud: Doubles2, apart: Flags2, neighbours: Ints2
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's best point, and its best of those apart from that: their neighbours' mass and mean."""
    cells, points = probability.shape
    mass, means = np.zeros((cells, 2)), np.zeros((cells, 2, 3))
    # Positive floats sort as their bits do. With the index in the low bits, one maximum finds both.
    bits, low = probability.view(np.int32), np.int32(1)
    while low < points:
        low = np.int32(2 * low + 1)
    for cell in range(cells):
        first, second = np.int32(0), np.int32(0)
        for k in range(points):
            first = max(first, np.int32(bits[cell, k] & ~low | k))
        far = apart[first & low]
        for k in range(points):
            second = max(second, np.int32((bits[cell, k] & ~low | k) if far[k] else 0))
        for peak, best in enumerate((first & low, second & low)):
            for k in neighbours[best]:
                mass[cell, peak] += probability[cell, k]
                for axis in range(3):
                    means[cell, peak, axis] += probability[cell, k] * cloud[k, axis]
            for axis in range(3):
                means[cell, peak, axis] /= mass[cell, peak]
    return mass, means


@kernel
def _score(
    probability: Floats2,
    pixels: Doubles2,
    mask: Floats2,
    in_frame: Flags2,
    cloud: Doubles2,
    spacing_m: float,
    poses: Doubles3,
    focal_px: float,
) -> tuple[float, float]:
    """A `Score`. A point counts for a cell if any of the `poses`, which look the same, puts it there."""
    size_px, points = len(in_frame), len(cloud)
    cell_px, discs = size_px // len(mask), np.empty((len(poses), 3, points), np.float32)
    covered, shown = 0.0, 0
    for one in range(len(poses)):
        for k in range(points):
            seen = transformed(poses[one], row(cloud, k))
            x, y = pinhole_pixel(seen, focal_px, size_px)
            radius_px = 0.5 * cell_px + 1.2 * spacing_m * focal_px / max(seen[2], 1e-3)
            discs[one, 0, k], discs[one, 1, k], discs[one, 2, k] = x, y, radius_px**2
            if one == 0 and -0.5 < x < size_px - 0.5 and -0.5 < y < size_px - 0.5:
                i, j = int(y + 0.5), int(x + 0.5)
                shown += in_frame[i, j]
                covered += in_frame[i, j] * mask[i // cell_px, j // cell_px]
    total, near = 0.0, np.empty(points, np.float32)
    for cell in range(len(pixels)):
        column, line, mass = np.float32(pixels[cell, 0]), np.float32(pixels[cell, 1]), np.float32(0)
        near.fill(0)
        for one in range(len(poses)):
            for k in range(points):
                dx, dy = discs[one, 0, k] - column, discs[one, 1, k] - line
                near[k] = max(near[k], np.float32(dx * dx + dy * dy < discs[one, 2, k]))
        for k in range(points):
            mass += near[k] * probability[cell, k]
        total += float(mass)
    return total / max(len(pixels), 1), covered / max(shown, 1)


@kernel
def _likelihood(
    points: Doubles3,
    mass: Doubles2,
    error_m: Doubles1,
    pixels: Doubles2,
    poses: Doubles3,
    focal_px: float,
    size_px: int,
) -> float:
    """Each peak's reprojection error has long tails, and counts under the best of the `poses`."""
    total = 0.0
    for cell in range(len(pixels)):
        explained = 0.0
        for peak in range(2):
            best = 0.0
            for one in range(len(poses)):
                seen = transformed(poses[one], row(points[cell], peak))
                x, y = pinhole_pixel(seen, focal_px, size_px)
                variance_px2 = cell_variance_px2(error_m[cell], focal_px / max(seen[2], 1e-3), 0.5)
                residual_px2 = (x - pixels[cell, 0]) ** 2 + (y - pixels[cell, 1]) ** 2
                best = max(best, 1 / (1 + residual_px2 / (4 * variance_px2)) ** 2)
            explained += mass[cell, peak] * best
        total += math.log(1 + explained / _OUTLIER)
    return total / max(len(pixels), 1)
