"""The fitted probability that a pose is right.

A pose is right only if nothing has gone wrong, so the probability is a product of logistic factors, one for
each kind of failure. The smallest factor names the reason for a rejection. Each feature is signed so that
more is better, and its weight is never negative: the model cannot be led astray by evidence that is better
than any it was fitted on.
"""

import math
from importlib.resources import files
from typing import Literal

from satpose_ros.estimation.evidence import Evidence
from satpose_ros.runtime.provenance import Record

Factor = Literal["fit", "alternative", "visibility", "precision"]
Features = dict[Factor, dict[str, float]]
WEIGHTS_FILE = "confidence_weights.json"


def edge_strength(log_odds: float) -> float:
    """The edges' log odds are far surer of themselves than they should be, and the more so the larger they
    are.
    """
    return math.sqrt(max(log_odds + 10, 0))


def score_odds(score: float) -> float:
    score = 0.01 + 0.98 * min(score, 1)
    return math.log(score / (1 - score))


def features(evidence: Evidence) -> Features:
    e = evidence
    edges, score, unseen = edge_strength(e.edge_log_odds), score_odds(e.correspondence_score), 1 - e.in_view
    return {
        "fit": {
            "score": score,
            "shape_score": score_odds(e.shape_score),
            "edges": edges,
            "quality": e.edge_quality,
            "support": math.sqrt(max(e.edge_support, 0)),
            "coverage": score_odds(e.mask_coverage),
            "prior_cost": -math.log1p(max(e.prior_cost, 0)),
            "mesh_error": -max(e.mesh_error, 0.5),
        },
        "alternative": {
            "score": score - score_odds(e.alternative_score),
            "edges": edges - edge_strength(e.alternative_edge_log_odds),
        },
        "visibility": {
            "unseen": -math.sqrt(unseen),
            "size": -e.size_rad,
            "coverage": score_odds(e.mask_coverage),
            "score": score,
            "edges": edges,
            "quality": e.edge_quality,
            "prior_share": -e.prior_share,
        },
        "precision": {
            "attitude_sigma": -math.log(e.attitude_sigma + 0.005),
            "position_sigma": -math.log(e.position_sigma + 0.002),
            "size": math.log(min(e.size_px, 200)),
            "edges": edges,
            "score": score,
            "prior_share": -e.prior_share,
        },
    }


def spread_features(evidence: Evidence) -> dict[str, float]:
    """What tells a fit whose errors are as its curvature says from one whose errors are larger."""
    return {
        "score": min(evidence.shape_score, 1),
        "edges": min(edge_strength(evidence.edge_log_odds), 10),
        "quality": min(evidence.edge_quality, 1),
        "unseen": evidence.in_view - 1,
        "mesh_error": -max(evidence.mesh_error, 0.5),
    }


class Linear(Record):
    bias: float
    weights: dict[str, float]

    def __call__(self, values: dict[str, float]) -> float:
        return self.bias + sum(weight * values[name] for name, weight in self.weights.items())


class ConfidenceModel(Record):
    """`log_trust` is the log of the factor by which a fit's σ falls short of its errors."""

    factors: dict[Factor, Linear]
    log_trust: Linear

    def log_odds(self, evidence: Evidence) -> dict[Factor, float]:
        """Of each factor."""
        values = features(evidence)
        odds = {name: factor(values[name]) for name, factor in self.factors.items()}
        odds["alternative"] += evidence.prior_log_odds
        return odds

    def rank(self, score: float, edge_log_odds: float) -> float:
        """A hypothesis's log odds against the others of its frame, up to a constant."""
        values = {"score": score_odds(score), "edges": edge_strength(edge_log_odds)}
        return self.factors["alternative"](values)

    def trust(self, evidence: Evidence) -> float:
        return math.exp(min(max(self.log_trust(spread_features(evidence)), -3), 0))


class ConfidenceModels(Record):
    """The two kinds of network score a pose in different ways."""

    dense: ConfidenceModel
    regression: ConfidenceModel

    @staticmethod
    def shipped() -> "ConfidenceModels":
        return ConfidenceModels.model_validate_json(
            files("satpose_ros.estimation").joinpath(WEIGHTS_FILE).read_bytes()
        )


def probability(log_odds: dict[Factor, float], offset: float = 0.0) -> float:
    """The product of the factors, with a bundle's `offset` added to its log odds. NaN gives 0."""
    against = math.prod(1 + math.exp(min(-odds, 50)) for odds in log_odds.values()) - 1
    return 1 / (1 + against * math.exp(-offset)) if against >= 0 else 0.0
