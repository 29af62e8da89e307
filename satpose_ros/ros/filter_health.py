"""The filter node's counts, faults and estimates, as `/diagnostics` shows them."""

from collections import Counter, deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from satpose_ros.navigation.association import Verdict
from satpose_ros.navigation.measurements import BearingMeasurement, InitialGuess, Measurement, PoseMeasurement
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.solution import Solution
from satpose_ros.ros.messages import to_key_values

_OK, _WARN, _ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
# This many restarts within this time are no accident.
_RESTARTS, _RESTARTS_S = 2, 60.0
# A fault that came and went is still shown in this many reports.
_SHOWN_FOR = 3
# A camera is in dispute with the filter when over a third of its last so many poses were gated.
_RECENT_POSES = 30
_GRAVITY = "the IMU feels gravity, so its accelerometer is left out"
_NO_VARIANCES = "a guess is ignored: it needs a position, and variances over 0 for it and the linear velocity"
_KINDS = {PoseMeasurement: "poses", BearingMeasurement: "bearings", InitialGuess: "guesses"}


class FilterHealth:
    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._name, self._logger, self._navigator = (
            node.get_fully_qualified_name(),
            node.get_logger(),
            navigator,
        )
        self._counts: Counter[str] = Counter()
        self._restarts_s: deque[float] = deque(maxlen=_RESTARTS)
        self._gated: dict[str, deque[bool]] = {}
        self._faults: dict[str, tuple[int, bytes, str]] = {}
        self._logged: set[str] = set()
        self._reports = 0

    def measured(self, measured: Measurement, verdict: Verdict) -> None:
        kind = _KINDS[type(measured)]
        self._counts[f"{verdict}_{kind}"] += 1
        if verdict == "restarted":
            self._restarts_s.append(measured.time_s)
        elif verdict == "foreign":
            text = (
                f"{kind} in frame '{measured.frame_id}' are ignored, since the odometry is in "
                f"'{self._navigator.output_frame}': see output_frame and camera_frames"
            )
            self._note("foreign", _WARN, text)
        elif verdict == "frozen":
            text = "one pose of a moving target keeps coming: the camera seems frozen (see allow_repeats)"
            self._note("frozen", _ERROR, text)
        elif verdict == "invalid":
            text = "a measurement is ignored: its numbers or its covariance are impossible"
            self._note("invalid", _WARN, _NO_VARIANCES if kind == "guesses" else text)
        if kind == "poses" and verdict in ("used", "gated"):
            self._gated.setdefault(measured.frame_id, deque(maxlen=_RECENT_POSES)).append(verdict == "gated")

    def malformed(self, kind: str, cause: object = None) -> None:
        self._counts["invalid_guesses" if kind == "guess" else f"invalid_{kind}s"] += 1
        self._note(kind, _WARN, f"a malformed {kind} is ignored" + (f": {cause}" if cause else ""))

    def imu(self, taken: bool) -> None:
        self._counts["imu_readings" if taken else "ignored_imu_readings"] += 1
        if not taken:
            self._note(
                "imu", _WARN, "an IMU reading is left out: it is impossible, marked absent or out of order"
            )

    def report(self, now_s: float, solution: Solution | None) -> list[DiagnosticStatus]:
        self._reports += 1
        lasting = [(level, text) for until, level, text in self._faults.values() if until >= self._reports]
        faults = [*self._standing_faults(now_s), *lasting]
        for _, text in faults:
            if text not in self._logged:
                self._logger.warning(text)
        self._logged = {text for _, text in faults}
        findings = [*self._timing(now_s), *faults] or [(_OK, "ok")]
        status = DiagnosticStatus(
            level=max(level for level, _ in findings),
            name=self._name,
            message="; ".join(text for _, text in findings),
            values=to_key_values(self._counts),
        )
        return [status, self._estimates(solution)] if solution else [status]

    def _note(self, kind: str, level: bytes, text: str) -> None:
        self._faults[kind] = self._reports + _SHOWN_FOR, level, text

    def _timing(self, now_s: float) -> list[tuple[bytes, str]]:
        if not (bank := self._navigator.filter):
            return [(_WARN, "waiting for a pose")]
        age_s = now_s - bank.time_s
        if age_s < -1:
            return [(_ERROR, f"the poses are {-age_s:.1f} s ahead of the clock: check use_sim_time")]
        if age_s > self._navigator.settings.max_coast_s:
            text = (
                f"no odometry: the last good pose is {age_s:.1f} s old. If poses do come, check use_sim_time"
            )
            return [(_ERROR, text)]
        if not bank.sources:
            return [(_WARN, "coasting on the initial guess")]
        if age_s > 1:
            return [(_WARN, "coasting")]
        return [(_WARN, "following bearings alone")] if now_s - self._navigator.last_pose_s > 1 else []

    def _standing_faults(self, now_s: float) -> list[tuple[bytes, str]]:
        navigator, bank, faults = self._navigator, self._navigator.filter, []
        latest_s = max(now_s, bank.time_s) if bank else now_s
        if sum(0 <= latest_s - one <= _RESTARTS_S for one in self._restarts_s) == _RESTARTS:
            text = "the filter keeps restarting: the poses disagree with each other or with the IMU"
            faults.append((_ERROR, text))
        faults += [
            (_WARN, f"many poses in frame '{frame_id}' are gated")
            for frame_id, gated in self._gated.items()
            if sum(gated) > _RECENT_POSES / 3
        ]
        if navigator.feels_gravity:
            faults.append((_WARN, _GRAVITY))
        if bank and not bank.increment and self._counts["imu_readings"]:
            faults.append(
                (_WARN, "the IMU is not used: it has stopped, or its stamps are not on the poses' clock")
            )
        if bank and navigator.settings.orbit_rate and not bank.knows_orbit:
            faults.append((_WARN, "orbit_rate is not used: it needs the topics imu and attitude"))
        return faults

    def _estimates(self, solution: Solution) -> DiagnosticStatus:
        vectors = {
            "centre_of_mass_m": solution.centre_of_mass,
            "inertia_ratios": np.linalg.eigvalsh(solution.inertia),
            "gyro_bias_rad_s": solution.gyro_bias,
            "accelerometer_bias_m_s2": solution.accelerometer_bias,
        }
        values = {key: " ".join(f"{one:.4g}" for one in vector) for key, vector in vectors.items()}
        return DiagnosticStatus(
            name=f"{self._name}: estimates",
            message="ambiguous" if self._navigator.ambiguous else "ok",
            values=to_key_values({"ambiguous": self._navigator.ambiguous, **values}),
        )
