"""The plot of a run's losses."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure


def plot_losses(path: Path, histories: Mapping[str, Sequence[tuple[int, float]]]) -> None:
    """Each history has the samples so far, and the running mean of the loss."""
    figure = Figure((9, 3), layout="constrained")
    for column, (name, history) in enumerate(histories.items(), 1):
        axes = figure.add_subplot(
            1, len(histories), column, title=name, xlabel="thousand samples", ylabel="loss"
        )
        axes.plot([samples / 1000 for samples, _ in history], [loss for _, loss in history])
        axes.grid(alpha=0.3)
    figure.savefig(path)
