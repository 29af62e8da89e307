"""`satpose simulate`."""

import math
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from satpose_ros.errors import SatposeError, missing_extra
from satpose_ros.runtime.bundle import Bundle, shipped_bundles
from satpose_ros.simulation.scenarios.rendezvous_file import NAMES, load_scenario

_MAX_IMAGE_BYTES = 100 * 10**9


def simulate(
    scenario: Annotated[str, typer.Argument(help=f"A YAML file, or one of {NAMES}.")],
    output: Annotated[Path, typer.Option(help="The bag: a new or empty folder, or a new .mcap file.")],
    model: Annotated[
        str | None, typer.Option(help="The bundle whose target is flown. Default: the scenario's.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the scenario's.")] = None,
    stop_after_s: Annotated[
        float | None, typer.Option(help="Write only the start of the flight, for a quick look.")
    ] = None,
) -> None:
    """Write a ROS 2 bag of a rendezvous, with images, camera info, an IMU and the truth."""
    from satpose_ros.formats.bag_writing import check_new_bag, write_bag

    config = load_scenario(scenario, model=model, seed=seed)
    if stop_after_s is not None and not stop_after_s >= 0:
        raise SatposeError("--stop-after-s must be 0 or more")
    frames = config.frames_until(math.inf if stop_after_s is None else stop_after_s)
    size_bytes = frames * sum(one.width * one.height for one in config.cameras)
    if size_bytes > _MAX_IMAGE_BYTES:
        raise SatposeError(
            f"{scenario}: its images would take {size_bytes / 1e9:,.0f} GB, over the limit of"
            f" {_MAX_IMAGE_BYTES / 1e9:.0f} GB. Lower duration_s, rate_hz or the cameras' size"
        )
    check_new_bag(output, size_bytes)
    bundle = Bundle.load(config.model)
    if shipped_bundles().get(config.model) != bundle.folder:
        # The bag names its bundle for `satpose evaluate`, which may run in any folder.
        config = config.model_copy(update={"model": str(bundle.folder.resolve())})
    with missing_extra("sim"):
        from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
        from satpose_ros.simulation.scenarios.rendezvous_bag import bag_entries

        flight = Rendezvous.of(config, bundle)
    console = Console(stderr=True)
    progress = track(range(frames), "rendering", console=console, disable=not console.is_terminal)
    write_bag(output, bag_entries(flight, progress))
    typer.echo(f"{output}: {frames} frames of each camera, {size_bytes / 1e6:,.0f} MB of images", err=True)
