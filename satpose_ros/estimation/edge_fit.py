"""The small change of pose that best lays the model's edges on the image's, by expectation-maximisation.

Each segment's own edge is one of the peaks found along its normal, or none of them. A prior on the step is
given as normal equations (6, 7): its information matrix, then that times its mean.
"""

import math

import numpy as np

from satpose_ros.estimation.config import EdgeConfig
from satpose_ros.estimation.edge_search import PEAKS, Peaks, Segments
from satpose_ros.geometry.kernel_math import add_normal_equations, exp_minus, solve_normal_equations
from satpose_ros.jit import Doubles1, Doubles2, inner, kernel

# The rows of a work array, with a column for each segment. The peaks' likelihood ratios come first.
_MOTION, _CROWD, _TOTAL, _WEIGHT, _RESIDUAL = range(PEAKS, PEAKS + 5)
_ONE, _ZERO = np.float32(1), np.float32(0)


@inner
def _work_array(segments: Segments) -> np.ndarray:
    return np.ones((_RESIDUAL + 1, len(segments.sample)), np.float32)


@inner
def _move(segments: Segments, step: np.ndarray, motion_px: np.ndarray) -> None:
    jacobian = segments.jacobian
    motion_px.fill(0)
    for k in range(6):
        change = np.float32(step[k])
        for i in range(len(motion_px)):
            motion_px[i] += change * jacobian[k, i]


@inner
def _count_crowds(segments: Segments, crowd_px: float, work: np.ndarray) -> None:
    """How many segments lie on each one, itself included."""
    motion, crowd, scale = work[_MOTION], work[_CROWD], np.float32(1 / crowd_px)
    own, other, sign, gap_px = (
        segments.pair_own,
        segments.pair_other,
        segments.pair_sign,
        segments.pair_gap_px,
    )
    crowd.fill(1)
    for pair in range(len(own)):
        i, j = np.uint32(own[pair]), np.uint32(other[pair])
        gap = (sign[pair] * motion[j] - motion[i] + gap_px[pair]) * scale
        crowd[i] += max(_ONE - gap * gap, _ZERO)


@inner
def _expect(peaks: Peaks, scale_px: float, config: EdgeConfig, work: np.ndarray) -> None:
    """Each peak's likelihood ratio against clutter, and each segment's total.

    A segment with no peak has a total of 1, so a pose gains nothing by hiding its edges in the dark.
    """
    motion, total, weight, residual = work[_MOTION], work[_TOTAL], work[_WEIGHT], work[_RESIDUAL]
    found, scale_px2 = np.float32(config.detection_probability), np.float32(scale_px**2)
    against_clutter = np.float32(2 * peaks.search_px / math.sqrt(2 * math.pi))
    total.fill(1)
    weight.fill(0)
    residual.fill(0)
    for peak in range(PEAKS):
        offset, share, variance = peaks.offset_px[peak], peaks.share[peak], peaks.variance_px2[peak]
        ratio = work[peak]
        for i in range(len(motion)):
            precision, error = _ONE / (variance[i] + scale_px2), offset[i] - motion[i]
            density = exp_minus(np.float32(0.5) * precision * error * error) * np.sqrt(precision)
            ratio[i] = found * share[i] * against_clutter * density
        for i in range(len(motion)):
            weighted = ratio[i] / (variance[i] + scale_px2)
            total[i] += ratio[i] - found * share[i]
            weight[i] += weighted
            residual[i] += weighted * offset[i]


@inner
def _maximise(
    segments: Segments, prior: np.ndarray, config: EdgeConfig, work: np.ndarray, step: np.ndarray
) -> None:
    total, crowd, weight, residual = work[_TOTAL], work[_CROWD], work[_WEIGHT], work[_RESIDUAL]
    own_weight, discount = segments.weight, np.float32(config.segment_weight)
    for i in range(len(total)):
        factor = discount * own_weight[i] / (total[i] * crowd[i])
        weight[i] *= factor
        residual[i] *= factor
    system = prior.copy()
    add_normal_equations(segments.jacobian, weight, residual, system)
    solve_normal_equations(system, step)
    _move(segments, step, work[_MOTION])


