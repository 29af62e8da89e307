"""`satpose bench`."""

import json
from typing import Annotated, Any

import typer

from satpose_ros.cli.options import Backend, Model, Runtime, start_estimator
from satpose_ros.errors import SatposeError, missing_extra
from satpose_ros.estimation.trace import STAGES
from satpose_ros.evaluation.tables import table
from satpose_ros.runtime.bundle import DEFAULT_MODEL, Bundle


def bench(
    model: Model = DEFAULT_MODEL,
    backend: Backend = Runtime.AUTO,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Build, check and time every TensorRT engine, in fp16 and int8.")
    ] = False,
    frames: Annotated[int, typer.Option(min=2, max=3000, help="How many frames to render and time.")] = 300,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Time each stage beside the published pipeline. With TensorRT, check its poses against the CPU's."""
    with missing_extra("sim"):
        from satpose_ros.experiments.bench import MIN_AGREEING, run

    if gpu and backend != Runtime.AUTO:
        raise SatposeError("--gpu runs every backend, so leave out --backend")
    # This also builds any engines, so that start-up times do not include that.
    wanted = (Runtime.TENSORRT, Runtime.TENSORRT_INT8) if gpu else (backend,)
    running = [start_estimator(model, one).backend.name for one in wanted]
    figures = run(Bundle.load(model), [name for name in running if name != "cpu"], frames)
    typer.echo(json.dumps(figures) if as_json else _as_text(figures))
    for name, share in figures["gpu_agreements"].items():
        if share < MIN_AGREEING:
            raise SatposeError(f"only {share:.0%} of {name}'s poses agree with the CPU's: do not use it here")


def _as_text(figures: dict[str, Any]) -> str:
    def both(times: dict[str, float]) -> str:
        return f"{times['median_ms']:.1f} / {times['p99_ms']:.1f}"

    latencies = [["Backend", "Image", "Mode", "Got a pose", "Total", *(one.capitalize() for one in STAGES)]]
    costs = [
        ["Backend", "Image", "Start-up", "Peak memory", "Fine detection", "Coarse detection", "Pose network"]
    ]
    for name, sizes in figures["backends"].items():
        for size, one in sizes.items():
            for mode in ("acquisition", "tracking"):
                stages = map(both, one[mode]["stages"].values())
                latencies.append([name, size, mode, f"{one[mode]['pose_share']:.1%}", *stages])
            start, memory = f"{one['startup_s']:.1f} s", f"{one['peak_memory_mb']:.0f} MB"
            costs.append([name, size, start, memory, *map(both, one["networks"].values())])
    parts = [
        f"{figures['frames']} frames on {figures['hardware']}. Times are median / 99th percentile, in ms."
    ]
    parts += [table(latencies), table(costs)]
    if figures["baseline"]:
        parts.append(
            f"The baseline takes {both(figures['baseline'])}. At 1920x1200 on the CPU, tracking is"
            f" {figures['speedup_tracking']:.1f} times as fast, or {figures['speedup_tracking_mean']:.1f}"
            f" by the mean, and acquisition {figures['speedup_acquisition']:.1f}."
        )
    else:
        parts.append("The baseline was not timed: it needs torch.")
    for name, share in figures["gpu_agreements"].items():
        parts.append(f"{share:.1%} of {name}'s poses are within 1° and 1% of the CPU's.")
    return "\n\n".join(parts)
