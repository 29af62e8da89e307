"""The node's counts, rates, latencies and faults, as `/diagnostics` shows them."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from statistics import median

from diagnostic_msgs.msg import DiagnosticStatus

from satpose_ros.estimation.results import Rejection, Result, Status
from satpose_ros.estimation.tracking import MAX_GAP_S
from satpose_ros.ros.messages import to_key_values
from satpose_ros.runtime.backend import Backend

_COUNTS = ("received", "dropped", "processed", "accepted")
_SILENCE_S = 3.0
_OK, _WARN, _ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Health:
    """Safe to use from the executor's thread and the worker's at once."""

    def __init__(self, name: str, topic: str) -> None:
        self._name, self._topic = name, topic
        self._lock = threading.Lock()
        self._totals: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()
        self._latencies_ms: list[dict[str, float]] = []
        self._status: Status | None = None
        self._last_reason = "none"
        # The latest of each kind since the last report, with its level. A brief one must not go unseen.
        self._faults: dict[str, tuple[bytes, str]] = {}
        self._reported_at, self._heard_at, self._stamp_s = time.monotonic(), -float("inf"), 0.0
        self.enter("unconfigured")

    def enter(self, state: str, backend: Backend | None = None, warnings: Sequence[str] = ()) -> None:
        """`warnings` stand for as long as the model is loaded."""
        self._state, self._backend, self._warnings = state, backend, [(_WARN, text) for text in warnings]

    def heard(self, stamp_s: float, dropped: bool) -> None:
        with self._lock:
            now, jump_s = time.monotonic(), stamp_s - self._stamp_s
            if self._totals["received"] and now - self._heard_at > _SILENCE_S:
                self._note(
                    "camera_silences", _WARN, f"the camera was silent for {now - self._heard_at:.0f} s"
                )
            if self._totals["received"] and not 0 <= jump_s <= MAX_GAP_S + now - self._heard_at:
                self._note("time_jumps", _WARN, f"the images' time jumped by {jump_s:+.2f} s")
            self._totals.update(received=1, dropped=int(dropped))
            self._heard_at, self._stamp_s = now, stamp_s

    def dropped(self) -> None:
        """For a frame that was pushed out after it had been heard."""
        with self._lock:
            self._totals["dropped"] += 1

    def processed(self, result: Result, latency_ms: dict[str, float]) -> None:
        with self._lock:
            self._totals.update(processed=1, accepted=int(result.status == Status.OK))
            self._latencies_ms.append(latency_ms)
            self._status = result.status
            if isinstance(result, Rejection):
                self._last_reason = f"{result.status.value}: {result.detail}"
                if result.status.is_fault:
                    self._note(f"{result.status.value}_frames", _ERROR, self._last_reason)
                else:
                    self._totals[f"{result.status.value}_frames"] += 1

    def report(self, **facts: str) -> DiagnosticStatus:
        """Rates, median latencies and the message cover the time since the last report."""
        with self._lock:
            now, recent, latencies_ms = time.monotonic(), self._totals - self._reported, self._latencies_ms
            values = {
                "state": self._state,
                "backend": self._backend.name if self._backend else "none",
                "backend_reason": self._backend.why if self._backend else "no model is loaded",
                "last_reason": self._last_reason,
                **facts,
                **{f"{name}_frames": self._totals[name] for name in _COUNTS},
                **{f"{name}_hz": recent[name] / (now - self._reported_at) for name in _COUNTS},
                **{name: count for name, count in self._totals.items() if name not in _COUNTS},
                **{key: median(one[key] for one in latencies_ms) for key in next(iter(latencies_ms), ())},
            }
            findings = dict.fromkeys([*self._present(now), *self._warnings, *self._faults.values()]) or {
                (_OK, "ok"): None
            }
            self._reported, self._reported_at, self._latencies_ms, self._faults = (
                self._totals.copy(),
                now,
                [],
                {},
            )
        return DiagnosticStatus(
            level=max(level for level, _ in findings),
            name=self._name,
            message="; ".join(text for _, text in findings),
            hardware_id=self._topic,
            values=to_key_values(values),
        )

    def _note(self, kind: str, level: bytes, text: str) -> None:
        self._totals[kind] += 1
        self._faults[kind] = level, text

    def _present(self, now: float) -> list[tuple[bytes, str]]:
        if self._state != "active":
            return [(_WARN, f"the node is {self._state}")]
        if self._status is None or now - self._heard_at > _SILENCE_S:
            return [(_WARN, f"no images on {self._topic}")]
        return [] if self._status == Status.OK else [(bytes([self._status.level]), self._last_reason)]
