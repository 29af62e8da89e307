"""Choosing among the poses of a symmetric target that look the same."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.estimation.config import TrackConfig
from satpose_ros.estimation.results import Estimate
from satpose_ros.geometry.covariance import shift_covariance
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry


class BranchKeeper:
    """It remembers the attitude through gaps and rejected frames, and only ever picks a branch with it."""

    def __init__(self, symmetry: Symmetry, config: TrackConfig) -> None:
        self._symmetry, self._config = symmetry, config
        self.reset()

    def reset(self, attitude: np.ndarray | None = None) -> None:
        """Forget the sequence. The next pose takes the branch nearest to `attitude`, if one is given."""
        self._given = attitude
        self._last: tuple[float, np.ndarray] | None = None
        self._anchor: tuple[float, np.ndarray] | None = None
        self._rates: deque[np.ndarray] = deque(maxlen=5)

    def expected(self, stamp_s: float | None) -> np.ndarray:
        """The attitude to be nearest to. With nothing to go by, it is the camera's own."""
        if self._last is None or stamp_s is None or stamp_s < self._last[0]:
            return np.eye(3) if self._given is None else self._given
        gap_s = min(stamp_s - self._last[0], self._config.branch_coast_s)
        rate = np.median(self._rates or [np.zeros(3)], axis=0)
        return Rotation.from_rotvec(rate * gap_s).as_matrix() @ self._last[1]

    def keep(
        self, estimate: Estimate, open_branches: list[Pose], stamp_s: float | None, prior: Pose | None = None
    ) -> Estimate:
        """`open_branches` are the body's motions that the image does not rule out, the identity too."""
        expected = prior.rotation if prior else self.expected(stamp_s)
        poses = [estimate.pose @ motion for motion in open_branches]
        if len(poses) == len(self._symmetry.branches):
            chosen = self._symmetry.nearest(estimate.pose, expected)
            poses = [chosen @ motion for motion in open_branches]
        else:
            chosen = max(poses, key=lambda pose: float((pose.rotation * expected).sum()))
        if prior and self._symmetry.nearest(chosen, self.expected(stamp_s)).angle_to(chosen) > 0.01:
            # The prior has overruled the sequence, which now starts anew on that branch.
            self.reset(chosen.rotation if stamp_s is not None else self._given)
        self._remember(chosen, stamp_s)
        others = sorted(poses, key=chosen.angle_to)[1:]
        return _moved_to(estimate, chosen).among(others)

    def _remember(self, pose: Pose, stamp_s: float | None) -> None:
        if stamp_s is None:
            return
        if self._last is not None and stamp_s < self._last[0]:
            self.reset(self._given)
        surprise_rad = pose.angle_to(Pose(self.expected(stamp_s), pose.position))
        # One wrong pose must not carry the rest of the sequence to another branch.
        if (
            self._last is not None
            and stamp_s - self._last[0] < self._config.max_gap_s
            and surprise_rad > self._config.branch_jump_rad
        ):
            return
        self._last = stamp_s, pose.rotation
        if self._anchor is not None and (span_s := stamp_s - self._anchor[0]) >= self._config.rate_window_s:
            # The least turn that explains the change. One that leaned on the old rate could lock on an alias.
            turn = self._symmetry.nearest(pose, self._anchor[1]).rotation @ self._anchor[1].T
            if span_s <= self._config.max_gap_s or not self._rates:
                self._rates.append(Rotation.from_matrix(turn).as_rotvec() / span_s)
            self._anchor = None
        self._anchor = self._anchor or self._last


def _moved_to(estimate: Estimate, pose: Pose) -> Estimate:
    arm = pose.position - estimate.pose.position
    return replace(
        estimate,
        pose=pose,
        covariance=shift_covariance(arm, estimate.covariance),
        persistent_covariance=shift_covariance(arm, estimate.persistent_covariance),
    )
