"""Whether a filter's sigmas match its errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.solution import Solution

# Each triple of errors, with the unit in which it is shown and that unit's count in the SI one.
_TRIPLES = (
    ("position", "mm", 1e3),
    ("attitude", "°", 180 / np.pi),
    ("velocity", "mm/s", 1e3),
    ("angular velocity", "°/s", 180 / np.pi),
)


def errors_and_sigmas(solution: Solution, true_pose: Pose, true_twist: np.ndarray) -> np.ndarray:
    """(2, 12): the pose's six, then the twist's."""
    variances = np.append(np.diag(solution.covariance), np.diag(solution.twist_covariance))
    return np.array(
        [np.append(solution.pose.step_to(true_pose), true_twist - solution.twist), np.sqrt(variances)]
    )


def _rounded(number: float) -> str:
    return f"{number:.3g}" if number < 999 else f"{number:,.0f}"


@dataclass(frozen=True, eq=False)
class Consistency:
    """`within_3_sigma` is the share of moments at which all twelve errors are. The rest are by triple."""

    within_3_sigma: float
    rms_error: np.ndarray
    sigma_over_error: np.ndarray

    @staticmethod
    def of(rows: np.ndarray) -> Consistency:
        """`rows` (..., 2, 12) are as `errors_and_sigmas` gives them. An error that is NaN is not scored."""
        rows = rows.reshape(-1, 2, 12)
        scored = ~np.isnan(rows[:, :1])
        squares = np.square(rows).sum(axis=0, where=scored) / np.where(scored.any(0), scored.sum(0), np.nan)
        error, sigma = np.sqrt(squares.reshape(2, 4, 3).sum(axis=2))
        within = (np.abs(rows[:, 0]) <= 3 * rows[:, 1]) | ~scored[:, 0]
        return Consistency(float(within.all(axis=1).mean()), error, sigma / error)

    def __str__(self) -> str:
        lines = [
            f"  {name}: RMS error {_rounded(scale * error)} {symbol}, and σ {ratio:.1f} times that"
            for (name, symbol, scale), error, ratio in zip(
                _TRIPLES, self.rms_error, self.sigma_over_error, strict=True
            )
            if not np.isnan(error)
        ]
        return "\n".join([f"All errors lay within 3σ {self.within_3_sigma:.1%} of the time.", *lines])
