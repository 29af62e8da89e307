"""OpenCV's two lens models, between rays and the distorted image plane at unit focal length.

A fitted polynomial may turn back on itself outside the field that it was calibrated on, and would then show
things beside the camera inside the image. From that angle on, each model is continued in a straight line.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import polynomial

from satpose_ros.geometry.pose import unit

_TABLE_SIZE, _TURNING_SPAN = 4096, 32
_NEWTON_STEPS = 12
_TOLERANCE = 1e-9
_DIFFERENCE_STEP = 1e-6
_RADIAL_TERMS = (0, 1, 4, 5, 6, 7)


class IdealLens:
    def distort(self, points: np.ndarray) -> np.ndarray:
        """Where points (n, 3) appear on the image plane (n, 2)."""
        return to_plane(points)

    def undistort(self, plane: np.ndarray) -> np.ndarray:
        """Unit vectors (n, 3) toward what appears at `plane` (n, 2)."""
        return to_rays(plane)


class BrownConradyLens(IdealLens):
    """plumb_bob and rational_polynomial, with the thin prism and the tilted sensor."""

    def __init__(self, coefficients: np.ndarray) -> None:
        self._coefficients = coefficients
        radial = coefficients * np.isin(np.arange(len(coefficients)), _RADIAL_TERMS)
        radii = np.tan(np.linspace(0, np.radians(89), _TABLE_SIZE))
        distorted = _opencv_distort(np.column_stack([radii, 0 * radii]), radial)[:, 0]
        self._radii, self._distorted_radii = _rising_part(radii, distorted)

    def distort(self, points: np.ndarray) -> np.ndarray:
        return self._distort_plane(to_plane(points))

    def undistort(self, plane: np.ndarray) -> np.ndarray:
        # OpenCV's own fixed-point iteration stops short, or diverges, in the corners of a wide lens.
        distorted = np.maximum(np.hypot(*plane.T), 1e-12)
        radii = np.interp(distorted, self._distorted_radii, self._radii)
        guess = plane * (radii / np.minimum(distorted, self._distorted_radii[-1]))[:, None]
        offsets = np.array([[[0, 0]], [[_DIFFERENCE_STEP, 0]], [[0, _DIFFERENCE_STEP]]])
        for _ in range(_NEWTON_STEPS):
            here, *beside = self._distort_plane((guess + offsets).reshape(-1, 2)).reshape(3, -1, 2)
            x, y = (plane - here).T
            (a, c), (b, d) = (((one - here) / _DIFFERENCE_STEP).T for one in beside)
            step = np.array([d * x - b * y, a * y - c * x]) / np.maximum(a * d - b * c, 1e-6)
            guess += step.T.clip(-0.1, 0.1)
            # The error left by a step is about the square of its length.
            if np.square(step).max(initial=0) < _TOLERANCE:
                break
        return to_rays(guess)

    def _distort_plane(self, plane: np.ndarray) -> np.ndarray:
        excess = np.maximum(np.hypot(*plane.T) / self._radii[-1], 1)[:, None]
        return _opencv_distort(plane / excess, self._coefficients) * excess


class FisheyeLens(IdealLens):
    """The equidistant model. Unlike OpenCV's functions, it holds beyond 90° from the axis."""

    def __init__(self, coefficients: np.ndarray) -> None:
        terms = np.zeros(10)
        terms[1::2] = 1, *coefficients
        angles = np.linspace(0, np.pi, 4 * _TABLE_SIZE)
        angles, radii = _rising_part(angles, polynomial.polyval(angles, terms))
        self._angles, self._radii = np.append(angles, angles[-1] + np.pi), np.append(radii, radii[-1] + np.pi)

    def distort(self, points: np.ndarray) -> np.ndarray:
        x, y, z = points.T
        radii, azimuths = (
            np.interp(np.arctan2(np.hypot(x, y), z), self._angles, self._radii),
            np.arctan2(y, x),
        )
        return np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths)])

    def undistort(self, plane: np.ndarray) -> np.ndarray:
        angles = np.minimum(np.interp(np.hypot(*plane.T), self._radii, self._angles), np.pi)
        return np.column_stack([unit(plane) * np.sin(angles)[:, None], np.cos(angles)])


@lru_cache(maxsize=16)
def lens_model(coefficients: tuple[float, ...], fisheye: bool) -> IdealLens:
    if fisheye:
        return FisheyeLens(np.array(coefficients, float))
    return BrownConradyLens(np.array(coefficients, float)) if any(coefficients) else IdealLens()


def to_plane(points: np.ndarray) -> np.ndarray:
    return points[:, :2] / np.maximum(points[:, 2:], 1e-9)


def to_rays(plane: np.ndarray) -> np.ndarray:
    return unit(np.column_stack([plane, np.ones(len(plane))]))


def _opencv_distort(plane: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    if not len(plane):
        return plane
    points, still = np.column_stack([plane, np.ones(len(plane))]), np.zeros(3)
    return cv2.projectPoints(points, still, still, np.eye(3), coefficients)[0][:, 0]


def _rising_part(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A rational model's pole and zero may all but cancel. That narrow blip is no turning point.
    smooth = np.median(sliding_window_view(np.pad(outputs, 2, "edge"), 5), axis=1)
    falling = np.flatnonzero(smooth[_TURNING_SPAN:] <= smooth[:-_TURNING_SPAN])
    end = max(falling[0], 2) if falling.size else len(inputs)
    return inputs[:end], np.maximum.accumulate(smooth[:end])
