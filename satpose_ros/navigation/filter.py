"""An interacting multiple model (IMM) bank of multiplicative extended Kalman filters.

The models differ only in process noise. So the bank coasts precisely behind a target that is free of forces
and torques, and still follows one that thrusts, or that a robot arm carries.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from satpose_ros.geometry.covariance import squared_distance
from satpose_ros.geometry.pose import Pose, turn_z_toward, unit
from satpose_ros.navigation import dynamics
from satpose_ros.navigation.imu import Increment
from satpose_ros.navigation.measurements import BearingMeasurement, PoseMeasurement
from satpose_ros.navigation.persistent_error import ErrorModel, Source, along_sight, by_bias, error_model
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.state import (
    ACCELEROMETER_BIAS,
    ANGULAR_VELOCITY,
    ATTITUDE,
    BIASES,
    CENTRE_OF_MASS,
    CORE,
    GYRO_BIAS,
    INERTIA,
    ORBIT_ATTITUDE,
    POSITION,
    VELOCITY,
    State,
    matrix_to_rotvec,
    skew,
    times,
    transposed,
)

_MODELS = len(dynamics.NOISE_STEPS)
_EVEN = np.full(_MODELS, 1 / _MODELS)
# How often the motion is expected to change to a neighbouring model, and how much rarer each further step is.
_SWITCHES_PER_S, _RARER = 0.003, 0.02
_STEPS_APART = cdist(dynamics.NOISE_STEPS, dynamics.NOISE_STEPS, "cityblock")
_SWITCHING = _SWITCHES_PER_S * _RARER ** (_STEPS_APART - 1) * (_STEPS_APART > 0)
_SWITCHING -= np.diag(_SWITCHING.sum(axis=0))
# Innovations are scored by Student's t, so that one poor pose is not taken for a manoeuvre.
_DEGREES_OF_FREEDOM = 12
# Before a second pose: the sigmas of the velocity over the range, and of the angular velocity.
_FIRST_SPEED_PER_S, FIRST_RATE_RAD_S = 0.3, 0.5
_TRANSLATION, _BODY = slice(POSITION.start, VELOCITY.stop), slice(ATTITUDE.start, INERTIA.stop)


@dataclass(frozen=True, eq=False)
class Update:
    """A filter after a measurement, and that measurement's squared Mahalanobis distances from the prediction.

    `least` is under the model that it fits best, and `likely` under the one that was the most probable.
    `alone` counts only the measurement's own covariance, so a vague prediction does not shorten it.
    """

    filter: Filter
    least: float
    likely: float
    alone: float


@dataclass(frozen=True, eq=False)
class Filter:
    """Immutable: each step gives a new one. `increment` is the last step's, or None with no gyro.

    Until it `knows_attitude` the target is a point at its middle, and the states of its body mean nothing.
    """

    settings: FilterSettings
    time_s: float
    state: State
    probabilities: np.ndarray
    mixed_s: float
    increment: Increment | None = None
    knows_orbit: bool = False
    knows_attitude: bool = False
    sources: Mapping[tuple[str, type], Source] = field(default_factory=dict)

    @staticmethod
    def first(
        settings: FilterSettings, measured: PoseMeasurement, mounting: Pose, middle: np.ndarray, size_m: float
    ) -> Filter:
        """From one pose. `mounting` is chaser_from_camera, and `middle` is in the target's frame."""
        pose, reach_m = mounting @ measured.pose, measured.pose.range_m + size_m
        vague = np.diag(np.repeat([3 * reach_m, _FIRST_SPEED_PER_S * reach_m], 3) ** 2)
        point = Filter.of_point(settings, measured.time_s, pose.apply(middle), np.zeros(3), vague, middle)
        return point.with_body(pose.rotation, size_m).with_pose(measured, mounting).filter

    @staticmethod
    def of_point(
        settings: FilterSettings,
        time_s: float,
        position: np.ndarray,
        velocity: np.ndarray,
        covariance: np.ndarray,
        middle: np.ndarray,
    ) -> Filter:
        """From the position of the target's `middle` in the chaser's frame, and its velocity."""
        values, sigmas = np.zeros((2, CORE))
        values[POSITION], values[VELOCITY], values[CENTRE_OF_MASS] = position, velocity, middle
        sigmas[GYRO_BIAS] = settings.gyro_bias_sigma
        sigmas[ACCELEROMETER_BIAS] = settings.accelerometer_bias_sigma
        whole = np.diag(sigmas**2)
        whole[_TRANSLATION, _TRANSLATION] = covariance
        one = values, np.eye(3), np.eye(3), whole, np.zeros((CORE, BIASES))
        return Filter(settings, time_s, State(*(np.stack([part] * _MODELS) for part in one)), _EVEN, time_s)

    def with_body(self, attitude: np.ndarray, size_m: float) -> Filter:
        """The point becomes a body, of which nothing is known but that it has about this attitude."""
        settings, state = self.settings, self.state
        forget, spread, values = state.identity(), np.zeros_like(state.covariance[0]), state.values.copy()
        forget[:, _BODY], values[:, ANGULAR_VELOCITY], values[:, INERTIA] = 0, 0, 0
        values[:, CENTRE_OF_MASS] += settings.centre_of_mass_offset
        values[:, POSITION] += attitude @ settings.centre_of_mass_offset
        sigmas = [np.pi, FIRST_RATE_RAD_S, settings.centre_of_mass_sigma * size_m, dynamics.INERTIA_SIGMA]
        spread[_BODY, _BODY] = np.diag(np.repeat(sigmas, [3, 3, 3, 5]))
        # What was known is the middle's position, wherever the centre of mass may be.
        spread[POSITION] = attitude @ spread[CENTRE_OF_MASS]
        state = state.transformed(forget, spread @ spread.T)
        state = replace(state, values=values, attitude=np.stack([attitude] * _MODELS))
        return replace(self, state=state, knows_attitude=True)

    @property
    def pose(self) -> Pose:
        """chaser_from_target, by the most probable model."""
        best = self.probabilities.argmax()
        values, attitude = self.state.values[best], self.state.attitude[best]
        return Pose(attitude, values[POSITION] - attitude @ values[CENTRE_OF_MASS])

    def predicted(self, time_s: float, increment: Increment | None) -> Filter:
        """One step, which must be short beside the target's period of rotation."""
        start, dt = self, time_s - self.time_s
        if bool(increment) != bool(self.increment):
            # The gyro has come or gone, and with it the difference between relative and inertial rates.
            gyro, sign = (increment, 1) if increment else (self.increment, -1)
            assert gyro is not None
            state = dynamics.with_frame_rate_added(self.state, sign * gyro.rate, -sign, gyro.rate_covariance)
            start = replace(self, state=state, probabilities=_EVEN, knows_orbit=False)
        orbit_rate = self.settings.orbit_rate if start.knows_orbit else 0.0
        state = dynamics.propagated(start.state, dt, increment, orbit_rate, self.settings)
        return replace(start, time_s=time_s, state=state, increment=increment)

    def with_pose(self, measured: PoseMeasurement, mounting: Pose) -> Update:
        key = measured.frame_id, PoseMeasurement
        prior, errors = self._with_source(
            key, mounting, measured.pose, measured.covariance, measured.persistent_covariance
        )
        position, jacobian = point_and_jacobian(prior.state, np.zeros(3))
        pose, to_camera = mounting @ measured.pose, np.kron(np.eye(2), mounting.rotation.T)
        turn = matrix_to_rotvec(pose.rotation @ transposed(prior.state.attitude))
        residual = np.hstack([pose.position - position, turn]) @ to_camera.T
        return prior._with_residual(
            key, mounting, residual, to_camera @ jacobian, errors, measured.covariance
        )

    def with_bearing(self, measured: BearingMeasurement, mounting: Pose, middle: np.ndarray) -> Update:
        """`middle` is the point of the target that the bearing is toward."""
        seen = mounting.inverse() @ self.pose @ Pose(np.eye(3), middle)
        if measured.bearing @ seen.position <= 0:
            return Update(self, np.inf, np.inf, np.inf)
        # The measurement is two angles across the predicted line of sight.
        across = turn_z_toward(seen.position).T[:2]
        covariance = np.zeros((6, 6))
        covariance[:3, :3] = (measured.sigma_rad * seen.range_m) ** 2 * across.T @ across
        key = measured.frame_id, BearingMeasurement
        prior, errors = self._with_source(key, mounting, seen, covariance, None)
        to_angles = np.pad(across / seen.range_m, ((0, 0), (0, 3)))
        errors = ErrorModel(
            to_angles @ errors.by_bias, to_angles @ errors.by_consider, to_angles @ errors.white @ to_angles.T
        )
        position, jacobian = point_and_jacobian(prior.state, middle)
        toward = mounting.inverse().apply(position)
        directions, ranges_m = unit(toward), np.linalg.norm(toward, axis=1)
        by_position = (np.eye(3) - directions[:, :, None] * directions[:, None]) / ranges_m[:, None, None]
        residual = (measured.bearing - directions) @ across.T
        jacobian = across @ by_position @ mounting.rotation.T @ jacobian[:, :3]
        update = prior._with_residual(
            key, mounting, residual, jacobian, errors, measured.sigma_rad**2 * np.eye(2)
        )
        state = _as_angles_and_range(prior.state, update.filter.state)
        return replace(update, filter=replace(update.filter, state=state))

    def widened_across(self) -> Filter:
        """With twice the sigmas of the position and the velocity across the line of sight."""
        across, sight = np.zeros_like(self.state.covariance), unit(self.state.values[:, POSITION])
        for block in (POSITION, VELOCITY):
            across[:, block, block] = np.eye(3) - sight[:, :, None] * sight[:, None]
        noise = 3 * across @ self.state.covariance @ across
        return replace(self, state=replace(self.state, covariance=self.state.covariance + noise))

    def with_orbit_attitude(self, chaser_from_orbit: np.ndarray) -> Filter:
        """One that disagrees with the gyro starts the orbit's attitude afresh, and moves nothing else."""
        state, noise = self.state, self.settings.attitude_sigma_rad**2 * np.eye(3)
        if self.knows_orbit:
            residual = matrix_to_rotvec(chaser_from_orbit @ transposed(state.orbit_attitude))
            jacobian = state.identity()[:, ORBIT_ATTITUDE]
            updated, distances, _ = _kalman_update(state, residual, jacobian, noise, np.zeros((3, BIASES)))
            if distances.min() <= self.settings.gate:
                return replace(self, state=updated)
        forget, fresh = state.identity(), np.zeros_like(state.covariance)
        forget[:, ORBIT_ATTITUDE], fresh[:, ORBIT_ATTITUDE, ORBIT_ATTITUDE] = 0, noise
        state = replace(
            state.transformed(forget, fresh), orbit_attitude=np.stack([chaser_from_orbit] * _MODELS)
        )
        return replace(self, state=state, knows_orbit=True)

    def _viewpoint(self, mounting: Pose) -> np.ndarray:
        return self.pose.inverse().apply(mounting.position)

    def _with_source(
        self,
        key: tuple[str, type],
        mounting: Pose,
        pose: Pose,
        covariance: np.ndarray,
        stated: np.ndarray | None,
    ) -> tuple[Filter, ErrorModel]:
        """The filter with this source's bias states renewed for the change of view, and the error's model.

        Where the persistent covariance is not `stated`, a share persists and the rest is white.
        """
        persistent = self.settings.persistent_share * covariance if stated is None else stated
        covariance, persistent = (along_sight(pose, one) for one in (covariance, persistent))
        state, viewpoint, runs = self.state, self._viewpoint(mounting), (1.0, 1.0)
        if source := self.sources.get(key):
            runs = runs if stated is None else source.runs(self.time_s, viewpoint)
            correlation = source.correlation(viewpoint, np.radians(self.settings.persistence_deg))
            known, mean = source.means_with(persistent, correlation)
            # A better idea of the error's size says nothing of its value: pose plus bias must stay as it is.
            change = by_bias(pose, known) - by_bias(pose, source.mean_covariance)
            shift, turn = mounting.rotation @ change.reshape(2, 3, BIASES)
            arm = (mounting @ pose).position - state.values[:, POSITION]
            jacobian, noise = state.identity(), np.zeros_like(state.covariance[0])
            jacobian[:, POSITION, source.biases] = -shift - skew(arm) @ turn
            jacobian[:, ATTITUDE, source.biases] = -turn
            jacobian[:, source.biases] *= correlation
            noise[source.biases, source.biases] = (1 - correlation**2) * np.eye(BIASES)
            state = state.transformed(jacobian, noise).moved(times(jacobian, state.values) - state.values)
            source = Source(source.biases, self.time_s, viewpoint, mean, source.count + 1)
        else:
            size = state.values.shape[1]
            state, source = (
                state.with_biases(),
                Source(slice(size, size + BIASES), self.time_s, viewpoint, persistent),
            )
        errors = error_model(pose, covariance, persistent, source.mean_covariance, runs)
        return replace(self, state=state, sources={**self.sources, key: source}), errors

    def _with_residual(
        self,
        key: tuple[str, type],
        mounting: Pose,
        residual: np.ndarray,
        jacobian: np.ndarray,
        errors: ErrorModel,
        covariance: np.ndarray,
    ) -> Update:
        source, best = self.sources[key], self.probabilities.argmax()
        jacobian[:, :, source.biases] = errors.by_bias
        innovation = residual - self.state.values[:, source.biases] @ errors.by_bias.T
        state, distances, log_likelihoods = _kalman_update(
            self.state, innovation, jacobian, errors.white, errors.by_consider
        )
        probabilities = softmax(np.log(self.probabilities) + log_likelihoods)
        # Mixing for the next interval, which is taken to be as long as the last.
        joint = (np.eye(_MODELS) + np.clip(self.time_s - self.mixed_s, 1e-3, 1) * _SWITCHING) * probabilities
        probabilities = joint.sum(axis=1)
        state = dynamics.with_possible_inertia(state.mixed(joint / probabilities[:, None]))
        after = replace(self, state=state, probabilities=probabilities, mixed_s=self.time_s)
        # A correction is no change of view.
        after = replace(
            after, sources={**self.sources, key: replace(source, viewpoint=after._viewpoint(mounting))}
        )
        return Update(after, distances.min(), distances[best], squared_distance(innovation[best], covariance))


