import re
import shlex
import shutil
from pathlib import Path

from satpose_ros.runtime.bundle import Bundle

ROOT = Path(__file__).parents[2]
# The last value of an option wins.
BRIEFLY = {"train": "--minutes 0.1", "render": "--count 3", "simulate": "--stop-after-s 2"}


def test_every_command_of_the_tutorial_runs(run, bundle, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    said = ""
    for line in re.findall(r"^satpose (.*)$", page, re.MULTILINE):
        name = line.split()[0]
        done = run(*shlex.split(f"{line} {BRIEFLY.get(name, '')}"))
        assert done.returncode == 0, done.stderr
        said += done.stdout + done.stderr
        if name == "train":
            assert Bundle.load("kestrel").manifest.target == "kestrel"
            # Seconds of training give no pose, so a trained bundle flies the rest.
            shutil.copytree(bundle.folder, "kestrel", dirs_exist_ok=True)
    assert all(words in said for words in re.search(r"It prints `(.*?)` and `(.*?)`", page).groups())
    report = Path("docking.html").read_text(encoding="utf-8").replace("&#x27;", "'")
    assert all(title in report for title in re.findall(r"^\| ((?:Each|The) .*?) \|", page, re.MULTILINE))
