"""Errors that no image reveals."""

from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import Estimator, Pose
from satpose_ros.geometry.covariance import REGION_95, squared_distance


def holds(estimate, truth):
    return squared_distance(estimate.pose.step_to(truth), estimate.covariance) < REGION_95


@pytest.fixture(scope="module")
def exact(bundle):
    return Estimator(bundle, "cpu", focal_sigma=0, scale_sigma=0)


def test_a_spacecraft_3_percent_larger_than_its_mesh_stays_inside_the_region(
    estimator, exact, frames, camera
):
    larger = [(image, Pose(truth.rotation, 1.03 * truth.position)) for image, truth in frames]
    assert all(holds(estimator.estimate(image, camera), truth) for image, truth in larger)
    assert sum(holds(exact.estimate(image, camera), truth) for image, truth in larger) <= 1


def test_the_focal_term_is_the_error_that_a_wrong_focal_length_causes(bundle, exact, frames, camera):
    image, longer = (
        frames[0][0],
        replace(camera, matrix=camera.matrix * [[1.02, 1, 1], [1, 1.02, 1], [1, 1, 1]]),
    )
    right, wrong = exact.estimate(image, camera), exact.estimate(image, longer)
    allowing = Estimator(bundle, "cpu", focal_sigma=0.02, scale_sigma=0).estimate(image, camera)
    added = allowing.persistent_covariance - right.persistent_covariance
    assert added == pytest.approx(allowing.covariance - right.covariance, abs=1e-9)
    assert np.sqrt(added[2, 2]) == pytest.approx(abs(right.pose.step_to(wrong.pose)[2]), rel=0.15)
    assert not holds(wrong, right.pose)
    assert holds(replace(wrong, covariance=allowing.covariance), right.pose)
