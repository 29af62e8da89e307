"""Looking along the normals of the model's projected edges for the image's own.

There is no crop. Each segment is measured as an angle, in the plane across its own line of sight, so any
lens and any field of view will do. A working scale turns those angles into pixels.
"""

import math
from typing import NamedTuple

import numpy as np

from satpose_ros.estimation.config import EdgeConfig
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.kernel_math import (
    added,
    clamp,
    cross,
    dot,
    quantile,
    rotated,
    row,
    scaled,
    store_jacobian,
    transformed,
)
from satpose_ros.geometry.lens_table import LensTable, in_image, project
from satpose_ros.geometry.pose import Pose
from satpose_ros.jit import Doubles2, Floats1, Floats2, Ints1, Pixels, inner, kernel

PEAKS = 4
# A step along a normal spans at most this many pixels of the pyramid's level.
_MAX_STEP_PX = 1.5
# A Gaussian of 0.6 px.
_CENTRE_TAP, _SIDE_TAP = 0.667, 0.1665
_NOISE_GRID = 14
# In a profile's fixed point.
_GREY_LEVEL = 2**32


class Segments(NamedTuple):
    """Short pieces of visible edge. The last axis of each array is the segment, unless it says otherwise."""

    # Its first sample of the edge model.
    sample: Ints1
    length_px: Floats1
    # 1 for a piece of full length. Short ones keep a good share: they tell similar fits apart.
    weight: Floats1
    # (6, n): its motion along its normal, in pixels, for a `Pose.moved`.
    jacobian: Floats2
    # (6, n), in the frame's pixels: one end, the other end, and a step of one pixel along the normal.
    placement: Floats2
    # Parallel segments side by side, a pair a row: their indices, their normals' product and their gap.
    pair_own: Ints1
    pair_other: Ints1
    pair_sign: Floats1
    pair_gap_px: Floats1
    # The working scale at the segments, as a root mean square.
    px_per_m: float


class Peaks(NamedTuple):
    """The image edges found within `search_px` of each segment (PEAKS, n)."""

    offset_px: Floats2
    # Each one's prior probability of being the segment's own, from its strength alone.
    share: Floats2
    variance_px2: Floats2
    search_px: int


def search_edges(
    frame: Frame, edges: EdgeModel, pose: Pose, px_per_rad: float, search_px: int, config: EdgeConfig
) -> tuple[Segments, Peaks] | None:
    """None if too few of the model's edges lie in the frame."""
    eye = -pose.position @ pose.rotation
    shown = edges.seen_from(eye, config.min_width_px * math.dist(eye, edges.centre) / px_per_rad)
    model = edges.points, edges.tangents, edges.line, shown, edges.spacing_m
    segments, box, step_px = _project_segments(frame.lens, pose.matrix, *model, px_per_rad, search_px, config)
    if len(segments.sample) < config.min_segments:
        return None
    level = frame.pyramid.level_for(step_px / _MAX_STEP_PX)
    # The margin lets the next search use the same window.
    window, (left, top) = frame.pyramid.around(level, box, int(_MAX_STEP_PX * search_px) + 8)
    return segments, _find_peaks(window, left, top, 0.5**level, segments, search_px, config)


