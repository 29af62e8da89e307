"""Basilisk flies a chaser from 1 km to 0.3 m off Tango's port, on two cameras and an IMU.

pip install bsk && python examples/basilisk/approach.py
"""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from matplotlib.figure import Figure

from flying import Log, fly
from library import Library
from satpose_ros.navigation.consistency import Consistency
from satpose_ros.runtime.bundle import Bundle

# At the port: in metres, radians and m/s.
TOLERANCES = 0.02, np.radians(2), 0.01
NEAR_M = 10
PANELS = ("x (m)", "y (m)", "z (m)", "about x (°)", "about y (°)", "about z (°)")


def start(bundle: Bundle, ros: bool) -> AbstractContextManager[Any]:
    if not ros:
        return nullcontext(Library(bundle))
    from nodes import running_nodes

    return running_nodes()


def plot(log: Log, path: Path) -> None:
    figure, rows = Figure((10, 7), layout="constrained"), np.array(log.errors)
    panels = figure.subplot_mosaic("TTT;012;345")
    panels["T"].semilogy(log.times_s, log.distances_m)
    panels["T"].set_title("True distance from the hold point (m)")
    for k, name in enumerate(PANELS):
        axes, (error, sigma) = panels[str(k)], (1 if k < 3 else 180 / np.pi) * rows[:, :, k].T
        bound = np.where(np.isnan(error), np.nan, 3 * sigma)
        axes.fill_between(log.times_s, -bound, bound, color="#c3dafa")
        axes.plot(log.times_s, error, color="#d03a2b", linewidth=0.8)
        axes.set(title=f"Error and 3σ, {name}", xlabel="time (s)" * (k > 2))
        if k < 3:
            axes.set_yscale("symlog", linthresh=0.01)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def summarise(logs: list[Log]) -> None:
    docked = sum(np.less(log.miss, TOLERANCES).all() for log in logs)
    print(f"\n{docked} of {len(logs)} flights ended within 2 cm, 2° and 1 cm/s.")
    rows = np.array([one for log in logs for one in log.errors])
    near = np.concatenate([log.distances_m for log in logs]) < NEAR_M
    posed = np.isfinite(rows).all(axis=(1, 2))
    stages = {
        "The whole flight": rows,
        "Before the first pose": rows[~posed],
        f"From there to {NEAR_M} m": rows[posed & ~near],
        f"The last {NEAR_M} m": rows[posed & near],
    }
    for name, stage in stages.items():
        if len(stage):
            print(f"{name}. {Consistency.of(stage)}")


def main(
    output: Annotated[Path, typer.Option(help="The first flight's plot.")] = Path("demo/approach.png"),
    seed: Annotated[int, typer.Option(min=0, help="The first flight's.")] = 0,
    flights: Annotated[int, typer.Option(min=1)] = 1,
    end_s: Annotated[int, typer.Option(min=5, help="Stop a flight that has not arrived by then.")] = 700,
    ros: Annotated[bool, typer.Option(help="Fly with the ROS nodes, or else with the library.")] = True,
) -> None:
    bundle, logs = Bundle.load(), []
    for each in range(seed, seed + flights):
        with start(bundle, ros) as navigation:
            logs.append(log := fly(navigation, bundle, each, end_s))
        (metres, radians, speed), frames = log.miss, ", ".join(f"{n} {k}" for k, n in log.statuses.items())
        print(f"Seed {each} ended {100 * metres:.1f} cm, {np.degrees(radians):.1f}° and", end=" ")
        print(f"{100 * speed:.2f} cm/s off the hold point. Frames: {frames}.", flush=True)
    summarise(logs)
    plot(logs[0], output)
    print(f"The plot is in {output}")


if __name__ == "__main__":
    typer.run(main)
