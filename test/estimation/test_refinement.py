import numpy as np
import pytest

from checks import assert_pose_near
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.pose_network import Hypothesis, Score
from satpose_ros.estimation.refinement import Refiner
from satpose_ros.estimation.results import Frame

SIGMAS = np.array([0.01, 0.01, 0.1, 0.03, 0.03, 0.02])


@pytest.fixture
def refine(bundle, camera):
    def fit(image, pose, measured=True):
        rough = Hypothesis(pose, np.diag(SIGMAS**2), Score(0.9, 1), measured=measured)
        return Refiner(bundle, Config()).fit(Frame(image, camera), rough)

    return fit


@pytest.mark.parametrize("index", range(4))
def test_a_pose_three_degrees_off_is_pulled_onto_the_edges(refine, frames, index):
    image, truth = frames[index]
    signs = np.random.default_rng(index).choice([-1, 1], 6)
    assert_pose_near(refine(image, truth.moved(signs * SIGMAS)).pose, truth, degrees=0.5, percent=0.5)


def test_without_edges_the_rough_pose_and_its_uncertainty_remain(refine, frames):
    image, truth = frames[0]
    fit = refine(0 * image, truth)
    assert (fit.support, fit.log_odds) == pytest.approx((0, 0), abs=1e-6)
    assert (np.sqrt(np.diag(fit.from_image)) >= SIGMAS).all()


def test_a_pose_that_was_not_measured_lends_the_fit_no_certainty(refine, frames):
    image, truth = frames[0]
    assert (np.sqrt(np.diag(refine(0 * image, truth, measured=False).from_image)) >= 30 * SIGMAS).all()


def test_a_target_out_of_the_frame_has_no_fit(refine, frames):
    image, truth = frames[0]
    assert refine(image, truth.moved(np.array([9.0, 0, 0, 0, 0, 0]))) is None
