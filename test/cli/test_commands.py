import json
import shutil

import numpy as np
import pytest

from checks import assert_pose_near
from command_line import records, satpose
from satpose_ros import Pose
from satpose_ros.formats.images import write_image


def test_estimate_prints_one_object_for_each_image(data_folder, frames):
    run = satpose("estimate", data_folder)
    assert run.returncode == 0
    for number, (record, (_, truth)) in enumerate(zip(records(run), frames, strict=True), 1):
        assert (record["source"], record["stamp"], record["status"]) == (f"img{number:06d}.jpg", None, "ok")
        assert len(record["covariance"]) == 36
        assert_pose_near(Pose.from_quaternion(record["orientation"], record["position"]), truth)


def test_a_rejected_frame_is_no_error(run, data_folder, tmp_path):
    write_image(tmp_path / "black.png", np.zeros((600, 960), np.uint8))
    done = run("estimate", tmp_path, "--camera", data_folder / "camera.json")
    (record,) = records(done)
    assert (done.returncode, record["status"]) == (0, "no_target")
    assert record["position"] is record["orientation"] is record["covariance"] is None


def test_a_best_guess_is_given_only_on_request(run, data_folder):
    command = ["estimate", data_folder / "images" / "img000001.jpg", "--min-confidence", 1]
    (plain,), (kept,) = records(run(*command)), records(run(*command, "--keep-rejected"))
    assert plain["status"] == kept["status"] != "ok"
    assert plain["confidence"] is None
    assert 0.9 < kept["confidence"] < 1
    assert (plain["position"], len(kept["position"])) == (None, 3)


def test_a_damaged_image_is_named_and_the_rest_go_on(run, data_folder, tmp_path):
    copy = shutil.copytree(data_folder, tmp_path / "set")
    (copy / "images" / "img000002.jpg").write_bytes(b"")
    done = run("estimate", copy)
    assert [record["status"] for record in records(done)] == ["ok", "bad_image", "ok", "ok"]
    assert done.returncode == 1
    assert "img000002.jpg: the image is empty" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["estimate", "gone.png"], "gone.png: No such file"),
        (["estimate", "DATA", "--camera", "gone.yaml"], "gone.yaml: No such file"),
        (["estimate", "DATA", "--model", "gone"], "gone: neither a bundle"),
        (["estimate", __file__], "no camera.json beside it"),
        (["evaluate", "gone"], "gone: No such file"),
    ],
)
def test_a_fault_is_one_line(run, data_folder, arguments, cause):
    done = run(*(data_folder if argument == "DATA" else argument for argument in arguments))
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert cause in done.stderr


def test_evaluate_scores_a_data_set(run, data_folder):
    figures = json.loads(run("evaluate", data_folder, "--json").stdout)
    assert (figures["frames"], figures["accepted"], figures["wrong"]) == (4, 4, 0)
    assert 0 < figures["score"] < 0.02
    assert figures["detector"]["mean_iou"] > 0.8
    assert f"{figures['score']:.4f}" in run("evaluate", data_folder).stdout


def test_the_doctor_runs_the_model_and_names_a_damaged_one(bundle_copy):
    well = satpose("doctor", "--model", bundle_copy)
    assert (well.returncode, "opens and runs" in well.stdout) == (0, True)
    (bundle_copy / "pose.onnx").write_bytes(b"")
    ill = satpose("doctor", "--model", bundle_copy)
    assert (ill.returncode, "pose.onnx" in ill.stdout, "fix:" in ill.stdout) == (1, True, True)
