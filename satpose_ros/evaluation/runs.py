"""The estimator over a stream of frames."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from satpose_ros.estimation.config import MirrorConfig
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, Frame, Rejection, Result, Status, best_guess
from satpose_ros.evaluation.filtering import FilterStep, OfflineFilter
from satpose_ros.evaluation.outcomes import Outcome, outcome_of
from satpose_ros.formats.read_ahead import read_ahead
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.geometry.pose import Pose

# The first poses of a run are held back for as many frames as the estimator takes to test for a mirror.
_HELD_FRAMES = MirrorConfig().max_views


@dataclass(frozen=True, eq=False)
class Step:
    """`name` tells the frame's file from the run's others. A frame without truth has no `outcome`."""

    name: str
    record: FrameRecord
    result: Result
    latency_ms: float
    outcome: Outcome | None
    filtered: FilterStep | None = None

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
        joints = {name: one._asdict() for name, one in shown.joints.items()} if shown else {}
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
            "confidence": shown and shown.confidence,
            "track_id": result.track_id if isinstance(result, Estimate) else None,
            "bearing_sigma_rad": result.bearing_sigma_rad,
            "page": self.record.page,
            **({"joints": joints} if joints else {}),
            **({"filter": self.filtered.as_json()} if self.filtered else {}),
        }


def run(
    estimator: Estimator,
    records: Iterable[tuple[FrameRecord, Pose | None]],
    full_names: bool = False,
    navigation: OfflineFilter | None = None,
) -> Iterator[Step]:
    """Every frame of one source, in order. Its truth is never shown to the estimator.

    It takes a few frames to show that a camera is mirrored. Unlike a live node, a run can then withdraw the
    poses that those frames got.
    """
    steps, held = _steps(estimator, records, full_names, navigation), list[Step]()
    try:
        for step in steps:
            if held or isinstance(step.result, Estimate):
                held = [*(_withdrawn_by(step, earlier) for earlier in held), step]
            else:
                yield step
            if len(held) >= _HELD_FRAMES:
                break
    except (KeyboardInterrupt, Exception):
        yield from held
        raise
    yield from held
    held.clear()
    yield from steps


def _withdrawn_by(step: Step, earlier: Step) -> Step:
    """A verdict on the camera holds for each frame that came from it."""
    frame, other = step.record.frame, earlier.record.frame
    if (
        step.result.status is Status.BAD_CALIBRATION
        and isinstance(frame, Frame)
        and isinstance(other, Frame)
        and frame.image.shape == other.image.shape
        and frame.camera.same_as(other.camera)
    ):
        outcome = earlier.outcome and replace(earlier.outcome, result=step.result)
        return replace(
            earlier, result=step.result, outcome=outcome, filtered=earlier.filtered and FilterStep()
        )
    return earlier


def _steps(
    estimator: Estimator,
    records: Iterable[tuple[FrameRecord, Pose | None]],
    full_names: bool,
    navigation: OfflineFilter | None,
) -> Iterator[Step]:
    estimator.reset()
    # On one core, a second thread would only add its time to the estimator's.
    for record, truth in read_ahead(records) if len(os.sched_getaffinity(0)) > 1 else records:
        prior = navigation.prior(record) if navigation else None
        frame, started = record.frame, time.perf_counter()
        result = (
            estimator.estimate(frame.image, frame.camera, frame.stamp_s, prior)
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
        yield Step(
            name,
            record,
            result,
            latency_ms,
            outcome,
            navigation.update(record, result) if navigation else None,
        )
    if navigation:
        navigation.finish()


def readable(name: str) -> str:
    """A file's name as text that any file can hold. Bytes that are not UTF-8 are written as \\xe9."""
    return os.fsencode(name).decode(errors="backslashreplace")