@inner
def _cut(
    pose: np.ndarray,
    points: np.ndarray,
    line: np.ndarray,
    shown: np.ndarray,
    spacing_px_m: float,
    config: EdgeConfig,
) -> np.ndarray:
    """Each unbroken run of samples on one line, in nearly equal pieces: rows of the first and the last."""
    pieces, count, start = np.empty((len(shown), 2), np.int32), 0, 0
    for end in range(1, len(shown) + 1):
        if end < len(shown) and shown[end] == shown[end - 1] + 1 and line[shown[end]] == line[shown[start]]:
            continue
        middle = transformed(pose, row(points, shown[(start + end) // 2]))
        fitting = config.segment_px * math.sqrt(dot(middle, middle)) / spacing_px_m
        length, most = end - start, int(clamp(fitting, 1.0, float(config.segment_samples)))
        parts = (length + most - 1) // most
        for k in range(parts):
            pieces[count, 0] = shown[start] + k * length // parts
            pieces[count, 1] = shown[start] + (k + 1) * length // parts - 1
            count += 1
        start = end
    return pieces[:count]


@kernel
def _project_segments(
    lens: LensTable,
    pose: Doubles2,
    points: Floats2,
    tangents: Floats2,
    line: Ints1,
    shown: Ints1,
    spacing_m: float,
    px_per_rad: float,
    search_px: int,
    config: EdgeConfig,
) -> tuple[Segments, tuple[float, float, float, float], float]:
    """The segments in the frame, their box, and how many of the frame's pixels a step spans."""
    pieces = _cut(pose, points, line, shown, spacing_m * px_per_rad, config)
    # Rows: the Jacobian, the placement, then the line of sight, the normal and the tangent as unit vectors.
    table, lengths = np.empty((21, len(pieces)), np.float32), np.zeros(len(pieces), np.float32)
    for i in range(len(pieces)):
        first, last = row(points, pieces[i, 0]), row(points, pieces[i, 1])
        point = scaled(added(first, last, 1.0), 0.5)
        seen, tangent = transformed(pose, point), rotated(pose, row(tangents, pieces[i, 0]))
        range_m = math.sqrt(dot(seen, seen))
        sight = scaled(seen, 1 / range_m)
        normal = cross(tangent, sight)
        foreshortening = math.sqrt(dot(normal, normal))
        normal, half_m = scaled(normal, 1 / foreshortening), (pieces[i, 1] - pieces[i, 0] + 1) * spacing_m / 2
        length_px = 2 * half_m * foreshortening * px_per_rad / range_m
        (x0, y0), (x1, y1) = (
            project(lens, added(seen, tangent, -half_m)),
            project(lens, added(seen, tangent, half_m)),
        )
        (x, y), (xn, yn) = project(lens, sight), project(lens, added(sight, normal, 1 / px_per_rad))
        border_px = search_px / 2 * math.sqrt((xn - x) ** 2 + (yn - y) ** 2)
        if length_px > 0.5 and in_image(lens, x0, y0, border_px) and in_image(lens, x1, y1, border_px):
            lengths[i] = length_px
            store_jacobian(pose, point, scaled(normal, px_per_rad / range_m), table, i)
            # A lens bends the segment. The chord is moved to where its middle lies.
            dx, dy = (x1 - x0) / 2, (y1 - y0) / 2
            values = (x - dx, y - dy, x + dx, y + dy, xn - x, yn - y, *sight, *normal, *cross(sight, normal))
            for k in range(15):
                table[6 + k, i] = values[k]

    shortest_px = (
        quantile(lengths, 1 - config.max_segments / len(lengths))
        if len(lengths) > config.max_segments
        else 0.0
    )
    kept, n = np.empty(len(pieces), np.int32), 0
    for i in range(len(pieces)):
        kept[n] = i
        n += lengths[i] > 0 and lengths[i] >= 0.999 * shortest_px and n < config.max_segments
    sample, length, weight = np.empty(n, np.int32), np.empty(n, np.float32), np.empty(n, np.float32)
    jacobian, placement = np.empty((6, n), np.float32), np.empty((6, n), np.float32)
    axes = np.empty((9, n), np.float32)
    left, top, right, bottom, step_px = np.inf, np.inf, 0.0, 0.0, 0.0
    for i in range(n):
        sample[i], length[i] = pieces[kept[i], 0], lengths[kept[i]]
        for k in range(6):
            jacobian[k, i], placement[k, i] = table[k, kept[i]], table[6 + k, kept[i]]
        for k in range(9):
            axes[k, i] = table[12 + k, kept[i]]
        for k in (0, 2):
            left, right = min(left, placement[k, i]), max(right, placement[k, i])
            top, bottom = min(top, placement[k + 1, i]), max(bottom, placement[k + 1, i])
        step_px += math.sqrt(placement[4, i] ** 2 + placement[5, i] ** 2) / n
    full_px, squares = quantile(length, 0.8), 0.0
    for i in range(n):
        squares += (jacobian[0, i] ** 2 + jacobian[1, i] ** 2 + jacobian[2, i] ** 2) / n
        weight[i] = math.sqrt(min(length[i] / full_px, 1.0))
    own, other, sign, gap_px = _parallel_pairs(
        axes, length, px_per_rad, max(search_px, 1.5 * config.merge_px)
    )
    segments = Segments(
        sample, length, weight, jacobian, placement, own, other, sign, gap_px, math.sqrt(squares)
    )
    return segments, (left, top, right, bottom), step_px


@inner
def _parallel_pairs(
    axes: np.ndarray, length_px: np.ndarray, px_per_rad: float, within_px: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    n, count, scale = len(length_px), 0, np.float32(px_per_rad)
    own, other = np.empty(32 * n, np.int32), np.empty(32 * n, np.int32)
    sign, gap_px = np.empty(32 * n, np.float32), np.empty(32 * n, np.float32)
    gaps, close = np.empty(n, np.float32), np.empty(n, np.bool_)
    for i in range(n):
        nx, ny, nz = axes[3, i] * scale, axes[4, i] * scale, axes[5, i] * scale
        tx, ty, tz = axes[6, i] * scale, axes[7, i] * scale, axes[8, i] * scale
        for j in range(n):
            x, y, z = axes[0, j], axes[1, j], axes[2, j]
            gaps[j] = nx * x + ny * y + nz * z
            beside = abs(tx * x + ty * y + tz * z) < np.float32(0.55) * length_px[j]
            close[j] = beside & (abs(gaps[j]) < np.float32(within_px))
        for j in range(n):
            if close[j] and j != i and count < len(own):
                cosine = axes[3, i] * axes[3, j] + axes[4, i] * axes[4, j] + axes[5, i] * axes[5, j]
                own[count], other[count], sign[count], gap_px[count] = i, j, 1 if cosine > 0 else -1, gaps[j]
                count += abs(cosine) > 0.9
    return own[:count], other[:count], sign[:count], gap_px[:count]


@inner
def _add_profile(image: np.ndarray, x: float, y: float, dx: float, dy: float, profile: np.ndarray) -> None:
    """Add the brightness at whole steps of (dx, dy), centred on (x, y)."""
    # Fixed point, with 16 bits of fraction, is three times as fast here as floating point.
    half, last_u, last_v = (
        len(profile) // 2,
        ((image.shape[1] - 1) << 16) - 1,
        ((image.shape[0] - 1) << 16) - 1,
    )
    start_u, start_v = int((x - half * dx) * 65536), int((y - half * dy) * 65536)
    du, dv, one = int(dx * 65536), int(dy * 65536), np.uint64(1)
    for k in range(len(profile)):
        u, v = min(max(start_u + k * du, 0), last_u), min(max(start_v + k * dv, 0), last_v)
        i, j, across, down = np.uint64(v >> 16), np.uint64(u >> 16), u & 65535, v & 65535
        a, b = np.int64(image[i, j]), np.int64(image[i, j + one])
        c, d = np.int64(image[i + one, j]), np.int64(image[i + one, j + one])
        upper, lower = (a << 16) + across * (b - a), (c << 16) + across * (d - c)
        profile[k] += (upper << 16) + down * (lower - upper)


@inner
def _gradient(profile: np.ndarray, k: int) -> float:
    """The size of the smoothed profile's central difference."""
    near, far = profile[k + 1] - profile[k - 1], profile[k + 2] - profile[k - 2]
    return abs(_CENTRE_TAP * near + _SIDE_TAP * far) / _GREY_LEVEL


@inner
def _noise(image: np.ndarray, step_px: float) -> float:
    """The gradient's σ away from edges, on a strip that is as wide as the noise is correlated."""
    gradients, count, profile = np.empty(_NOISE_GRID**2, np.float32), 0, np.empty(5, np.int64)
    for node in range(_NOISE_GRID**2):
        x = (node % _NOISE_GRID + 0.5) / _NOISE_GRID * image.shape[1] + 0.37 * (node % 3)
        y = (node // _NOISE_GRID + 0.5) / _NOISE_GRID * image.shape[0] + 0.23 * (node % 5)
        profile.fill(0)
        for side in (-0.5, 0.5):
            _add_profile(image, x + side * step_px, y, 0.0, step_px, profile)
        gradients[count] = min(_gradient(profile, 2) / 2, 50.0)
        count += profile[2] < 2 * 254 * _GREY_LEVEL
    # Four in ten of a Gaussian's draws lie within 0.524σ.
    return max(quantile(gradients[:count], 0.4) / 0.524, 0.5)


@kernel
def _find_peaks(
    image: Pixels, left: int, top: int, zoom: float, segments: Segments, search_px: int, config: EdgeConfig
) -> Peaks:
    """`image` is a window, from `left` and `top`, on the frame reduced by `zoom`."""
    n, place, steps = len(segments.sample), segments.placement, 2 * search_px + 7
    offset_px, share = np.zeros((PEAKS, n), np.float32), np.zeros((PEAKS, n), np.float32)
    variance_px2, pull_px = np.empty((PEAKS, n), np.float32), np.zeros(n)
    # A neighbouring edge pulls the image's peak toward itself.
    for pair in range(len(segments.pair_own)):
        i, gap_px = segments.pair_own[pair], abs(segments.pair_gap_px[pair])
        pull_px[i] = max(pull_px[i], 0.8 * gap_px * clamp(3 - 2 * gap_px / config.merge_px, 0.0, 1.0))

    noise = _noise(image, zoom * math.sqrt(place[4, 0] ** 2 + place[5, 0] ** 2))
    profile, snr, heights = np.empty(steps, np.int64), np.empty(steps), np.empty(PEAKS)
    for i in range(n):
        lines = int(clamp(segments.length_px[i] / config.noise_length_px + 1, 2.0, float(config.profiles)))
        profile.fill(0)
        for k in range(lines):
            along = (k + 0.5) / lines
            x = zoom * (place[0, i] + along * (place[2, i] - place[0, i])) - left
            y = zoom * (place[1, i] + along * (place[3, i] - place[1, i])) - top
            _add_profile(image, x, y, zoom * place[4, i], zoom * place[5, i], profile)
        independent = clamp(segments.length_px[i] / config.noise_length_px, 1.0, 0.8 * lines)
        gain = math.sqrt(independent) / (lines * noise)
        for k in range(2, steps - 2):
            snr[k] = gain * _gradient(profile, k)

        heights.fill(0)
        weakest = 0
        for k in range(3, steps - 3):
            before, here, after = snr[k - 1], snr[k], snr[k + 1]
            if here > heights[weakest] and here > before and here >= after:
                fraction = (after - before) / (2 * max(2 * here - before - after, 1e-6))
                offset_px[weakest, i], heights[weakest] = k - steps // 2 + clamp(fraction, -0.5, 0.5), here
                for peak in range(PEAKS):
                    weakest = peak if heights[peak] < heights[weakest] else weakest
        total = 1.0
        for peak in range(PEAKS):
            share[peak, i] = (
                (heights[peak] - config.min_snr) ** 0.7 if heights[peak] > config.min_snr else 0.0
            )
            variance_px2[peak, i] = (1.5 / max(heights[peak], 1.0)) ** 2 + 0.15**2 + pull_px[i] ** 2
            total += share[peak, i]
        for peak in range(PEAKS):
            share[peak, i] /= total
    return Peaks(offset_px, share, variance_px2, search_px)
