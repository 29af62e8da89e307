from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import Pose
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.pose_network import Hypothesis, Score
from satpose_ros.estimation.refinement import Refiner
from satpose_ros.estimation.results import Frame
from satpose_ros.estimation.twins import Twins, shared_samples


def test_tangos_twin_shares_its_panel_and_not_its_third_antenna(bundle):
    points, shared = bundle.edges.points, shared_samples(bundle.edges, bundle.symmetry.near[0], 0.01)
    cells = (np.abs(points[:, 2] - 0.3215) < 0.002) & (np.abs(points[:, :2]) < 0.3).all(axis=1)
    antenna = points[:, 1] < -0.5
    assert shared[cells].mean() > 0.9
    assert antenna.any()
    assert not shared[antenna].any()
    assert shared_samples(bundle.edges, Pose.identity(), 0.01).all()


@pytest.mark.parametrize("index", range(4))
def test_the_edges_that_differ_overrule_a_twins_lead_and_leave_other_fits_alone(
    bundle, frames, camera, index
):
    (image, truth), config = frames[index], Config()
    frame, refiner = Frame(image, camera), Refiner(bundle, config)
    covariance = np.diag(np.square([0.01, 0.01, 0.1, 0.03, 0.03, 0.03]))
    poses = truth, truth @ bundle.symmetry.near[0], truth.moved(np.array([0, 0, 0, 1.0, 0, 0]))
    fits = [
        replace(refiner.fit(frame, Hypothesis(pose, covariance, Score(0.9, 1)), pose), log_odds=log_odds)
        for pose, log_odds in zip(poses, (28, 30, 5), strict=True)
    ]
    right, twin, other = Twins(bundle, refiner, config.refinement).compared(frame, fits)
    assert (right.log_odds, other.log_odds) == pytest.approx((30, 5))
    assert twin.log_odds < 25
