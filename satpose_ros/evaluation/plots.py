"""The report's plots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.special import chdtri

from satpose_ros.estimation.results import Estimate, Status
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.geometry.covariance import squared_distance
from satpose_ros.geometry.pose import Pose

_NAMES = ("x (m)", "y (m)", "z (m)", "roll (°)", "pitch (°)", "yaw (°)")
_TO_UNITS = np.repeat([1, 180 / np.pi], 3)
_FILTER_NAMES = ("position {} (mm)", "attitude {} (°)", "velocity {} (mm/s)", "angular velocity {} (°/s)")
_BLUE, _PALE_BLUE, _RED, _GREEN, _AMBER = "#1f6fd0", "#c3dafa", "#d03a2b", "#2e9450", "#e09a1b"


@dataclass(frozen=True, eq=False)
class Point:
    """One frame of the track. `when` is its time, or its number among stills.

    `solved` says that the filter had a solution. `filter_errors` (2, 12) are its errors and their sigmas.
    """

    when: float
    estimate: Estimate | None
    truth: Pose | None
    status: Status
    solved: bool = False
    filter_errors: np.ndarray | None = None


def status_plot(points: Sequence[Point], axis_label: str) -> Figure:
    """A row for each status, and one for the filter. Each frame's bar reaches to the next frame."""
    when = np.array([one.when for one in points], float)
    widths = np.diff(when, append=2 * when[-1] - when[-2] if len(when) > 1 else when[-1] + 1).clip(0)
    rows = [
        (status.value, (_GREEN, _AMBER, _RED)[status.level], [one.status is status for one in points])
        for status in Status
    ]
    rows = [row for row in (*rows, ("filter", _BLUE, [one.solved for one in points])) if any(row[2])]
    figure = Figure((11, 0.8 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for k, (_, colour, shown) in enumerate(rows):
        bars = list(zip(when[shown], widths[shown], strict=True))
        axes.broken_barh(bars, (k - 0.4, 0.8), color=colour, linewidth=0.5)
    axes.set_yticks(range(len(rows)), [name for name, *_ in rows])
    axes.set(xlabel=axis_label, ylim=(len(rows) - 0.5, -0.5))
    return figure


def filter_plot(points: Sequence[Point], axis_label: str) -> Figure:
    """Each of the twelve errors in its 3σ band. The scale leaves out the band's wide start, but no error."""
    when, gap = [one.when for one in points], np.full((2, 12), np.nan)
    rows = np.array([gap if one.filter_errors is None else one.filter_errors for one in points])
    errors, sigmas = (rows * np.tile(np.repeat([1000, 180 / np.pi], 3), 2)).transpose(1, 2, 0)
    figure = Figure((11, 8), layout="constrained")
    panels = figure.subplots(4, 3, sharex=True)
    for k, axes in enumerate(panels.flat):
        axes.fill_between(when, -3 * sigmas[k], 3 * sigmas[k], color=_PALE_BLUE, label="±3σ")
        # As in the track's plot, an error is the estimate less the truth.
        axes.plot(when, -errors[k], ".-", color=_RED, linewidth=1, markersize=2, label="error")
        known = sigmas[k][np.isfinite(sigmas[k])]
        reach = 1.1 * max(3 * known[len(known) // 10 :].max(), np.nanmax(np.abs(errors[k])))
        axes.set_ylim(-reach, reach)
        axes.set_title(_FILTER_NAMES[k // 3].format("xyz"[k % 3]), fontsize=10)
    panels[0, -1].legend(loc="upper right", ncol=2, fontsize=8)
    for axes in panels[-1]:
        axes.set_xlabel(axis_label)
    return figure


def track_plot(points: Sequence[Point], axis_label: str) -> Figure:
    """The pose beside its error. Attitude errors are about the body's axes, so that none blows up."""
    when = np.array([one.when for one in points])
    estimated, true, error, sigma = np.array([_rows(one) for one in points]).transpose(1, 2, 0)
    figure = Figure((11, 10), layout="constrained")
    panels = figure.subplots(6, 2, sharex=True)
    for k, (left, right) in enumerate(panels):
        if np.isfinite(true).any():
            left.plot(when, true[k], ".", color="#bbbbbb", markersize=7, label="truth")
        left.plot(when, estimated[k], ".", color=_BLUE, markersize=2.5, label="estimate")
        right.vlines(
            when,
            -3 * sigma[k],
            3 * sigma[k],
            color=_PALE_BLUE,
            linewidth=max(340 / len(when), 1),
            label="±3σ",
        )
        right.plot(when, error[k], ".", color=_RED, markersize=2.5, label="error")
        left.set_ylabel(_NAMES[k])
    for axes, title in zip(panels[0], ("Pose", "Error, and the stated ±3σ"), strict=True):
        axes.set_title(title)
        axes.legend(loc="upper right", ncol=2, fontsize=8)
    for axes in panels[-1]:
        axes.set_xlabel(axis_label)
    return figure


def error_plot(outcomes: Sequence[Outcome]) -> Figure:
    """Of accepted frames: the error by range, and how well the covariance describes it."""
    ranges_m = [one.truth.range_m for one in outcomes]
    figure = Figure((11, 3.4), layout="constrained")
    attitude, position, consistency = figure.subplots(1, 3)
    attitude.semilogy(ranges_m, np.degrees([one.attitude_error_rad for one in outcomes]), ".", color=_BLUE)
    attitude.set(xlabel="range (m)", title="Attitude error (°)")
    position.semilogy(ranges_m, [100 * one.position_error for one in outcomes], ".", color=_BLUE)
    position.set(xlabel="range (m)", title="Position error (% of range)")
    distances = np.array(
        [
            squared_distance(one.error, one.result.on_its_branch().covariance)
            for one in outcomes
            if isinstance(one.result, Estimate) and one.error is not None
        ]
    )
    stated = np.linspace(0, 0.999, 200)
    consistency.plot([0, 100], [0, 100], color="#bbbbbb")
    consistency.plot(
        100 * stated, 100 * (distances[:, None] <= chdtri(6, 1 - stated)).mean(axis=0), color=_BLUE
    )
    consistency.set(
        xlabel="stated region (%)", ylabel="held the truth (%)", title="Consistency: above the line is safe"
    )
    return figure


def _roll_pitch_yaw(rotation: np.ndarray) -> np.ndarray:
    (xx, _, _), (yx, _, _), (zx, zy, zz) = rotation
    return np.arctan2([zy, -zx, yx], [zz, np.hypot(xx, yx), xx])


def _rows(point: Point) -> np.ndarray:
    """The estimate, the truth, the error and its sigma, with gaps where they are not known."""
    rows = np.full((4, 6), np.nan)
    for row, pose in enumerate((point.estimate and point.estimate.pose, point.truth)):
        if pose:
            rows[row] = [*pose.position, *_roll_pitch_yaw(pose.rotation)]
    if estimate := point.estimate:
        to_body = np.eye(6)
        to_body[3:, 3:] = estimate.pose.rotation.T
        rows[3] = np.sqrt(np.diag(to_body @ estimate.on_its_branch().covariance @ to_body.T))
        if point.truth:
            rows[2] = to_body @ point.truth.step_to(estimate.pose)
    return rows * _TO_UNITS
