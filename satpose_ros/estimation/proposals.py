"""Steps 2 to 4 as every pose network offers them: from a place in the frame to rough poses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from satpose_ros.estimation.results import Frame
from satpose_ros.estimation.solving import Candidate
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.virtual_camera import View, view_of_box, view_of_rays
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.features import CROP_MARGIN


@dataclass(frozen=True, eq=False)
class Proposal:
    """Rough poses, best first. Each kind of network adds what it needs to judge any other pose."""

    candidates: list[Candidate]

    @property
    def agreement(self) -> float:
        return self.candidates[0].agreement if self.candidates else 0.0


P = TypeVar("P", bound=Proposal)


class Proposer(ABC, Generic[P]):
    def __init__(self, bundle: Bundle) -> None:
        self._main_body, self._symmetry, self._crop_px = (
            bundle.main_body,
            bundle.symmetry,
            bundle.manifest.crop_px,
        )

    def view_of_pose(self, camera: Camera, pose: Pose, wider: float = 1) -> View:
        return view_of_rays(
            camera.rays_in_view(pose.apply(self._main_body)), wider * CROP_MARGIN, self._crop_px
        )

    def view_of_box(self, camera: Camera, box: np.ndarray) -> View:
        return view_of_box(camera, box, CROP_MARGIN, self._crop_px)

    @abstractmethod
    def propose(self, frame: Frame, view: View) -> P: ...

    def follow(self, frame: Frame, last: Pose) -> P:
        """The quickest proposal for a target that was at `last` a moment ago."""
        return self.propose(frame, self.view_of_pose(frame.camera, last))

    @abstractmethod
    def reconsider(self, proposal: P, candidate: Candidate) -> Candidate:
        """The candidate, with the network's opinion of its pose."""

    def hedged(self, proposal: P, candidate: Candidate) -> float:
        """The belief that the network gives to the candidate's near look-alikes."""
        return sum(self.reconsider(proposal, candidate.turned(one)).agreement for one in self._symmetry.near)
