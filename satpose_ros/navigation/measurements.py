"""What the filter is told of the target. What a camera tells it is in that camera's optical frame."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.results import Estimate, Result
from satpose_ros.geometry.covariance import shift_covariance
from satpose_ros.geometry.pose import Pose

# Beyond these a number is a fault, and the filter's arithmetic would lose its precision.
_RANGE_M, _MAX_VARIANCE = (1e-6, 1e7), 1e12


@dataclass(frozen=True, eq=False)
class PoseMeasurement:
    """The covariances are those of this one branch, even where there are `look_alikes`.

    `persistent_covariance` is the part of `covariance` that does not average away, if the source knows it.
    `repeated` says that the image was the same as the last, and `sets_branch` that the user chose the branch.
    """

    time_s: float
    pose: Pose
    covariance: np.ndarray
    persistent_covariance: np.ndarray | None = None
    look_alikes: tuple[Pose, ...] = ()
    track_id: int | None = None
    repeated: bool = False
    sets_branch: bool = False
    frame_id: str = ""

    def is_valid(self) -> bool:
        persistent = 0 * np.eye(6) if self.persistent_covariance is None else self.persistent_covariance
        return bool(
            _RANGE_M[0] < np.abs(self.pose.position).max() < _RANGE_M[1]
            and np.abs(persistent).max() < _MAX_VARIANCE
            and _is_covariance(self.covariance)
        )

    def on_branch(self, pose: Pose) -> PoseMeasurement:
        """The same measurement, about a symmetry-equivalent pose."""
        arm, persistent = pose.position - self.pose.position, self.persistent_covariance
        return replace(
            self,
            pose=pose,
            covariance=shift_covariance(arm, self.covariance),
            persistent_covariance=None if persistent is None else shift_covariance(arm, persistent),
            look_alikes=tuple(sorted((self.pose, *self.look_alikes), key=pose.angle_to)[1:]),
        )


@dataclass(frozen=True, eq=False)
class BearingMeasurement:
    """A unit vector toward the middle of the target, and the sigma of each of its two angles."""

    time_s: float
    bearing: np.ndarray
    sigma_rad: float
    frame_id: str = ""

    def is_valid(self) -> bool:
        return bool(
            np.abs(self.bearing).max() < 2
            and abs(np.linalg.norm(self.bearing) - 1) < 0.02
            and 0 < self.sigma_rad < np.pi
        )


@dataclass(frozen=True, eq=False)
class InitialGuess:
    """Where the middle of the target is by other means, such as ground tracking, in the output frame.

    `velocity` is inertial: the target's less the chaser's, whichever way the chaser is turning. `covariance`
    (6, 6) is of the two in turn.
    """

    time_s: float
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    frame_id: str = ""

    def is_valid(self) -> bool:
        return bool(
            _RANGE_M[0] < np.abs(self.position).max() < _RANGE_M[1]
            and np.abs(self.velocity).max() < _RANGE_M[1]
            and _is_covariance(self.covariance)
        )


Measurement = PoseMeasurement | BearingMeasurement | InitialGuess


def _is_covariance(matrix: np.ndarray) -> bool:
    return bool(
        np.abs(matrix).max() < _MAX_VARIANCE
        and np.abs(matrix - matrix.T).max() <= 1e-4 * matrix.max()
        and np.linalg.eigvalsh(matrix)[0] > 0
    )


def result_to_measurement(time_s: float, result: Result, frame_id: str = "") -> Measurement | None:
    """None for a frame in which the target was not seen."""
    if isinstance(result, Estimate):
        branch = result.on_its_branch()
        return PoseMeasurement(
            time_s,
            result.pose,
            branch.covariance,
            branch.persistent_covariance,
            result.look_alikes,
            result.track_id,
            frame_id=frame_id,
        )
    if result.bearing is None or result.bearing_sigma_rad is None:
        return None
    return BearingMeasurement(time_s, result.bearing, result.bearing_sigma_rad, frame_id)
