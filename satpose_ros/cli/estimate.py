"""`satpose estimate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli import options
from satpose_ros.cli.outputs import Outputs, print_line
from satpose_ros.estimation.results import Rejection
from satpose_ros.evaluation.runs import run
from satpose_ros.formats.sources import InputOptions, open_source
from satpose_ros.runtime.bundle import DEFAULT_MODEL


def estimate(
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
    keep_rejected: Annotated[
        bool, typer.Option("--keep-rejected", help="Give a rejected frame's best guess.")
    ] = False,
    output: options.PoseFile = None,
    report: options.ReportFile = None,
) -> None:
    """Print one JSON object for each frame. The exit code is 1 if a frame could not be used."""
    outputs = Outputs([*inputs, *filter(None, [camera_file])], output or [], report or [])
    input_options = InputOptions(camera_file, rectified, image_topic, info_topic, stereo_frame.value)
    sources = [open_source(path, input_options) for path in inputs]
    estimator = options.start_estimator(model, backend, target_scale, tracking)
    full_names = len({path if path.is_dir() else path.parent for path in inputs}) > 1
    steps = (
        step
        for records in sources
        for step in run(estimator, ((record, None) for record in records), full_names)
    )
    faults = set()
    with outputs.open(estimator.bundle, keep_rejected) as write:
        for step in steps:
            write(step)
            if isinstance(step.result, Rejection) and step.result.status.is_fault:
                if (fault := f"satpose: {step.record.file}: {step.result.detail}") not in faults:
                    typer.echo(fault, err=True)
                faults.add(fault)
            print_line(json.dumps(step.as_json(keep_rejected)))
    raise typer.Exit(int(bool(faults)))