def point_and_jacobian(state: State, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point of the target in the chaser's frame (M, 3), and the Jacobian (M, 6, N) of a pose there."""
    arm = times(state.attitude, point - state.values[:, CENTRE_OF_MASS])
    jacobian = np.zeros((len(arm), 6, state.values.shape[1]))
    jacobian[:, :3, POSITION] = jacobian[:, 3:, ATTITUDE] = np.eye(3)
    jacobian[:, :3, ATTITUDE], jacobian[:, :3, CENTRE_OF_MASS] = -skew(arm), -state.attitude
    return state.values[:, POSITION] + arm, jacobian


def _as_angles_and_range(before: State, after: State) -> State:
    """A bearing's update, redone along the arc and the radius. It matters while the range is vague.

    A bearing cannot tell a motion from the same one scaled up, so that error must follow the estimate.
    Otherwise the covariance's long axis stays on the old line of sight, and the next bearing seems to
    measure the range.
    """
    position, values, jacobian = before.values[:, POSITION], after.values.copy(), after.identity()
    by_position = position / np.square(position).sum(axis=1, keepdims=True)
    scale = (by_position * values[:, POSITION]).sum(axis=1, keepdims=True)
    across = values[:, POSITION] - scale * position
    values[:, POSITION] = scale * np.linalg.norm(position, axis=1, keepdims=True) * unit(position + across)
    step = (values - before.values)[:, _TRANSLATION]
    jacobian[:, _TRANSLATION, POSITION] += step[:, :, None] * by_position[:, None]
    return replace(after.transformed(jacobian, 0), values=values)


def _kalman_update(
    state: State, innovation: np.ndarray, jacobian: np.ndarray, noise: np.ndarray, by_consider: np.ndarray
) -> tuple[State, np.ndarray, np.ndarray]:
    """In Joseph's form. Also each model's squared Mahalanobis distance and log likelihood."""
    cross = state.covariance @ transposed(jacobian)
    spread = jacobian @ cross + noise
    information = np.linalg.inv(spread)
    gain = cross @ information
    state = state.transformed(state.identity() - gain @ jacobian, gain @ noise @ transposed(gain))
    state = replace(state, sensitivity=state.sensitivity + gain @ by_consider).moved(times(gain, innovation))
    distances = (innovation * times(information, innovation)).sum(axis=1)
    surprise = (_DEGREES_OF_FREEDOM + len(noise)) * np.log1p(np.abs(distances) / _DEGREES_OF_FREEDOM)
    return state, distances, -(surprise + np.linalg.slogdet(spread)[1]) / 2
