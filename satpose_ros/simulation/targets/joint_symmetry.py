"""Which joint a turn of the whole spacecraft may lay another on."""

from collections.abc import Iterator

import numpy as np

from satpose_ros.geometry.joints import Joint
from satpose_ros.geometry.pose import Pose, turn_z_toward
from satpose_ros.simulation.targets.visibility import Visibility

# The first is a share of the diameter.
_SAME_GAP, _SAME_RAD = 0.015, np.radians(3)


def counterparts(seen: Visibility, link: int, motion: Pose) -> Iterator[tuple[int, Pose]]:
    """The links whose axis and range `motion` lays this one's on.

    Each comes with the motion about its own hinge that would then match this link's part at zero.
    """
    joint = seen.mesh.joints[link - 1]
    for other_link, other in enumerate(seen.mesh.joints, 1):
        sign = other.direction @ motion.rotation @ joint.direction
        if (
            abs(sign) < np.cos(_SAME_RAD)
            or other.radii_m(motion.apply(np.array([joint.point_m])))[0] > _SAME_GAP * seen.mesh.diameter_m
            or abs(joint.span_rad - other.span_rad) > _SAME_RAD
        ):
            continue
        if joint.continuous:
            ours, theirs = motion.apply(seen.parts[link].points), seen.parts[other_link].points
            apart_rad = _heading_rad(other, ours) - _heading_rad(other, theirs)
            offsets_rad = [0, np.pi, apart_rad, apart_rad + np.pi]
        else:
            offsets_rad = [(sum(other.limits_rad) - np.sign(sign) * sum(joint.limits_rad)) / 2]
        yield from ((other_link, other.at(offset_rad)) for offset_rad in offsets_rad)


def _heading_rad(joint: Joint, points: np.ndarray) -> float:
    """The way that points spread furthest across the axis, up to a half turn."""
    x, y, _ = ((points - joint.point_m) @ turn_z_toward(joint.direction)).T
    return float(np.angle(((x + 1j * y) ** 2).mean())) / 2
