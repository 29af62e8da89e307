import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from satpose_ros import Pose
from satpose_ros.cli.main import app
from satpose_ros.estimation.results import Rejection, Status
from satpose_ros.evaluation.outcomes import try_frame
from satpose_ros.experiments.fleet import losing_stage
from satpose_ros.geometry.symmetry import Symmetry


def test_a_lost_frame_is_put_down_to_the_stage_that_lost_it(estimator, frames, camera):
    (image, truth), nothing = frames[0], Rejection(Status.POOR_FIT, "")
    good = try_frame(estimator, image, camera, truth)

    def off(degrees):
        return truth @ Pose(Rotation.from_rotvec([np.radians(degrees), 0, 0]).as_matrix(), np.zeros(3))

    def stage(rough, **changes):
        return losing_stage(replace(good, **changes), rough, Symmetry())

    assert stage(off(2)) is None
    assert stage(off(2), result=replace(nothing, best_guess=good.result)) == "gate"
    assert stage(off(2), result=replace(good.result, pose=off(40))) == "refiner"
    assert stage(off(90), result=replace(good.result, pose=off(90))) == "network"
    assert stage(None, result=nothing, detections=[]) == "detector"
    assert stage(off(90), result=nothing, true_box=good.true_box + 900) == "detector"


def test_a_trained_spacecraft_is_scored_although_another_mesh_is_broken(bundle, tmp_path, inline_jobs):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / "broken.glb").write_text("not a mesh")
    shutil.copytree(bundle.folder, tmp_path / "out" / "tango")
    options = ["--output", str(tmp_path / "out"), "--frames", "4", "--json"]
    run = CliRunner().invoke(app, ["fleet", str(tmp_path / "meshes"), "tango", *options])
    assert run.exit_code == 1
    assert "broken.glb" in run.stderr
    score = json.loads(run.stdout)["tango"]
    assert score["accurate"] + sum(score["lost"].values()) == 4
    assert score["accurate"] >= 3


@pytest.mark.parametrize(("files", "fault"), [([], "no meshes"), (["a.glb", "a.stl"], "share one bundle")])
def test_a_folder_that_makes_no_fleet_is_refused_before_any_training(tmp_path, files, fault):
    for name in files:
        (tmp_path / name).touch()
    assert fault in str(CliRunner().invoke(app, ["fleet", str(tmp_path)]).exception)
