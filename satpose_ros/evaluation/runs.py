"""The estimator over a stream of frames."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, Frame, Rejection, Result, best_guess
from satpose_ros.evaluation.outcomes import Outcome, outcome_of
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class Step:
    """`name` tells the frame's file from the run's others. A frame without truth has no `outcome`."""

    name: str
    record: FrameRecord
    result: Result
    latency_ms: float
    outcome: Outcome | None

    @property
    def label(self) -> str:
        return self.name if self.record.page is None else f"{self.name}, page {self.record.page}"

    def shown(self, keep_rejected: bool) -> Estimate | None:
        """The pose that the user is given."""
        return best_guess(self.result) if keep_rejected or isinstance(self.result, Estimate) else None

    def as_json(self, keep_rejected: bool = False) -> dict[str, object]:
        """As `satpose estimate` prints it."""
        result = self.result
        shown = self.shown(keep_rejected)
        return {
            "source": self.name,
            "stamp": None if self.record.stamp_ns is None else self.record.stamp_ns / 1e9,
            "status": result.status.value,
            "position": shown and shown.pose.position.tolist(),
            "orientation": shown and shown.pose.quaternion.tolist(),
            "covariance": shown and shown.covariance.ravel().tolist(),
            "ambiguous": isinstance(result, Estimate) and result.ambiguous,
            "latency_ms": round(self.latency_ms, 1),
            "bearing": None if result.bearing is None else result.bearing.tolist(),
            "detail": result.detail if isinstance(result, Rejection) else None,
            "page": self.record.page,
        }


def run(
    estimator: Estimator, records: Iterable[tuple[FrameRecord, Pose | None]], full_names: bool = False
) -> Iterator[Step]:
    """Every frame of one source, in order. Its truth is never shown to the estimator."""
    estimator.reset()
    for record, truth in records:
        frame, started = record.frame, time.perf_counter()
        result = (
            estimator.estimate(frame.image, frame.camera, frame.stamp_s)
            if isinstance(frame, Frame)
            else frame
        )
        latency_ms = 1000 * (time.perf_counter() - started)
        outcome = None
        if truth:
            outcome = (
                outcome_of(estimator, result, frame.camera, truth)
                if isinstance(frame, Frame)
                else Outcome(frame, truth)
            )
        name = readable(str(record.file) if full_names else record.file.name)
        yield Step(name, record, result, latency_ms, outcome)


def readable(name: str) -> str:
    """A file's name as text that any file can hold. Bytes that are not UTF-8 are written as \\xe9."""
    return os.fsencode(name).decode(errors="backslashreplace")
