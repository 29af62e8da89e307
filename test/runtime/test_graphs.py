import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.virtual_camera import view_of_rays
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.features import CROP_MARGIN, network_input
from satpose_ros.runtime.features_graph import PIXELS, take_pixels
from satpose_ros.runtime.graph import Graph
from satpose_ros.runtime.int8 import store_ranges


@pytest.mark.parametrize("seed", range(4))
def test_the_graph_makes_the_same_features_as_training_does(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(20, 90, 2).tolist()
    grey = (rng.integers(0, 256, (height, width)) * np.linspace(0.05, 1, width)).astype(np.uint8)
    in_frame = np.indices(grey.shape)[1] >= 4 * seed
    image, out = (
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, (1, 2, height, width)) for n in "ab"
    )
    graph = helper.make_graph([helper.make_node("Identity", ["a"], ["b"])], "nothing", [image], [out])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    take_pixels(model)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (got,) = session.run(None, {PIXELS: np.stack([grey, in_frame])[None]})
    assert np.abs(got[0] - network_input(grey, in_frame)).max() < 1e-3


@pytest.mark.parametrize("precision", ["int8", "uint8"])
def test_the_pose_network_in_8_bits_answers_nearly_as_in_32(bundle, frames, camera, precision):
    exact, rounded = (CpuEngine(bundle.pose, (1, 2, 128, 128), one) for one in ("fp32", precision))
    for image, truth in frames:
        view = view_of_rays(camera.rays_in_view(truth.apply(bundle.main_body)), CROP_MARGIN, 128)
        picture = Frame(image, camera).crop(view).turned(0)
        expected = exact(*picture)[0]
        assert 0.002 < (rounded(*picture)[0] - expected).std() / expected.std() < 0.08


def test_onnx_runtime_fuses_every_int8_convolution(bundle, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    onnxruntime.InferenceSession(bundle.pose.specialised((1, 2, 128, 128), "uint8"), options)
    kinds = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    convolutions = sum(node.op_type == "Conv" for node in bundle.pose.model.graph.node)
    assert (kinds.count("QLinearConv"), kinds.count("Conv")) == (convolutions - 1, 1)


def test_a_channel_with_no_weights_keeps_its_bias_in_8_bits():
    weights = {"w": np.zeros((1, 2, 1, 1)), "b": np.array([3.0]), "one": np.ones((1, 1, 1, 1))}
    nodes = [helper.make_node("Conv", ["x", "w", "b"], ["y"]), helper.make_node("Conv", ["y", "one"], ["z"])]
    x, z = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, [None] * 4) for name in "xz")
    tensors = [numpy_helper.from_array(one.astype(np.float16), name) for name, one in weights.items()]
    graph = helper.make_graph(nodes, "dead", [x], [z], tensors)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    store_ranges(model, {"x": (-1, 1), "y": (0, 4)})
    image = np.ones((1, 2, 4, 4), np.float32)
    assert CpuEngine(Graph("dead", model), image.shape, "uint8").run(image)[0] == pytest.approx(3, abs=0.02)
