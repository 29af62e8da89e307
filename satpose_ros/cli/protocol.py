"""`satpose protocol`."""

from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli.options import FullSize, Loss, LossName, Network, PaperSchedule, Samples, checked_network
from satpose_ros.errors import SatposeError
from satpose_ros.runtime.bundle import DEFAULT_MODEL, Bundle, find_bundle

app = typer.Typer(help="Run a paper's experiment. Repeat a command to resume it.", no_args_is_help=True)

Output = Annotated[Path, typer.Option(help="Where the images, bundles and figures are kept.")]
Minutes = Annotated[float, typer.Option(min=0.1, max=100_000, help="The budget for training each bundle.")]
Within = Annotated[
    float, typer.Option(min=20, max=180, help="Keep to views this many degrees from one corner.")
]


@app.command()
def views(
    output: Output = Path("protocol"),
    network: Network = "dense",
    minutes: Minutes = 30,
    samples: Samples = None,
    target: Annotated[list[str] | None, typer.Option(help="A look-alike. Default: all five.")] = None,
    test_views: Annotated[int, typer.Option(min=16, max=50_992, help="How many test views to score.")] = 2000,
    full_size: FullSize = False,
    loss: Loss = LossName.L4,
    paper_schedule: PaperSchedule = False,
    within: Within = 180,
    detector: Annotated[
        str | None,
        typer.Option(help="Take this bundle's detector, and spend the budget on the pose network."),
    ] = None,
) -> None:
    """The first paper's: learn from a twentieth of a grid of views, and score each angle."""
    from satpose_ros.experiments import view_grid
    from satpose_ros.experiments.closed_set import Entrant
    from satpose_ros.simulation.meshes.look_alikes import LOOK_ALIKES

    if unknown := set(target or []) - LOOK_ALIKES.keys():
        raise SatposeError(f"--target {unknown.pop()}: the look-alikes are {', '.join(LOOK_ALIKES)}")
    if detector and target != [owner := Bundle.load(detector).manifest.target.partition("_within_")[0]]:
        raise SatposeError(f"--detector {detector}: it knows only {owner}, which must be the one --target")
    entrant = Entrant(
        checked_network(network, loss, paper_schedule),
        minutes,
        full_size,
        loss.value,
        paper_schedule,
        find_bundle(detector).resolve() if detector else None,
        samples,
    )
    results = {
        name: view_grid.run(output, name, entrant, test_views, within) for name in target or LOOK_ALIKES
    }
    typer.echo(view_grid.results_table(results))


@app.command()
def split(
    output: Output = Path("protocol"),
    network: Network = "dense",
    minutes: Minutes = 30,
    samples: Samples = None,
    images: Annotated[int, typer.Option(min=60, help="Renders in all, before the split.")] = 3000,
    full_size: FullSize = False,
    within: Within = 180,
    shipped_detector: Annotated[
        bool, typer.Option(help="Take tango's detector, and spend the budget on the pose network.")
    ] = False,
) -> None:
    """The second paper's: learn from seven tenths of a set of Tango renders, and score the rest."""
    from satpose_ros.experiments import tango_split
    from satpose_ros.experiments.closed_set import Entrant

    detector = find_bundle(DEFAULT_MODEL) if shipped_detector else None
    entrant = Entrant(checked_network(network), minutes, full_size, detector=detector, samples=samples)
    typer.echo(tango_split.results_table(tango_split.run(output, entrant, images, within)))
