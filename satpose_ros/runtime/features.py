"""The networks' input features: one formula, which NumPy, torch and an ONNX graph each evaluate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

# A crop's side over the longer side of the target's box.
CROP_MARGIN = 1.35


@dataclass(frozen=True)
class Operations:
    """What the formula needs of an array library, beside arithmetic and `abs`.

    `box_blur(image, side)` reflects at the border. `minimum(image, mask)` is over one image's masked
    pixels. `masked(image, mask, value)` has `value` outside the mask, and may write to `image`.
    """

    box_blur: Callable[[Any, int], Any]
    log: Callable[[Any], Any]
    at_least: Callable[[Any, float], Any]
    minimum: Callable[[Any, Any], Any]
    masked: Callable[[Any, Any, float], Any]


def feature_channels(ops: Operations, grey: Any, in_frame: Any) -> tuple[Any, Any]:
    """Log brightness and local contrast of grey levels from 0 to 255.

    Photographs in space are mostly near black with one saturated face, so both channels are
    made to show the faint parts. Pixels that are not `in_frame` get values that no image has.
    """
    black = ops.minimum(ops.box_blur(grey, 7), in_frame)
    brightness = ops.log(ops.at_least(grey - (black - 6), 2))
    detail = brightness - ops.box_blur(brightness, 9)
    contrast = detail / (ops.box_blur(abs(detail), 13) + 0.03)
    return ops.masked((brightness - 3) * 0.7, in_frame, -2.5), ops.masked(contrast * 0.6, in_frame, 0)


def _masked(image: np.ndarray, mask: np.ndarray | None, value: float) -> np.ndarray:
    if mask is not None:
        image[~mask] = value
    return image


_OPENCV = Operations(
    box_blur=lambda image, side: cv2.blur(image, (side, side)),
    log=cv2.log,
    at_least=np.maximum,
    minimum=lambda image, mask: cv2.minMaxLoc(image, None if mask is None else mask.astype(np.uint8))[0],
    masked=_masked,
)


def network_input(grey: np.ndarray, in_frame: np.ndarray | None = None) -> np.ndarray:
    """The features (2, h, w) of an 8-bit image."""
    mask = None if in_frame is None or in_frame.all() else in_frame
    return np.stack(feature_channels(_OPENCV, grey.astype(np.float32), mask))
