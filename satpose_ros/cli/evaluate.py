"""`satpose evaluate`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from satpose_ros.cli import options
from satpose_ros.cli.outputs import Outputs, print_line
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Rejection
from satpose_ros.evaluation.filter_inputs import NEEDS_TIMES, filter_inputs
from satpose_ros.evaluation.filter_metrics import FilterScore
from satpose_ros.evaluation.filtering import OfflineFilter
from satpose_ros.evaluation.metrics import summarise
from satpose_ros.evaluation.runs import run
from satpose_ros.evaluation.tables import summary_text
from satpose_ros.evaluation.truth_units import scale_mismatch
from satpose_ros.formats.labelled import open_labelled
from satpose_ros.formats.rig import simulated_model
from satpose_ros.formats.sources import InputOptions, Recording
from satpose_ros.formats.units import UNITS_M
from satpose_ros.runtime.allocator import keep_freed_memory
from satpose_ros.runtime.bundle import DEFAULT_MODEL, find_bundle


def evaluate(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(help="A data set or its file of labels, a bag, or a video.")],
    truth: options.TruthSource = None,
    truth_units: Annotated[
        str, typer.Option(help=f"Of the truth's positions, unless a header names it: {', '.join(UNITS_M)}.")
    ] = "m",
    camera_file: options.CameraFile = None,
    model: Annotated[
        str | None,
        typer.Option(help=f"A bundle's folder or name. Default: a simulated bag's own, or {DEFAULT_MODEL}."),
    ] = None,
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
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    with_filter: options.Filter = False,
    filter_params: options.FilterParams = None,
    imu: options.Imu = True,
    imu_topic: options.ImuTopic = None,
    other_cameras: options.OtherCameras = True,
    output: options.PoseFile = None,
    report: options.ReportFile = None,
) -> None:
    """Score a bundle against truth. A data set's images each start cold; a bag or a video is tracked."""
    given = [source, *map(Path, filter(None, [camera_file, truth, filter_params]))]
    keep_freed_memory()
    outputs = Outputs(given, output or [], report or [])
    if truth_units not in UNITS_M:
        raise SatposeError(f"--truth-units must be one of {', '.join(UNITS_M)}")
    unit_m = UNITS_M[truth_units]
    input_options = InputOptions(camera_file, rectified, image_topic, info_topic, stereo_frame.value, unit_m)
    filtering = options.filter_options(with_filter, filter_params, imu, imu_topic, other_cameras)
    labelled = open_labelled(source, input_options, truth)
    if labelled.lack and not report:
        raise SatposeError(labelled.lack)
    if filtering and not labelled.recording:
        raise SatposeError(f"{source}: {NEEDS_TIMES}")
    model, settings = model or _default_model(labelled.recording), options.settings_in(context)
    estimator, navigation = options.start_estimator(model, backend, target_scale, tracking, **settings), None
    if filtering and labelled.recording:
        sensors = filter_inputs(labelled.recording, filtering, input_options)
        new_estimator = partial(Estimator, model, backend.value, target_scale, tracking, **settings)
        navigation = OfflineFilter(estimator.bundle, sensors, new_estimator, labelled.truth)
    console = Console(stderr=True)
    records = track(
        labelled.records, "estimating", labelled.count, console=console, disable=not console.is_terminal
    )
    outcomes, skipped, faults, score = [], 0, [], FilterScore()
    with outputs.open(estimator.bundle, filtered=with_filter) as write:
        for step in run(estimator, records, navigation=navigation):
            write(step)
            if isinstance(step.result, Rejection) and step.result.status.is_fault:
                faults.append(f"{step.record.file}: {step.result.detail}")
                if step.record.stamp_ns is None:
                    raise SatposeError(faults[0])
            outcomes += [step.outcome] if step.outcome else []
            if step.filtered:
                score.add(step.filtered.solution, step.filtered.errors)
            skipped += step.outcome is None
        if len(faults) == len(outcomes) + skipped > 0:
            raise SatposeError(faults[0])
        if faults:
            typer.echo(f"satpose: {faults[0]} ({len(faults)} frames could not be used)", err=True)
        if mismatch := scale_mismatch(outcomes, unit_m):
            raise SatposeError(f"{truth or source}: {mismatch}")
        if labelled.lack:
            typer.echo(f"{labelled.lack}. The report shows the track alone.", err=True)
        elif not outcomes:
            raise SatposeError(
                f"{source}: there is truth at none of its {skipped} frames' times. Do the clocks agree?"
            )
        else:
            summary = summarise(outcomes) | {"frames_without_truth": skipped}
            summary |= {"filter": score.figures()} if navigation else {}
            print_line(json.dumps(summary) if as_json else summary_text(summary))


def _default_model(recording: Recording | None) -> str:
    if not (recording and recording.bag and (model := simulated_model(recording.bag))):
        return DEFAULT_MODEL
    try:
        find_bundle(model)
    except SatposeError as error:
        raise SatposeError(f"{recording.bag.path} was simulated with {error}. Give --model") from error
    return model
