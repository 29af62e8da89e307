"""A rendezvous as the messages of a bag, in order of time."""

import math
from collections.abc import Iterable, Iterator
from operator import itemgetter

import numpy as np

from satpose_ros.formats import bag_messages as build
from satpose_ros.formats.bag_writing import Entry
from satpose_ros.formats.rig import SCENARIO_TOPIC
from satpose_ros.simulation.scenarios.rendezvous import CHASER_FRAME, IMU_FRAME, TARGET_FRAME, Rendezvous

# A stamp of zero means none in ROS.
START_S = 1000
# Truth comes at each frame, and evenly in between at no less than this rate.
_TRUTH_HZ = 20
_CAMERA_TOPICS = {
    "image_raw": "sensor_msgs/Image",
    "camera_info": "sensor_msgs/CameraInfo",
    "truth": "nav_msgs/Odometry",
}


def bag_topics(flight: Rendezvous) -> dict[str, str]:
    """Each topic's type."""
    topics = {SCENARIO_TOPIC: "std_msgs/String", "/tf_static": "tf2_msgs/TFMessage"}
    for camera in flight.scenario.cameras:
        topics |= {f"/{camera.name}/{topic}": kind for topic, kind in _CAMERA_TOPICS.items()}
    return topics | ({"/imu": "sensor_msgs/Imu"} if flight.scenario.imu.rate_hz else {})


def bag_entries(
    flight: Rendezvous, frames: Iterable[int], start_ns: int = START_S * 10**9
) -> Iterator[Entry]:
    """`frames` rise from 0. Where they skip some, the IMU and the truth go on."""
    rate_hz, last = flight.scenario.rate_hz, None
    yield start_ns, SCENARIO_TOPIC, build.new("std_msgs/String", flight.scenario.model_dump_json())
    yield start_ns, "/tf_static", build.transforms(build.header(start_ns, CHASER_FRAME), flight.mountings)
    steps = math.ceil(_TRUTH_HZ / rate_hz)
    for frame in frames:
        time_s, count = frame / rate_hz, 1 if last is None else steps * (frame - last)
        truth_times_s = [(frame - back / steps) / rate_hz for back in range(count)]
        between = [
            *_imu(flight, (last or 0) / rate_hz, time_s, start_ns),
            *_truth(flight, truth_times_s, start_ns),
        ]
        yield from sorted(between, key=itemgetter(0))
        for one in flight.cameras:
            header = build.header(stamp_ns := _stamp_ns(start_ns, time_s), one.config.frame_id)
            yield stamp_ns, f"/{one.config.name}/camera_info", build.pinhole_info(header, one.camera)
            yield stamp_ns, f"/{one.config.name}/image_raw", build.mono_image(header, one.image(time_s))
        last = frame


def _imu(flight: Rendezvous, after_s: float, until_s: float, start_ns: int) -> Iterator[Entry]:
    for row in flight.imu(after_s, until_s):
        header = build.header(stamp_ns := _stamp_ns(start_ns, row[0]), IMU_FRAME)
        yield stamp_ns, "/imu", build.imu(header, row[1:], flight.imu_variances)


def _truth(flight: Rendezvous, times_s: list[float], start_ns: int) -> Iterator[Entry]:
    exact = np.zeros((6, 6))
    for time_s in times_s:
        stamp_ns, twist = _stamp_ns(start_ns, time_s), flight.motion.twist(time_s)
        for one in flight.cameras:
            header = build.header(stamp_ns, one.config.frame_id)
            message = build.odometry(header, TARGET_FRAME, one.truth(time_s), exact, twist, exact)
            yield stamp_ns, f"/{one.config.name}/truth", message


def _stamp_ns(start_ns: int, time_s: float) -> int:
    return start_ns + round(1e9 * time_s)
