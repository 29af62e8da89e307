from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import Pose, Status
from satpose_ros.estimation.gate import Gate, Hypothesis
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.solving import Candidate


def hypothesis(turn_deg=0, agreement=0.95, log_odds=40.0, covered=1.0, sigma=2e-3):
    pose = Pose(np.eye(3), np.array([0, 0, 8.0])).moved(np.array([0, 0, 0, 0, 0, np.radians(turn_deg)]))
    covariance = sigma**2 * np.eye(6)
    return Hypothesis(
        Fit(pose, covariance, covariance, log_odds, 0.6, 0.005),
        Candidate(pose, covariance, agreement, covered),
    )


@pytest.mark.parametrize(
    ("hypotheses", "status"),
    [
        ([hypothesis()], Status.OK),
        ([hypothesis(), hypothesis(2)], Status.OK),
        ([hypothesis(), hypothesis(180, log_odds=36)], Status.RIVAL_POSES),
        ([hypothesis(), hypothesis(180, agreement=0.2)], Status.OK),
        ([hypothesis(agreement=0.5, log_odds=3)], Status.POOR_FIT),
        ([hypothesis(agreement=0.1, log_odds=300)], Status.POOR_FIT),
        ([hypothesis(covered=0.3)], Status.TOO_LITTLE_SEEN),
        ([hypothesis(sigma=0.1)], Status.TOO_LITTLE_SEEN),
        ([hypothesis(sigma=np.nan)], Status.TOO_LITTLE_SEEN),
    ],
)
def test_each_kind_of_doubt_has_its_reason(bundle, camera, hypotheses, status):
    assert Gate(bundle).judge(camera, hypotheses).status == status


def test_the_image_decides_between_the_networks_rivals(bundle, camera):
    favourite, appendage = (
        hypothesis(180, agreement=0.55, log_odds=5),
        hypothesis(agreement=0.4, log_odds=120),
    )
    assert Gate(bundle).judge(camera, [favourite, appendage]).pose is appendage.fit.pose


def test_a_doubtful_pose_gets_a_wider_covariance(bundle, camera):
    sure, doubtful = (Gate(bundle).judge(camera, [hypothesis(agreement=a, log_odds=6)]) for a in (0.95, 0.7))
    assert np.trace(doubtful.covariance) > 1.5 * np.trace(sure.covariance)


def test_a_target_mostly_out_of_the_frame_is_too_little_seen(bundle, camera):
    assert Gate(bundle).judge(camera.window(0, 0, 440, 600), [hypothesis()]).status == Status.TOO_LITTLE_SEEN


@pytest.mark.parametrize(("log_odds", "status"), [(0.5, Status.TOO_LITTLE_SEEN), (40, Status.OK)])
def test_a_target_partly_out_of_the_frame_needs_its_edges(bundle, camera, log_odds, status):
    cut = camera.window(0, 0, 530, 600)
    assert Gate(bundle).judge(cut, [hypothesis(log_odds=log_odds)]).status == status


def test_on_a_part_of_the_target_edges_do_not_make_up_for_the_networks_doubt(bundle, camera):
    gate, cut = Gate(bundle), camera.window(0, 0, 500, 600)
    doubted, sure = hypothesis(agreement=0.5, log_odds=110), hypothesis(log_odds=110)
    assert [gate.judge(camera, [doubted]).status, gate.judge(cut, [sure]).status] == [Status.OK, Status.OK]
    assert gate.judge(cut, [doubted]).detail.startswith("agreement is 0.5, under the limit of 0.6")


def test_belief_in_a_near_look_alike_adds_to_trust_but_not_against_a_rival(bundle, camera):
    torn = replace(hypothesis(agreement=0.45, log_odds=5), hedged=0.45)
    assert Gate(bundle).judge(camera, [replace(torn, hedged=0)]).status == Status.POOR_FIT
    assert Gate(bundle).judge(camera, [torn]).status == Status.OK
    assert Gate(bundle).judge(camera, [torn, hypothesis(180, 0.45, 4)]).status == Status.RIVAL_POSES
