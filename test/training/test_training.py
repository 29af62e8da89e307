import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import trimesh

from satpose_ros import Estimator
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.targets.loading import size_text

SATPOSE = [sys.executable, "-m", "satpose_ros.cli.main"]


def test_a_killed_run_harms_no_bundle_and_its_repeat_finishes(bundle, bundle_copy, frames, camera):
    command = [
        *SATPOSE,
        "train",
        "tango",
        "--output",
        bundle_copy,
        "--from",
        bundle.folder,
        "--overwrite",
        "--minutes",
        "0.1",
    ]
    work = bundle_copy.with_name("bundle.training")
    with subprocess.Popen(command) as run:
        while not (work / "detector.pt").exists():
            assert run.poll() is None
            time.sleep(0.1)
        run.send_signal(signal.SIGKILL)
    assert Bundle.load(bundle_copy).manifest == bundle.manifest

    subprocess.run(command, check=True)
    trained = Estimator(bundle_copy, "cpu")
    assert len(trained.bundle.manifest.training) == len(bundle.manifest.training) + 1
    assert "The covariance is not calibrated" in (bundle_copy / "README.md").read_text(encoding="utf-8")
    assert any(trained.estimate(image, camera).status == "ok" for image, _ in frames)
    assert not work.exists()


@pytest.mark.parametrize("command", ["train", "render"])
def test_a_folder_of_other_files_is_never_written_over(tmp_path, command):
    (tmp_path / "README.md").write_text("mine")
    run = subprocess.run([*SATPOSE, command, "tango", "--output", tmp_path], capture_output=True, text=True)
    assert run.returncode == 1
    assert str(tmp_path) in run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_rendered_set_is_scored_as_it_comes(tmp_path):
    subprocess.run(
        [*SATPOSE, "render", "tango", "--output", tmp_path, "--count", "5", "--range", "6", "12"], check=True
    )
    figures = json.loads(subprocess.check_output([*SATPOSE, "evaluate", tmp_path, "--json"]))
    assert (figures["frames"], figures["wrong"]) == (5, 0)
    assert figures["attitude_median_deg"] < 0.5


def test_two_processes_of_torchrun_turn_a_bare_stl_and_labelled_images_into_one_bundle(tmp_path, data_folder):
    trimesh.Trimesh(1000 * tango().vertices, tango().faces).export(tmp_path / "craft.stl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    options = ["--units", "mm", "--minutes", "0.1", "--data", data_folder, "--symmetry", "z:2"]
    run = subprocess.run(
        [*torchrun, *SATPOSE[1:], "train", "craft.stl", *options],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert f"craft.stl is {size_text(np.ptp(tango().vertices, axis=0))}" in run.stderr
    assert "barely tested" in run.stdout
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["craft"]
    trained = Estimator(tmp_path / "models" / "craft", "cpu").bundle
    (record,) = trained.manifest.training
    assert (record.photos, record.networks["dense"].samples % 64, len(trained.symmetry.branches)) == (4, 0, 2)
    assert {"preview.png", "loss.png"} < {path.name for path in trained.folder.iterdir()}
