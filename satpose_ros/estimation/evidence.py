"""What is known for and against one pose."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from satpose_ros.estimation.results import Result, best_guess
from satpose_ros.geometry.pose import Pose

if TYPE_CHECKING:
    from satpose_ros.estimation.refinement import Fit


class Alternative(NamedTuple):
    """The best hypothesis of another attitude, against the chosen one.

    One that was not worth refining has no `edge_lead`. The user's prior favours the chosen one by
    `prior_lead`.
    """

    correspondence_score: float = 0.0
    edge_lead: float = 0.0
    prior_lead: float = 0.0
    likelihood: float = 0.0


@dataclass(frozen=True)
class Evidence:
    size_px: float
    size_rad: float
    # The share of the target that is in the frame.
    in_view: float
    correspondence_score: float
    # With that of the poses which a near symmetry leads to.
    shape_score: float
    mask_coverage: float
    likelihood: float
    # The share of the model's visible edges that were found in the image.
    edge_support: float
    # How much better than clutter the edges fit, in all and for each segment that has a clear peak.
    edge_log_odds: float
    edge_quality: float
    # The angle from the network's pose to the refined one, and half their squared Mahalanobis distance.
    correction_rad: float
    prior_cost: float
    # How many of the six degrees of freedom the edges left to the network's pose, and that pose's own σ.
    prior_share: float
    rough_attitude_sigma: float
    # How far the spacecraft seems to be from its mesh, in tolerances.
    mesh_error: float
    # The fit's own σ, before any calibration: in radians, and as a share of range.
    attitude_sigma: float
    position_sigma: float
    # A flip is far from the chosen attitude. A tilt is near it, as the two solutions of a planar view are.
    flip: Alternative
    tilt: Alternative


@dataclass(frozen=True, eq=False)
class Verdict:
    """A result, the evidence for its pose or best guess, and the body's motions to the branches left open."""

    result: Result
    evidence: Evidence | None = None
    branches: list[Pose] = field(default_factory=list)
    fit: "Fit | None" = None

    def promise(self) -> tuple[bool, float]:
        """Of several rejections, the one with the most of this tells the user most."""
        guess = best_guess(self.result)
        return self.result.bearing is not None, guess.confidence if guess else -1.0
