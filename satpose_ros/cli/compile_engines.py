"""`satpose compile`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from satpose_ros.cli.options import Model, Runtime, start_estimator
from satpose_ros.jit import cache_root, load_kernels
from satpose_ros.runtime.bundle import DEFAULT_MODEL
from satpose_ros.runtime.cuda import gpu_present


def compile_engines(
    model: Model = DEFAULT_MODEL,
    int8: Annotated[bool, typer.Option("--int8", help="For the tensorrt_int8 backend.")] = False,
) -> None:
    """Compile the kernels. With a GPU, also build the TensorRT engines and check them against the CPU."""
    load_kernels()
    typer.echo(f"The kernels are compiled, and are kept in {cache_root()}")
    if int8 or (gpu_present() and (find_spec("tensorrt") or find_spec("tensorrt_rtx"))):
        start_estimator(model, Runtime.TENSORRT_INT8 if int8 else Runtime.TENSORRT)
        typer.echo("The TensorRT engines are built too, and match the CPU's output")
