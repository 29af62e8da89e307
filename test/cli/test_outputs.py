import json
import os
import resource
import shutil
import signal

import numpy as np
import pytest
from PIL import Image

from command_line import records
from satpose_ros import Camera, Estimator
from satpose_ros.formats.calibration import write_camera

NAMES = ("a.csv", "a.tum", "a.html")


def with_old_files(folder, names=NAMES):
    for name in names:
        (folder / name).write_text("old")
    return [word for name in names for word in ("--report" if "html" in name else "--output", folder / name)]


def assert_old_files_stay(folder, names=NAMES):
    assert [(folder / name).read_text() for name in names] == ["old"] * len(names)
    assert not list(folder.glob(".*"))


def test_every_output_is_written(run, data_folder, tmp_path):
    options = with_old_files(tmp_path, NAMES[:2])
    assert run("estimate", data_folder, *options, "--output", tmp_path / "a.mcap").returncode == 0
    assert [len((tmp_path / name).read_text().splitlines()) for name in NAMES[:2]] == [5, 4]
    assert (tmp_path / "a.mcap").read_bytes().endswith(b"MCAP0\r\n")


@pytest.mark.parametrize(
    ("command", "stop", "names"),
    [("estimate", signal.SIGINT, NAMES), ("evaluate", signal.SIGTERM, NAMES[:2])],
)
def test_an_interrupted_run_goes_beside_the_old_files(
    run, data_folder, tmp_path, monkeypatch, command, stop, names
):
    estimate, calls = Estimator.estimate, iter([False, False, True])

    def interrupted(*arguments, **keywords):
        return signal.raise_signal(stop) if next(calls) else estimate(*arguments, **keywords)

    monkeypatch.setattr(Estimator, "estimate", interrupted)
    done = run(command, data_folder, *with_old_files(tmp_path, names))
    assert done.returncode == 130
    assert_old_files_stay(tmp_path, names)
    assert len(np.loadtxt(tmp_path / "a.partial.tum")) == 2
    assert all(name.replace(".", ".partial.") in done.stderr for name in names)


@pytest.mark.parametrize("command", ["estimate", "evaluate"])
def test_a_wrong_camera_replaces_nothing(run, data_folder, tmp_path, command):
    write_camera(tmp_path / "other.json", Camera.pinhole(640, 480, 500))
    done = run(command, data_folder, "--camera", tmp_path / "other.json", *with_old_files(tmp_path))
    assert (done.returncode, "640x480" in done.stderr) == (1, True)
    assert_old_files_stay(tmp_path)
    assert "bad_calibration" in (tmp_path / "a.partial.csv").read_text()


def test_a_run_without_a_pose_replaces_no_poses_but_may_be_repeated(run, data_folder, tmp_path):
    Image.new("L", (960, 600)).save(tmp_path / "black.png")
    command = "estimate", tmp_path / "black.png", "--camera", data_folder / "camera.json"
    assert "no frame got a pose" in run(*command, *with_old_files(tmp_path, NAMES[:2])).stderr
    assert_old_files_stay(tmp_path, NAMES[:2])
    assert [run(*command, "--output", tmp_path / "b.csv").returncode for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["b.csv", "b.mcap"])
def test_a_write_that_fails_is_one_line_and_changes_no_file(run, data_folder, tmp_path, monkeypatch, name):
    """The limit on a file's size stands for a full disk. It is set late, to spare the caches."""
    estimate, limits = Estimator.estimate, resource.getrlimit(resource.RLIMIT_FSIZE)

    def filling(*arguments, **keywords):
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        result = estimate(*arguments, **keywords)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        return result

    monkeypatch.setattr(Estimator, "estimate", filling)
    try:
        done = run("estimate", data_folder, *with_old_files(tmp_path, ["a.tum"]), "--output", tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.returncode, done.stderr.endswith("cannot be written: File too large\n")) == (1, True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.tum", "old")]


def test_a_latin_1_name_and_a_stacks_pages_reach_every_file(run, data_folder, frames, tmp_path):
    first, second = (Image.fromarray(image) for image, _ in frames[:2])
    first.save(stack := tmp_path / os.fsdecode(b"caf\xe9.tif"), save_all=True, append_images=[second])
    done = run("estimate", stack, "--camera", data_folder / "camera.json", *with_old_files(tmp_path))
    assert [(one["source"], one["page"], one["status"]) for one in records(done)] == [
        ("caf\\xe9.tif", page, "ok") for page in (1, 2)
    ]
    assert (tmp_path / "a.csv").read_text().count("caf\\xe9.tif") == 2
    assert "caf\\xe9.tif, page 2" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("unit", "factor", "name"), [("mm", 1000, "millimetres"), ("in", 1 / 0.0254, "inches")]
)
def test_truth_in_another_unit_is_named_and_can_be_converted(run, data_folder, tmp_path, unit, factor, name):
    labels = shutil.copytree(data_folder, tmp_path / "set") / "labels.json"
    entries = json.loads(labels.read_text())[:2]
    for entry in entries:
        entry["r_Vo2To_vbs_true"] = [factor * x for x in entry["r_Vo2To_vbs_true"]]
    labels.write_text(json.dumps(entries))
    done = run("evaluate", labels)
    assert (done.returncode, done.stdout, f"{name}: give --truth-units {unit}" in done.stderr) == (
        1,
        "",
        True,
    )
    assert json.loads(run("evaluate", labels, "--truth-units", unit, "--json").stdout)["score"] < 0.02
