"""The fitted probability that a pose is right.

A pose is right only if nothing has gone wrong, so the probability is a product of logistic factors, one for
each kind of failure. The smallest factor names the reason for a rejection. Each feature is signed so that
more is better, and its weight is never negative: the model cannot be led astray by evidence that is better
than any it was fitted on.
"""

import math
from importlib.resources import files
from operator import mul
from typing import Literal, NamedTuple

from satpose_ros.estimation.evidence import Alternative, Evidence
from satpose_ros.runtime.provenance import Record

Factor = Literal["fit", "flip", "tilt", "visibility", "precision"]
Features = dict[Factor, dict[str, float]]
# A pose is right if it is within both of these.
RIGHT_RAD, RIGHT_SHARE_OF_RANGE = math.radians(10), 0.1
WEIGHTS_FILE = "confidence_weights.json"


def edge_strength(log_odds: float) -> float:
    """The edges' log odds are far surer of themselves than they should be, and the more so the larger they
    are.
    """
    return math.sqrt(max(log_odds + 10, 0))


def score_odds(score: float) -> float:
    score = 0.01 + 0.98 * min(score, 1)
    return math.log(score / (1 - score))


def log_score(score: float) -> float:
    return math.log(score + 0.01)


def features(evidence: Evidence) -> Features:
    e = evidence
    edges, score, coverage = (
        edge_strength(e.edge_log_odds),
        score_odds(e.correspondence_score),
        score_odds(e.mask_coverage),
    )
    unseen = -math.sqrt(1 - e.in_view)
    unopposed = -min(e.flip.correspondence_score / (e.correspondence_score + 0.01), 0.5)
    flip_lead = log_score(e.correspondence_score) - log_score(e.flip.correspondence_score)
    # A lead among chance fits means little. One on a fit that the edges bear out can tell twins apart.
    quality = max(e.edge_quality, 0)

    def sure_lead(other: Alternative) -> float:
        """Only a network that is sure of the whole target shows the perspective that tilts differ by."""
        return math.tanh(4 * (e.likelihood - other.likelihood)) * (e.correspondence_score * e.in_view) ** 8

    return {
        "fit": {
            "score": score,
            "shape_score": score_odds(e.shape_score),
            "edges": edges,
            "quality": e.edge_quality,
            "support": math.sqrt(max(e.edge_support, 0)),
            "prior_cost": -math.log1p(max(e.prior_cost, 0)),
            "mesh_error": -max(e.mesh_error, 0.5),
        },
        "flip": {
            "score_lead": flip_lead,
            # On a part of the target, the network is often sure and wrong.
            "whole_score_lead": flip_lead * e.in_view**3,
            "sure_lead": sure_lead(e.flip),
            "edge_lead": e.flip.edge_lead,
            "sound_edge_lead": e.flip.edge_lead * quality,
        },
        "tilt": {
            "score_lead": log_score(e.correspondence_score) - log_score(e.tilt.correspondence_score),
            "sure_lead": sure_lead(e.tilt),
            "edge_lead": e.tilt.edge_lead,
            "sound_edge_lead": e.tilt.edge_lead * quality,
            "edges": edges,
        },
        "visibility": {
            "unseen": unseen,
            "size": -e.size_rad,
            "unsure_of_part": unseen * math.sqrt(1 - min(e.correspondence_score, 1)),
            "flip_of_part": unseen * math.sqrt(-unopposed),
            "flip_edge_lead": min(e.flip.edge_lead, 2),
        },
        "precision": {
            "attitude_sigma": -math.log(e.attitude_sigma + 0.005),
            "position_sigma": -math.log(e.position_sigma + 0.002),
            "rough_attitude_sigma": -math.log(e.rough_attitude_sigma + 0.005),
            "correction": -math.log(e.correction_rad + 0.03),
            "size": math.log(min(e.size_px, 200)),
            "edges": edges,
            "shape_score": score_odds(e.shape_score),
            "coverage": coverage,
            "unseen": unseen,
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
        return sum(map(mul, self.weights.values(), map(values.__getitem__, self.weights)), self.bias)


class Assessment(NamedTuple):
    """A fit's covariance is divided by the square of `trust`. `alternative_odds` are against the pose."""

    confidence: float
    weakest: Factor
    trust: float
    alternative_odds: float


class ConfidenceModel(Record):
    factors: dict[Factor, Linear]
    log_trust: Linear

    def assess(self, evidence: Evidence, offset: float = 0.0) -> Assessment:
        """A bundle's `offset` is added to the log odds of the product. Evidence that holds NaN gives 0.

        An offset is mostly earned on poses that are a little off, so it never excuses the odds of a flip.
        """
        values = features(evidence)
        leads = {"flip": evidence.flip.prior_lead, "tilt": evidence.tilt.prior_lead}
        against = {
            name: math.exp(min(-factor(values[name]) - leads.get(name, 0), 50))
            for name, factor in self.factors.items()
        }
        # Whatever else is known, a σ as large as the limit of a right pose makes the odds even.
        against["precision"] += (evidence.attitude_sigma / RIGHT_RAD) ** 4 + (
            evidence.position_sigma / RIGHT_SHARE_OF_RANGE
        ) ** 4
        odds = max((math.prod(1 + one for one in against.values()) - 1) * math.exp(-offset), against["flip"])
        return Assessment(
            confidence=1 / (1 + odds) if odds >= 0 else 0.0,
            weakest=max(against, key=against.__getitem__),
            trust=math.exp(min(max(self.log_trust(spread_features(evidence)), -3), 0)),
            alternative_odds=against["flip"] + against["tilt"],
        )

    def confidence(self, evidence: Evidence, offset: float) -> float:
        return self.assess(evidence, offset).confidence

    def rank(self, score: float, edges: float, quality: float) -> float:
        """A hypothesis's log odds against the others of its frame, up to a constant.

        `edges` is its `edge_strength`, and `quality` that of the frame's best fit.
        """
        weights = self.factors["flip"].weights
        of_edges = weights["edge_lead"] + weights["sound_edge_lead"] * max(quality, 0)
        return (weights["score_lead"] + weights["whole_score_lead"]) * log_score(score) + of_edges * edges


class ConfidenceModels(Record):
    """The two kinds of network score a pose in different ways."""

    dense: ConfidenceModel
    regression: ConfidenceModel

    @staticmethod
    def kind(network: str) -> str:
        return "dense" if network == "dense" else "regression"

    def of(self, network: str) -> ConfidenceModel:
        return getattr(self, self.kind(network))

    @staticmethod
    def shipped() -> "ConfidenceModels":
        return ConfidenceModels.model_validate_json(
            files("satpose_ros.estimation").joinpath(WEIGHTS_FILE).read_bytes()
        )
