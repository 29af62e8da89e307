"""A chaser that circles a tumbling target, in the target's local orbital frame.

x points away from Earth, y along the track, and z along the orbit's normal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.geometry.pose import Pose, unit


@dataclass(frozen=True, eq=False)
class FlyAround:
    """`start` is the target's attitude at time 0."""

    range_m: float
    period_s: float
    spin_rad_s: float
    start: np.ndarray

    def chaser_position(self, time_s: float) -> np.ndarray:
        """A closed solution of the Clohessy-Wiltshire equations: an ellipse twice as long as wide."""
        phase = 2 * np.pi * time_s / self.period_s
        return self.range_m * np.array([np.cos(phase), -2 * np.sin(phase), 0.4 * np.sin(phase)])

    def camera_attitude(self, time_s: float) -> np.ndarray:
        """The camera's axes as columns. It aims at the target, a little unsteadily."""
        phase = 2 * np.pi * time_s / self.period_s
        forward = unit(-self.chaser_position(time_s))
        right = unit(np.cross([0, 0, 1.0], forward))
        wander = Rotation.from_rotvec([0.03 * np.sin(7 * phase), 0.08 * np.sin(5 * phase), 0]).as_matrix()
        return np.column_stack([right, np.cross(forward, right), forward]) @ wander

    def target_attitude(self, time_s: float) -> np.ndarray:
        """A torque-free symmetric top: it spins about its z axis, which cones about a fixed one."""
        angle = self.spin_rad_s * time_s
        cone, spin = Rotation.from_rotvec([[0, 0.8 * angle, 0], [0, 0, -0.5 * angle]]).as_matrix()
        orbit = Rotation.from_rotvec([0, 0, -2 * np.pi * time_s / self.period_s]).as_matrix()
        return orbit @ cone @ self.start @ spin

    def camera_from_target(self, time_s: float, centre: np.ndarray) -> Pose:
        """`centre` is the point of the body that it tumbles about."""
        attitude = self.target_attitude(time_s)
        camera = Pose(self.camera_attitude(time_s), self.chaser_position(time_s))
        return camera.inverse() @ Pose(attitude, -attitude @ centre)
