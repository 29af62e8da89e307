"""What the estimator did with its latest frame."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from satpose_ros.estimation.detection import Detection
from satpose_ros.estimation.evidence import Evidence
from satpose_ros.geometry.pose import Pose

STAGES = ("detect", "match", "refine")

T = TypeVar("T")


@dataclass
class Trace:
    """`detections` is None where the track spared the detector."""

    stage_ms: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    detections: list[Detection] | None = None
    # The typed evidence for the frame's pose or best guess.
    evidence: Evidence | None = None
    _best: tuple[float, Pose | None] = 0.0, None

    @property
    def rough_pose(self) -> Pose | None:
        """The network's surest answer, before refinement."""
        return self._best[1]

    def note(self, score: float, rough_pose: Pose) -> None:
        if score >= self._best[0]:
            self._best = score, rough_pose

    def timed(self, stage: str, items: Iterator[T]) -> Iterator[T]:
        """The items, with the time that each takes to make."""
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.stage_ms[stage] += 1000 * (time.perf_counter() - started)
