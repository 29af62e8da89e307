"""Samples of any depth to 8 bits.

Sensors store 10, 12 or 14 bits in 16 without saying so, and some add a pedestal. So the black level and the
depth are found from the scene in each frame. Defective pixels must not count, yet a small target on black
must, so they are told apart by shape and by continuity, not by how few they are.
"""

import math

import cv2
import numpy as np

# These apply to every second pixel of every second row. No defect fills a square of 7 px, and none but a
# cluster fills one of 3 px.
_SOLID, _DETAIL = np.ones((4, 4), np.uint8), np.ones((2, 2), np.uint8)
# An octave of brightness with fewer details than this parts the scene from the defects above it.
_MIN_DETAILS_PER_OCTAVE = 3
# Zeros are dead pixels, or a rectified image's border, unless they are more of the frame than this.
_MAX_DEAD_SHARE = 0.2
# A black level between these shares of the full scale is left in, as an 8-bit camera would leave it.
_HARMLESS_BLACK = (-1 / 32, 1 / 8)


def to_8_bits(samples: np.ndarray, probe: np.ndarray | None = None) -> np.ndarray:
    """`probe` is the quarter of the samples to measure: by default, those in even rows and columns."""
    if samples.dtype == np.uint8:
        return samples
    whole_numbers = samples.dtype.kind in "iu"
    if samples.dtype != np.uint16:
        samples = _finite(samples)
    low, high = _scene_range(np.ascontiguousarray(samples[::2, ::2] if probe is None else probe))
    full_scale = _full_scale(high - low, whole_numbers)
    if _HARMLESS_BLACK[0] <= low / full_scale <= _HARMLESS_BLACK[1] and high <= full_scale:
        low = 0
    if samples.dtype != np.uint16:
        return np.rint((samples.clip(low, low + full_scale) - low) * (255 / full_scale)).astype(np.uint8)
    return cv2.convertScaleAbs(cv2.subtract(samples, low) if low else samples, alpha=255 / full_scale)


def _finite(samples: np.ndarray) -> np.ndarray:
    """NaN and infinity mark pixels without a value. They become as dark as the darkest."""
    samples = samples.astype(np.float64)
    valid = np.abs(samples) < 1e30
    if not valid.any():
        raise ValueError("no pixel of the image is a finite number")
    return samples if valid.all() else np.where(valid, samples, samples[valid].min())


def _full_scale(span: float, whole_numbers: bool) -> float:
    """The least of 8, 10, 12... bits that holds the span. Floats may also end at 1, or at any power of 4."""
    if whole_numbers or span > 64:
        return 4.0 ** max(math.ceil(math.log2(span + 1) / 2), 4) - 1
    return 4.0 ** math.ceil(math.log2(span) / 2) if span > 1e-30 else 1.0


def _scene_range(probe: np.ndarray) -> tuple[float, float]:
    """The darkest and the brightest level that belong to the scene."""
    least, greatest = float(probe.min()), float(probe.max())
    # The greatest value is white whether it is stuck or saturated, so an area of it says nothing.
    unsaturated = _replaced(probe, greatest, least)
    has_dead = least == 0 and cv2.countNonZero(probe) > (1 - _MAX_DEAD_SHARE) * probe.size
    alive = _replaced(probe, 0, greatest) if has_dead else probe
    solid_low, solid_high = (
        float(cv2.dilate(alive, _SOLID).min()),
        float(cv2.erode(unsaturated, _SOLID).max()),
    )
    bright_details = cv2.erode(unsaturated, _DETAIL)
    noise = float(np.median(unsaturated[::8, ::8] - bright_details[::8, ::8]))
    if solid_high - solid_low <= 2 * noise:
        # The background is blank, so whatever small thing there is must be the scene.
        high = float(cv2.erode(probe, _DETAIL).max())
    else:
        brighter = bright_details > bright_details.dtype.type(solid_high)
        high = _continued(solid_low, solid_high, bright_details[brighter])
    # Noise, and thin dark parts, reach a little below the darkest solid area.
    dark_details = cv2.dilate(alive, _DETAIL)
    floor = solid_low - max(high - solid_low, 0) / 4
    if (low := min(float(dark_details.min()), solid_low)) < floor:
        low = float(dark_details[dark_details >= floor].min(initial=solid_low))
    return low, max(high, low)


def _continued(low: float, high: float, brighter: np.ndarray) -> float:
    """Raise `high` through the `brighter` levels, an octave at a time, up to the first gap."""
    while True:
        within = brighter <= low + 2 * (high - low)
        if np.count_nonzero(within) < _MIN_DETAILS_PER_OCTAVE:
            return high
        high, brighter = float(brighter[within].max()), brighter[~within]


def _replaced(samples: np.ndarray, old: float, new: float) -> np.ndarray:
    replaced = samples.copy()
    replaced[samples == samples.dtype.type(old)] = new
    return replaced
