"""The last step of a fit: generalised least squares under the mesh's correlated errors."""

import math
from typing import NamedTuple

import numpy as np

from satpose_ros.estimation.config import CovarianceConfig, EdgeConfig
from satpose_ros.estimation.edge_fit import align, matches_at
from satpose_ros.estimation.edge_search import Peaks, Segments
from satpose_ros.geometry.kernel_math import exp_minus, product, quantile, solve_positive
from satpose_ros.jit import Doubles1, Doubles2, Floats2, Ints1, inner, kernel

# A segment whose best peak is less likely than this to be its own is left out.
_MIN_RESPONSIBILITY = 0.3


class Samples(NamedTuple):
    """These fields of an `EdgeModel`."""

    points: Floats2
    line: Ints1
    appendage: Ints1
    extent_m: Doubles1


class Solution(NamedTuple):
    """The covariance of `step` is the sum of a part from the image and a part from the mesh.

    `prior_share` is how many of the six degrees of freedom the prior decided. `support` is the share of the
    edges' length that was found, and `clear` how many segments have a clear peak.
    """

    step: np.ndarray
    from_image: np.ndarray
    from_mesh: np.ndarray
    prior_share: float
    mesh_error_m: float
    support: float
    clear: float


@kernel
def solve_correlated(
    segments: Segments,
    peaks: Peaks,
    prior: Doubles2,
    samples: Samples,
    pose: Doubles2,
    tolerance_m: float,
    edges: EdgeConfig,
    config: CovarianceConfig,
) -> Solution:
    """A hundred samples of one misplaced edge count as one."""
    tolerance_px = tolerance_m * segments.px_per_m
    least_px = math.hypot(0.15, config.final_kernel * tolerance_px)
    step, scale_px, matches = align(
        segments, peaks, prior, math.hypot(0.4, 0.8 * tolerance_px), least_px, edges
    )
    loosely = matches_at(segments, peaks, step, math.hypot(0.5, 1.3 * tolerance_px), edges)
    error_m = tolerance_m * _mesh_error(segments, loosely, step, samples, tolerance_px, config)

    used = _most_precise(segments, matches, scale_px, edges.final_segments)
    mesh, whole = _error_covariances(segments, matches, used, scale_px, samples, pose, error_m, config)
    jacobian, offset_px = np.empty((6, len(used))), np.empty((1, len(used)))
    for i in range(len(used)):
        offset_px[0, i] = matches[2, used[i]]
        for k in range(6):
            jacobian[k, i] = segments.jacobian[k, used[i]]
    weighted = solve_positive(whole, jacobian)
    information, pull, identity = product(weighted, jacobian), product(weighted, offset_px), np.zeros((6, 6))
    from_mesh, prior_share = product(product(weighted, mesh), weighted), 0.0
    for a in range(6):
        identity[a, a], pull[a, 0] = 1, pull[a, 0] + prior[a, 6]
        for b in range(6):
            information[a, b] += prior[a, b]
    covariance = solve_positive(information, identity)
    from_mesh = product(product(covariance, from_mesh), covariance)
    for a in range(6):
        step[a] = 0
        for b in range(6):
            step[a] += covariance[a, b] * pull[b, 0]
            prior_share += covariance[a, b] * prior[a, b]
            covariance[a, b] -= from_mesh[a, b]
    found_px, length_px, clear = 0.0, 0.0, 0.0
    for i in range(len(segments.sample)):
        found_px, length_px = (
            found_px + matches[1, i] * segments.length_px[i],
            length_px + segments.length_px[i],
        )
        for peak in range(len(peaks.share)):
            clear += peaks.share[peak, i] * segments.weight[i]
    return Solution(step, covariance, from_mesh, prior_share, error_m, found_px / length_px, clear)


@inner
def _most_precise(segments: Segments, matches: np.ndarray, scale_px: float, most: int) -> np.ndarray:
    n, count = len(segments.sample), 0
    precision, used = np.zeros(n, np.float32), np.empty(n, np.int32)
    for i in range(n):
        if matches[0, i] > _MIN_RESPONSIBILITY:
            precision[i] = segments.weight[i] * matches[0, i] ** 2 / (matches[3, i] + scale_px**2)
    least = quantile(precision, 1 - most / n) if n > most else 0.0
    for i in range(n):
        used[count] = i
        count += precision[i] > 0 and precision[i] >= 0.999 * least and count < most
    return used[:count]


