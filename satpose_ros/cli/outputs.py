"""What `estimate` and `evaluate` write: their result files, and standard output."""

import filecmp
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import typer

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Status
from satpose_ros.evaluation.pose_files import POSE_SUFFIXES, Sink, pose_file
from satpose_ros.evaluation.runs import Step, readable
from satpose_ros.formats.atomic import commit, drafts_of, termination_as_interrupt, uninterrupted, writing
from satpose_ros.formats.bag_names import METADATA
from satpose_ros.runtime.bundle import Bundle

_REPORT_SUFFIXES = (".html", ".htm")


class Outputs:
    """A run's files. They change together, and a run that fails never replaces one: its own go beside it.

    `inputs` are all the files that the command reads. The first names the report.
    """

    def __init__(self, inputs: Sequence[Path], poses: Sequence[Path], reports: Sequence[Path]) -> None:
        for paths, suffixes in ((poses, POSE_SUFFIXES), (reports, _REPORT_SUFFIXES)):
            for path in paths:
                with writing(path):
                    _check(path, inputs, suffixes)
        self._paths = list({path.resolve(): path for path in (*poses, *reports)}.values())
        self._title = readable(inputs[0].resolve().name)

    @contextmanager
    def open(self, bundle: Bundle, keep_rejected: bool = False, filtered: bool = False) -> Iterator[Sink]:
        """A function that writes a step to every file."""
        statuses: Counter[Status] = Counter()
        stopped: BaseException | None = None
        with termination_as_interrupt(), drafts_of(self._paths) as drafts, ExitStack() as stack:
            sinks = [
                stack.enter_context(self._sink(draft, bundle, keep_rejected, filtered)) for draft in drafts
            ]

            def write(step: Step) -> None:
                try:
                    with uninterrupted(), writing(*self._paths):
                        statuses[step.result.status] += 1
                        for sink in sinks:
                            sink(step)
                except SatposeError:
                    # A draft that could not be written whole is not worth keeping.
                    statuses.clear()
                    raise

            try:
                yield write
            except (KeyboardInterrupt, Exception) as error:
                stopped = error
            with uninterrupted():
                stack.close()
                failure = "the run stopped early" if stopped else _failure(statuses)
                note = self._keep(drafts, failure) if statuses else None
        if stopped:
            if note:
                logging.getLogger(__name__).warning(note)
            raise stopped
        if note:
            raise SatposeError(note)

    @contextmanager
    def _sink(self, draft: Path, bundle: Bundle, keep_rejected: bool, filtered: bool) -> Iterator[Sink]:
        if draft.suffix.lower() in POSE_SUFFIXES:
            with pose_file(draft, bundle, keep_rejected, filtered) as sink:
                yield sink
        else:
            from satpose_ros.evaluation.report import Report

            report = Report(self._title, bundle)
            yield report.add
            draft.write_text(report.page(), encoding="utf-8", errors="backslashreplace")

    def _keep(self, drafts: Sequence[Path], failure: str | None) -> str | None:
        """Put the drafts in place. If they went beside older files instead, say so."""
        pairs = zip(self._paths, drafts, strict=True)
        old = [path for path, new in pairs if failure and path.exists() and not filecmp.cmp(path, new, False)]
        paths = [_beside(path) for path in self._paths] if old else self._paths
        commit(drafts, paths)
        if not old:
            return None
        kept, new = (", ".join(map(str, names)) for names in (old, paths))
        return f"{kept}: not replaced, since {failure}. This run's results are in {new}"


def print_line(text: str) -> None:
    try:
        typer.echo(text)
    except OSError as error:
        # Python would try the same line again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(1) from None
        raise SatposeError(f"standard output cannot be written: {error.strerror}") from error


def _failure(statuses: Counter[Status]) -> str | None:
    if statuses[Status.BAD_CALIBRATION] or statuses[Status.NO_CALIBRATION]:
        return "the calibration did not fit"
    if 2 * statuses[Status.BAD_IMAGE] > statuses.total():
        return "most of the images could not be used"
    return None if statuses[Status.OK] else "no frame got a pose"


def _beside(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}.partial{n if n > 1 else ''}{path.suffix}") for n in count(1))
    return next(name for name in names if not name.exists())


def _check(path: Path, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise SatposeError(f"{path}: its name must end in {' or '.join(suffixes)}")
    if not path.absolute().parent.is_dir() or (path.exists() and not path.is_file()):
        raise SatposeError(f"{path}: it must be a file in a folder that exists")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise SatposeError(f"{path}: that is an input, and would be written over")
    folders = [one.resolve().parent if one.name == METADATA else one.resolve() for one in inputs]
    if path.suffix.lower() == ".mcap" and (path.exists() or path.resolve().parent in folders):
        raise SatposeError(f"{path}: a bag is never written over, nor into an input's folder")
