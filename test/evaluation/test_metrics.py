from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import Estimate, Pose, Rejection, Status
from satpose_ros.estimation.detection import Detection
from satpose_ros.evaluation.metrics import detector_figures, summarise
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.evaluation.overlay import draw_overlay

TRUTH, BOX = Pose(np.eye(3), np.array([0, 0, 10.0])), np.array([0.0, 0, 10, 10])
NOTHING = Rejection(Status.NO_TARGET, "")


def estimate(metres=0.0, roll_deg=0.0):
    pose, covariance = TRUTH.moved(np.array([metres, 0, 0, np.radians(roll_deg), 0, 0])), np.eye(6) * 0.05**2
    return Estimate(
        pose, covariance, covariance, np.array([0, 0, 1]), {"position_sigma": 0.1, "attitude_sigma_deg": 1}
    )


def test_figures_match_a_worked_example():
    results = [
        estimate(0.1, 0.5),
        estimate(0, 12),
        Rejection(Status.POOR_FIT, "", None, estimate(1)),
        NOTHING,
    ]
    figures = summarise([Outcome(result, TRUTH, BOX, []) for result in results])
    assert (figures["accepted"], figures["wrong"], figures["right_share"]) == (2, 1, 0.25)
    assert figures["score"] == pytest.approx((0.01 + np.radians(12.5)) / 2)
    assert figures["score_all"] == pytest.approx((0.01 + np.radians(12.5) + 0.1 + np.pi + 1) / 4)
    assert figures["coverage_95"] == 0.5
    assert figures["angles"]["roll"] == pytest.approx(
        {"mae_deg": 6.25, "under_1_deg": 0.5, "under_5_deg": 0.5}
    )
    assert figures["angles"]["yaw"]["mae_deg"] == pytest.approx(0)


def test_no_accepted_frame_means_no_figure_rather_than_a_good_one():
    figures = summarise([Outcome(NOTHING, TRUTH, BOX, [])])
    assert (figures["score"], figures["coverage_95"], figures["detector"]["ap"]) == (None, None, 0)


def test_average_precision_counts_misses_false_boxes_and_repeats():
    found = [[(BOX, 0.9), (BOX, 0.8)], [(BOX + 50, 0.7), (BOX * 0.9, 0.6)], []]
    outcomes = [Outcome(NOTHING, TRUTH, BOX, [Detection(*one) for one in frame]) for frame in found]
    assert detector_figures(outcomes) == pytest.approx({"ap": (1 + 2 / 4) / 3, "mean_iou": 1 / 3})


def test_the_overlay_shows_x_in_red_and_y_in_green(bundle, camera):
    overlay = draw_overlay(np.zeros((600, 960), np.uint8), camera, estimate(), bundle.edges)
    assert overlay[300, 480 + 30].argmax() == 0
    assert overlay[300 + 30, 480].argmax() == 1


def test_the_overlay_rings_a_bearing_that_has_no_pose(bundle, camera):
    seen = replace(NOTHING, bearing=np.array([0.06, 0, 1]))
    overlay = draw_overlay(np.zeros((600, 960), np.uint8), camera, seen, bundle.edges)
    middle = np.argwhere(overlay[34:, :, 0]).mean(axis=0)
    assert middle == pytest.approx([300 - 34, 480 + 0.06 * camera.focal_px], abs=1.5)
