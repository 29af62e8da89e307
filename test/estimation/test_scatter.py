"""A track's covariance covers the poses that its weak fits waver between."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from satpose_ros import Estimator, Pose
from satpose_ros.estimation import examination
from satpose_ros.estimation.config import Config, MirrorConfig, ScatterConfig
from satpose_ros.estimation.pose_network import Hypothesis, Score
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.scatter import with_scatter
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.geometry.symmetry import CONTINUOUS, Symmetry, SymmetryAxis

HERE, NONE, SHARP = Pose(np.eye(3), np.array([0, 0, 2.0])), np.zeros(6), 1e-8 * np.eye(6)
STEADY = Forecast(HERE, SHARP, NONE, 0.1, None, 20, False, False, False, NONE)
WEAK = Fit(HERE, Hypothesis(HERE, SHARP, Score(1, 1)), SHARP, SHARP, Score(1, 1), 20, 0.05, 1, 0, 0, 0)


def turned(angle_deg):
    return HERE.moved(np.radians([0, 0, 0, angle_deg, 0, 0]))


def sigmas_deg(best=WEAK, others=(), forecast=STEADY, symmetry=()):
    fit = with_scatter(best, list(others), forecast, Symmetry(list(symmetry)), ScatterConfig())
    return np.degrees(np.sqrt(fit.from_view.diagonal()[3:]))


def test_a_rival_widens_the_fit_about_the_axis_that_they_differ_by_and_less_if_it_fits_worse():
    near, poor = (replace(WEAK, pose=turned(8), log_odds=odds) for odds in (20, -20))
    assert sigmas_deg(others=[near])[0] > 2 > 0.5 > sigmas_deg(others=[poor])[0]
    assert sigmas_deg(others=[near])[1:].max() < 0.01


def test_a_jump_widens_a_weak_fit_and_not_a_clear_one():
    jumped = replace(STEADY, pose=turned(8))
    assert sigmas_deg(forecast=jumped)[0] > 3
    assert sigmas_deg(replace(WEAK, quality=0.6), forecast=jumped)[0] < 0.3


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"others": [replace(WEAK, pose=turned(180))]},
        {"forecast": replace(STEADY, pose=turned(8), rates=None)},
        {
            "forecast": replace(STEADY, pose=turned(20)),
            "symmetry": [SymmetryAxis((1, 0, 0), (0, 0, 0), CONTINUOUS, "exact")],
        },
    ],
    ids=["steady", "flip", "unknown rates", "spin of a drum"],
)
def test_what_is_no_scatter(case):
    assert sigmas_deg(**case).max() < 0.5


def test_the_track_remembers_a_jump_and_then_forgets_it(bundle, frames, camera):
    config = Config(mirror=MirrorConfig(max_views=0), scatter=ScatterConfig(weak_quality=9, memory_s=1))
    estimator = Estimator(bundle, "cpu", config=config, allow_repeats=True)
    image, sigmas = frames[0][0], []
    for index in range(30):
        result = estimator.estimate(np.roll(image, 12 * (index >= 4), axis=1), camera, 0.2 * index)
        sigmas.append(result.bearing_sigma_rad)
    assert min(sigmas[4:7]) > 1.5 * max(sigmas[3], sigmas[-1])


def test_a_clear_track_follows_a_manoeuvre_whatever_its_scatter(bundle, frames, camera, monkeypatch):
    wide = np.radians([0, 0, 0, 0, 0, 1.0])
    monkeypatch.setattr(examination, "with_scatter", lambda best, *_: replace(best, scatter=wide))
    estimator = Estimator(bundle, "cpu", config=Config(mirror=MirrorConfig(max_views=0)))
    image, checked = frames[0][0], []
    for index in range(60):
        # It rolls at 15°/s for a second, and then back.
        turn = cv2.getRotationMatrix2D(camera.matrix[:2, 2], 0.5 * abs(index - 30), 1)
        estimator.estimate(cv2.warpAffine(image, turn, image.shape[::-1]), camera, index / 30)
        checked.append(estimator.trace.rough_pose is not None)
    assert sum(checked[30:]) < 10
