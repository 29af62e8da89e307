"""The two bundles of release 0.1.0, in format 1, taken from the repository's history."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from checks import assert_found
from satpose_ros import Estimate, Estimator
from satpose_ros.runtime.bundle import Bundle

RELEASE = "7d083b3"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "models"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("this checkout has no history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder / "models"


@pytest.mark.parametrize("name", ["tango", "tango_s6"])
def test_it_opens_whole_gives_poses_and_can_be_trained_on(released, frames, camera, tmp_path, name):
    stored, estimator = (
        json.loads((released / name / "manifest.json").read_text()),
        Estimator(released / name, "cpu"),
    )
    manifest = estimator.bundle.manifest
    assert (stored["format_version"], estimator.warnings) == (1, [])
    assert manifest.covariance_scale.model_dump() == stored["covariance_scale"]
    assert [run.command for run in manifest.training] == [run["command"] for run in stored["training"]]
    results = [(estimator.estimate(image, camera), truth) for image, truth in frames]
    posed = [(result, truth) for result, truth in results if isinstance(result, Estimate)]
    assert len(posed) >= (4 if name == "tango" else 1)
    for result, truth in posed:
        assert_found(result, truth)

    options = ["--from", released / name, "--output", tmp_path / "next", "--minutes", "0.1"]
    subprocess.run([sys.executable, "-m", "satpose_ros", "train", "tango", *options], check=True)
    trained = Bundle.load(tmp_path / "next").manifest
    assert trained.training[:-1] == manifest.training
    assert trained.training[-1].networks[manifest.network].samples > 0
