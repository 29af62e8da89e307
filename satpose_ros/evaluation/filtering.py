"""The navigation filter over a recording, wired to the estimators as the nodes wire it."""

import heapq
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Frame, Prior, Result, Status
from satpose_ros.evaluation.filter_inputs import FilterInputs
from satpose_ros.evaluation.filter_metrics import filter_errors
from satpose_ros.formats.odometry import message_to_guess
from satpose_ros.formats.ros_messages import imu_reading
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.formats.truth import Truth
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import PoseMeasurement, result_to_measurement
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.solution import Solution
from satpose_ros.runtime.bundle import Bundle

# When a message is due, and what to do then.
_Event = tuple[float, Callable[[], object]]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FilterStep:
    """The filter at one frame's stamp, once it has seen that frame. `errors` are those of `filter_errors`."""

    frame_id: str = ""
    solution: Solution | None = None
    errors: np.ndarray | None = None

    def as_json(self) -> dict[str, object] | None:
        if not self.solution:
            return None
        return {
            "frame_id": self.frame_id,
            "position": self.solution.pose.position.tolist(),
            "orientation": self.solution.pose.quaternion.tolist(),
            "covariance": self.solution.covariance.ravel().tolist(),
            "velocity": self.solution.twist[:3].tolist(),
            "angular_velocity": self.solution.twist[3:].tolist(),
            "twist_covariance": self.solution.twist_covariance.ravel().tolist(),
        }


class OfflineFilter:
    """For each frame of the run's own camera, call `prior` and then `update`. The truth only scores it."""

    def __init__(
        self,
        bundle: Bundle,
        inputs: FilterInputs,
        new_estimator: Callable[[], Estimator],
        truth: Truth | None = None,
    ) -> None:
        self._navigator, self._symmetry, self._truth = (
            Navigator(bundle, inputs.settings),
            bundle.symmetry,
            truth,
        )
        self._last_images: dict[str, np.ndarray] = {}
        self._imu_unheard, self._guess_refused = inputs.imu is not None, False
        streams = [
            _events(inputs.imu or (), self._on_imu),
            _events(inputs.attitude or (), self._on_attitude),
            _events(inputs.guesses or (), self._on_guess),
            *(
                _events(((_time_s(one), one) for one in records), partial(self._on_frame, new_estimator()))
                for records in inputs.cameras
            ),
        ]
        self._events = heapq.merge(*streams, key=itemgetter(0))
        self._next = next(self._events, None)

    def prior(self, record: FrameRecord) -> Prior | None:
        """Where the filter expects the target, from all that the other sensors have given by then."""
        while self._next and self._next[0] <= _time_s(record):
            self._next[1]()
            self._next = next(self._events, None)
        return self._prior(record)

    def update(self, record: FrameRecord, result: Result) -> FilterStep:
        navigator = self._navigator
        self._add(record, result)
        if not (solution := navigator.solution_at(_time_s(record))):
            return FilterStep()
        self._imu_unheard &= not (navigator.filter and navigator.filter.increment)
        errors, mounting = None, navigator.mounting(record.frame_id)
        if self._truth and mounting and solution.knows_attitude:
            errors = filter_errors(
                solution, self._truth, mounting, self._symmetry if navigator.ambiguous else None
            )
        return FilterStep(navigator.output_frame or "", solution, errors)

    def finish(self) -> None:
        if self._imu_unheard and self._navigator.filter:
            _log.warning("the filter had no usable IMU reading at any frame's time. Do the clocks agree?")

    def _prior(self, record: FrameRecord) -> Prior | None:
        return self._navigator.prior(_time_s(record), record.frame_id)

    def _add(self, record: FrameRecord, result: Result) -> None:
        frame, frame_id = record.frame, record.frame_id
        if not isinstance(frame, Frame):
            return
        if result.status is Status.BAD_CALIBRATION and frame_id in self._last_images:
            # The run withdraws this camera's poses, so nothing may coast on them.
            self._last_images.clear()
            self._navigator.reset()
        measured = result_to_measurement(_time_s(record), result, frame_id)
        if isinstance(measured, PoseMeasurement):
            repeated = np.array_equal(frame.image, self._last_images.get(frame_id, ()))
            measured, self._last_images[frame_id] = replace(measured, repeated=repeated), frame.image
        if measured:
            self._navigator.add(measured)

    def _on_frame(self, estimator: Estimator, _: float, record: FrameRecord) -> None:
        if isinstance(frame := record.frame, Frame):
            self._add(
                record, estimator.estimate(frame.image, frame.camera, frame.stamp_s, self._prior(record))
            )

    def _on_imu(self, time_s: float, message: Any) -> None:
        if reading := imu_reading(message):
            self._navigator.add_imu(time_s, *reading)

    def _on_guess(self, time_s: float, message: Any) -> None:
        verdict = "invalid"
        with suppress(ValueError):
            verdict = self._navigator.add(message_to_guess(message, time_s, self._navigator.output_frame))
        if verdict in ("invalid", "foreign") and not self._guess_refused:
            self._guess_refused = True
            _log.warning(
                "an initial guess is ignored: it needs a position and a velocity in '%s', with variances",
                self._navigator.output_frame,
            )

    def _on_attitude(self, time_s: float, message: Any) -> None:
        turn = message.quaternion
        with suppress(ValueError):
            attitude = Pose.from_numbers([0, 0, 0, turn.x, turn.y, turn.z, turn.w])
            self._navigator.add_attitude(time_s, attitude.rotation)


def _time_s(record: FrameRecord) -> float:
    return (record.stamp_ns or 0) / 1e9


def _events(stamped: Iterable[tuple[float, Any]], handle: Callable[[float, Any], None]) -> Iterator[_Event]:
    """A message is due no later than the one after it, so that one wild stamp cannot hold the rest back."""
    held: _Event | None = None
    for time_s, message in stamped:
        if held:
            yield min(held[0], time_s), held[1]
        held = time_s, partial(handle, time_s, message)
    if held:
        yield held
