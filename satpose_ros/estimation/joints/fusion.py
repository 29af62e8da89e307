"""The body's pose and the joints' angles together, from the poses that their parts were each fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from satpose_ros.estimation.refinement import Fit
from satpose_ros.geometry.joints import Joint
from satpose_ros.geometry.pose import Pose, skew


@dataclass(frozen=True, eq=False)
class PartFit:
    """A part's own pose, fitted about `angle_rad`. It may be `slip_m` (1σ) from where its hinge puts it."""

    joint: Joint
    angle_rad: float
    fit: Fit
    slip_m: float


@dataclass(frozen=True, eq=False)
class Fusion:
    """The covariances are of the pose's step, then of each angle. `cost` is for the fits' disagreement."""

    pose: Pose
    angles_rad: np.ndarray
    from_image: np.ndarray
    from_mesh: np.ndarray
    cost: float

    @property
    def variances_rad2(self) -> np.ndarray:
        return (self.from_image + self.from_mesh).diagonal()[6:]


def part_jacobian(body: Pose, joint: Joint, part: Pose) -> np.ndarray:
    """(6, 7): the step of a part's pose, for a step of the body's and a turn of the joint."""
    jacobian, axis = np.eye(6, 7), body.rotation @ joint.direction
    jacobian[:3, 3:6] = -skew(part.position - body.position)
    jacobian[:3, 6], jacobian[3:, 6] = (
        skew(axis) @ (part.position - body.apply(np.array(joint.point_m))),
        axis,
    )
    return jacobian


def fuse(body: Fit, parts: Sequence[PartFit], inflation: float) -> Fusion:
    """Generalised least squares. `inflation` multiplies each covariance that a fit has measured itself."""
    count = len(parts)
    jacobian, residual = np.zeros((6 + 6 * count, 6 + count)), np.zeros(6 + 6 * count)
    jacobian[:6, :6], (of_image, of_mesh) = np.eye(6), np.zeros((2, len(residual), len(residual)))
    of_image[:6, :6], of_mesh[:6, :6] = inflation * body.from_image, inflation * body.from_mesh
    for k, part in enumerate(parts):
        rows, expected = slice(6 + 6 * k, 12 + 6 * k), body.pose @ part.joint.at(part.angle_rad)
        jacobian[rows, [*range(6), 6 + k]] = part_jacobian(body.pose, part.joint, expected)
        residual[rows] = expected.step_to(part.fit.pose)
        of_image[rows, rows] = inflation * part.fit.from_image
        of_mesh[rows, rows] = part.fit.from_mesh + np.diag([part.slip_m**2] * 3 + [0] * 3)
    weight = np.linalg.inv(of_image + of_mesh)
    covariance = np.linalg.inv(jacobian.T @ weight @ jacobian)
    gain = covariance @ jacobian.T @ weight
    step, from_mesh = gain @ residual, gain @ of_mesh @ gain.T
    residual -= jacobian @ step
    angles_rad = np.array([part.angle_rad for part in parts]) + step[6:]
    # Where the fits disagree, one of them is worse than it says: so the tails are long, and the σ grows.
    squared, freedom = float(residual @ weight @ residual), max(5 * count, 1)
    cost, doubt = freedom / 2 * math.log1p(squared / freedom), max(squared / freedom, 1)
    return Fusion(
        body.pose.moved(step[:6]), angles_rad, doubt * (covariance - from_mesh), doubt * from_mesh, cost
    )
