import numpy as np
import pytest
import tensorrt_rtx as trt
import torch
from cuda.bindings import runtime

import gpu_stand_in
from satpose_ros import SatposeError
from satpose_ros.estimation.estimator import networks_of
from satpose_ros.geometry.pose import unit
from satpose_ros.networks.blocks import load_weights
from satpose_ros.networks.catalogue import regression_network
from satpose_ros.networks.point_prior import cloud_points
from satpose_ros.runtime.bundle import DETECTOR, Bundle, shipped_bundles
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.graph import Graph
from satpose_ros.runtime.manifest import POSE_NETWORKS
from satpose_ros.runtime.tensorrt import build_plan
from satpose_ros.training.export import export_network

LOGGER = trt.Logger(trt.Logger.ERROR)


@pytest.mark.parametrize("name", shipped_bundles())
def test_real_tensorrt_builds_every_shipped_network(name):
    networks = networks_of(bundle := Bundle.load(name))
    for graph, shape in networks if (bundle.folder / DETECTOR).exists() else networks[-1:]:
        model = graph.specialised(shape, "fp16", from_pixels=True)
        assert len(build_plan(trt, LOGGER, model)) > len(model) / 2


def test_real_tensorrt_builds_the_pose_network_in_int8(bundle):
    graph, shape = networks_of(bundle)[-1]
    half, int8 = (build_plan(trt, LOGGER, graph.specialised(shape, one, True)) for one in ("fp16", "int8"))
    assert 0 < len(int8) < len(half)


def test_real_tensorrt_rtx_builds_for_the_gpus_own_architecture(bundle):
    graph, shape = networks_of(bundle)[-1]
    model = graph.specialised(shape, "fp16", from_pixels=True)
    turing, unlisted = (build_plan(trt, LOGGER, model, one) for one in ("SM75", "SM90"))
    assert min(len(turing), len(unlisted)) > len(model) / 2
    assert len(turing) != len(unlisted)


def test_real_tensorrt_refuses_what_it_cannot_run(bundle):
    graph, shape = networks_of(bundle)[-1]
    with pytest.raises(SatposeError, match="cannot read"):
        build_plan(trt, LOGGER, graph.specialised(shape, "fp16").replace(b"Relu", b"Nope"))


def test_the_stand_in_has_only_names_that_the_real_libraries_have():
    def names(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert names(gpu_stand_in.Cuda) <= set(dir(runtime))
    assert names(gpu_stand_in.TensorRt) | names(gpu_stand_in.TensorRtRtx) <= set(dir(trt))
    assert names(gpu_stand_in.Engine) - {"tensor"} <= {*dir(trt.ICudaEngine), *dir(trt.IExecutionContext)}


@pytest.mark.parametrize("name", [name for name in POSE_NETWORKS if name != "dense"])
def test_each_papers_network_exports_as_it_is_and_builds(name, tmp_path):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = regression_network(name, False, unit(rng.normal(size=(cloud_points(False), 3))))
    image = rng.normal(size=(4, 2, network.crop_px, network.crop_px)).astype(np.float32)
    with torch.no_grad():
        for _ in range(3):
            network(torch.from_numpy(image))
        expected = network.eval()(torch.from_numpy(image[:1])).numpy()
    export_network(network, tmp_path / "pose.onnx", network.crop_px)
    graph = Graph.parse((tmp_path / "pose.onnx").read_bytes(), tmp_path)
    assert CpuEngine(graph, image[:1].shape).run(image[:1])[0] == pytest.approx(expected, abs=2e-3)
    load_weights(network, graph.weights())
    assert build_plan(trt, LOGGER, graph.specialised(image[:1].shape, "fp16", from_pixels=True))
