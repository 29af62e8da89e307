"""One step of relative motion: Clohessy-Wiltshire translation, and Euler's equations with no torque."""

from dataclasses import replace

import numpy as np

from satpose_ros.navigation.imu import Increment
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.navigation.state import (
    ACCELEROMETER_BIAS,
    ANGULAR_VELOCITY,
    ATTITUDE,
    GYRO_BIAS,
    INERTIA,
    ORBIT_ATTITUDE,
    POSITION,
    VELOCITY,
    State,
    rotvec_to_matrix,
    skew,
    times,
    transposed,
)

# Each model takes the settings' process noise down by some steps for force, and by some for torque.
NOISE_STEPS = np.indices((4, 4)).reshape(2, -1).T
_FORCE_LEVELS, _TORQUE_LEVELS = 8.0**-NOISE_STEPS.T
INERTIA_SIGMA = 0.3
# Under the greatest torque, what was learnt of the inertia fades over this time.
_INERTIA_MEMORY_S = 10.0
# An IMU's bias wanders by its whole sigma in this time.
_BIAS_WANDER_S = 1e6
# With no accelerometer, the chaser's unmeasured turns stand for its thrust on an arm of this length.
_THRUST_ARM_M = 1.0
# Of a tensor whose trace is 3: a thin rod's least moment, and a flat plate's greatest.
_MOMENTS = (0.05, 1.5)

# Only ratios of inertia show in the motion. The tensor is the identity plus a sum of these.
_BASIS = np.array(
    [
        np.diag([1, -1, 0]) / 2**0.5,
        np.diag([1, 1, -2]) / 6**0.5,
        *(np.abs(skew(np.eye(3))) / 2**0.5),
    ]
)


def inertia_tensor(values: np.ndarray) -> np.ndarray:
    return np.eye(3) + (values[..., INERTIA] @ _BASIS.reshape(5, 9)).reshape(*values.shape[:-1], 3, 3)


def with_possible_inertia(state: State) -> State:
    """A linear update can leave moments that no body has."""
    moments, axes = np.linalg.eigh(inertia_tensor(state.values))
    values = state.values.copy()
    tensor = (axes * moments.clip(*_MOMENTS)[:, None]) @ transposed(axes)
    values[:, INERTIA] = tensor.reshape(-1, 9) @ _BASIS.reshape(5, 9).T
    return replace(state, values=values)


def propagated(
    state: State, dt: float, increment: Increment | None, orbit_rate: float, settings: FilterSettings
) -> State:
    """With no `increment`, the chaser's frame is taken as inertial. With no `orbit_rate`, space is flat."""
    values, jacobian = state.values.copy(), state.identity()
    _translate(state, dt, increment, orbit_rate, values, jacobian)
    attitude = _tumble(state, dt, values, jacobian)
    orbit_attitude = state.orbit_attitude @ rotvec_to_matrix(np.array([0, 0, orbit_rate * dt]))
    noise = _process_noise(state, dt, increment, settings)
    if increment:
        unbiased = rotvec_to_matrix(values[:, GYRO_BIAS] * dt / 2)
        end_from_start = unbiased @ increment.rotation.T @ unbiased
        attitude, orbit_attitude = end_from_start @ attitude, end_from_start @ orbit_attitude
        # How each state errs when the chaser's turn does.
        by_turn = np.zeros((*values.shape, 3))
        for block in (POSITION, VELOCITY):
            values[:, block] = times(end_from_start, values[:, block])
            by_turn[:, block] = -skew(values[:, block])
        by_turn[:, ATTITUDE] = by_turn[:, ORBIT_ATTITUDE] = np.eye(3)
        for block in (POSITION, VELOCITY, ATTITUDE, ORBIT_ATTITUDE):
            jacobian[:, block] = end_from_start @ jacobian[:, block]
        jacobian[:, :, GYRO_BIAS] += dt * by_turn
        noise += increment.angle_variance * by_turn @ transposed(by_turn)
    moved = state.transformed(jacobian, noise)
    return replace(moved, values=values, attitude=attitude, orbit_attitude=orbit_attitude)


def with_frame_rate_added(
    state: State, rate: np.ndarray, bias_sign: int, rate_covariance: np.ndarray
) -> State:
    """The same relative motion, for a chaser that turns faster by `rate + bias_sign * gyro bias`."""
    values, jacobian, target_from_chaser = state.values.copy(), state.identity(), transposed(state.attitude)
    rate = rate + bias_sign * values[:, GYRO_BIAS]
    values[:, VELOCITY] += np.cross(rate, values[:, POSITION])
    values[:, ANGULAR_VELOCITY] += times(target_from_chaser, rate)
    jacobian[:, VELOCITY, POSITION] = skew(rate)
    jacobian[:, VELOCITY, GYRO_BIAS] = -bias_sign * skew(values[:, POSITION])
    jacobian[:, ANGULAR_VELOCITY, ATTITUDE] = target_from_chaser @ skew(rate)
    jacobian[:, ANGULAR_VELOCITY, GYRO_BIAS] = bias_sign * target_from_chaser
    by_rate = (jacobian - state.identity())[:, :, GYRO_BIAS]
    return replace(
        state.transformed(jacobian, by_rate @ rate_covariance @ transposed(by_rate)), values=values
    )


