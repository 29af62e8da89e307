"""An image at half, a quarter and so on of its size, worked out only where it is looked at."""

from collections.abc import Sequence

import cv2
import numpy as np

Corners = tuple[int, int, int, int]


class Pyramid:
    """Pixel `i` of a level is centred on pixel `2i` of the one before. Level 0 is the image."""

    def __init__(self, image: np.ndarray) -> None:
        self._shape = image.shape
        self._known = {0: ((0, 0, *image.shape[::-1]), image)}

    def size(self, level: int) -> tuple[int, int]:
        return -(-self._shape[1] >> level), -(-self._shape[0] >> level)

    def level_for(self, reduction: float) -> int:
        """The finest level that is reduced by at least this much, and still has a few pixels."""
        level = 0
        while 2**level < reduction and min(self.size(level)) > 4:
            level += 1
        return level

    def around(self, level: int, box: Sequence[float], margin: int) -> tuple[np.ndarray, tuple[int, int]]:
        """A window on the level, at least 2×2, that holds a box of the image's pixels, and its corner."""
        (width, height), (left, top, right, bottom) = self.size(level), (int(side) >> level for side in box)
        left, top = min(max(left - margin, 0), width - 2), min(max(top - margin, 0), height - 2)
        right, bottom = (
            min(max(right + margin + 1, left + 2), width),
            min(max(bottom + margin + 1, top + 2), height),
        )
        return self.window(level, (left, top, right, bottom)), (left, top)

    def window(self, level: int, corners: Corners) -> np.ndarray:
        """The level's pixels from the left and top, up to the right and bottom. Do not write to them."""
        left, top, right, bottom = corners
        (x0, y0, x1, y1), pixels = self._known.get(level, ((0, 0, 0, 0), np.empty((0, 0))))
        if left < x0 or top < y0 or right > x1 or bottom > y1:
            # The filter reaches two pixels, so a border of one here is the same wherever the window lies.
            (width, height), x0, y0 = self.size(level - 1), max(left - 1, 0), max(top - 1, 0)
            finer = 2 * x0, 2 * y0, min(2 * right + 2, width), min(2 * bottom + 2, height)
            pixels = cv2.pyrDown(self.window(level - 1, finer))[
                top - y0 : bottom - y0, left - x0 : right - x0
            ]
            self._known[level] = corners, pixels
            return pixels
        return pixels[top - y0 : bottom - y0, left - x0 : right - x0]
