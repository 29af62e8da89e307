"""What every pose network offers: rough poses for a region of the frame, and a score for any other pose."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.regions import Region
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.covariance import shift_covariance
from satpose_ros.geometry.pose import Pose

Sampling = Literal["cold", "tracked", "close", "sparse"]


class Score(NamedTuple):
    """The network's view of one pose.

    `correspondence` is the mean probability that a cell of the mask gives to the points which the pose puts
    there. `coverage` is the share of the target's points in the frame that fall on the mask. `likelihood` is
    a cell's mean log likelihood ratio against an outlier, by how far its points reproject from it. It is
    sharp enough to tell the two tilts of a flat face apart, which get one `correspondence`.
    """

    correspondence: float
    coverage: float
    likelihood: float = 0.0


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A rough pose in the optical frame.

    One that may be further off than one search for edges reaches asks for several `searches`. One that is
    not `measured` on this frame only says where to start, and must leave no trace in the result. A
    `sparse` sampling is for one so near the truth that a short search for the longest edges will do. Only
    one that `may_hop` is followed beyond the reach of its searches. Log odds leap where thin lines come into
    view, so rivals must share their working scales: those of the pose that they are `sized_by`.
    """

    pose: Pose
    covariance: np.ndarray
    score: Score
    searches: int = 1
    measured: bool = True
    sampling: Sampling = "cold"
    may_hop: bool = True
    sized_by: Pose | None = None

    def moved_by(self, motion: Pose) -> "Hypothesis":
        """The same uncertainty about the pose that a motion of the body leads to."""
        pose = self.pose @ motion
        return replace(
            self, pose=pose, covariance=shift_covariance(pose.position - self.pose.position, self.covariance)
        )


@dataclass(frozen=True, eq=False)
class Prediction(ABC):
    """`hypotheses` are best first."""

    hypotheses: list[Hypothesis]

    @property
    def best_score(self) -> float:
        return self.hypotheses[0].score.correspondence if self.hypotheses else 0.0

    @abstractmethod
    def score(self, pose: Pose) -> Score: ...

    def flips(self, pose: Pose) -> list[Pose]:
        """Poses that the network may have taken for this one, and yet left out of its hypotheses."""
        return []


class PoseNetwork(ABC):
    """One that `knows_absence` gives a low score to a crop without the target. Others answer any crop."""

    knows_absence = False

    @abstractmethod
    def predict(self, frame: Frame, region: Region, budget: Budget) -> Prediction: ...
