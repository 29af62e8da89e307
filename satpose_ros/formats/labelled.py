"""Frames with their true poses, from a data set, a bag or a video."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Frame
from satpose_ros.formats.atomic import writing
from satpose_ros.formats.bag_names import is_bag
from satpose_ros.formats.dataset import Dataset, Sample, read_dataset
from satpose_ros.formats.images import write_image
from satpose_ros.formats.sources import (
    FrameRecord,
    InputOptions,
    Recording,
    is_video,
    open_recording,
    still_record,
)
from satpose_ros.formats.truth import Truth, has_own_truth, pose_topics, read_truth
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose

_MAX_KEPT_FRAMES = 4000


@dataclass(frozen=True, eq=False)
class LabelledRecords:
    """`lack` says why no frame has truth, if none has. `count` is known only for a data set."""

    records: Iterator[tuple[FrameRecord, Pose | None]]
    count: int | None = None
    lack: str | None = None
    recording: Recording | None = None
    truth: Truth | None = None


def open_labelled(path: Path, input_options: InputOptions, truth_source: str | None) -> LabelledRecords:
    if not (is_bag(path) or is_video(path)):
        if truth_source:
            raise SatposeError(f"{path}: --truth is for bags and videos. A data set has its own labels")
        data = _read_scaled(path, input_options)
        pairs = ((still_record(one.image, data.camera), one.camera_from_target) for one in data.samples)
        return LabelledRecords(pairs, len(data.samples))
    recording = open_recording(
        path, input_options, lambda bag, topic: not truth_source and has_own_truth(bag, topic)
    )
    records, bag = recording.records, recording.bag
    truth = read_truth(truth_source, bag, input_options.truth_unit_m, recording.image_topic)
    if truth is None:
        choices = (
            "".join(f"{topic}, " for topic in pose_topics(bag)) + "a test bed's .yaml file, or "
            if bag
            else ""
        )
        return LabelledRecords(
            ((record, None) for record in records),
            lack=f"{path}: name its --truth: {choices}a .tum or .csv file",
            recording=recording,
        )
    poses = ((record, truth((record.stamp_ns or 0) / 1e9)) for record in records)
    # A target at the camera's own centre is a tracker's way of saying that it has none.
    known = ((record, pose if pose and pose.range_m else None) for record, pose in poses)
    return LabelledRecords(known, recording=recording, truth=truth)


def as_dataset(path: Path, input_options: InputOptions, truth_source: str | None, scratch: Path) -> Dataset:
    """A recording's frames with truth are copied to `scratch`, thinned evenly to at most 4,000."""
    if not (is_bag(path) or is_video(path)):
        return _in_optical_frame(_read_scaled(path, input_options))
    labelled = open_labelled(path, input_options, truth_source)
    if labelled.lack:
        raise SatposeError(labelled.lack)
    usable = (
        (record.frame, truth)
        for record, truth in labelled.records
        if truth and isinstance(record.frame, Frame)
    )
    samples, stride, camera = [], 1, None
    with writing(scratch):
        scratch.mkdir(parents=True)
    for index, (frame, truth) in enumerate(usable):
        if not frame.camera.same_as(camera := camera or frame.camera):
            raise SatposeError(f"{path}: its calibration changes midway, so name one with --camera")
        if index % stride == 0 and frame.image.shape == (camera.height, camera.width):
            samples.append(Sample(scratch / f"{index}.png", truth))
            write_image(samples[-1].image, frame.image)
        if len(samples) > _MAX_KEPT_FRAMES:
            for dropped in samples[1::2]:
                dropped.image.unlink()
            samples, stride = samples[::2], 2 * stride
    if camera is None or not samples:
        raise SatposeError(f"{path}: none of its frames is both usable and has truth")
    return _in_optical_frame(Dataset(camera, samples))


def _read_scaled(path: Path, input_options: InputOptions) -> Dataset:
    data, unit_m = read_dataset(path, input_options.named_camera()), input_options.truth_unit_m
    return _with_poses(data, data.camera, lambda pose: Pose(pose.rotation, unit_m * pose.position))


def _in_optical_frame(data: Dataset) -> Dataset:
    """Training projects the poses as they are."""
    return _with_poses(data, replace(data.camera, frame_from_optical=None), data.camera.to_optical)


def _with_poses(data: Dataset, camera: Camera, change: Callable[[Pose], Pose]) -> Dataset:
    return Dataset(camera, [Sample(one.image, change(one.camera_from_target)) for one in data.samples])
