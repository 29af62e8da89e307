"""A Jetson in a power mode that takes cores offline, as its sysfs shows it."""

import platform
import sys

import cv2
import pytest

from checks import assert_found
from satpose_ros import Estimator, SatposeError
from satpose_ros.runtime import offline_cores
from satpose_ros.runtime.cpu import CpuEngine, OpenCvEngine
from satpose_ros.runtime.engine import probe

CROP_SHAPE = (1, 2, 128, 128)
on_jetpacks_opencv = pytest.mark.skipif(not cv2.__version__.startswith("4."), reason="JetPack has OpenCV 4")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def become(processor="aarch64", online="0-7", onnxruntime="1.23.2"):
        (tmp_path / "present").write_text("0-11\n")
        (tmp_path / "online").write_text(f"{online}\n")
        (tmp_path / "onnxruntime-0.dist-info").mkdir()
        (tmp_path / "onnxruntime-0.dist-info" / "METADATA").write_text(f"Version: {onnxruntime}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(offline_cores, "_CPUS", tmp_path)
        monkeypatch.setattr(platform, "machine", lambda: processor)
        monkeypatch.setitem(sys.modules, "onnxruntime", None)

    return become


@pytest.mark.parametrize("change", [{"processor": "x86_64"}, {"online": "0-11"}, {"onnxruntime": "1.27.0"}])
def test_other_machines_keep_onnx_runtime(machine, change):
    machine(**change)
    assert offline_cores.onnxruntime_fault() is None


def test_onnx_runtime_is_not_imported_and_one_line_gives_the_cure(machine, bundle):
    machine()
    with pytest.raises(SatposeError, match=r"1.23.2 aborts .* cores 0-7 of 0-11 .*(nvpmodel|pip install)"):
        CpuEngine(bundle.pose, CROP_SHAPE)


def test_a_network_that_opencv_cannot_run_gives_the_cure(machine):
    machine()
    with pytest.raises(SatposeError, match=r"OpenCV cannot run the \w+ network.*(nvpmodel|pip install)"):
        Estimator("tango_s6", "cpu")


@on_jetpacks_opencv
def test_opencv_gives_the_poses(machine, bundle, frames, camera):
    machine()
    estimator = Estimator(bundle, "cpu")
    assert "by OpenCV" in str(estimator.backend)
    for image, truth in frames:
        assert_found(estimator.estimate(image, camera), truth)


@on_jetpacks_opencv
@pytest.mark.parametrize("network", ["detector", "pose"])
def test_opencv_agrees_with_onnx_runtime(bundle, network):
    graph, (grey, in_frame) = getattr(bundle, network), probe(CROP_SHAPE)
    engine = OpenCvEngine(graph, CROP_SHAPE)
    outputs = engine(grey, in_frame)
    engine(255 - grey, in_frame)
    for got, expected in zip(outputs, CpuEngine(graph, CROP_SHAPE)(grey, in_frame), strict=True):
        assert got == pytest.approx(expected, abs=1e-3)
