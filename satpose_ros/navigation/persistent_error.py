"""The part of a measurement's error that does not average away.

Its covariance is factored into seven causes of unit variance: one along the line of sight, such as an error
of scale or focal length, and six fixed to the target, such as the errors of its mesh. Each cause has two
parts. One renews as the view changes, and is estimated as a bias state. The other lasts, and is a consider
parameter: it counts in the published covariance but never in the gain, so no poses can explain it away.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from satpose_ros.geometry.covariance import rotate_covariance
from satpose_ros.geometry.pose import Pose, turn_z_toward, unit

# Shares of each cause's variance. They add up to over 1, since the split differs between spacecraft.
_LASTING, _RENEWING = np.array([[0.95, *[0.45] * 6], [0.25, *[0.75] * 6]])
# Edges come and go between frames, so this much of even the persistent variance is white.
_WHITE = 0.05
# The least weight of the newest covariance in the running mean.
_LEAST_WEIGHT = 0.01
# Where the edges fit ambiguously, the frames of about this long err together.
_DOUBT_S = 1.5
# In a view that turns faster than the first, the image's error drifts like a torque's effect. It renews over
# the second, and at most so many poses then count as one.
_TUMBLE_RAD_S, _IMAGE_RENEWS_RAD, _MAX_RUN = np.radians(1.0), np.radians(24), 8


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The error is `by_bias @ biases + by_consider @ parameters`, plus noise of covariance `white`."""

    by_bias: np.ndarray
    by_consider: np.ndarray
    white: np.ndarray


@dataclass(frozen=True, eq=False)
class Source:
    """One camera's poses, or its bearings.

    `biases` is its place in the state, and `viewpoint` the camera's position in the target's frame when
    it was last heard, at `time_s`.
    `mean_covariance` is the running mean of its persistent covariance, with z along the line of sight.
    The bias states use that mean, since they would take flicker in the covariance for information.
    """

    biases: slice
    time_s: float
    viewpoint: np.ndarray
    mean_covariance: np.ndarray
    count: int = 1

    def correlation(self, viewpoint: np.ndarray, persistence_rad: float) -> float:
        """Between the error from the last viewpoint and from this one."""
        zoom = abs(np.log(np.linalg.norm(viewpoint) / np.linalg.norm(self.viewpoint)))
        return float(np.exp(-(self._turn(viewpoint) + zoom) / persistence_rad))

    def runs(self, time_s: float, viewpoint: np.ndarray) -> tuple[float, float]:
        """How many of its measurements may err alike: where the fit is in doubt, and as the view turns."""
        interval_s, turn, most = max(time_s - self.time_s, 1e-3), self._turn(viewpoint), self.count / 2
        of_turn = min(_IMAGE_RENEWS_RAD / turn, _MAX_RUN) if turn > _TUMBLE_RAD_S * interval_s else 1
        return min(1 + _DOUBT_S / interval_s, most), min(of_turn, most)

    def _turn(self, viewpoint: np.ndarray) -> float:
        return float(np.linalg.norm(unit(viewpoint) - unit(self.viewpoint)))

    def means_with(self, covariance: np.ndarray, correlation: float) -> tuple[np.ndarray, np.ndarray]:
        """The mean once it is better known, and then once it has followed the change of view as well."""
        excess = np.mean(np.diag(covariance) / (np.diag(self.mean_covariance) + 1e-30))
        # One doubtful measurement hardly moves it.
        weight = min(max(1 / (self.count + 1), _LEAST_WEIGHT) / max(excess, 0.02), 0.5)
        known = self.mean_covariance + weight * (covariance - self.mean_covariance)
        return known, known + (1 - correlation**4) * (covariance - known)


def along_sight(camera_from_target: Pose, covariance: np.ndarray) -> np.ndarray:
    return rotate_covariance(turn_z_toward(camera_from_target.position).T, covariance)


def error_model(
    camera_from_target: Pose,
    covariance: np.ndarray,
    persistent: np.ndarray,
    mean: np.ndarray,
    runs: tuple[float, float],
) -> ErrorModel:
    """The three covariances have z along the line of sight. The model is in the camera's frame.

    `runs` are as `Source` gives them.
    """
    own, usual, fresh = (
        _factor(camera_from_target, one) for one in (persistent, mean, covariance - persistent)
    )
    # The more the image's error outweighs the mesh's, the less of it is noise that the next frame redraws.
    of_image, of_mesh = np.square(fresh[3:]).sum(), np.square(usual[3:]).sum()
    alike = max(1, min((of_image / of_mesh) ** 2, runs[0]), runs[1]) if of_mesh else 1
    white = alike * fresh @ fresh.T + (own - usual) @ (own - usual).T + _WHITE * own @ own.T
    # A view that hardly changes misleads the fit in the same way each time, so the image's error lasts too.
    lasting = _factor(camera_from_target, covariance)
    lasting[:, 0] = own[:, 0]
    return ErrorModel(usual * np.sqrt(_RENEWING), lasting * np.sqrt(_LASTING), white)


def by_bias(camera_from_target: Pose, mean: np.ndarray) -> np.ndarray:
    return _factor(camera_from_target, mean) * np.sqrt(_RENEWING)


def _factor(camera_from_target: Pose, covariance: np.ndarray) -> np.ndarray:
    """F (6, 7) with F Fᵀ that covariance in the camera's frame. It varies smoothly, whatever the units."""
    of_range = covariance[2] / np.sqrt(covariance[2, 2]) if covariance[2, 2] > 0 else np.zeros(6)
    rest = covariance - np.outer(of_range, of_range)
    scale = np.repeat(np.sqrt(np.abs(np.diag(rest)).reshape(2, 3).sum(axis=1)), 3) + 1e-15
    variances, axes = np.linalg.eigh(rest / np.outer(scale, scale))
    root = scale[:, None] * (axes * np.sqrt(variances.clip(0))) @ axes.T
    camera_from_sight = turn_z_toward(camera_from_target.position)
    of_target = root @ _twice(camera_from_sight.T @ camera_from_target.rotation)
    return _twice(camera_from_sight) @ np.column_stack([of_range, of_target])


def _twice(rotation: np.ndarray) -> np.ndarray:
    both = np.zeros((6, 6))
    both[:3, :3] = both[3:, 3:] = rotation
    return both
