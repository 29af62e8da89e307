"""Fitting the confidence model that all bundles share, by maximum likelihood."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from satpose_ros.estimation.confidence_model import ConfidenceModel, Factor, Linear, features, spread_features
from satpose_ros.estimation.evidence import Evidence
from satpose_ros.estimation.results import best_guess
from satpose_ros.geometry.covariance import squared_distance
from satpose_ros.training.calibration.trials import Trial

# On weights of features scaled to a standard deviation of 1.
_RIDGE = 0.15
# A pose that is this far off counts as several wrong ones, so the model errs toward doubt about flips.
_GROSS_RAD, _GROSS_COST = np.radians(30), 2
# Errors have the long tails of Student's t with this many degrees of freedom.
_TAILS = 4


def fit_model(trials: Sequence[Trial]) -> ConfidenceModel:
    judged = [one for one in trials if one.evidence]
    evidence = [one.evidence for one in judged if one.evidence]
    right = np.array([one.outcome.near_truth for one in judged])
    costs = np.array([_GROSS_COST if one.outcome.attitude_error_rad > _GROSS_RAD else 1 for one in judged])
    return ConfidenceModel(factors=fit_factors(evidence, right, costs), log_trust=_fit_log_trust(judged))


class _Design:
    """Named features as a matrix whose first column is 1, and whose others are standardised."""

    def __init__(self, rows: list[dict[str, float]]) -> None:
        self._names, values = list(rows[0]), np.array([list(row.values()) for row in rows])
        self._mean, self._spread = values.mean(axis=0), np.maximum(values.std(axis=0), 0.02)
        self.matrix = np.column_stack([np.ones(len(rows)), (values - self._mean) / self._spread])
        self.bounds = [(None, None), *[(0, None)] * len(self._names)]
        self.ridge = np.append(1e-3, np.full(len(self._names), _RIDGE))

    def linear(self, fitted: np.ndarray) -> Linear:
        weights = fitted[1:] / self._spread
        named = {name: round(weight, 4) for name, weight in zip(self._names, weights.tolist(), strict=True)}
        return Linear(bias=round(fitted[0] - weights @ self._mean, 4), weights=named)


def fit_factors(
    evidence: Sequence[Evidence], right: np.ndarray, costs: np.ndarray | float = 1
) -> dict[Factor, Linear]:
    rows = [features(one) for one in evidence]
    designs = {name: _Design([row[name] for row in rows]) for name in get_args(Factor)}
    ends = np.cumsum([one.matrix.shape[1] for one in designs.values()])[:-1]
    ridge = np.concatenate([one.ridge for one in designs.values()])

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = [
            one.matrix @ part for one, part in zip(designs.values(), np.split(weights, ends), strict=True)
        ]
        log_right = np.minimum(sum(map(log_expit, log_odds)), -1e-12)
        wrong = -np.expm1(log_right)
        by_log_right = costs * np.where(right, -1, (1 - wrong) / wrong)
        gradients = [
            (by_log_right * expit(-odds)) @ one.matrix
            for one, odds in zip(designs.values(), log_odds, strict=True)
        ]
        total = -(costs * np.where(right, log_right, np.log(wrong))).sum() + ridge @ weights**2 / 2
        return total, np.concatenate(gradients) + ridge * weights

    start = np.concatenate([np.append(3, np.full(len(one.bounds) - 1, 0.5)) for one in designs.values()])
    bounds = [bound for one in designs.values() for bound in one.bounds]
    fitted = np.split(minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B").x, ends)
    return {name: one.linear(part) for (name, one), part in zip(designs.items(), fitted, strict=True)}


def _fit_log_trust(trials: Sequence[Trial]) -> Linear:
    """Trust is 1 for the better half of the right poses, since each bundle sets the overall scale."""
    rows, distances = [], []
    for one in trials:
        guess, error = best_guess(one.outcome.result), one.outcome.error
        if (
            guess
            and one.evidence
            and one.outcome.near_truth
            and error is not None
            and one.covariances is not None
        ):
            rows.append(spread_features(one.evidence))
            distances.append(
                squared_distance(error, one.covariances.sum(axis=0) * guess.evidence["trust"] ** 2)
            )
    design = _Design(rows)

    def cost(weights: np.ndarray) -> float:
        log_trust = design.matrix @ weights
        tails = (_TAILS + 6) / 2 * np.log1p(np.array(distances) * np.exp(2 * log_trust) / _TAILS)
        return float((tails - 6 * log_trust).mean())

    fitted = minimize(cost, np.zeros(len(design.bounds)), bounds=design.bounds, method="L-BFGS-B").x
    fitted[0] -= np.median(design.matrix @ fitted)
    return design.linear(fitted)
