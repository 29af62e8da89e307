import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from satpose_ros import Estimate, Pose
from satpose_ros.evaluation.bias import bias_figures
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.evaluation.tables import bias_rows
from satpose_ros.geometry.pose import random_rotation


def test_each_markers_misplacement_is_told_from_the_other_and_from_the_scatter():
    rng, outcomes = np.random.default_rng(0), []
    of_camera, of_target = np.array([0.01, 0, -0.02, 0, 0.01, 0]), np.array([0, 0.03, 0, 0.005, 0, 0])
    for _ in range(400):
        truth = Pose(random_rotation(rng), np.array([*rng.normal(0, 0.5, 2), rng.uniform(3, 9)]))
        biased = Pose.identity().moved(of_camera) @ truth @ Pose.identity().moved(of_target)
        pose = biased.moved(rng.normal(0, [0.002] * 3 + [0.001] * 3))
        outcomes.append(Outcome(Estimate(pose, np.eye(6), np.eye(6), np.zeros(3)), truth))
    figures = bias_figures(outcomes)
    for name, bias in (("camera", of_camera), ("target", of_target)):
        assert figures[f"{name}_position_m"] == pytest.approx(bias[:3], abs=1e-3)
        assert np.radians(figures[f"{name}_attitude_deg"]) == pytest.approx(bias[3:], abs=3e-4)
    assert figures["scatter_position_m"] == pytest.approx(0.002 * 3**0.5, rel=0.1)
    assert np.radians(figures["scatter_attitude_deg"]) == pytest.approx(0.001 * 3**0.5, rel=0.1)
    assert bias_figures(outcomes[:3]) is None


def run_of(rng, turn_rad, ranges_m):
    """No offset at all: a range that is 0.5% long, and errors that drift slowly."""
    drift = lfilter([0.3], [1, -0.95], rng.normal(0, [0.002] * 3 + [0.003] * 3, (300, 6)), axis=0)[100:]
    outcomes = []
    for share, error in zip(np.linspace(0, 1, 200), drift, strict=True):
        turn = Rotation.from_euler("xzy", turn_rad * share * np.array([1, 2.3, 0.7])).as_matrix()
        truth = Pose(turn, np.array([0.1, 0, np.interp(share, (0, 1), ranges_m)]))
        pose = Pose(turn, 1.005 * truth.position).moved(error)
        outcomes.append(Outcome(Estimate(pose, np.eye(6), np.zeros((6, 6)), np.zeros(3)), truth))
    return bias_figures(outcomes)


def test_what_a_run_cannot_tell_apart_is_not_determined():
    still, turning = (run_of(np.random.default_rng(0), turn_rad, (5.6, 5.7)) for turn_rad in (0.02, 12))
    assert still["camera_position_m"] == still["target_attitude_deg"] == [None] * 3
    assert bias_rows(still)[1][1:] == ["not determined"] * 2
    assert turning["camera_position_m"][2] is turning["range_scale_percent"] is None
    assert bias_rows(turning)[1][1].count("±") == 2


def test_the_sigmas_cover_offsets_that_are_not_there():
    runs = [run_of(np.random.default_rng(seed), 12, (3, 9)) for seed in range(12)]
    scores = [
        np.divide(figures[f"{part}_{unit}"], figures[f"{part}_sigma_{unit}"])
        for figures in runs
        for frame in ("camera", "target")
        for part, unit in ((f"{frame}_position", "m"), (f"{frame}_attitude", "deg"))
    ]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5
    assert np.mean([figures["range_scale_percent"] for figures in runs]) == pytest.approx(0.5, abs=0.05)
