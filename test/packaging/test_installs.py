import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-index"]
# Not an Estimator, which would compile its kernels again for each copy.
FIND_MODEL = "from satpose_ros.runtime import bundle; print(bundle.Bundle.load().folder, bundle.__file__)"


@pytest.fixture
def source(tmp_path):
    clutter = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "*.training", "build", "install", "test"
    )
    return shutil.copytree(ROOT, tmp_path / "src" / "satpose_ros", ignore=clutter)


def test_an_install_from_a_git_url_is_pure_python_and_finds_its_model(source, tmp_path):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*git, *command], check=True)
    site = tmp_path / "site"
    environment = os.environ | {"PYTHONPATH": str(site), "CC": "false", "CXX": "false"}
    subprocess.run([*PIP, "--target", site, f"git+{source.as_uri()}"], env=environment, check=True)
    found = subprocess.check_output(
        [sys.executable, "-c", FIND_MODEL], cwd=tmp_path, env=environment, text=True
    )
    assert Path(found.split()[0]) == site / "satpose_ros" / "models" / "tango"
    assert "Tag: py3-none-any" in next(site.glob("*.dist-info/WHEEL")).read_text()
    data = [path for path in (source / "satpose_ros").rglob("*.*") if path.is_file()]
    assert [path for path in data if not (site / path.relative_to(source)).exists()] == []


@pytest.mark.parametrize("flags", [[], ["--symlink-install"]])
def test_colcon_installs_the_nodes_the_launch_files_and_the_model(source, tmp_path, flags):
    subprocess.run([sys.executable, "-m", "colcon", "build", *flags], cwd=tmp_path, check=True)
    prefix = tmp_path / "install" / "satpose_ros"
    for path in (
        "lib/satpose_ros/pose_node",
        "share/satpose_ros/launch/pose.launch.py",
        "share/satpose_ros/config/pose.yaml",
    ):
        assert (prefix / path).exists()
    script = f'. install/local_setup.sh && "{sys.executable}" -c "{FIND_MODEL}"'
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    found = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment, text=True)
    assert [Path(one).is_relative_to(tmp_path) for one in found.split()] == [True, True]
