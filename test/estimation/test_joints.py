import csv
import json
import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from checks import assert_found, with_half_turn
from satpose_ros import Camera, Estimator, Pose, Prior, SatposeError
from satpose_ros.cli.outputs import Outputs
from satpose_ros.estimation.joints.occlusion import Occluder
from satpose_ros.evaluation.runs import run
from satpose_ros.formats.images import write_image
from satpose_ros.formats.sources import still_record
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.simulation.meshes.primitives import box
from winged import CAMERA, OBLIQUE, picture


@pytest.fixture(scope="module")
def shared(winged_bundle):
    return Estimator(winged_bundle, "cpu")


@pytest.fixture
def estimator(shared):
    shared.reset()
    return shared


def degrees(result):
    """The angles, then their σ."""
    return np.degrees(list(result.joints.values())).T


@pytest.mark.parametrize("angles_deg", [(15, -15), (-50, 70), (65, -75)])
def test_each_angle_is_found_with_the_pose(estimator, angles_deg):
    assert_found(result := estimator.estimate(picture(OBLIQUE, *angles_deg), CAMERA), OBLIQUE, 1, 1)
    found, sigmas = degrees(result)
    assert found == pytest.approx(angles_deg, abs=3)
    assert (np.abs(found - angles_deg) < 3 * sigmas).all()


def test_a_part_that_is_not_seen_may_be_anywhere_in_its_range(estimator):
    assert_found(result := estimator.estimate(picture(OBLIQUE, 20, None), CAMERA), OBLIQUE)
    assert np.degrees(result.joints["left"].sigma_rad) > 50
    assert result.known_joints_rad == pytest.approx({"right": np.radians(20)}, abs=0.05)


def test_a_panel_that_looks_like_its_mirror_image_gets_a_sigma_that_covers_both(estimator):
    # From far across the hinge, 40° to either side of the line of sight are one picture.
    pose = Pose(Rotation.from_euler("x", 180, degrees=True).as_matrix(), np.array([0, 0, 100.0]))
    camera = Camera.pinhole(640, 480, 17_000)
    assert_found(result := estimator.estimate(picture(pose, 40, -40, camera=camera), camera), pose, 4, 3)
    found, sigmas = degrees(result)
    assert np.abs(found) == pytest.approx(40, abs=6)
    assert (sigmas > 25).all()


def test_a_blank_panel_at_its_limit_is_not_told_from_the_other_limit(estimator):
    assert_found(result := estimator.estimate(picture(OBLIQUE, 89.7, 0), CAMERA), OBLIQUE)
    assert list(result.known_joints_rad) == ["left"]


def test_a_track_follows_a_part_that_moves(estimator):
    by_edges, track_ids = 0, set()
    for index, angle_deg in enumerate(range(0, 21, 3)):
        result = estimator.estimate(picture(OBLIQUE, angle_deg, -angle_deg, seed=index), CAMERA, index / 20)
        assert degrees(result)[0] == pytest.approx([angle_deg, -angle_deg], abs=2)
        by_edges += estimator.trace.rough_pose is None
        track_ids.add(result.track_id)
    assert by_edges >= 4
    assert len(track_ids) == 1


def test_the_angles_go_with_the_branch_that_is_published(winged_bundle, tmp_path):
    estimator = Estimator(with_half_turn(shutil.copytree(winged_bundle, tmp_path / "b"), "exact"), "cpu")
    image, branches = picture(OBLIQUE, 25, -10), estimator.bundle.symmetry.branches
    for motion, expected in zip(branches, [(25, -10), (10, -25)], strict=True):
        result = estimator.estimate(image, CAMERA, prior=Prior(OBLIQUE @ motion, 0.01 * np.eye(6)))
        assert_found(result, OBLIQUE @ motion)
        assert degrees(result)[0] == pytest.approx(expected, abs=3)


def test_a_mock_up_has_the_same_angles(winged_bundle):
    result = Estimator(winged_bundle, "cpu", 0.1).estimate(picture(OBLIQUE, 15, -15), CAMERA)
    assert degrees(result)[0] == pytest.approx([15, -15], abs=2)


def test_every_output_has_each_angle_and_its_sigma(estimator, tmp_path):
    write_image(image := tmp_path / "a.png", picture(OBLIQUE, 15, None))
    with Outputs([image], [tmp_path / "a.csv", tmp_path / "a.mcap"], []).open(estimator.bundle) as write:
        write(step := next(run(estimator, [(still_record(image, CAMERA), None)])))
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert float(row["joint_right_rad"]) == pytest.approx(np.radians(15), abs=0.04)
    assert float(row["joint_right_sigma_rad"]) < 0.05 < 0.8 < float(row["joint_left_sigma_rad"])
    left = json.loads(json.dumps(step.as_json()))["joints"]["left"]
    assert left == {
        "angle_rad": float(row["joint_left_rad"]),
        "sigma_rad": float(row["joint_left_sigma_rad"]),
    }
    with AnyReader([tmp_path / "a.mcap"]) as bag:
        (states,) = [
            bag.deserialize(data, link.msgtype)
            for link, _, data in bag.messages()
            if link.topic == "/satpose/joint_states"
        ]
    assert (states.name, states.position.tolist()) == (["right"], [float(row["joint_right_rad"])])


def test_a_bundle_that_lacks_a_joints_edges_is_refused(bundle_copy, winged_bundle):
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    manifest["joints"] = json.loads((winged_bundle / "manifest.json").read_text())["joints"]
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(SatposeError, match="joint_1_edge"):
        Bundle.load(bundle_copy)


def test_a_hull_hides_only_what_lies_behind_it():
    cube, ahead = Occluder(box((-1, 1), (-1, 1), (-1, 1)).vertices), Pose(np.eye(3), np.array([0, 0, 10.0]))
    points = np.array([[0, 0, 3], [0, 0, -3], [2, 0, 3], [1.3, 0, 3], [0, 0, -0.9]], "f4")
    assert cube.hides(ahead, ahead, points).tolist() == [True, False, False, True, False]
