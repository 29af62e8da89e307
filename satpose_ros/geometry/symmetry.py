"""The turns that leave a target looking the same, or nearly so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.pose import Pose, unit

CONTINUOUS = 0
_MAX_ELEMENTS = 60
_SAME_RAD = np.radians(3)
# A continuous symmetry is held in fine steps, and offered as branches in coarse ones.
_SPIN_STEPS, _SPIN_BRANCHES = 3600, 36
_NEAR_SPIN_STEPS = 8
# Any direction that lies on no usual axis of symmetry.
_REFERENCE = unit(np.array([0.83, 0.21, 0.52]))


@dataclass(frozen=True)
class SymmetryAxis:
    """The target repeats `order` times about `axis` through `point_m`, or always if `CONTINUOUS`.

    It is `exact` in the mesh, or `declared` by the user, or only `near`, which excuses no rival.
    """

    axis: tuple[float, float, float]
    point_m: tuple[float, float, float]
    order: int
    kind: Literal["exact", "declared", "near"]

    def __post_init__(self) -> None:
        if not (self.order == CONTINUOUS or 2 <= self.order <= _MAX_ELEMENTS // 2) or not any(self.axis):
            raise ValueError(f"a symmetry needs an axis, and an order from 2 to {_MAX_ELEMENTS // 2}")

    def by(self, shares: np.ndarray) -> list[Pose]:
        """The body's motions for these shares of a whole turn."""
        turns = Rotation.from_rotvec(np.outer(2 * np.pi * shares, unit(np.array(self.axis)))).as_matrix()
        return [Pose(turn, self.point_m - turn @ self.point_m) for turn in turns]

    def __str__(self) -> str:
        axis = unit(np.array(self.axis))
        name = "xyz"[np.abs(axis).argmax()] if np.abs(axis).max() > 0.9999 else str(axis.round(2).tolist())
        return f"{f'{self.order}-fold' if self.order else 'continuous'} about {name} ({self.kind})"


class Symmetry:
    """The group that the exact and declared turns make. A pose times any element is the same picture."""

    def __init__(self, turns: Sequence[SymmetryAxis] = ()) -> None:
        excusing = [turn for turn in turns if turn.kind != "near"]
        self.spin = next((turn for turn in excusing if turn.order == CONTINUOUS), None)
        self.declared = any(turn.kind == "declared" for turn in turns)
        steps = [turn.by(np.array([1 / turn.order]))[0] for turn in excusing if turn.order]
        if self.spin:
            axis = unit(np.array(self.spin.axis))
            if any(
                abs(axis @ unit(np.array(turn.axis))) < 0.999 for turn in excusing if not turn.order
            ) or any(abs(axis @ step.rotation @ axis) < 0.999 for step in steps):
                raise ValueError("a continuous symmetry can only be joined by a half turn across its axis")
            flips = [step for step in steps if axis @ step.rotation @ axis < 0][:1]
            spins = self.spin.by(np.arange(_SPIN_STEPS) / _SPIN_STEPS)
            elements = [*spins, *(spin @ flip for flip in flips for spin in spins)]
        else:
            elements = _closure(steps)
        self._elements, self._rotations = elements, np.array([one.rotation for one in elements])
        self.branches = elements[:: _SPIN_STEPS // _SPIN_BRANCHES] if self.spin else elements
        # Every element leaves the middle of an orbit where it is.
        self._pivot = np.mean([one.position for one in self.branches], axis=0)
        self.near: list[Pose] = []
        for turn in (turn for turn in turns if turn.kind == "near"):
            count = turn.order or _NEAR_SPIN_STEPS
            for motion in turn.by(np.arange(1, count) / count):
                if self.is_apart(motion, [elements[0], *self.near], _SAME_RAD):
                    self.near.append(motion)

    def __bool__(self) -> bool:
        return len(self._elements) > 1

    def nearest(self, pose: Pose, attitude: np.ndarray) -> Pose:
        """Of the poses that look like `pose`, the one closest to `attitude`."""
        if not self:
            return pose
        closeness = self._rotations.reshape(-1, 9) @ (pose.rotation.T @ attitude).ravel()
        return pose @ self._elements[closeness.argmax()]

    def angle_between(self, one: Pose, other: Pose) -> float:
        return self.nearest(one, other.rotation).angle_to(other)

    def is_apart(self, pose: Pose, others: Iterable[Pose], least_rad: float) -> bool:
        return all(self.angle_between(pose, other) > least_rad for other in others)

    def canonical(self, pose: Pose) -> Pose:
        """The one look-alike that the network is taught to answer with. It depends on the viewpoint alone."""
        return pose @ self._elements[self._facing(pose).argmax()]

    def likely(self, pose: Pose) -> list[Pose]:
        """The pose, and the look-alikes that the network may answer with: it hedges near a boundary."""
        if not self:
            return [pose]
        facing = self._facing(pose)
        if self.spin:
            halves = facing.reshape(-1, _SPIN_STEPS)
            best = halves.argmax(axis=1) + _SPIN_STEPS * np.arange(len(halves))
        else:
            best = np.argsort(-facing)[:4]
        return [pose, *(pose @ self._elements[k] for k in best if k and facing[k] > facing.max() - 0.5)]

    def _facing(self, pose: Pose) -> np.ndarray:
        """For each look-alike, how squarely the camera lies along the reference direction."""
        return self._rotations @ _REFERENCE @ unit(pose.inverse().position - self._pivot)


def _closure(steps: Sequence[Pose]) -> list[Pose]:
    elements = [Pose(np.eye(3), np.zeros(3))]
    for element in elements:
        for product in (element @ step for step in steps):
            if all(product.angle_to(known) > _SAME_RAD for known in elements):
                elements.append(product)
        if len(elements) > _MAX_ELEMENTS:
            raise ValueError("no solid has all of these symmetries at once")
    return elements
