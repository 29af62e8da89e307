"""The hinges of a spacecraft's moving parts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from satpose_ros.geometry.pose import Pose, unit

MAX_JOINTS = 12
FULL_TURN_RAD = (-math.pi, math.pi)


@dataclass(frozen=True)
class Joint:
    """A right-handed turn about `axis` through `point_m`, in the body frame. The mesh has it at 0."""

    name: str
    axis: tuple[float, float, float]
    point_m: tuple[float, float, float]
    limits_rad: tuple[float, float] = FULL_TURN_RAD

    def __post_init__(self) -> None:
        if not any(self.axis):
            raise ValueError("the axis has no length")
        if not 0 < self.span_rad <= 2 * math.pi + 1e-9:
            raise ValueError("the limits must rise, by at most a full turn")

    @cached_property
    def direction(self) -> np.ndarray:
        return unit(np.array(self.axis, float))

    @property
    def span_rad(self) -> float:
        return self.limits_rad[1] - self.limits_rad[0]

    @property
    def continuous(self) -> bool:
        return self.span_rad > 2 * math.pi - 1e-9

    def at(self, angle_rad: float) -> Pose:
        """The motion of the part, from where the mesh has it."""
        turn = Pose.identity().moved(np.concatenate([np.zeros(3), angle_rad * self.direction])).rotation
        return Pose(turn, self.point_m - turn @ self.point_m)

    def within_limits(self, angle_rad: float) -> float:
        """The nearest angle that the joint can take, whichever way round that is."""
        middle = sum(self.limits_rad) / 2
        return float(middle + min(max(wrapped(angle_rad - middle), -self.span_rad / 2), self.span_rad / 2))

    def apart_rad(self, one_rad: float, other_rad: float) -> float:
        """How far the joint must turn from the one angle to the other."""
        turn_rad = self.within_limits(other_rad) - self.within_limits(one_rad)
        return abs(wrapped(turn_rad) if self.continuous else turn_rad)

    def angles(self, step_rad: float) -> np.ndarray:
        """Evenly over the range, and at most `step_rad` apart."""
        count = math.ceil(self.span_rad / step_rad - 1e-9)
        return np.linspace(*self.limits_rad, count + 1)[: count if self.continuous else None]

    def radii_m(self, points: np.ndarray) -> np.ndarray:
        """How far points (n, 3) are from the axis."""
        return np.linalg.norm(np.cross(points - self.point_m, self.direction), axis=1)

    def scaled(self, scale: float) -> Joint:
        x, y, z = self.point_m
        return replace(self, point_m=(scale * x, scale * y, scale * z))

    def __str__(self) -> str:
        axis, point = (
            "(" + ", ".join(f"{value + 0.0:.4g}" for value in vector) + ")"
            for vector in (self.direction, self.point_m)
        )
        low, high = map(math.degrees, self.limits_rad)
        limits = "a full turn" if self.continuous else f"{low:g} to {high:g} deg"
        return f"{self.name}: {limits} about {axis} through {point} m"


def wrapped(angle_rad: float) -> float:
    """Between -π and π."""
    return (angle_rad + math.pi) % (2 * math.pi) - math.pi
