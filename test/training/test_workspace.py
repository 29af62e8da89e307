from pathlib import Path

import pytest
from typer.testing import CliRunner

from satpose_ros import SatposeError
from satpose_ros.cli.main import app
from satpose_ros.training.workspace import Workspace


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def drafted(space):
    space.claim({})
    for name in ("manifest.json", "pose.onnx", "README.md"):
        (space.draft / name).write_text("new")
    return space


@pytest.mark.parametrize("options", [[], ["--from", "tango"]])
def test_a_bundle_is_not_replaced_unasked_and_the_mesh_is_not_even_read(bundle_copy, options):
    before = contents(bundle_copy.parent)
    run = CliRunner().invoke(app, ["train", "absent.glb", "--output", str(bundle_copy), *options])
    assert isinstance(run.exception, SatposeError)
    assert "--overwrite" in str(run.exception)
    assert contents(bundle_copy.parent) == before


def test_a_folder_that_is_no_bundle_is_refused_even_with_overwrite(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SatposeError, match="other files"):
        Workspace(tmp_path, overwrite=True).check()


def test_replacing_a_bundle_keeps_the_users_files_and_every_earlier_card(bundle_copy):
    (bundle_copy / "README.md").write_text("my notes")
    (bundle_copy / "lab").mkdir()
    (bundle_copy / "lab" / "log.txt").write_text("my log")
    for space in (Workspace(bundle_copy, overwrite=True), Workspace(bundle_copy, start=bundle_copy)):
        drafted(space).publish()
    kept = {"README.md": b"new", "README.1.md": b"my notes", "README.2.md": b"new", "lab/log.txt": b"my log"}
    assert kept.items() < contents(bundle_copy).items()
    assert list(bundle_copy.parent.iterdir()) == [bundle_copy]


def test_a_bundle_that_appears_during_the_run_stays_and_so_does_the_run(tmp_path):
    space = drafted(Workspace(tmp_path / "out"))
    space.output.mkdir()
    (space.output / "manifest.json").write_text("theirs")
    with pytest.raises(SatposeError, match="--overwrite"):
        space.publish()
    assert contents(space.output) == {"manifest.json": b"theirs"}
    assert (space.draft / "pose.onnx").exists()


def test_a_failure_midway_through_publishing_leaves_the_old_bundle_whole(bundle_copy, monkeypatch):
    before, space, move = contents(bundle_copy), drafted(Workspace(bundle_copy, overwrite=True)), Path.replace

    def fail_on_the_last(path, target):
        if Path(target).name == "pose.onnx":
            raise OSError("No space left on device")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_last)
    with pytest.raises(SatposeError, match="No space"):
        space.publish()
    assert contents(bundle_copy) == before


def test_only_a_run_with_the_same_settings_resumes(tmp_path):
    Workspace(tmp_path / "out").claim({"seed": 1})
    Workspace(tmp_path / "out").claim({"seed": 1})
    with pytest.raises(SatposeError, match="other settings"):
        Workspace(tmp_path / "out").claim({"seed": 2})
