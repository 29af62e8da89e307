"""The filter's errors against the truth, and figures over many of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from satpose_ros.formats.truth import Truth
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.trajectory import twist_between
from satpose_ros.navigation.consistency import Consistency, errors_and_sigmas
from satpose_ros.navigation.solution import Solution

# The true twist is the difference of the true poses this long before and after, which any truth can give.
_DIFFERENCE_S = 0.1
# Each triple of errors: its name, its unit in JSON, and that unit's count in the SI one.
QUANTITIES = (
    ("position", "m", 1.0),
    ("attitude", "deg", 180 / np.pi),
    ("velocity", "m_s", 1.0),
    ("angular_velocity", "deg_s", 180 / np.pi),
)


def filter_errors(
    solution: Solution, truth: Truth, output_from_camera: Pose, symmetry: Symmetry | None
) -> np.ndarray | None:
    """(2, 12): the errors and sigmas of the pose and the twist. None unless there is truth on both sides.

    With a `symmetry`, the solution is held to the nearest equivalent true pose, by that branch's covariance.
    """
    poses = [truth(solution.time_s + k * _DIFFERENCE_S) for k in (-1, 0, 1)]
    if len(known := [output_from_camera @ one for one in poses if one and one.range_m]) < len(poses):
        return None
    if symmetry:
        branch = known[1].inverse() @ symmetry.nearest(known[1], solution.pose.rotation)
        known, solution = [one @ branch for one in known], replace(solution, alternatives=())
    before, now, after = known
    return errors_and_sigmas(solution, now, twist_between(before, after, 2 * _DIFFERENCE_S))


class FilterScore:
    def __init__(self) -> None:
        self._frames, self._solutions, self._errors = 0, 0, list[np.ndarray]()

    def add(self, solution: Solution | None, errors: np.ndarray | None) -> None:
        self._frames += 1
        self._solutions += solution is not None
        self._errors += [] if errors is None else [errors]

    def figures(self) -> dict[str, Any]:
        """One that has no frames to stand on is None."""
        figures: dict[str, Any] = {
            "frames": self._frames,
            "solutions": self._solutions,
            "scored": len(self._errors),
        }
        if not self._errors:
            return figures | dict.fromkeys(["within_3_sigma", *(name for name, *_ in QUANTITIES)])
        rows = np.array(self._errors)
        whole = Consistency.of(rows)
        within = (np.abs(rows[:, 0]) <= 3 * rows[:, 1]).reshape(-1, 4, 3).all(axis=2).mean(axis=0)
        lengths = np.linalg.norm(rows[:, 0].reshape(-1, 4, 3), axis=2)
        figures["within_3_sigma"] = whole.within_3_sigma
        for k, (name, unit, scale) in enumerate(QUANTITIES):
            figures[name] = {
                f"median_{unit}": scale * float(np.median(lengths[:, k])),
                f"rms_{unit}": scale * float(whole.rms_error[k]),
                "sigma_over_error": float(whole.sigma_over_error[k]),
                "within_3_sigma": float(within[k]),
            }
        return figures
