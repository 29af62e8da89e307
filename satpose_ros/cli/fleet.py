"""`satpose fleet`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli.options import Size, Units
from satpose_ros.cli.train import Base, train
from satpose_ros.errors import SatposeError, reading
from satpose_ros.runtime.bundle import MANIFEST


def fleet(
    targets: Annotated[list[str], typer.Argument(help="Mesh files, folders of them, or built-in targets.")],
    output: Annotated[Path, typer.Option(help="Where the bundles are kept.")] = Path("fleet"),
    minutes: Annotated[float, typer.Option(min=0.1, max=100_000, help="The budget for each bundle.")] = 15,
    frames: Annotated[int, typer.Option(min=1, max=100_000, help="Of each one's standard set.")] = 200,
    base: Base = None,
    units: Units = None,
    size: Size = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Train and score several spacecraft, and say which stage lost their frames. A repeat resumes."""
    from satpose_ros.experiments.fleet import results_table, score

    scores, failed = {}, False
    for name, target in _by_name(targets).items():
        try:
            if (output / name / MANIFEST).exists():
                typer.echo(f"{output / name} is trained already, and is scored as it is", err=True)
            else:
                unit, side = (units, size) if Path(target).is_file() else (None, None)
                with redirect_stdout(sys.stderr):
                    train(target, output / name, minutes, units=unit, size=side, base=base)
            scores[name] = score(output / name, frames)
        except SatposeError as error:
            # One bad mesh must not cost the others their night's training.
            typer.echo(f"satpose: {error}", err=True)
            failed = True
    if scores:
        counts = {name: asdict(one) for name, one in scores.items()}
        typer.echo(json.dumps(counts) if as_json else results_table(scores))
    raise typer.Exit(int(failed))


def _by_name(targets: list[str]) -> dict[str, str]:
    from satpose_ros.simulation.meshes.files import FORMATS
    from satpose_ros.simulation.targets.loading import target_name

    named: dict[str, str] = {}
    for given in targets:
        found, folder = [given], Path(given).expanduser()
        if folder.is_dir() and not (folder / MANIFEST).exists():
            with reading(folder):
                files = sorted(folder.glob("[!.]*"))
                if not (found := [str(file) for file in files if file.suffix.lower() in FORMATS]):
                    raise ValueError("this folder holds no meshes")
        for target in found:
            if (other := named.setdefault(target_name(target), target)) != target:
                raise SatposeError(f"{target} and {other} would share one bundle. Rename one of them")
    return named
