"""Source extraction: the small bright things in a frame."""

from typing import NamedTuple

import cv2
import numpy as np

from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.results import Frame

# `ray` is in the optical frame, and as long as the focal length, so that distances between rays are pixels.
# `softness` is the smoothed peak over the raw one. A lens spreads light, and a defect of the sensor does not.
SOURCE = np.dtype(
    {
        "names": ["ray", "flux", "size_px", "softness", "saturated", "on_sky"],
        "formats": [(float, 3), float, float, float, bool, bool],
    },
    align=True,
)
_BLOCK_PX, _CELL_BLOCKS, _WINDOW_PX = 8, 3, 64


class _Background(NamedTuple):
    """One value a block. A source has a pixel over `peak`, and takes in those over `outline`."""

    level: np.ndarray
    outline: np.ndarray
    peak: np.ndarray
    smooth: np.ndarray
    sky: np.ndarray


def extract_sources(frame: Frame, config: FarRangeConfig, despike: bool = False) -> np.ndarray:
    """Brightest first. The image is thresholded in blocks, so that few of its pixels are visited twice."""
    height, width = (side // _BLOCK_PX * _BLOCK_PX for side in frame.image.shape)
    image = frame.image[:height, :width]
    smoothed = cv2.GaussianBlur(image, (3, 3), 0)
    row_maxima = smoothed.reshape(-1, _BLOCK_PX, width).max(axis=1)
    maxima = cv2.dilate(row_maxima, np.ones((1, _BLOCK_PX), np.uint8), anchor=(0, 0))[:, ::_BLOCK_PX].copy()
    background = _background(smoothed, maxima, config)
    y, x = _lit_pixels(smoothed, maxima, background, config)
    if despike:
        image = _despiked(image, smoothed, y, x, background, config)
        lit = smoothed[y, x] > background.outline[y // _BLOCK_PX, x // _BLOCK_PX]
        y, x = y[lit], x[lit]
    if not len(y):
        return np.zeros(0, SOURCE)

    label, block = _labels(y, x), (y // _BLOCK_PX, x // _BLOCK_PX)
    raw, soft = image[y, x].astype(float), smoothed[y, x].astype(float)
    # This order ends each source on its peak, or on a hot pixel that is bright enough to move its centroid.
    order = np.argsort(1024.0 * label + raw + soft)
    starts = np.flatnonzero(np.diff(label[order], prepend=-1))
    peak = order[np.append(starts[1:], len(order)) - 1]
    points, level = np.column_stack([x, y])[order], background.level[block]
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    weights = soft - background.outline[block]
    moments = np.column_stack([np.bincount(label, weights * axis) for axis in (x, y)])
    centroids = moments / np.bincount(label, weights)[:, None]

    sources = np.zeros(len(peak), SOURCE)
    sources["flux"], sources["size_px"] = np.bincount(label, soft - level), (high - low).max(axis=1) + 1
    sources["softness"] = np.minimum((soft - level)[peak] / np.maximum((raw - level)[peak], 1), 1)
    sources["saturated"], sources["on_sky"] = raw[peak] == 255, background.sky[block][peak]
    # The frame's border would cut a source and shift its centroid.
    kept = np.flatnonzero(
        (np.bincount(label, soft > background.peak[block]) > 0)
        & (np.bincount(label, ~background.smooth[block]) == 0)
        & (sources["size_px"] <= config.max_source_px)
        & ((low > 0) & (high < (width - 1, height - 1))).all(axis=1)
    )
    kept = kept[np.argsort(-sources["flux"][kept])[: config.max_sources]]
    sources = sources[kept]
    if len(kept):
        sources["ray"] = frame.camera.focal_px * frame.camera.rays(centroids[kept])
    return sources[np.isfinite(sources["ray"]).all(axis=1)]


def is_resolved(image: np.ndarray, pixel: np.ndarray, config: FarRangeConfig) -> bool:
    """Whether what lies at `pixel` has a shape. A bright star is a disc, and a trailed one is thin."""
    window = cv2.getRectSubPix(image, (_WINDOW_PX, _WINDOW_PX), tuple(pixel.tolist()))
    window = cv2.GaussianBlur(window, (3, 3), 0)
    low, level = np.percentile(window, [5, 30])
    threshold = level + max(4 * (level - low) + 2 * config.min_contrast, 0.1 * (window.max() - level))
    contours = cv2.findContours(
        (window > threshold).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    if not contours[0]:
        # A bright background hides the stars, and the target may be darker than it.
        return bool(np.median(window) > config.max_sky_level or level - low > config.sky_tolerance)
    outline = max(contours[0], key=cv2.contourArea)
    circle_px2 = np.pi * cv2.minEnclosingCircle(outline)[1] ** 2
    return bool(
        min(cv2.minAreaRect(outline)[1]) >= config.resolved_px
        and cv2.contourArea(outline) < config.max_roundness * circle_px2
    )


def _background(smoothed: np.ndarray, maxima: np.ndarray, config: FarRangeConfig) -> _Background:
    """The noise is measured by the blocks' maxima, which works too where black clips half of it."""
    cell_px, middle = _BLOCK_PX * _CELL_BLOCKS, _BLOCK_PX // 2
    level = cv2.medianBlur(smoothed[middle::cell_px, middle::cell_px].copy(), 5)
    ceiling = cv2.max(cv2.medianBlur(maxima[::_CELL_BLOCKS, ::_CELL_BLOCKS].copy(), 5), level)
    roughness, around = ceiling - level, np.ones((5, 5), np.uint8)
    sky_level = int(np.sort(level, axis=None, kind="stable")[level.size // 10])
    sky_roughness = max(float(roughness[level <= sky_level + 1].mean()), 1)
    smooth = cv2.dilate(roughness, around) <= config.max_roughness * sky_roughness + config.min_contrast
    sky = cv2.dilate(level, around) <= min(
        sky_level + sky_roughness / 2 + config.sky_tolerance, config.max_sky_level
    )
    margin = config.detection_margin * cv2.blur(roughness.astype(np.float32), (5, 5)) + config.min_contrast
    rows, columns = maxima.shape

    def by_block(cells: np.ndarray) -> np.ndarray:
        return cells.repeat(_CELL_BLOCKS, 1).repeat(_CELL_BLOCKS, 0)[:rows, :columns]

    return _Background(*map(by_block, (level, ceiling + margin / 3, ceiling + margin, smooth, sky)))


def _lit_pixels(
    smoothed: np.ndarray, maxima: np.ndarray, background: _Background, config: FarRangeConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the pixels over the outline's level that are near a peak."""
    peaks = maxima * ((maxima > background.peak) & background.smooth)
    nearby_peak = cv2.dilate(peaks, np.ones((3, 3), np.uint8))
    blocks = np.flatnonzero((nearby_peak > 0) & (maxima > background.outline))
    if len(blocks) > config.max_blocks:
        blocks = blocks[np.argsort(~nearby_peak.ravel()[blocks], kind="stable")[: config.max_blocks]]
    rows, columns = np.divmod(blocks, maxima.shape[1])
    tiles = smoothed.reshape(len(maxima), _BLOCK_PX, -1, _BLOCK_PX)[rows, :, columns]
    tile, y, x = np.nonzero(tiles > background.outline[rows, columns, None, None])
    return rows[tile] * _BLOCK_PX + y, columns[tile] * _BLOCK_PX + x


def _despiked(
    image: np.ndarray,
    smoothed: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    background: _Background,
    config: FarRangeConfig,
) -> np.ndarray:
    """The image without the lone hot pixels among those given. `smoothed` is mended in place."""
    inner = (y > 1) & (x > 1) & (y < image.shape[0] - 2) & (x < image.shape[1] - 2)
    y, x = y[inner], x[inner]
    block = y // _BLOCK_PX, x // _BLOCK_PX
    neighbours = image[y + np.array([[-1], [1], [0], [0]]), x + np.array([[0], [0], [-1], [1]])]
    level, floor = (
        background.level[block].astype(float),
        np.maximum(neighbours.max(axis=0), background.peak[block]),
    )
    spike = image[y, x] - level > config.spike_ratio * (floor - level)
    if not spike.any():
        return image
    image, y, x = image.copy(), y[spike], x[spike]
    image[y, x] = np.rint(neighbours[:, spike].mean(axis=0))
    rows, columns = y[:, None, None] + np.arange(-2, 3)[:, None], x[:, None, None] + np.arange(-2, 3)
    patches = cv2.GaussianBlur(image[rows, columns].reshape(-1, 5), (3, 3), 0).reshape(-1, 5, 5)
    smoothed[rows[:, 1:4], columns[..., 1:4]] = patches[:, 1:4, 1:4]
    return image


def _labels(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each pixel's connected component, from 0. They are found with the empty rows and columns cut out."""

    def packed(along: np.ndarray) -> np.ndarray:
        used = np.bincount(along) > 0
        return np.cumsum(used | np.append(used[1:], False))[along]

    y, x = packed(y), packed(x)
    mask = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    mask[y, x] = 1
    return cv2.connectedComponents(mask, connectivity=4)[1][y, x] - 1
