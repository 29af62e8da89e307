"""Frames with their true poses, from a data set, a bag or a video."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Frame
from satpose_ros.formats.dataset import Dataset, Sample, read_dataset
from satpose_ros.formats.images import write_image
from satpose_ros.formats.sources import (
    FrameRecord,
    InputOptions,
    bag_records,
    is_bag,
    is_video,
    open_bag,
    open_source,
    still_record,
)
from satpose_ros.formats.truth import pose_topics, read_truth
from satpose_ros.geometry.pose import Pose

_MAX_KEPT_FRAMES = 4000


@dataclass(frozen=True, eq=False)
class LabelledRecords:
    """`lack` says why no frame has truth, if none has. `count` is known only for a data set."""

    records: Iterator[tuple[FrameRecord, Pose | None]]
    count: int | None = None
    lack: str | None = None


def open_labelled(path: Path, input_options: InputOptions, truth_source: str | None) -> LabelledRecords:
    if not (is_bag(path) or is_video(path)):
        if truth_source:
            raise SatposeError(f"{path}: --truth is for bags and videos. A data set has its own labels")
        data = read_dataset(path, input_options.named_camera())
        pairs = ((still_record(one.image, data.camera), one.camera_from_target) for one in data.samples)
        return LabelledRecords(pairs, len(data.samples))
    bag = open_bag(path) if is_bag(path) else None
    records, truth = (
        bag_records(bag, input_options) if bag else open_source(path, input_options),
        read_truth(truth_source, bag),
    )
    if truth is None:
        choices = (
            "".join(f"{topic}, " for topic in pose_topics(bag)) + "a test bed's .yaml file, or "
            if bag
            else ""
        )
        return LabelledRecords(
            ((record, None) for record in records), lack=f"{path}: name its --truth: {choices}a .tum file"
        )
    return LabelledRecords((record, truth((record.stamp_ns or 0) / 1e9)) for record in records)


def as_dataset(path: Path, input_options: InputOptions, truth_source: str | None, scratch: Path) -> Dataset:
    """A recording's frames with truth are copied to `scratch`, thinned evenly to at most 4,000."""
    if not (is_bag(path) or is_video(path)):
        return read_dataset(path, input_options.named_camera())
    labelled = open_labelled(path, input_options, truth_source)
    if labelled.lack:
        raise SatposeError(labelled.lack)
    usable = (
        (record.frame, truth)
        for record, truth in labelled.records
        if truth and isinstance(record.frame, Frame)
    )
    samples, stride, camera = [], 1, None
    scratch.mkdir(parents=True)
    for index, (frame, truth) in enumerate(usable):
        if not frame.camera.same_as(camera := camera or frame.camera):
            raise SatposeError(f"{path}: its calibration changes midway, so name one with --camera")
        if index % stride == 0 and not frame.fault():
            samples.append(Sample(scratch / f"{index}.png", truth))
            write_image(samples[-1].image, frame.image)
        if len(samples) > _MAX_KEPT_FRAMES:
            for dropped in samples[1::2]:
                dropped.image.unlink()
            samples, stride = samples[::2], 2 * stride
    if camera is None or not samples:
        raise SatposeError(f"{path}: none of its frames is both usable and has truth")
    return Dataset(camera, samples)