@inner
def _repeats(motion_px: np.ndarray, others_px: np.ndarray, within_px: float) -> bool:
    for other in others_px:
        total = _ZERO
        for i in range(len(other)):
            total += abs(motion_px[i] - other[i])
        if total < within_px * len(other):
            return True
    return False


@kernel
def find_minima(
    segments: Segments,
    peaks: Peaks,
    prior: Doubles2,
    starts: Doubles2,
    scales_px: Doubles2,
    config: EdgeConfig,
) -> tuple[np.ndarray, np.ndarray]:
    """Anneal each start (n, 6) through its kernel scales (n, rounds).

    Give the distinct ends and their log odds.
    """
    work, floor_px, count = _work_array(segments), scales_px[0, -1], 0
    crowd_px = math.sqrt(config.crowd_px**2 + floor_px**2)
    steps, log_odds = np.empty_like(starts), np.zeros(len(starts))
    ends_px = np.empty((len(starts), len(segments.sample)), np.float32)
    for start in range(len(starts)):
        step = steps[count]
        for k in range(6):
            step[k] = starts[start, k]
        _move(segments, step, work[_MOTION])
        for scale_px in scales_px[start]:
            _count_crowds(segments, crowd_px, work)
            _expect(peaks, scale_px, config, work)
            _maximise(segments, prior, config, work, step)
        if _repeats(work[_MOTION], ends_px[:count], 0.15 * floor_px):
            continue
        _count_crowds(segments, crowd_px, work)
        _expect(peaks, floor_px, config, work)
        for i in range(len(segments.sample)):
            gain, ends_px[count, i] = np.log(work[_TOTAL, i]), work[_MOTION, i]
            log_odds[count] += config.segment_weight * segments.weight[i] * min(gain, gain / work[_CROWD, i])
        count += 1
    return steps[:count], log_odds[:count]


@inner
def _best_peaks(peaks: Peaks, work: np.ndarray) -> np.ndarray:
    """As `matches_at` gives them."""
    best = np.zeros((4, work.shape[1]))
    for i in range(work.shape[1]):
        for peak in range(PEAKS):
            responsibility = work[peak, i] / work[_TOTAL, i]
            best[1, i] += responsibility
            if responsibility >= best[0, i]:
                best[0, i], best[2, i], best[3, i] = (
                    responsibility,
                    peaks.offset_px[peak, i],
                    peaks.variance_px2[peak, i],
                )
    return best


@inner
def align(
    segments: Segments,
    peaks: Peaks,
    prior: Doubles2,
    scale_px: float,
    min_scale_px: float,
    config: EdgeConfig,
) -> tuple[np.ndarray, float, np.ndarray]:
    """Fit the step and the kernel scale together.

    Give both, and the segments' matches as `matches_at` does.
    """
    work, step = _work_array(segments), np.zeros(6)
    _move(segments, step, work[_MOTION])
    for _ in range(5):
        _expect(peaks, scale_px, config, work)
        _maximise(segments, prior, config, work, step)
        excess, total = 0.0, 1e-9
        for peak in range(PEAKS):
            for i in range(len(segments.sample)):
                variance = peaks.variance_px2[peak, i]
                vote = segments.weight[i] * work[peak, i] / (work[_TOTAL, i] * (variance + scale_px**2) ** 2)
                excess += vote * ((peaks.offset_px[peak, i] - work[_MOTION, i]) ** 2 - variance)
                total += vote
        scatter_px = math.sqrt(max(excess, 0.0) / total)
        scale_px = min(max(scatter_px, min_scale_px, 0.6 * scale_px), peaks.search_px / 2)
    _expect(peaks, scale_px, config, work)
    return step, scale_px, _best_peaks(peaks, work)


@inner
def matches_at(
    segments: Segments, peaks: Peaks, step: Doubles1, scale_px: float, config: EdgeConfig
) -> np.ndarray:
    """Rows (4, n): the responsibility of the best peak and of all peaks, then its offset and variance."""
    work = _work_array(segments)
    _move(segments, step, work[_MOTION])
    _expect(peaks, scale_px, config, work)
    return _best_peaks(peaks, work)
