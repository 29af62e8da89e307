"""A run's poses as a file: CSV, TUM or an MCAP bag."""

import csv
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from itertools import count
from pathlib import Path

import numpy as np

from satpose_ros.estimation.results import joint_keys
from satpose_ros.evaluation.runs import Step
from satpose_ros.runtime.bundle import Bundle

Sink = Callable[[Step], None]
POSE_SUFFIXES = (".csv", ".tum", ".txt", ".mcap")
_POSE_COLUMNS = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_BEARING_COLUMNS = ["bearing_x", "bearing_y", "bearing_z"]
_COVARIANCE_COLUMNS = [f"cov_{row}{column}" for row in range(6) for column in range(6)]
_COLUMNS = ["source", "stamp", "status", *_POSE_COLUMNS, "ambiguous", *_COVARIANCE_COLUMNS, "detail"]
_COLUMNS += ["confidence", "track_id", *_BEARING_COLUMNS, "bearing_sigma_rad", "page"]
_STATE_NAMES = [*_POSE_COLUMNS, "vx", "vy", "vz", "wx", "wy", "wz"]
_SIGMA_NAMES = [f"sigma_{name}" for name in ("x", "y", "z", "rx", "ry", "rz", *_STATE_NAMES[7:])]
_FILTER_COLUMNS = [f"filter_{name}" for name in _STATE_NAMES + _SIGMA_NAMES]


def pose_file(
    path: Path, bundle: Bundle, keep_rejected: bool, filtered: bool
) -> AbstractContextManager[Sink]:
    if path.suffix.lower() == ".mcap":
        from satpose_ros.evaluation.pose_bag import pose_bag

        return pose_bag(path, bundle.edges)
    joints = [key for joint in bundle.manifest.joints for key in joint_keys(joint.name)]
    columns = _COLUMNS + joints + _FILTER_COLUMNS * filtered
    return _csv_file(path, columns, keep_rejected) if path.suffix.lower() == ".csv" else _tum_file(path)


@contextmanager
def _csv_file(path: Path, columns: list[str], keep_rejected: bool) -> Iterator[Sink]:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.DictWriter(file, columns, extrasaction="ignore")
        rows.writeheader()

        def write(step: Step) -> None:
            row, shown, stamp_ns = (
                step.as_json(keep_rejected),
                step.shown(keep_rejected),
                step.record.stamp_ns,
            )
            row |= {key: _as_text(str(row[key] or "")) for key in ("source", "detail")}
            row |= {
                "stamp": "" if stamp_ns is None else _seconds(stamp_ns),
                "ambiguous": shown and int(shown.ambiguous),
            }
            if shown:
                numbers = *shown.pose.numbers, *shown.covariance.ravel().tolist()
                row |= zip(_POSE_COLUMNS + _COVARIANCE_COLUMNS, numbers, strict=True)
                row |= shown.joint_values
            if step.result.bearing is not None:
                row |= zip(_BEARING_COLUMNS, step.result.bearing.tolist(), strict=True)
            if solution := step.filtered and step.filtered.solution:
                sigmas = np.sqrt([solution.covariance.diagonal(), solution.twist_covariance.diagonal()])
                state = *solution.pose.numbers, *solution.twist.tolist(), *sigmas.ravel().tolist()
                row |= zip(_FILTER_COLUMNS, state, strict=True)
            rows.writerow(row)

        yield write


@contextmanager
def _tum_file(path: Path) -> Iterator[Sink]:
    """It has no place for a status, so it holds accepted poses, or the filter's. Stills are stamped 0, 1."""
    with path.open("w", encoding="utf-8") as file:
        indices = count()

        def write(step: Step) -> None:
            index, stamp_ns = next(indices), step.record.stamp_ns
            if shown := step.filtered.solution if step.filtered else step.shown(keep_rejected=False):
                print(index if stamp_ns is None else _seconds(stamp_ns), *shown.pose.numbers, file=file)

        yield write


def _seconds(stamp_ns: int) -> str:
    return f"{Decimal(stamp_ns).scaleb(-9):f}"


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
