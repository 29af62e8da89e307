"""A chaser near a torque-free target, in free fall.

The world frame does not turn. Its origin is the target's centre of mass, and its axes are the chaser's at
time 0: x right, y down and z toward the target. Twists and IMU readings are differences of the one set of
poses, so they cannot disagree with it.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from satpose_ros.errors import SatposeError
from satpose_ros.geometry.pose import Pose, random_rotation, turn_z_toward, unit
from satpose_ros.geometry.trajectory import twist_between
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.scenarios.rendezvous_config import Scenario

_START_DIAMETERS = 5
_SWAY_RAD_S = np.array([0.31, 0.23, 0.13])
_DIFFERENCE_S = 1e-3
# An exposure or a difference reaches this far outside the flight.
_MARGIN_S = 1.0


class Motion:
    def __init__(self, scenario: Scenario, mesh: Mesh, rng: np.random.Generator) -> None:
        target, chaser = scenario.target, scenario.chaser
        self._chaser, self._duration_s = chaser, scenario.duration_s
        self._centre_of_mass = mesh.centre + target.centre_of_mass_offset
        self._start_m = chaser.start_distance_m or _START_DIAMETERS * mesh.diameter_m
        self._end_m = chaser.end_distance_m or self._start_m
        clear_m = mesh.radius_m + float(np.linalg.norm(target.centre_of_mass_offset))
        if not chaser.dock and min(self._start_m, self._end_m) <= clear_m:
            raise SatposeError(
                f"chaser: within {clear_m:.2f} m the target would strike it. Stay outside, or set dock: true"
            )

        attitude, axis = random_rotation(rng), unit(rng.normal(size=3))
        outward = np.array(chaser.port_axis)
        end = mesh.centre + outward * ((mesh.main_body - mesh.centre) @ outward).max()
        self._port = (np.array(chaser.port) if chaser.port else end) - self._centre_of_mass
        self._start = Rotation.from_matrix(turn_z_toward(-outward).T if chaser.dock else attitude)
        rate = np.radians(target.tumble_deg_s) * np.array(target.tumble_axis or axis)
        moments = np.array(target.inertia) / max(target.inertia)
        self._before, self._after = (
            solve_ivp(
                _euler,
                (0, end_s),
                [*rate, *self._start.as_quat()],
                "DOP853",
                dense_output=True,
                args=(moments,),
                rtol=1e-10,
                atol=1e-12,
            ).sol
            for end_s in (-_MARGIN_S, scenario.duration_s + _MARGIN_S)
        )

    def world_from_sensor(self, time_s: float, mounting: Pose) -> Pose:
        attitudes, positions = self._sensor(np.array([time_s]), mounting)
        return Pose(attitudes.as_matrix()[0], positions[0])

    def sensor_from_target(self, time_s: float, mounting: Pose) -> Pose:
        attitude = self._target(np.array([time_s])).as_matrix()[0]
        return self.world_from_sensor(time_s, mounting).inverse() @ Pose(
            attitude, -attitude @ self._centre_of_mass
        )

    def twist(self, time_s: float) -> np.ndarray:
        """Of the target as the chaser sees it, along the target's axes. It is the same from any mounting."""
        before, after = (
            self.sensor_from_target(time_s + k * _DIFFERENCE_S, Pose.identity()) for k in (-1, 1)
        )
        return twist_between(before, after, 2 * _DIFFERENCE_S)

    def inertial(self, times_s: np.ndarray, mounting: Pose) -> np.ndarray:
        """A perfect IMU's mean angular velocity and specific force (n - 1, 6) between n rising times."""
        attitudes, spans_s = self._sensor(times_s, mounting)[0], np.diff(times_s)[:, None]
        behind, ahead = (self._sensor(times_s + k * _DIFFERENCE_S, mounting)[1] for k in (-1, 1))
        turns = (attitudes[:-1].inv() * attitudes[1:]).as_rotvec()
        kicks = np.diff((ahead - behind) / (2 * _DIFFERENCE_S), axis=0)
        midway = attitudes[:-1] * Rotation.from_rotvec(turns / 2)
        return np.hstack([turns, midway.inv().apply(kicks)]) / spans_s

    def _target(self, times_s: np.ndarray) -> Rotation:
        states = self._after(np.maximum(times_s, 0))
        if (early := times_s < 0).any():
            states[:, early] = self._before(times_s[early])
        return Rotation.from_quat(states[3:].T)

    def _sensor(self, times_s: np.ndarray, mounting: Pose) -> tuple[Rotation, np.ndarray]:
        chaser = self._chaser
        if chaser.dock:
            target = self._target(times_s)
            facing, aim = target * self._start.inv(), target.apply(self._port)
        else:
            facing = Rotation.from_rotvec(np.outer(times_s, [0, np.radians(chaser.fly_around_deg_s), 0]))
            aim = np.zeros(3)
        distances_m = self._start_m * (self._end_m / self._start_m) ** (times_s / self._duration_s)
        sway = np.radians(chaser.sway_deg) * np.sin(np.outer(times_s, _SWAY_RAD_S))
        attitudes = facing * Rotation.from_rotvec(sway)
        positions = aim - distances_m[:, None] * facing.apply([0, 0, 1]) + attitudes.apply(mounting.position)
        return attitudes * Rotation.from_matrix(mounting.rotation), positions


def _euler(_: float, state: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The rates of change of the body's angular velocity and of its quaternion."""
    rate, vector, scalar = state[:3], state[3:6], state[6]
    turning = np.append(scalar * rate + np.cross(vector, rate), -vector @ rate) / 2
    return np.append(np.cross(moments * rate, rate) / moments, turning)
