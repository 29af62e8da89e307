"""Boxes where the target may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, logit

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import RegionConfig
from satpose_ros.geometry.boxes import box_centre, box_iou, box_side, clip_box
from satpose_ros.runtime.engine import Engine
from satpose_ros.runtime.graph import Shape

# The detector runs at a large size to find small targets, and at a small one for all else. A wide frame
# would fill little more than half of the small square.
SEARCH_SHAPE = (1, 2, 320, 512)
CLOSE_SHAPE = (1, 2, 160, 160)
WIDE_SHAPE = (1, 2, 96, 160)
SHAPES = (SEARCH_SHAPE, CLOSE_SHAPE, WIDE_SHAPE)
_WIDE_ASPECT = 1.55


@dataclass(frozen=True, eq=False)
class Detection:
    """`box` is left, top, right, bottom, in the frame's pixels. `score` is its expected IoU."""

    box: np.ndarray
    score: float


class Detector:
    def __init__(self, engines: Sequence[Engine], anchors_px: np.ndarray, config: RegionConfig) -> None:
        """There is an engine for each of `SHAPES`."""
        self._engines = dict(zip(SHAPES, engines, strict=True))
        self._anchors_px, self._config = anchors_px, config

    def find(self, image: np.ndarray, budget: Budget) -> Iterator[list[Detection]]:
        """Lists of boxes, best first. A large, clear target is offered after one coarse pass.

        The last list costs several times as much: it is from a fine pass, and a second one round each box.
        """
        config = self._config
        if not budget.spend(1, keeping=1):
            return
        coarse = self._run(WIDE_SHAPE if image.shape[1] > _WIDE_ASPECT * len(image) else CLOSE_SHAPE, image)
        if clear := [one for one in coarse if one.score > config.clear_score]:
            yield clear
        if not budget.spend(config.fine_pass_cost, keeping=2):
            yield coarse
            return
        checked: list[Detection] = []
        for rough in suppress(self._run(SEARCH_SHAPE, image) + coarse)[: config.max_checked_boxes]:
            if not (checked and checked[-1].score > config.sure_score) and budget.spend(1, keeping=1):
                checked.append(self._second_pass(image, rough))
        yield suppress(checked)

    def _second_pass(self, image: np.ndarray, rough: Detection) -> Detection:
        size = np.array(image.shape[::-1])
        side = np.minimum(max(self._config.second_pass_margin * box_side(rough.box), 64), size).astype(int)
        left, top = np.clip(box_centre(rough.box) - side / 2, 0, size - side).astype(int)
        window = image[top : top + side[1], left : left + side[0]]
        closer = self._run(CLOSE_SHAPE, window)
        if not closer:
            return Detection(rough.box, 0.25 * rough.score)
        box = closer[0].box + np.array([left, top, left, top])
        return Detection(box, 0.25 * rough.score + 0.75 * closer[0].score)

    def _run(self, shape: Shape, image: np.ndarray) -> list[Detection]:
        size = np.array(image.shape[::-1])
        width, height = np.maximum(np.rint(size * min(shape[3] / size[0], shape[2] / size[1])), 1).astype(int)
        letterbox = cv2.copyMakeBorder(
            _shrink(image, width, height), 0, shape[2] - height, 0, shape[3] - width, cv2.BORDER_REPLICATE
        )
        in_frame = np.zeros(shape[2:], bool)
        in_frame[:height, :width] = True
        boxes, scores = decode(
            self._engines[shape](letterbox, in_frame),
            self._anchors_px,
            shape[3],
            self._config.min_anchor_score,
        )
        boxes = clip_box(boxes * np.tile(size / (width, height), 2) - 0.5, *size)
        solid = (boxes[:, 2:] - boxes[:, :2] > 2).all(axis=1)
        return suppress(
            [Detection(box, float(score)) for box, score in zip(boxes[solid], scores[solid], strict=True)]
        )


def decode(
    levels: list[np.ndarray], anchors_px: np.ndarray, width_px: int, min_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes (n, 4), measured from the image's corner, and scores of the promising anchors."""
    boxes, scores = [], []
    for level, anchors in zip(levels, anchors_px, strict=True):
        logits = level[0].reshape(len(anchors), 5, *level.shape[2:])
        anchor, row, column = np.nonzero(logits[:, 4] > logit(min_score))
        found = expit(logits[anchor, :, row, column])
        centre = (2 * found[:, :2] - 0.5 + np.column_stack([column, row])) * width_px / level.shape[3]
        half = (2 * found[:, 2:4]) ** 2 * anchors[anchor] / 2
        boxes.append(np.hstack([centre - half, centre + half]))
        scores.append(found[:, 4])
    return np.concatenate(boxes), np.concatenate(scores)


def suppress(detections: list[Detection], most: int = 8) -> list[Detection]:
    """Weighted non-maximum suppression: boxes that overlap the best are averaged into it."""
    boxes = np.array([detection.box for detection in detections])
    scores = np.array([detection.score for detection in detections])
    kept: list[Detection] = []
    while len(scores) and len(kept) < most:
        best = scores.argmax()
        overlap = box_iou(boxes, boxes[best])
        weights = scores**2 * (overlap > 0.6)
        kept.append(Detection(weights @ boxes / weights.sum(), float(scores[best])))
        boxes, scores = boxes[overlap < 0.4], scores[overlap < 0.4]
    return kept


def _shrink(image: np.ndarray, width: int, height: int) -> np.ndarray:
    if image.shape[1] >= 8 * width and len(image) >= 4:
        # A quarter of the pixels average the noise away well enough, and only half of the rows are read.
        whole = image[: len(image) & ~3, : image.shape[1] & ~3]
        image = cv2.resize(whole, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_LINEAR)
    # Halving has a fast path that other ratios lack. An odd side loses a pixel, far less than a box errs by.
    while image.shape[1] >= 2 * width and len(image) >= 2:
        even = image[: len(image) & ~1, : image.shape[1] & ~1]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if image.shape[1] > width else cv2.INTER_LINEAR
    )
