"""Samples for the detector: mosaics of small scenes, with the target's boxes."""

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2

from satpose_ros.geometry.boxes import box_area, box_around, box_side, clip_box
from satpose_ros.runtime.features import network_input
from satpose_ros.simulation.rendering.appearance import log_uniform
from satpose_ros.training.compose import backdrop, paste, photograph
from satpose_ros.training.photos import PHOTO_PX, retake
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.sprites import CLOSE_UP, DECOY, SPRITE_PX, sprite_pixels

MOSAIC_PX = 160
_HALF = (SPRITE_PX - 1) / 2


class MosaicSamples:
    def __init__(self, pictures: Pictures, main_body: np.ndarray) -> None:
        self._pictures, self._main_body = pictures, main_body

    def __call__(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The arguments of `DetectorLearner`, for one image."""
        if (photo := self._pictures.pick_photo(rng)) is not None:
            return self._from_photo(rng, photo)
        # Half are one scene, letterboxed or not; the others are four.
        if rng.random() < 0.5:
            far = [MOSAIC_PX, MOSAIC_PX if rng.random() < 0.6 else int(rng.integers(88, MOSAIC_PX))]
            tiles, sizes_px = [(0, 0, *rng.permutation(far))], (40, 220)
        else:
            x, y = rng.integers(48, MOSAIC_PX - 48, 2)
            tiles = [
                (x0, y0, x1, y1) for x0, x1 in ((0, x), (x, MOSAIC_PX)) for y0, y1 in ((0, y), (y, MOSAIC_PX))
            ]
            sizes_px = (8, 90)
        radiance = backdrop(rng, MOSAIC_PX, MOSAIC_PX, zoom=(0.12, 2))
        in_frame, boxes = np.zeros(radiance.shape, bool), np.zeros((4, 4), np.float32)
        for index, (left, top, right, bottom) in enumerate(tiles):
            in_frame[top:bottom, left:right] = True
            tile = radiance[top:bottom, left:right]
            if index and rng.random() < 0.3:
                tile[:] = backdrop(rng, right - left, bottom - top, zoom=(0.12, 1))
            box = self._add_object(rng, tile, log_uniform(rng, *sizes_px), alone=len(tiles) == 1)
            if box is not None:
                boxes[index] = box + np.array([left, top, left, top])
        enlarged = rng.uniform(1.01, 2.5) if len(tiles) == 1 and rng.random() < 0.2 else 1
        return network_input(photograph(rng, radiance, enlarged), in_frame), boxes

    def _from_photo(self, rng: np.random.Generator, photo: np.void) -> tuple[np.ndarray, np.ndarray]:
        middle = (PHOTO_PX - 1) / 2
        warp = cv2.getRotationMatrix2D((middle, middle), rng.uniform(0, 360), log_uniform(rng, 0.55, 1.4))
        warp[:, 2] += MOSAIC_PX * rng.uniform(0.35, 0.65, 2) - middle
        grey, in_frame = retake(rng, photo, warp, MOSAIC_PX)
        pixels = sprite_pixels(photo, self._main_body) @ warp[:, :2].T + warp[:, 2]
        frame, boxes = box_around(np.argwhere(in_frame)[:, ::-1]), np.zeros((4, 4), np.float32)
        boxes[0] = np.clip(box_around(pixels), np.tile(frame[:2], 2), np.tile(frame[2:], 2))
        return network_input(grey, in_frame), boxes * (box_area(boxes[0]) > 4)

    def _add_object(
        self, rng: np.random.Generator, tile: np.ndarray, size_px: float, alone: bool
    ) -> np.ndarray | None:
        sprite = self._pictures.sprites.pick(rng)
        close, decoy = sprite["kind"] == CLOSE_UP, sprite["kind"] == DECOY
        # A decoy of a few pixels looks the same as the target, so it would only teach doubt.
        if rng.random() < 0.08 or (close and not alone) or (decoy and size_px < 25):
            return None
        size = np.array(tile.shape[::-1])
        if not (close or decoy):
            # Long booms fill much of a sprite, and it is the main body whose size matters.
            size_px *= max(0.55 * SPRITE_PX / box_side(box_around(sprite_pixels(sprite, self._main_body))), 1)
        if close:
            warp = cv2.getRotationMatrix2D((_HALF, _HALF), 90.0 * rng.integers(4), size.max() / SPRITE_PX)
            warp[:, 2] += (size - 1) / 2 - _HALF
        else:
            warp = cv2.getRotationMatrix2D((_HALF, _HALF), rng.uniform(0, 360), size_px / SPRITE_PX)
            spread = 0.45 if rng.random() < 0.4 else 0.2
            warp[:, 2] += size * (0.5 + rng.uniform(-spread, spread, 2)) - _HALF
        paste(rng, tile, sprite, warp)
        if decoy:
            return None
        box = clip_box(box_around(sprite_pixels(sprite, self._main_body) @ warp[:, :2].T + warp[:, 2]), *size)
        return box if box_area(box) > 4 else None

    def fit_anchors(self) -> np.ndarray:
        """Widths and heights (3 levels, 3, 2), by k-means on the logarithms of sampled boxes."""
        rng = np.random.default_rng(0)
        boxes = np.concatenate([self(rng)[1] for _ in range(200)])
        sizes = (boxes[:, 2:] - boxes[:, :2])[box_area(boxes) > 0]
        anchors = np.exp(kmeans2(np.log(sizes), 9, iter=30, minit="++", seed=rng)[0])
        return anchors[np.argsort(anchors.prod(axis=1))].reshape(3, 3, 2)
