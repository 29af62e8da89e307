"""What goes into the estimator, and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import (
    invert_covariance,
    over_branches,
    rotate_covariance,
    shift_covariance,
)
from satpose_ros.geometry.lens_table import LensTable, lens_table
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.geometry.pyramid import Pyramid
from satpose_ros.geometry.virtual_camera import Crop, View, resample

_MIN_SIDE_PX = 32
_KNOWN_JOINT_SIGMA_RAD = np.radians(2)


class Status(str, Enum):
    OK = "ok"
    NO_TARGET = "no_target"
    TOO_SMALL = "too_small"
    TOO_CLOSE = "too_close"
    TOO_LITTLE_SEEN = "too_little_seen"
    POOR_FIT = "poor_fit"
    RIVAL_POSES = "rival_poses"
    NO_CALIBRATION = "no_calibration"
    BAD_CALIBRATION = "bad_calibration"
    BAD_IMAGE = "bad_image"

    @property
    def is_fault(self) -> bool:
        """The input is at fault, not the view."""
        return self in (Status.NO_CALIBRATION, Status.BAD_CALIBRATION, Status.BAD_IMAGE)

    @property
    def level(self) -> int:
        """As in ROS's diagnostics: 0 is fine, 1 a warning and 2 an error."""
        return 2 if self.is_fault else int(self != Status.OK)


class JointAngle(NamedTuple):
    """The σ covers every angle that the image allows. For an unseen part, that is its whole range."""

    angle_rad: float
    sigma_rad: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """A pose of the target in the camera's optical frame.

    `covariance` is 6×6: x, y, z, then rotation about x, y, z, all in the camera's frame.
    `persistent_covariance` is the part of it, from the mesh and the calibration, that does not average away.
    `bearing` is a unit vector toward the middle of the target.
    `look_alikes` are a symmetric target's other poses that fit as well. Both covariances cover them.
    `confidence` is the probability that the pose is within 10° and 10% of range.
    `track_id` changes whenever a pose does not continue the last one.
    `joints` has each of the bundle's joints by its name. The angles go with `pose`, not with a look-alike.
    """

    pose: Pose
    covariance: np.ndarray
    persistent_covariance: np.ndarray
    bearing: np.ndarray
    evidence: dict[str, float] = field(default_factory=dict)
    look_alikes: tuple[Pose, ...] = ()
    confidence: float = 1.0
    track_id: int = 0
    bearing_sigma_rad: float = 0.0
    joints: dict[str, JointAngle] = field(default_factory=dict)
    _narrow: Estimate | None = field(default=None, repr=False)

    @property
    def status(self) -> Status:
        return Status.OK

    @property
    def ambiguous(self) -> bool:
        return bool(self.look_alikes)

    @property
    def known_joints_rad(self) -> dict[str, float]:
        """The angles that the image fixes, for a message such as JointState that has no place for a σ."""
        return {
            name: one.angle_rad
            for name, one in self.joints.items()
            if one.sigma_rad <= _KNOWN_JOINT_SIGMA_RAD
        }

    @property
    def joint_values(self) -> dict[str, float]:
        """Every angle and σ, as a table or a status holds them."""
        return {
            key: value
            for name, one in self.joints.items()
            for key, value in zip(joint_keys(name), one, strict=True)
        }

    def among(self, look_alikes: Sequence[Pose]) -> Estimate:
        """The estimate with these look-alikes instead of its own, and covariances to match."""
        narrow = self.on_its_branch()
        return replace(
            narrow,
            covariance=over_branches(self.pose, narrow.covariance, look_alikes),
            persistent_covariance=over_branches(self.pose, narrow.persistent_covariance, look_alikes),
            look_alikes=tuple(look_alikes),
            _narrow=narrow,
        )

    def on_its_branch(self) -> Estimate:
        """For a user who knows by other means that the branch is right."""
        narrow = self._narrow or self
        return replace(
            self,
            covariance=narrow.covariance,
            persistent_covariance=narrow.persistent_covariance,
            look_alikes=(),
            _narrow=None,
        )

    def in_frame(self, frame_from_optical: Pose) -> Estimate:
        """The same measurement in another frame that is fixed to the camera."""
        narrow, rotation = self.on_its_branch(), frame_from_optical.rotation
        centre = self.bearing * (self.bearing @ self.pose.position)
        return replace(
            narrow,
            pose=frame_from_optical @ self.pose,
            covariance=rotate_covariance(rotation, narrow.covariance),
            persistent_covariance=rotate_covariance(rotation, narrow.persistent_covariance),
            bearing=unit(frame_from_optical.apply(centre)),
        ).among([frame_from_optical @ pose for pose in self.look_alikes])

    def inverted(self, camera_from_base: Pose | None = None) -> tuple[Pose, np.ndarray]:
        """The pose in the target's frame of the camera, or of a body fixed to it, and its covariance."""
        mount = camera_from_base or Pose.identity()
        base, *others = (pose.inverse() @ mount for pose in (self.pose, *self.look_alikes))
        of_camera = invert_covariance(self.pose, self.on_its_branch().covariance)
        arm = self.pose.rotation.T @ mount.position
        return base, over_branches(base, shift_covariance(arm, of_camera), others)


@dataclass(frozen=True, eq=False)
class Rejection:
    """Why a frame has no pose. `best_guess` is for analysis: never navigate by it."""

    status: Status
    detail: str
    bearing: np.ndarray | None = None
    best_guess: Estimate | None = None
    bearing_sigma_rad: float | None = None

    def in_frame(self, frame_from_optical: Pose) -> Rejection:
        """Without a range, a bearing can only be turned."""
        return replace(
            self,
            bearing=None if self.bearing is None else frame_from_optical.rotation @ self.bearing,
            best_guess=self.best_guess and self.best_guess.in_frame(frame_from_optical),
        )


Result = Estimate | Rejection


class Prior(NamedTuple):
    """Where the user expects the target, in the same frame and form as an `Estimate`."""

    pose: Pose
    covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray
    camera: Camera
    stamp_s: float | None = None

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.image)

    @cached_property
    def lens(self) -> LensTable:
        return lens_table(self.camera)

    def fault(self) -> Rejection | None:
        """Why the image and the camera cannot be used together, if they cannot."""
        image, camera = self.image, self.camera
        if image.ndim != 2 or image.dtype != np.uint8:
            return Rejection(
                Status.BAD_IMAGE, f"the image must be 8-bit grey, not {image.dtype} of shape {image.shape}"
            )
        height, width = image.shape
        if (width, height) != (camera.width, camera.height):
            detail = (
                f"the image is {width}x{height}, but the calibration is for {camera.width}x{camera.height}"
            )
            return Rejection(Status.BAD_CALIBRATION, detail)
        if min(width, height) < _MIN_SIDE_PX:
            return Rejection(Status.BAD_IMAGE, f"the image is only {width}x{height}")
        return None

    def crop(self, view: View) -> Crop:
        return resample(self.pyramid, self.camera, view)


def joint_keys(name: str) -> tuple[str, str]:
    return f"joint_{name}_rad", f"joint_{name}_sigma_rad"


def best_guess(result: Result) -> Estimate | None:
    return result if isinstance(result, Estimate) else result.best_guess
