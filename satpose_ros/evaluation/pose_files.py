"""A run's poses as a file: CSV, TUM or an MCAP bag."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from satpose_ros.errors import SatposeError, reading
from satpose_ros.estimation.results import Estimate, Rejection
from satpose_ros.evaluation.runs import Step
from satpose_ros.geometry.edges import EdgeModel

Sink = Callable[[Step], None]
_POSE_COLUMNS = ["x", "y", "z", "qx", "qy", "qz", "qw"]
_COVARIANCE_COLUMNS = [f"cov_{row}{column}" for row in range(6) for column in range(6)]


def check_output(path: Path, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise SatposeError(f"{path}: its name must end in {' or '.join(suffixes)}")
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise SatposeError(f"{path}: it must be a file in a folder that exists")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise SatposeError(f"{path}: that is an input, and would be written over")
    if path.suffix.lower() == ".mcap" and (
        path.exists() or any(path.resolve().parent == one.resolve() for one in inputs)
    ):
        raise SatposeError(f"{path}: a bag is never written over, nor into an input's folder")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` unless a fault stops the run. Ctrl-C keeps it."""
    draft = path.with_name(f".{path.name}.part")
    with reading(path):
        draft.touch()
    try:
        yield draft
    except KeyboardInterrupt:
        draft.replace(path)
        raise
    else:
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def pose_file(
    draft: Path, suffix: str, edges: EdgeModel, keep_rejected: bool
) -> AbstractContextManager[Sink]:
    if suffix.lower() == ".mcap":
        from satpose_ros.evaluation.pose_bag import pose_bag

        return pose_bag(draft, edges)
    return _csv_file(draft, keep_rejected) if suffix.lower() == ".csv" else _tum_file(draft)


@contextmanager
def _csv_file(path: Path, keep_rejected: bool) -> Iterator[Sink]:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(
            ["source", "stamp", "status", *_POSE_COLUMNS, "ambiguous", *_COVARIANCE_COLUMNS, "detail"]
        )

        def write(step: Step) -> None:
            result, stamp_ns = step.result, step.record.stamp_ns
            shown = step.shown(keep_rejected)
            numbers: list[object] = [""] * 44
            if shown:
                numbers = [*shown.pose.numbers, int(shown.ambiguous), *shown.covariance.ravel().tolist()]
            detail = result.detail if isinstance(result, Rejection) else ""
            stamp = "" if stamp_ns is None else _seconds(stamp_ns)
            rows.writerow([_as_text(step.name), stamp, result.status.value, *numbers, _as_text(detail)])

        yield write


@contextmanager
def _tum_file(path: Path) -> Iterator[Sink]:
    """The format has no place for a status, so it holds accepted poses only. Stills are stamped 0, 1, 2."""
    with path.open("w", encoding="utf-8") as file:
        indices = count()

        def write(step: Step) -> None:
            index, stamp_ns = next(indices), step.record.stamp_ns
            if isinstance(step.result, Estimate):
                print(index if stamp_ns is None else _seconds(stamp_ns), *step.result.pose.numbers, file=file)

        yield write


def _seconds(stamp_ns: int) -> str:
    return f"{stamp_ns // 10**9}.{stamp_ns % 10**9:09d}"


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
