"""`satpose adapt`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli import options
from satpose_ros.cli.train import Minutes, Overwrite, Seed
from satpose_ros.errors import SatposeError
from satpose_ros.formats.sources import InputOptions, open_source
from satpose_ros.runtime.bundle import Bundle


def adapt(
    model: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped bundle's name.")],
    data: Annotated[Path, typer.Option(help="A folder of images, a video or a bag. It needs no labels.")],
    output: Annotated[Path, typer.Option(help="The new bundle's folder.")],
    minutes: Minutes = 10,
    camera_file: options.CameraFile = None,
    rectified: options.Rectified = False,
    image_topic: options.ImageTopic = None,
    info_topic: options.InfoTopic = None,
    overwrite: Overwrite = False,
    seed: Seed = None,
) -> None:
    """Train a bundle further on your unlabelled frames, with the poses that it is sure of as labels."""
    started = time.time()
    from satpose_ros.training.workspace import Workspace

    bundle, space = Bundle.load(model), Workspace(output, overwrite=overwrite)
    if bundle.folder.resolve() == output.resolve():
        raise SatposeError(f"{output}: adapting leaves the starting bundle alone, so choose another --output")
    space.check()
    records = open_source(data, InputOptions(camera_file, rectified, image_topic, info_topic))
    from satpose_ros.training import adaptation

    seed = len(bundle.manifest.training) if seed is None else seed
    space.claim({"adapt": [bundle.manifest.sha256, seed, str(data.resolve()), str(camera_file), image_topic]})
    typer.echo(adaptation.adapt(bundle, records, minutes, seed, space, started))
