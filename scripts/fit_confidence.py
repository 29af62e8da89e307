"""Fit the confidence model that all bundles share, on hard renders of these bundles' own targets.

It rewrites the weights for each kind of network among the bundles. Calibrate the shipped bundles afterwards.
"""

from collections import defaultdict
from pathlib import Path

import typer

from satpose_ros.estimation import confidence_model
from satpose_ros.estimation.confidence_model import ConfidenceModels
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.training.calibration.confidence_fit import fit_model
from satpose_ros.training.calibration.trials import Trial, hard_frames, run_trial, trial_estimator


def main(sets: list[str]) -> None:
    """Each set is BUNDLE:KIND:FIRST:END, such as tango:hard:0:500. The kinds are hard and close."""
    trials: dict[str, list[Trial]] = defaultdict(list)
    for text in sets:
        model, kind, first, end = text.rsplit(":", 3)
        bundle = Bundle.load(model)
        estimator, frames = (
            trial_estimator(bundle),
            hard_frames(bundle, kind == "close").frames(range(int(first), int(end))),
        )
        trials[ConfidenceModels.kind(bundle.manifest.network)] += [
            run_trial(estimator, *one) for one in frames
        ]
    models = ConfidenceModels.shipped().model_copy(
        update={name: fit_model(some) for name, some in trials.items()}
    )
    path = Path(confidence_model.__file__).with_name(confidence_model.WEIGHTS_FILE)
    path.write_text(models.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    typer.run(main)
