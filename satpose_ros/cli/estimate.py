"""`satpose estimate`."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli import options
from satpose_ros.cli.outputs import Outputs, print_line
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Rejection
from satpose_ros.evaluation.filter_inputs import NEEDS_TIMES, FilterInputs, FilterOptions, filter_inputs
from satpose_ros.evaluation.filtering import OfflineFilter
from satpose_ros.evaluation.runs import Step, run
from satpose_ros.formats.bag_names import is_bag
from satpose_ros.formats.sources import FrameRecord, InputOptions, is_video, open_recording, open_source
from satpose_ros.runtime.allocator import keep_freed_memory
from satpose_ros.runtime.bundle import DEFAULT_MODEL


def estimate(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(help="Images, folders of images, data sets, videos or bags.")
    ],
    camera_file: options.CameraFile = None,
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backend = options.Runtime.AUTO,
    target_scale: options.TargetScale = 1.0,
    rectified: options.Rectified = False,
    stereo_frame: options.StereoFrame = options.Stereo.AUTO,
    image_topic: options.ImageTopic = None,
    info_topic: options.InfoTopic = None,
    tracking: options.Tracking = True,
    min_confidence: options.MinConfidence = options.DEFAULTS.min_confidence,
    focal_sigma: options.FocalSigma = options.DEFAULTS.focal_sigma,
    scale_sigma: options.ScaleSigma = options.DEFAULTS.scale_sigma,
    readout_time_s: options.ReadoutTime = options.DEFAULTS.readout_time_s,
    allow_repeats: options.AllowRepeats = options.DEFAULTS.allow_repeats,
    allow_off_centre: options.AllowOffCentre = options.DEFAULTS.allow_off_centre,
    keep_rejected: Annotated[
        bool, typer.Option("--keep-rejected", help="Give a rejected frame's best guess.")
    ] = False,
    with_filter: options.Filter = False,
    filter_params: options.FilterParams = None,
    imu: options.Imu = True,
    imu_topic: options.ImuTopic = None,
    other_cameras: options.OtherCameras = True,
    output: options.PoseFile = None,
    report: options.ReportFile = None,
) -> None:
    """Print one JSON object for each frame. The exit code is 1 if a frame could not be used."""
    keep_freed_memory()
    outputs = Outputs([*inputs, *filter(None, [camera_file, filter_params])], output or [], report or [])
    input_options = InputOptions(camera_file, rectified, image_topic, info_topic, stereo_frame.value)
    filtering = options.filter_options(with_filter, filter_params, imu, imu_topic, other_cameras)
    sets = (
        [_open_filtered(path, filtering, input_options) for path in inputs]
        if filtering
        else [(records, None) for records in _open_sets(inputs, input_options)]
    )
    settings = options.settings_in(context)
    new_estimator = partial(Estimator, model, backend.value, target_scale, tracking, **settings)
    estimator = options.start_estimator(model, backend, target_scale, tracking, **settings)
    full_names = len({path if path.is_dir() else path.parent for path in inputs}) > 1

    def steps() -> Iterator[Step]:
        for index, (records, sensors) in enumerate(sets):
            # What an estimator has learnt of one camera must not carry over to the next.
            own = new_estimator() if index else estimator
            navigation = OfflineFilter(own.bundle, sensors, new_estimator) if sensors else None
            yield from run(own, ((record, None) for record in records), full_names, navigation)

    faults = set()
    with outputs.open(estimator.bundle, keep_rejected, with_filter) as write:
        for step in steps():
            write(step)
            if isinstance(step.result, Rejection) and step.result.status.is_fault:
                if (fault := f"satpose: {step.record.file}: {step.result.detail}") not in faults:
                    typer.echo(fault, err=True)
                faults.add(fault)
            print_line(json.dumps(step.as_json(keep_rejected)))
    raise typer.Exit(int(bool(faults)))


def _open_filtered(
    path: Path, filtering: FilterOptions, input_options: InputOptions
) -> tuple[Iterator[FrameRecord], FilterInputs | None]:
    if path.exists() and not (is_bag(path) or is_video(path)):
        raise SatposeError(f"{path}: {NEEDS_TIMES}")
    recording = open_recording(path, input_options, lambda *_: filtering.other_cameras)
    return recording.records, filter_inputs(recording, filtering, input_options)


def _open_sets(inputs: list[Path], input_options: InputOptions) -> list[Iterator[FrameRecord]]:
    """Each folder and each recording is a set. So are stills that are named in a row and share a camera."""

    def set_of(numbered: tuple[int, Path]) -> int | Path:
        index, path = numbered
        is_still = not (path.is_dir() or is_bag(path) or is_video(path))
        return (input_options.camera_file or path.parent) if is_still else index

    return [
        chain(*(open_source(path, input_options) for _, path in paths))
        for _, paths in groupby(enumerate(inputs), set_of)
    ]
