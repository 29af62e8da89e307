"""Which of a recording's sensors feed the offline filter, and the settings that mount them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from satpose_ros.errors import SatposeError
from satpose_ros.formats.odometry import GUESS_TOPIC
from satpose_ros.formats.rig import Rig
from satpose_ros.formats.sources import FrameRecord, InputOptions, Recording, bag_records, camera_topics
from satpose_ros.navigation.settings import FilterSettings

NEEDS_TIMES = "--filter needs a bag or a video, since stills have no times"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FilterOptions:
    """What the user has said of the filter."""

    settings: FilterSettings
    imu: bool
    imu_topic: str | None
    other_cameras: bool


@dataclass(frozen=True, eq=False)
class FilterInputs:
    """All but the frames of the run's own camera. The messages come with their stamps in seconds."""

    settings: FilterSettings
    cameras: list[Iterator[FrameRecord]] = field(default_factory=list)
    imu: Iterator[tuple[float, Any]] | None = None
    attitude: Iterator[tuple[float, Any]] | None = None
    guesses: Iterator[tuple[float, Any]] | None = None


def filter_inputs(recording: Recording, options: FilterOptions, input_options: InputOptions) -> FilterInputs:
    """A sensor whose mounting is not known is left out, since a guess would give a wrong solution."""
    settings = options.settings
    if not (recording.bag and recording.image_topic):
        if settings.output_frame or options.imu_topic:
            raise SatposeError("output_frame and --imu-topic are for bags: a video has no frames or topics")
        return FilterInputs(settings)
    rig = Rig(recording.bag)
    own = rig.frame_of(recording.image_topic)
    output, mountings = settings.output_frame or own, settings.mountings

    def is_mounted(frame: str) -> bool:
        if frame != output and frame not in mountings and (mounting := rig.mounting(output, frame)):
            mountings[frame] = mounting
        return frame == output or frame in mountings

    if not is_mounted(own):
        raise SatposeError(f"{rig.bag.path}: neither camera_frames nor /tf_static places {own} in {output}")
    cameras, frames = [], {own}
    for topic in camera_topics(rig.bag) if options.other_cameras else ():
        # Another topic in the same frame is the same view again, or half of a stereo pair.
        if (frame := rig.frame_of(topic)) in frames:
            continue
        try:
            if not is_mounted(frame):
                raise SatposeError(f"neither camera_frames nor /tf_static places {frame} in {output}")
            cameras.append(
                bag_records(rig.bag, InputOptions(image_topic=topic, stereo_frame=input_options.stereo_frame))
            )
            frames.add(frame)
            _log.info("the filter also fuses %s", topic)
        except SatposeError as error:
            _log.warning("the filter leaves out %s: %s", topic, error)
    numbers = [number for one in mountings.values() for number in one.numbers]
    update = {"output_frame": output, "camera_frames": list(mountings), "camera_mountings": numbers}
    inputs = FilterInputs(settings.model_copy(update=update), cameras)
    if settings.orbit_rate:
        if not (attitude := rig.attitude_topic()):
            raise SatposeError(f"{rig.bag.path}: orbit_rate needs one QuaternionStamped topic named attitude")
        inputs = replace(inputs, attitude=rig.stamped(attitude))
    for topic in rig.bag.of_type("nav_msgs/msg/Odometry"):
        if topic.endswith(f"/{GUESS_TOPIC}") and not inputs.guesses:
            _log.info("the filter takes its initial guess from %s", topic)
            inputs = replace(inputs, guesses=rig.stamped(topic))
    imu = rig.imu_topic(options.imu_topic) if options.imu else None
    return _with_imu(inputs, rig, imu) if imu else inputs


def _with_imu(inputs: FilterInputs, rig: Rig, topic: str) -> FilterInputs:
    settings, frame, defaults = inputs.settings, rig.frame_of(topic), FilterSettings()
    if mounting := rig.mounting(settings.output_frame, frame):
        found = {"camera_from_imu": mounting.quaternion.tolist(), "imu_position": mounting.position.tolist()}
        # A parameter file often lists every default, and those say nothing of the mounting.
        unsaid = (name for name in found if getattr(settings, name) == getattr(defaults, name))
        settings = settings.model_copy(update={name: found[name] for name in unsaid})
    elif "camera_from_imu" not in settings.model_fields_set:
        _log.warning(
            "the filter leaves out %s: /tf_static does not place '%s' in '%s'. Give camera_from_imu with"
            " --filter-params",
            *(topic, frame, settings.output_frame),
        )
        return inputs
    _log.info("the filter uses the IMU on %s", topic)
    return replace(inputs, settings=settings, imu=rig.stamped(topic))