def _translate(
    state: State,
    dt: float,
    increment: Increment | None,
    orbit_rate: float,
    values: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Along axes that do not rotate, Clohessy-Wiltshire motion is just the tidal acceleration."""
    position, velocity = state.values[:, POSITION], state.values[:, VELOCITY]
    values[:, POSITION] += dt * velocity
    jacobian[:, POSITION, VELOCITY] = dt * np.eye(3)
    if orbit_rate:
        half, middle = orbit_rate * dt / 2, position + dt / 2 * velocity
        radial = state.orbit_attitude @ np.array([np.cos(half), np.sin(half), 0])
        gradient = orbit_rate**2 * (3 * radial[:, :, None] * radial[:, None] - np.eye(3))
        tide = times(gradient, middle)
        for block, gain in ((POSITION, dt**2 / 2), (VELOCITY, dt)):
            values[:, block] += gain * tide
            jacobian[:, block, POSITION] += gain * gradient
            jacobian[:, block, VELOCITY] += gain * dt / 2 * gradient
            jacobian[:, block, ORBIT_ATTITUDE] = gain * (gradient @ skew(middle) - skew(tide))
    if increment:
        mean_axes = increment.felt * (np.eye(3) + increment.rotation) / 2
        bias = state.values[:, ACCELEROMETER_BIAS] @ mean_axes.T
        for block, gain, felt in (
            (POSITION, dt**2 / 2, increment.position),
            (VELOCITY, dt, increment.velocity),
        ):
            values[:, block] += gain * bias - felt
            jacobian[:, block, ACCELEROMETER_BIAS] = gain * mean_axes


def _tumble(state: State, dt: float, values: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """The attitude after the step, along the chaser's axes before it."""
    inertia, start = inertia_tensor(state.values), state.values[:, ANGULAR_VELOCITY]
    inverse = np.linalg.inv(inertia)

    def euler(rate: np.ndarray) -> np.ndarray:
        return -times(inverse @ skew(rate) @ inertia, rate)

    k1 = euler(start)
    k2 = euler(start + dt / 2 * k1)
    k3 = euler(start + dt / 2 * k2)
    end = start + dt / 6 * (k1 + 2 * k2 + 2 * k3 + euler(start + dt * k3))
    middle = start + dt / 6 * (k1 + k2 + k3)
    coning = dt**2 / 12 * times(skew(start), end)
    half = rotvec_to_matrix((dt * middle + coning) / 2)
    halfway = state.attitude @ half

    by_rate = dt * inverse @ (skew(times(inertia, middle)) - skew(middle) @ inertia)
    of_rate, of_change = (transposed(times(_BASIS, one[:, None])) for one in (middle, k2))
    by_inertia = -dt * inverse @ (skew(middle) @ of_rate + of_change)
    mean_growth = np.eye(3) + by_rate / 2 + by_rate @ by_rate / 6
    kept = np.exp(-dt * _TORQUE_LEVELS**2 / _INERTIA_MEMORY_S)[:, None]
    values[:, ANGULAR_VELOCITY], values[:, INERTIA] = end, kept * values[:, INERTIA]
    jacobian[:, ANGULAR_VELOCITY, ANGULAR_VELOCITY] += mean_growth @ by_rate
    jacobian[:, ANGULAR_VELOCITY, INERTIA] = mean_growth @ by_inertia
    jacobian[:, ATTITUDE, ANGULAR_VELOCITY] = dt * halfway @ mean_growth
    jacobian[:, ATTITUDE, INERTIA] = dt / 2 * halfway @ by_inertia
    jacobian[:, INERTIA, INERTIA] *= kept[..., None]
    return halfway @ half


def _process_noise(
    state: State, dt: float, increment: Increment | None, settings: FilterSettings
) -> np.ndarray:
    unmeasured = settings.unmeasured_noise
    # A turn of the chaser that nobody measured swings the target across the view on a long arm.
    range_m = np.linalg.norm(state.values[:, POSITION], axis=1)
    arm_m = (1 - increment.felt) * _THRUST_ARM_M if increment else np.maximum(range_m, _THRUST_ARM_M)
    force = _FORCE_LEVELS * np.hypot(settings.acceleration_noise, unmeasured * arm_m)
    torque = _TORQUE_LEVELS * np.hypot(settings.spin_noise, 0 if increment else unmeasured)
    noise = np.zeros_like(state.covariance)
    for value, rate, density, axes in (
        (POSITION, VELOCITY, force, np.eye(3)),
        (ATTITUDE, ANGULAR_VELOCITY, torque, state.attitude),
    ):
        power = density[:, None, None] ** 2
        noise[:, value, value], noise[:, rate, rate] = power * dt**3 / 3 * np.eye(3), power * dt * np.eye(3)
        noise[:, value, rate] = power * dt**2 / 2 * axes
        noise[:, rate, value] = transposed(noise[:, value, rate])
    faded = -np.expm1(-2 * dt * _TORQUE_LEVELS**2 / _INERTIA_MEMORY_S)
    noise[:, INERTIA, INERTIA] = INERTIA_SIGMA**2 * faded[:, None, None] * np.eye(5)
    for block, sigma in (
        (GYRO_BIAS, settings.gyro_bias_sigma),
        (ACCELEROMETER_BIAS, settings.accelerometer_bias_sigma),
    ):
        noise[:, block, block] = sigma**2 * dt / _BIAS_WANDER_S * np.eye(3)
    return noise
