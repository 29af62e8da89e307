from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from satpose_ros import Estimate, Estimator, Pose
from satpose_ros.cli.main import app
from satpose_ros.estimation.results import Frame, Rejection, Status
from satpose_ros.formats.calibration import write_camera
from satpose_ros.formats.images import write_image
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.training import self_labelling
from satpose_ros.training.adaptation import Gain
from satpose_ros.training.self_labelling import Observation, confirmed, observe

NOTHING = Rejection(Status.NO_TARGET, "")


def estimate(confidence, track_id=0, range_m=10):
    pose = Pose(np.eye(3), np.array([0, 0, range_m]))
    return Estimate(pose, np.eye(6), np.eye(6), np.zeros(3), confidence=confidence, track_id=track_id)


def unlabelled(folder, camera, images):
    folder.mkdir()
    write_camera(folder / "camera.json", camera)
    for number, image in enumerate(images):
        write_image(folder / f"{number:02d}.png", image)
    return str(folder)


@pytest.mark.parametrize(("in_sequence", "labelled"), [(False, [0, 1, 4, 5, 7]), (True, [0, 1, 3, 4])])
def test_a_still_needs_its_own_confidence_and_a_recordings_frame_its_tracks(tmp_path, in_sequence, labelled):
    sure_track = [estimate(0.99, 1), estimate(0.99, 1), NOTHING, estimate(0.8, 1), estimate(0.99, 1)]
    lone, doubtful_track = estimate(0.999, 2), [estimate(one, 3) for one in (0.8, 0.96, 0.8, 0.8)]
    observations = []
    for number, result in enumerate([*sure_track, lone, *doubtful_track]):
        (image := tmp_path / str(number)).touch()
        observations.append(Observation(result, None, in_sequence, image))
    assert [int(sample.image.name) for sample, _ in confirmed(observations)] == labelled


def test_a_long_recording_is_thinned_evenly(estimator, camera, tmp_path, monkeypatch):
    monkeypatch.setattr(self_labelling, "_MAX_KEPT_FRAMES", 4)
    monkeypatch.setattr(estimator, "estimate", lambda *_: NOTHING)
    records = [FrameRecord(Path("video"), Frame(np.zeros((8, 8), np.uint8), camera))] * 15
    assert len(observe(estimator, records, tmp_path, lambda: True)) == 15
    assert sorted(int(path.stem) for path in tmp_path.iterdir()) == [0, 4, 8, 12]


def test_the_report_counts_disagreements_and_warns_of_a_loss():
    report = str(Gain(12, [estimate(0.99)] * 3, [estimate(0.99), estimate(0.9, range_m=12), NOTHING]))
    assert "12 model-labelled frames" in report
    assert "range on 1." in report
    assert "Keep the starting bundle" in report


def test_adapting_trains_on_the_sure_frames_and_leaves_its_start_alone(
    bundle_copy, frames, camera, tmp_path, inline_jobs, monkeypatch
):
    monkeypatch.setattr("satpose_ros.training.adaptation.MIN_LABELS", 2)
    monkeypatch.setattr("satpose_ros.training.pipeline._MIN_RENDERING_S", 0)
    calibrated_on = []
    monkeypatch.setattr(
        "satpose_ros.training.pipeline.calibrate", lambda *given: calibrated_on.append(given[2])
    )
    before = {path.name: path.read_bytes() for path in bundle_copy.iterdir()}
    images = [np.zeros_like(frames[0][0]), *(image for image, _ in frames)]
    command = ["adapt", str(bundle_copy), "--data", unlabelled(tmp_path / "lab", camera, images)]
    assert "leaves the starting" in str(
        CliRunner().invoke(app, [*command, "--output", bundle_copy]).exception
    )

    run = CliRunner().invoke(
        app, [*command, "--output", tmp_path / "new", "--minutes", "0.1"], catch_exceptions=False
    )
    adapted = Estimator(tmp_path / "new", "cpu")
    assert (adapted.bundle.manifest.training[-1].photos, calibrated_on) == (3, [[]])
    assert "3 model-labelled frames" in run.stdout
    assert run.stdout.strip() in (tmp_path / "new" / "README.md").read_text(encoding="utf-8")
    assert adapted.estimate(frames[3][0], camera).pose.angle_to(frames[3][1]) < 0.05
    assert {path.name: path.read_bytes() for path in bundle_copy.iterdir()} == before


def test_frames_without_a_sure_pose_are_refused_and_leave_nothing_behind(frames, camera, tmp_path):
    data = unlabelled(tmp_path / "lab", camera, [np.zeros_like(frames[0][0])] * 3)
    run = CliRunner().invoke(app, ["adapt", "tango", "--data", data, "--output", tmp_path / "new"])
    assert "sure of 0 of 2 frames" in str(run.exception)
    assert [path.name for path in tmp_path.iterdir()] == ["lab"]
