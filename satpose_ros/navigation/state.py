"""The filter's state, for a batch of models at once.

The chaser's frame has the output frame's axes and its origin at the IMU. Attitude errors are small
rotations along those axes, applied on the left.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

# Of the target's centre of mass, in the chaser's frame. The velocity is inertial, relative to the IMU.
POSITION, VELOCITY = slice(0, 3), slice(3, 6)
ATTITUDE = slice(6, 9)
# These three are along the target's own axes. The angular velocity is inertial.
ANGULAR_VELOCITY, CENTRE_OF_MASS, INERTIA = slice(9, 12), slice(12, 15), slice(15, 20)
GYRO_BIAS, ACCELEROMETER_BIAS = slice(20, 23), slice(23, 26)
ORBIT_ATTITUDE = slice(26, 29)
# Each source of measurements appends `BIASES` states of unit variance, for its persistent error.
CORE, BIASES = 29, 7

_EYE = np.eye(3)
_LEVI_CIVITA = np.cross(_EYE, _EYE[:, None]).reshape(3, 9)


@dataclass(frozen=True, eq=False)
class State:
    """M models of N error states each.

    `values` (M, N) holds all but the two attitudes, whose places in it are unused.
    `attitude` (M, 3, 3) is chaser_from_target, and `orbit_attitude` is chaser_from_orbit.
    `sensitivity` (M, N, BIASES) is the estimate's error for each consider parameter, at one sigma.
    """

    values: np.ndarray
    attitude: np.ndarray
    orbit_attitude: np.ndarray
    covariance: np.ndarray
    sensitivity: np.ndarray

    def moved(self, step: np.ndarray) -> State:
        turn, orbit_turn = rotvec_to_matrix(np.stack([step[:, ATTITUDE], step[:, ORBIT_ATTITUDE]]))
        return replace(
            self,
            values=self.values + step,
            attitude=turn @ self.attitude,
            orbit_attitude=orbit_turn @ self.orbit_attitude,
        )

    def transformed(self, jacobian: np.ndarray, noise: np.ndarray | float) -> State:
        """With the errors carried through a linear map (M, N, N). The mean is the caller's to set."""
        covariance = jacobian @ self.covariance @ transposed(jacobian) + noise
        return replace(self, covariance=covariance, sensitivity=jacobian @ self.sensitivity)

    def mixed(self, weights: np.ndarray) -> State:
        """K Gaussians with the moments of the mixtures whose weights (K, M) are given."""
        origin, (count, size) = weights.sum(axis=0).argmax(), self.values.shape
        steps = self.values - self.values[origin]
        steps[:, ATTITUDE], steps[:, ORBIT_ATTITUDE] = matrix_to_rotvec(
            np.stack([one @ one[origin].T for one in (self.attitude, self.orbit_attitude)])
        )
        means = weights @ steps
        spread = steps - means[:, None]
        within = (weights @ self.covariance.reshape(count, -1)).reshape(-1, size, size)
        return State(
            self.values[origin],
            self.attitude[origin],
            self.orbit_attitude[origin],
            within + transposed(weights[..., None] * spread) @ spread,
            (weights @ self.sensitivity.reshape(count, -1)).reshape(-1, size, BIASES),
        ).moved(means)

    def with_biases(self) -> State:
        """With the bias states of one more source."""
        none, more = (0, 0), (0, BIASES)
        covariance = np.pad(self.covariance, (none, more, more))
        covariance[:, -BIASES:, -BIASES:] = np.eye(BIASES)
        return replace(
            self,
            values=np.pad(self.values, (none, more)),
            covariance=covariance,
            sensitivity=np.pad(self.sensitivity, (none, more, none)),
        )

    def identity(self) -> np.ndarray:
        """A Jacobian (M, N, N) to fill in."""
        count, size = self.values.shape
        return np.tile(np.eye(size), (count, 1, 1))


def skew(vectors: np.ndarray) -> np.ndarray:
    """The matrices (..., 3, 3) of the cross product by vectors (..., 3)."""
    return (vectors @ _LEVI_CIVITA).reshape(*vectors.shape, 3)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def rotvec_to_matrix(rotvecs: np.ndarray) -> np.ndarray:
    """Rodrigues's formula. On batches this small, SciPy's checks cost more than the arithmetic."""
    angles, cross = np.sqrt(np.square(rotvecs).sum(axis=-1))[..., None, None] + 1e-30, skew(rotvecs)
    return _EYE + np.sin(angles) / angles * cross + 2 * np.square(np.sin(angles / 2) / angles) * cross @ cross


def matrix_to_rotvec(matrices: np.ndarray) -> np.ndarray:
    cosines = (np.einsum("...ii", matrices)[..., None] - 1) / 2
    if cosines.min() < -0.99:
        return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec().reshape(matrices.shape[:-1])
    axes = matrices.reshape(*matrices.shape[:-2], 9) @ _LEVI_CIVITA.T / 2
    sines = np.sqrt(np.square(axes).sum(axis=-1, keepdims=True)) + 1e-30
    return axes * np.arctan2(sines, cosines) / sines
