import gc
import json
import sys

import numpy as np
import pytest

import gpu_stand_in
from checks import assert_found
from satpose_ros import Estimator, SatposeError
from satpose_ros.runtime import backend, engine_cache
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.engine import probe
from satpose_ros.runtime.engine_cache import cache_folder

CROP_SHAPE = (1, 2, 128, 128)


@pytest.fixture
def trt(monkeypatch, tmp_path):
    stand_in = gpu_stand_in.TensorRt(gpu_stand_in.Cuda())
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", stand_in.cuda)
    monkeypatch.setattr(engine_cache, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(backend, "gpu_present", lambda: True)
    return stand_in


@pytest.fixture
def load(bundle):
    return lambda choice="auto": backend.load_engines([(bundle.pose, CROP_SHAPE)], choice)


@pytest.mark.parametrize(("choice", "name"), [("auto", "tensorrt"), ("tensorrt_int8", "tensorrt_int8")])
def test_poses_survive_the_gpus_rounding(trt, bundle, estimator, frames, camera, choice, name):
    rounded = Estimator(bundle, choice)
    assert (rounded.backend.name, trt.cuda.streams) == (name, 1)
    assert any("int8" in path.name for path in cache_folder().iterdir()) == ("int8" in name)
    for image, _ in frames:
        assert_found(
            rounded.estimate(image, camera), estimator.estimate(image, camera).pose, degrees=0.3, percent=0.3
        )


def test_one_command_builds_and_times_every_engine_and_compares_its_poses(trt, monkeypatch, capsys):
    pytest.importorskip("moderngl")
    from satpose_ros.cli.bench import bench as command
    from satpose_ros.experiments import bench, latency

    def in_this_process(folder, bundle, name, size):
        return latency.measure(folder, str(bundle.folder), name, *map(int, size.split("x")), 0)

    # The stand-in exists only in this process, and is slow.
    monkeypatch.setattr(bench, "_in_a_process", in_this_process)
    monkeypatch.setattr(bench, "_baseline", lambda _: [])
    monkeypatch.setattr(bench, "SIZES", [bench.MAIN_SIZE])
    monkeypatch.setattr(latency, "_WARM_FRAMES", 0)
    monkeypatch.setattr(latency, "_NETWORK_RUNS", 1)
    command(gpu=True, frames=2, as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert figures["gpu_agreements"] == {"tensorrt": 1, "tensorrt_int8": 1}
    timed = {name: len(sizes[bench.MAIN_SIZE]["networks"]) for name, sizes in figures["backends"].items()}
    assert timed == {"cpu": 4, "tensorrt": 4, "tensorrt_int8": 4}
    # int8 shares the detector's three engines.
    assert len(list(cache_folder().iterdir())) == 5


def test_the_stand_in_rounds_inside_the_network(trt, load, bundle):
    exact = CpuEngine(bundle.pose, CROP_SHAPE)(*probe(CROP_SHAPE))[0]
    assert (load()[0][0](*probe(CROP_SHAPE))[0] != exact.astype(np.float16)).mean() > 0.3


def test_a_frame_is_one_launch_and_allocates_nothing(trt, load):
    (engine,), (grey, in_frame) = load()[0], probe(CROP_SHAPE)
    launches, blocks = trt.cuda.launches, set(trt.cuda.memory)
    assert (engine(grey, in_frame)[0] != engine(255 - grey, in_frame)[0]).mean() > 0.9
    assert (trt.cuda.launches, set(trt.cuda.memory)) == (launches + 2, blocks)


def test_an_engine_that_cannot_be_captured_still_runs(trt, load, caplog):
    trt.cuda.captures = False
    assert (load("tensorrt")[1].name, trt.cuda.launches) == ("tensorrt", 0)
    assert "without a CUDA graph" in caplog.text


def test_an_engine_is_built_once_for_each_version_and_gpu(trt, load):
    load(), load()
    assert trt.builds == 1
    trt.__version__ = "11.4.0"
    load()
    trt.cuda.name = b"Another"
    load(), load()
    assert trt.builds == len(list(cache_folder().iterdir())) == 3


def test_a_damaged_or_stale_engine_is_rebuilt(trt, load):
    load()
    (path,) = cache_folder().iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert (load()[1].name, trt.builds) == ("tensorrt", 2)
    trt.driver = b"B"
    assert (load()[1].name, trt.builds) == ("tensorrt", 3)


@pytest.mark.parametrize("gain", [1.2, np.nan])
def test_an_engine_that_disagrees_with_the_cpu_is_neither_used_nor_kept(trt, load, gain):
    trt.gain = gain
    chosen = load()[1]
    assert (chosen.name, chosen.gpu_unused) == ("cpu", True)
    assert "differs from the CPU" in chosen.why
    assert not cache_folder().exists()
    with pytest.raises(SatposeError, match="differs from the CPU"):
        load("tensorrt")


def test_an_old_tensorrt_is_named(trt, load):
    trt.__version__ = "8.6.2"
    assert "8.6.2 is older than 10.3" in load()[1].why


@pytest.mark.parametrize(
    ("classic", "taken"), [(None, "TensorRT-RTX"), ("8.6.2", "TensorRT-RTX"), ("10.3.0", "TensorRT")]
)
def test_auto_takes_tensorrt_rtx_unless_tensorrt_works(trt, load, monkeypatch, classic, taken):
    rtx, trt.__version__ = gpu_stand_in.TensorRtRtx(trt.cuda), classic
    monkeypatch.setitem(sys.modules, "tensorrt", classic and trt)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", rtx)
    chosen = load()[1]
    assert (chosen.name, chosen.why.split()[0]) == ("tensorrt", taken)
    assert trt.targets == [] if taken == "TensorRT" else rtx.targets == [87]


@pytest.mark.parametrize("gpu", [False, True])
def test_without_tensorrt_auto_takes_the_cpu_and_says_why(monkeypatch, load, gpu):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    monkeypatch.setattr(backend, "gpu_present", lambda: gpu)
    assert (load()[1].name, load()[1].gpu_unused) == ("cpu", gpu)
    with pytest.raises(SatposeError, match="the tensorrt backend cannot run"):
        load("tensorrt")


def test_gpu_memory_is_given_back(trt, load):
    engines = load()[0]
    assert trt.cuda.memory
    del engines
    gc.collect()
    assert not trt.cuda.memory
