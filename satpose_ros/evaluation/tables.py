"""Figures as Markdown, which also reads well in a terminal."""

from collections.abc import Mapping, Sequence

import numpy as np

from satpose_ros.evaluation.filter_metrics import QUANTITIES
from satpose_ros.evaluation.metrics import Figures

_COLUMNS = {
    "Frames": ("frames", "{}"),
    "Accepted": ("accepted_share", "{:.1%}"),
    "Wrong": ("wrong", "{}"),
    "Ambiguous": ("ambiguous", "{}"),
    "Attitude": ("attitude_median_deg", "{:.2f}°"),
    "Position": ("position_median_percent", "{:.2f}%"),
    "Score": ("score", "{:.4f}"),
    "In 95% region": ("coverage_95", "{:.1%}"),
}
_SHOWN_UNITS = {"m": (" mm", 1000), "deg": ("°", 1), "m_s": (" mm/s", 1000), "deg_s": ("°/s", 1)}
_UNKNOWN = "not determined"
LEGEND = (
    "Attitude and position (as a share of range) are median errors, and the score is SPEED's mean, all\n"
    "over accepted frames. Wrong means accepted, yet off by more than 10° or 10% of range. An ambiguous\n"
    "pose is held to the nearest symmetry-equivalent true pose."
)


def pose_rows(heading: str, rows: Mapping[str, Figures]) -> list[list[str]]:
    """The header first."""
    cells = [
        [name, *(_shown(figures[key], form) for key, form in _COLUMNS.values())]
        for name, figures in rows.items()
    ]
    return [[heading, *_COLUMNS], *cells]


def range_rows(summary: Figures) -> list[list[str]]:
    ranges = {
        f"{row['from_m']} to {row['to_m']} m" if row["to_m"] else f"over {row['from_m']} m": row
        for row in summary["by_range"]
    }
    return pose_rows("Range", {"all": summary, **ranges})


def bias_rows(bias: Figures) -> list[list[str]]:
    def cell(name: str, unit: str, factor: float, digits: int) -> str:
        values, sigmas = (np.atleast_1d(bias[key]) for key in (f"{name}_{unit}", f"{name}_sigma_{unit}"))
        parts = [
            _UNKNOWN if value is None else f"{factor * value:.{digits}f} ± {factor * sigma:.{digits}f}"
            for value, sigma in zip(values, sigmas, strict=True)
        ]
        return _UNKNOWN if set(parts) == {_UNKNOWN} else ", ".join(parts)

    def row(title: str, part: str) -> list[str]:
        return [title, cell(f"{part}_position", "m", 1000, 1), cell(f"{part}_attitude", "deg", 1, 2)]

    scatter = f"{1000 * bias['scatter_position_m']:.1f}", f"{bias['scatter_attitude_deg']:.2f}"
    return [
        ["Part of the error, ± 1σ", "Position (mm)", "Attitude (°)"],
        row("Fixed in the camera's x, y, z", "camera"),
        row("Fixed in the target's x, y, z", "target"),
        ["For each metre of range", cell("range_scale", "percent", 10, 1), "-"],
        ["Scatter, root mean square", *scatter],
    ]


def filter_rows(figures: Figures) -> list[list[str]]:
    rows = [["Filter's error", "Median", "RMS", "σ over RMS", "Within 3σ"]]
    for name, unit, _ in QUANTITIES:
        one, (symbol, factor) = figures[name], _SHOWN_UNITS[unit]
        sizes = (
            f"{factor * one[f'{kind}_{unit}']:.{1 if factor > 1 else 3}f}{symbol}"
            for kind in ("median", "rms")
        )
        rows.append(
            [name.replace("_", " "), *sizes, f"{one['sigma_over_error']:.1f}", f"{one['within_3_sigma']:.1%}"]
        )
    return rows


def filter_sentence(figures: Figures) -> str:
    solved = f"The filter had a solution at {figures['solutions']:,} of {figures['frames']:,} frames."
    if not figures["scored"]:
        return solved
    scored, within = figures["scored"], figures["within_3_sigma"]
    return f"{solved} Of the {scored:,} scored, {within:.1%} had all twelve errors within 3σ."


def summary_text(summary: Figures) -> str:
    angles = [
        [
            name,
            _shown(angle["mae_deg"], "{:.2f}°"),
            *(_shown(angle[f"under_{n}_deg"], "{:.1%}") for n in (1, 5)),
        ]
        for name, angle in summary["angles"].items()
    ]
    statuses = ", ".join(f"{count} {status}" for status, count in summary["statuses"].items())
    detector = (_shown(summary["detector"][key], "{:.1%}") for key in ("ap", "mean_iou"))
    skipped, filtered = summary.get("frames_without_truth"), summary.get("filter")
    return "\n\n".join(
        [
            table(range_rows(summary)),
            LEGEND,
            table([["Angle", "MAE", "Under 1°", "Under 5°"], *angles]),
            *([table(bias_rows(summary["bias"]))] if summary["bias"] else []),
            f"Score with rejected frames: mean {summary['score_all']:.4f},"
            f" median {summary['score_median_all']:.4f}\n"
            + "Detector, on frames that were not tracked: AP {}, mean IoU {}\n".format(*detector)
            + f"Statuses: {statuses}"
            + f"\nSkipped for want of truth: {skipped}" * bool(skipped),
            *([table(filter_rows(filtered))] if filtered and filtered["scored"] else []),
            *([filter_sentence(filtered)] if filtered else []),
        ]
    )


def table(all_rows: Sequence[Sequence[str]]) -> str:
    header, *rows = all_rows
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |"
        for line in lines
    )


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)
