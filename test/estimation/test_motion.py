import numpy as np
import pytest

from satpose_ros import Pose
from satpose_ros.estimation.config import TrackConfig
from satpose_ros.estimation.motion import Motion
from satpose_ros.geometry.kernel_math import solve_positive
from satpose_ros.geometry.pose import random_rotation


@pytest.mark.parametrize("seed", range(3))
def test_the_forecast_errs_less_than_the_poses_along_a_weak_direction(seed):
    rng, sigmas = np.random.default_rng(seed), np.array([1e-3, 1e-3, 0.02, 0.04, 1e-3, 1e-3])
    start, rates, errors = Pose(random_rotation(rng), np.array([0, 0, 5.0])), rng.normal(0, 0.1, 6), []
    motion = Motion(0, start, np.diag(sigmas**2), 1.0, TrackConfig())
    for time_s in np.arange(1, 80) / 4:
        truth = start.moved(time_s * rates)
        errors.append(motion.at(time_s).step_to(truth))
        motion.update(time_s, truth.moved(rng.normal(0, sigmas)), np.diag(sigmas**2))
    # A line through the last two poses would err by √5 σ.
    assert np.sqrt(np.mean(np.square(errors[20:]), axis=0))[3] < sigmas[3]
    assert motion.rates[3:] == pytest.approx(rates[3:], abs=0.03)


@pytest.mark.parametrize("size", [0, 1, 6, 70])
def test_choleskys_solve_agrees_with_lapacks(size):
    rng = np.random.default_rng(size)
    root, rows = rng.normal(size=(size, size + 3)), rng.normal(size=(4, size))
    assert solve_positive(root @ root.T, rows) == pytest.approx(np.linalg.solve(root @ root.T, rows.T).T)
    assert not solve_positive(-root @ root.T, rows).any()
