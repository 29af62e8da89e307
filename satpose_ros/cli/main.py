"""The `satpose` command."""

import logging
import sys

import typer

from satpose_ros.cli import (
    adapt,
    bench,
    calibrate,
    compile_engines,
    doctor,
    estimate,
    evaluate,
    fleet,
    networks,
    pretrain,
    preview,
    protocol,
    render,
    simulate,
    train,
)
from satpose_ros.errors import SatposeError, missing_extra

app = typer.Typer(
    help="The pose of a known spacecraft from one camera's images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(estimate.estimate)
app.command()(evaluate.evaluate)
app.command()(preview.preview)
app.command()(render.render)
app.command()(simulate.simulate)
app.command()(train.train)
app.command()(adapt.adapt)
app.command()(pretrain.pretrain)
app.command()(fleet.fleet)
app.command()(calibrate.calibrate)
app.command()(networks.networks)
app.add_typer(protocol.app, name="protocol")
app.command()(bench.bench)
app.command()(doctor.doctor)
app.command("compile")(compile_engines.compile_engines)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("satpose_ros").setLevel(logging.INFO)
    try:
        with missing_extra("train"):
            app()
    except SatposeError as error:
        sys.exit(f"satpose: {error}")


if __name__ == "__main__":
    main()
