"""On hard renders: how true the confidence is, and what each of the estimator's fallbacks is worth."""

from itertools import pairwise

import numpy as np
import typer

from satpose_ros.estimation.config import Config, NetworkConfig, RefinementConfig
from satpose_ros.estimation.results import best_guess
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.training.calibration.trials import hard_frames, run_trial, trial_estimator

ABLATIONS = {
    "without the second crop": Config(network=NetworkConfig(second_crop_below=0.0)),
    "with one RANSAC pose": Config(network=NetworkConfig(ransac_poses=1)),
    "without the planar flip": Config(network=NetworkConfig(planar_flip_share=1.0)),
    "without near-symmetric twins": Config(refinement=RefinementConfig(max_twins=0)),
    "without basin hopping": Config(refinement=RefinementConfig(max_hops=0)),
    "without flips": Config(refinement=RefinementConfig(max_flips=0)),
}


def report(title: str, outcomes: list[Outcome]) -> None:
    accepted = [one for one in outcomes if one.accepted]
    print(
        f"{title}: {len(outcomes)} frames, {sum(one.near_truth for one in outcomes)} right best guesses,"
        f" {len(accepted)} accepted, {sum(not one.near_truth for one in accepted)} of them wrong,"
        f" {sum(one.attitude_error_rad > np.radians(30) for one in accepted)} over 30°"
    )
    guesses = np.array(
        [(guess.confidence, one.near_truth) for one in outcomes if (guess := best_guess(one.result))]
    )
    for low, high in pairwise([0.5, 0.9, 0.99, 1]):
        if len(some := guesses[(low < guesses[:, 0]) & (guesses[:, 0] <= high)]):
            stated, right = some.mean(axis=0)
            print(f"  confidence {low} to {high}: {len(some)} poses, stated {stated:.1%}, right {right:.1%}")


def main(
    model: str = "tango", first: int = 0, frames: int = 500, close: bool = False, ablate: bool = False
) -> None:
    bundle = Bundle.load(model)
    configs = {"default": Config(), **(ABLATIONS if ablate else {})}
    estimators = {name: trial_estimator(bundle, config) for name, config in configs.items()}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in configs}
    for frame in hard_frames(bundle, close).frames(range(first, first + frames)):
        for name, estimator in estimators.items():
            outcomes[name].append(run_trial(estimator, *frame).outcome)
    for name, some in outcomes.items():
        report(name, some)


if __name__ == "__main__":
    typer.run(main)
