import signal
from pathlib import Path

import pytest

from satpose_ros import SatposeError
from satpose_ros.formats.atomic import replacing, replacing_files, replacing_folder


def contents(folder):
    return {str(file.relative_to(folder)): file.is_dir() or file.read_text() for file in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path):
    for name in ("a", "b", "notes"):
        (tmp_path / name).write_text("old")
    return tmp_path


def write_new(folder):
    with replacing_files([folder / "a", folder / "b"]) as drafts:
        for draft in drafts:
            draft.write_text("new")


def test_a_folder_changes_whole_and_keeps_what_else_it_holds(folder):
    before = contents(folder)
    for target in (folder, folder / "new"):
        with pytest.raises(KeyboardInterrupt), replacing_folder(target) as draft:
            (draft / "a").write_text("new")
            raise KeyboardInterrupt
    assert contents(folder) == before
    with replacing_folder(folder) as draft:
        (draft / "a").write_text("new")
    assert contents(folder) == before | {"a": "new"}


def test_ctrl_c_between_two_renames_waits_for_both(folder, monkeypatch):
    monkeypatch.setattr(
        Path, "replace", lambda old, new: (old.rename(new), signal.raise_signal(signal.SIGINT))
    )
    with pytest.raises(KeyboardInterrupt):
        write_new(folder)
    assert contents(folder) == {"a": "new", "b": "new", "notes": "old"}


def test_a_failed_second_rename_undoes_the_first(folder, monkeypatch):
    monkeypatch.setattr(
        Path, "replace", lambda old, new: old.rename(new if new.name == "a" else new / "gone")
    )
    with pytest.raises(SatposeError, match="cannot be written"):
        write_new(folder)
    assert contents(folder) == {"a": "old", "b": "old", "notes": "old"}


def test_a_link_and_a_files_mode_survive(folder):
    (folder / "a").chmod(0o640)
    (folder / "link").symlink_to("a")
    with replacing(folder / "link") as draft:
        draft.write_text("new")
    assert (folder / "link").is_symlink()
    assert ((folder / "a").read_text(), (folder / "a").stat().st_mode & 0o777) == ("new", 0o640)