@inner
def _error_covariances(
    segments: Segments,
    matches: np.ndarray,
    used: np.ndarray,
    scale_px: float,
    samples: Samples,
    pose: np.ndarray,
    error_m: float,
    config: CovarianceConfig,
) -> tuple[np.ndarray, np.ndarray]:
    """Covariances (n, n) of the `used` segments' offsets: that from the mesh, and the whole.

    Faces move together where they are near each other. Each appendage slips as a whole.
    """
    n, zero, one = len(used), np.float32(0), np.float32(1)
    # Each one's motion when the mesh errs along an axis, and its place in lengths of the correlation.
    across_px, places = np.zeros((3, n), np.float32), np.empty((3, n), np.float32)
    line, appendage, sigma_px = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.float32)
    for i in range(n):
        sample = segments.sample[used[i]]
        line[i], appendage[i] = samples.line[sample], samples.appendage[sample]
        sigma_px[i] = math.sqrt(config.shared_along_edge * matches[3, used[i]])
        for axis in range(3):
            places[axis, i] = samples.points[sample, axis] / (
                config.mesh_correlation * samples.extent_m[axis] + 1e-9
            )
            for k in range(3):
                across_px[axis, i] += error_m * pose[k, axis] * segments.jacobian[k, used[i]]
    mesh, whole = np.empty((n, n)), np.empty((n, n))
    for i in range(n):
        loose = one if appendage[i] >= 0 else zero
        for j in range(n):
            same_line = one if line[i] == line[j] else zero
            rigid = (loose if appendage[i] == appendage[j] else zero) + np.float32(0.1) * same_line
            shared = zero
            for axis in range(3):
                apart = places[axis, i] - places[axis, j]
                correlation = rigid + np.float32(0.7) * exp_minus(apart * apart)
                shared += across_px[axis, i] * across_px[axis, j] * correlation
            mesh[i, j], whole[i, j] = shared, shared + sigma_px[i] * sigma_px[j] * same_line
        own_px2 = (matches[3, used[i]] + scale_px**2) / matches[0, used[i]] ** 2 - 0.8 * scale_px**2
        # The small share keeps rounding from making the matrix indefinite.
        whole[i, i] += own_px2 + 1e-3 * mesh[i, i]
    return mesh, whole


@inner
def _mesh_error(
    segments: Segments,
    matches: np.ndarray,
    step: np.ndarray,
    samples: Samples,
    tolerance_px: float,
    config: CovarianceConfig,
) -> float:
    """In tolerances. Near, the scatter of the image's clear edges shows how true the mesh is.

    Far, the tolerance is all there is. The `matches` must come from a wide kernel: a fitted one shrinks onto
    whichever edges happen to agree.
    """
    n, first, total = len(segments.sample), 0, 0.0
    votes, scatters_px = np.empty(n, np.float32), np.empty(n, np.float32)
    # The segments of one line lie together.
    for end in range(1, n + 1):
        if end == n or samples.line[segments.sample[end]] != samples.line[segments.sample[first]]:
            for i in range(first, end):
                votes[i] = matches[1, i] * segments.weight[i] / math.sqrt(end - first) / (0.1 + matches[3, i])
                residual_px, total = matches[2, i], total + votes[i]
                for k in range(6):
                    residual_px -= step[k] * segments.jacobian[k, i]
                scatters_px[i] = math.sqrt(max(residual_px**2 - matches[3, i], 0.0))
            first = end
    # About seven in ten of a Gaussian's draws lie within 1σ.
    low, high = np.float32(0), np.float32(32)
    for _ in range(14):
        middle, below = np.float32(0.5) * (low + high), np.float32(0)
        for i in range(n):
            below += votes[i] if scatters_px[i] <= middle else np.float32(0)
        low, high = (low, middle) if below >= 0.7 * total else (middle, high)
    scatter = 1.2 * float(high) / tolerance_px
    scatter = max(scatter, min(config.absorbed * scatter, config.usual_mesh))

    # A part of the target may be displaced as a whole, however well it fits.
    span_m = 0.0
    for axis in range(3):
        first_m, last_m = np.inf, -np.inf
        for sample in segments.sample:
            place_m = samples.points[sample, axis]
            first_m, last_m = min(first_m, place_m), max(last_m, place_m)
        span_m = max(span_m, last_m - first_m)
    span = span_m / max(samples.extent_m[0], samples.extent_m[1], samples.extent_m[2])
    shown = (
        tolerance_px**2 / (tolerance_px**2 + config.resolved_px**2) * min(span / config.whole_span, 1) ** 4
    )
    return math.sqrt(shown * (scatter**2 + config.best_mesh**2) + 1 - shown)
