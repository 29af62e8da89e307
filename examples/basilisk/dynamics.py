"""Two spacecraft in low orbit, flown by Basilisk. The chaser's frame has an optical frame's axes."""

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

START_M = 1000.0
# The port faces the arriving chaser to within the first. The target spins about it, and nutates.
_MAX_TILT_RAD, _SPIN_RAD_S = np.radians(25), np.radians([0.03, 0.05, 0.3])


class Dynamics:
    """The chaser starts `START_M` behind the target in the same orbit, and looks at it."""

    def __init__(self, centre_of_mass: np.ndarray, rng: np.random.Generator) -> None:
        self._centre = centre_of_mass
        self._world = SimulationBaseClass.SimBaseClass()
        self._world.CreateNewProcess("dynamics").addTask(
            self._world.CreateNewTask("step", macros.sec2nano(STEP_S))
        )
        self._earth = gravityEffector.GravBodyData()
        self._earth.planetName, self._earth.mu, self._earth.isCentralBody = "earth", _EARTH_MU, True

        place, speed = np.array([_ORBIT_M, 0, 0]), np.array([0, ORBIT_RATE * _ORBIT_M, 0])
        behind, facing = Rotation.from_rotvec([0, 0, -START_M / _ORBIT_M]), turn_z_toward(speed)
        tilt = Rotation.from_euler("zxz", rng.uniform(0, [2 * np.pi, _MAX_TILT_RAD, 2 * np.pi])).as_matrix()
        self._target = self._spacecraft(40, [3.0, 3.3, 4.5], place, speed, facing @ tilt, _SPIN_RAD_S)
        place, speed = behind.apply([place, speed])
        self._chaser = self._spacecraft(
            CHASER_KG, [CHASER_INERTIA] * 3, place, speed, facing, ORBIT_RATE * facing[2]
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
    def chaser_from_target(self) -> Pose:
        return _pose(self._chaser).inverse() @ _pose(self._target) @ Pose(np.eye(3), -self._centre)

    @property
    def velocity(self) -> np.ndarray:
        """The target's inertial velocity less the chaser's, along the chaser's axes."""
        chaser, target = (one.scStateOutMsg.read().v_BN_N for one in (self._chaser, self._target))
        return np.subtract(target, chaser) @ self.inertial_from_chaser

    @property
    def twist(self) -> np.ndarray:
        """`chaser_from_target`'s rate of change along the target's axes: linear, then angular."""
        pose = self.chaser_from_target
        drift = self.velocity - np.cross(self.turn_rate, pose.apply(self._centre))
        angular = self._target.scStateOutMsg.read().omega_BN_B - self.turn_rate @ pose.rotation
        return np.append(drift @ pose.rotation - np.cross(angular, self._centre), angular)

    @property
    def orbit_from_chaser(self) -> np.ndarray:
        """What a star tracker and the chaser's own orbit give."""
        state = self._chaser.scStateOutMsg.read()
        radial, normal = unit(np.array(state.r_BN_N)), unit(np.cross(state.r_BN_N, state.v_BN_N))
        return np.array([radial, np.cross(normal, radial), normal]) @ _pose(self._chaser).rotation

    @property
    def inertial_from_chaser(self) -> np.ndarray:
        return _pose(self._chaser).rotation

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
