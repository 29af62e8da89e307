"""Two spacecraft in low orbit, flown by Basilisk. The chaser's body frame is its camera's optical frame."""

import numpy as np
from Basilisk.simulation import extForceTorque, gravityEffector, spacecraft
from Basilisk.utilities import SimulationBaseClass, macros
from scipy.spatial.transform import Rotation

from satpose_ros import Pose
from satpose_ros.geometry.pose import turn_z_toward, unit

CHASER_KG, CHASER_INERTIA = 150.0, 20.0
STEP_S = 0.1
_EARTH_MU, _ORBIT_M = 3.986004418e14, 7.078e6
ORBIT_RATE = float(np.sqrt(_EARTH_MU / _ORBIT_M**3))


class Dynamics:
    def __init__(self, centre_of_mass: np.ndarray, start_m: np.ndarray) -> None:
        """Both are in the target's body frame: its own centre of mass, and where the chaser starts."""
        self._centre = centre_of_mass
        self._world = SimulationBaseClass.SimBaseClass()
        self._world.CreateNewProcess("dynamics").addTask(
            self._world.CreateNewTask("step", macros.sec2nano(STEP_S))
        )
        self._earth = gravityEffector.GravBodyData()
        self._earth.planetName, self._earth.mu, self._earth.isCentralBody = "earth", _EARTH_MU, True

        place, speed = np.array([_ORBIT_M, 0, 0]), np.array([0, np.sqrt(_EARTH_MU / _ORBIT_M), 0])
        attitude = Rotation.from_euler("xyz", [80, 15, 20], degrees=True).as_matrix()
        offset = attitude @ (start_m - centre_of_mass)
        self._target = self._spacecraft(
            40, [3.0, 3.3, 4.5], place, speed, attitude, np.radians([0.05, 0.1, 0.3])
        )
        self._chaser = self._spacecraft(
            CHASER_KG, [CHASER_INERTIA] * 3, place + offset, speed, turn_z_toward(-offset), np.zeros(3)
        )
        self._thrusters = extForceTorque.ExtForceTorque()
        self._chaser.addDynamicEffector(self._thrusters)
        self._world.AddModelToTask("step", self._thrusters)
        self._world.InitializeSimulation()
        self.run_until(0, np.zeros(3), np.zeros(3))

    def run_until(self, time_s: float, force: np.ndarray, torque: np.ndarray) -> None:
        """Both act along the chaser's axes."""
        self._thrusters.extForce_B, self._thrusters.extTorquePntB_B = (
            force[:, None].tolist(),
            torque[:, None].tolist(),
        )
        self._world.ConfigureStopTime(macros.sec2nano(time_s))
        self._world.ExecuteSimulation()

    @property
    def turn_rate(self) -> np.ndarray:
        return np.array(self._chaser.scStateOutMsg.read().omega_BN_B)

    @property
    def camera_from_target(self) -> Pose:
        return _pose(self._chaser).inverse() @ _pose(self._target) @ Pose(np.eye(3), -self._centre)

    @property
    def twist(self) -> np.ndarray:
        """That pose's rate of change along the target's axes: linear, then angular."""
        chaser, target = (one.scStateOutMsg.read() for one in (self._chaser, self._target))
        own, other = _pose(self._chaser), _pose(self._target)
        turn_rate = own.rotation @ self.turn_rate
        drift = np.subtract(target.v_BN_N, chaser.v_BN_N) - np.cross(turn_rate, other.position - own.position)
        angular = target.omega_BN_B - turn_rate @ other.rotation
        return np.append(drift @ other.rotation - np.cross(angular, self._centre), angular)

    @property
    def orbit_from_camera(self) -> np.ndarray:
        """What a star tracker and the chaser's own orbit give."""
        state = self._chaser.scStateOutMsg.read()
        radial, normal = unit(np.array(state.r_BN_N)), unit(np.cross(state.r_BN_N, state.v_BN_N))
        return np.array([radial, np.cross(normal, radial), normal]) @ _pose(self._chaser).rotation

    def in_camera(self, direction: np.ndarray) -> np.ndarray:
        return direction @ _pose(self._chaser).rotation

    @property
    def nadir(self) -> np.ndarray:
        return self.in_camera(-_pose(self._chaser).position / _ORBIT_M)

    def _spacecraft(
        self,
        kg: float,
        inertia: list[float],
        place: np.ndarray,
        speed: np.ndarray,
        attitude: np.ndarray,
        spin: np.ndarray,
    ) -> spacecraft.Spacecraft:
        vehicle = spacecraft.Spacecraft()
        vehicle.hub.mHub, vehicle.hub.IHubPntBc_B = kg, np.diag(inertia).tolist()
        vehicle.hub.r_CN_NInit, vehicle.hub.v_CN_NInit = place, speed
        vehicle.hub.sigma_BNInit, vehicle.hub.omega_BN_BInit = Rotation.from_matrix(attitude).as_mrp(), spin
        vehicle.gravField.gravBodies = spacecraft.GravBodyVector([self._earth])
        self._world.AddModelToTask("step", vehicle)
        return vehicle


def _pose(vehicle: spacecraft.Spacecraft) -> Pose:
    state = vehicle.scStateOutMsg.read()
    return Pose(Rotation.from_mrp(state.sigma_BN).as_matrix(), np.array(state.r_BN_N))
