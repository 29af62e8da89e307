"""`~/measurement`: all that a filter needs of one frame, in one standard message, with each value as JSON."""

import json
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from std_msgs.msg import Header

from satpose_ros.formats.ros_messages import stamp_to_seconds
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import BearingMeasurement, Measurement, PoseMeasurement


def measurement_to_message(header: Header, measured: Measurement | None) -> DiagnosticArray:
    kind, values = "none", dict[str, Any]()
    if isinstance(measured, BearingMeasurement):
        kind, values = (
            "bearing",
            {"bearing": measured.bearing.tolist(), "sigma_rad": float(measured.sigma_rad)},
        )
    elif isinstance(measured, PoseMeasurement):
        persistent = measured.persistent_covariance
        kind = "pose"
        values = {
            "pose": measured.pose.numbers,
            "covariance": measured.covariance.ravel().tolist(),
            "persistent_covariance": None if persistent is None else persistent.ravel().tolist(),
            "look_alikes": [one.numbers for one in measured.look_alikes],
            "track_id": measured.track_id,
            "repeated": measured.repeated,
            "sets_branch": measured.sets_branch,
        }
    pairs = [KeyValue(key=key, value=json.dumps(value)) for key, value in values.items()]
    return DiagnosticArray(
        header=header, status=[DiagnosticStatus(name="measurement", message=kind, values=pairs)]
    )


def message_to_measurement(message: DiagnosticArray) -> Measurement | None:
    """None for a frame in which the target was not seen. Raises ValueError if the message is malformed."""
    time_s, frame_id = stamp_to_seconds(message.header.stamp), message.header.frame_id
    try:
        (status,) = message.status
        values = {pair.key: json.loads(pair.value) for pair in status.values}
        if status.message == "none":
            return None
        if status.message == "bearing":
            bearing = np.array(values["bearing"], float).reshape(3)
            return BearingMeasurement(time_s, bearing, float(values["sigma_rad"]), frame_id)
        persistent = values.get("persistent_covariance")
        return PoseMeasurement(
            time_s,
            Pose.from_numbers(values["pose"]),
            np.array(values["covariance"], float).reshape(6, 6),
            None if persistent is None else np.array(persistent, float).reshape(6, 6),
            tuple(Pose.from_numbers(one) for one in values.get("look_alikes", ())),
            values.get("track_id"),
            bool(values.get("repeated")),
            bool(values.get("sets_branch")),
            frame_id,
        )
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"a measurement lacks a value, or has one of the wrong type: {error}") from error
