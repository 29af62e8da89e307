"""`satpose calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli.options import CameraFile, Data, ImageTopic, TruthSource, read_sets
from satpose_ros.formats.sources import InputOptions
from satpose_ros.runtime.bundle import CARD, Bundle


def calibrate(
    bundle: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A bundle's folder.")],
    minutes: Annotated[float, typer.Option(min=0.1, max=100_000, help="The time to spend.")] = 5,
    data: Data = None,
    truth: TruthSource = None,
    camera_file: CameraFile = None,
    image_topic: ImageTopic = None,
) -> None:
    """Repeat the last step of training: fit the covariance and the confidence, and rewrite the card."""
    from satpose_ros.training import photos
    from satpose_ros.training.calibration import procedure

    folder = Bundle.load(bundle).folder
    procedure.calibrate(
        folder,
        60 * minutes,
        photos.labelled(read_sets(data, InputOptions(camera_file, image_topic=image_topic), truth)),
        or_fail=True,
    )
    typer.echo((folder / CARD).read_text(encoding="utf-8"))
