"""What is known for and against one pose."""

from dataclasses import dataclass, field, replace

from satpose_ros.estimation.results import Result, best_guess
from satpose_ros.geometry.pose import Pose


@dataclass(frozen=True)
class Evidence:
    """docs/trust.md defines each of these. An `alternative` is the best hypothesis of another attitude."""

    size_px: float
    size_rad: float
    in_view: float
    correspondence_score: float
    # With that of the poses which a near symmetry leads to.
    shape_score: float
    mask_coverage: float
    edge_support: float
    edge_log_odds: float
    # The edge log odds over the most that these segments could give.
    edge_quality: float
    # Half the squared Mahalanobis distance from the network's pose to the refined one.
    prior_cost: float
    # How many of the six degrees of freedom the edges left to the rough pose.
    prior_share: float
    # How far the spacecraft seems to be from its mesh, in tolerances.
    mesh_error: float
    # The fit's own errors, before any calibration: in radians, and as a share of range.
    attitude_sigma: float
    position_sigma: float
    alternative_score: float
    alternative_edge_log_odds: float
    # The log odds by which the user's prior favours this pose over the alternative.
    prior_log_odds: float = 0.0

    def carrying(self, checked: "Evidence") -> "Evidence":
        """For a frame that the network did not see, with what it said when it last checked."""
        lead = checked.edge_log_odds - checked.alternative_edge_log_odds
        return replace(
            self,
            shape_score=checked.shape_score,
            prior_cost=checked.prior_cost,
            prior_share=checked.prior_share,
            alternative_score=checked.alternative_score,
            alternative_edge_log_odds=self.edge_log_odds - lead,
            prior_log_odds=checked.prior_log_odds,
        )


@dataclass(frozen=True, eq=False)
class Verdict:
    """A result, the evidence for its pose or best guess, and the body's motions to the branches left open."""

    result: Result
    evidence: Evidence | None = None
    branches: list[Pose] = field(default_factory=list)

    def promise(self) -> tuple[bool, float]:
        """Of several rejections, the one with the most of this tells the user most."""
        guess = best_guess(self.result)
        return self.result.bearing is not None, guess.confidence if guess else -1.0
