"""`satpose pretrain`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli.train import Minutes, Overwrite, Seed
from satpose_ros.errors import SatposeError
from satpose_ros.runtime.bundle import shipped_base


def pretrain(
    output: Annotated[Path, typer.Option(help="The base's folder.")],
    minutes: Minutes = 600,
    start: Annotated[Path | None, typer.Option("--from", help="Go on from this base.")] = None,
    overwrite: Overwrite = False,
    pretrained: Annotated[bool, typer.Option(help="Go on from the shipped base.")] = True,
    seed: Seed = None,
) -> None:
    """Train a base on procedural spacecraft, for `satpose train --base`. Repeat the command to resume."""
    started = time.time()
    from satpose_ros.training import pretraining
    from satpose_ros.training.optimisation.weights import BASE_MANIFEST, Weights
    from satpose_ros.training.workspace import Workspace

    space = Workspace(output, start, overwrite, BASE_MANIFEST)
    space.check()
    if start and not (start / BASE_MANIFEST).exists():
        raise SatposeError(f"{start / BASE_MANIFEST}: No such file, so this folder is not a base")
    first = start.resolve() if start else shipped_base() if pretrained else None
    if seed is None:
        seed = len(Weights.load(first).training) if first else 0
    pretraining.pretrain(pretraining.PretrainingConfig(minutes, seed, first), space, started)
    typer.echo(f"Start a target from it with: satpose train MESH --base {output}")
