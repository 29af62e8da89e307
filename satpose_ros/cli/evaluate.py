"""`satpose evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from satpose_ros.cli import options
from satpose_ros.cli.outputs import Outputs
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.results import Rejection
from satpose_ros.evaluation.metrics import summarise
from satpose_ros.evaluation.runs import run
from satpose_ros.evaluation.tables import summary_text
from satpose_ros.formats.labelled import open_labelled
from satpose_ros.formats.sources import InputOptions
from satpose_ros.runtime.bundle import DEFAULT_MODEL


def evaluate(
    source: Annotated[Path, typer.Argument(help="A data set or its file of labels, a bag, or a video.")],
    truth: options.TruthSource = None,
    camera_file: options.CameraFile = None,
    model: options.Model = DEFAULT_MODEL,
    backend: options.Backend = options.Runtime.AUTO,
    target_scale: options.TargetScale = 1.0,
    rectified: options.Rectified = False,
    image_topic: options.ImageTopic = None,
    info_topic: options.InfoTopic = None,
    tracking: options.Tracking = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    output: options.PoseFile = None,
    report: options.ReportFile = None,
) -> None:
    """Score a bundle against truth. A data set's images each start cold; a bag or a video is tracked."""
    outputs = Outputs([source, *map(Path, filter(None, [camera_file, truth]))], output, report)
    labelled = open_labelled(source, InputOptions(camera_file, rectified, image_topic, info_topic), truth)
    if labelled.lack and not report:
        raise SatposeError(labelled.lack)
    estimator, console = options.start_estimator(model, backend, target_scale, tracking), Console(stderr=True)
    records = track(
        labelled.records, "estimating", labelled.count, console=console, disable=not console.is_terminal
    )
    outcomes, skipped = [], 0
    for step in outputs.writing(run(estimator, records), estimator.bundle):
        if (
            step.record.stamp_ns is None
            and isinstance(step.result, Rejection)
            and step.result.status.is_fault
        ):
            raise SatposeError(f"{step.record.file}: {step.result.detail}")
        outcomes += [step.outcome] if step.outcome else []
        skipped += step.outcome is None
    if labelled.lack:
        typer.echo(f"{labelled.lack}. The report shows the track alone.", err=True)
    elif not outcomes:
        raise SatposeError(
            f"{source}: there is truth at none of its {skipped} frames' times. Do the clocks agree?"
        )
    else:
        summary = summarise(outcomes) | {"frames_without_truth": skipped}
        typer.echo(json.dumps(summary) if as_json else summary_text(summary))
