import numpy as np
import pytest
import torch

from satpose_ros.networks.blocks import load_weights
from satpose_ros.networks.dense import DenseNetwork
from satpose_ros.networks.detector import Detector
from satpose_ros.networks.detector_loss import generalised_iou
from satpose_ros.networks.winograd import WinogradConv
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.graph import Graph
from satpose_ros.training.export import export_network


def test_the_full_detector_is_the_size_of_yolov5s():
    assert sum(weights.numel() for weights in Detector(1.0).parameters()) == pytest.approx(7.05e6, rel=0.02)


def test_generalised_iou_counts_the_gap_between_boxes():
    box, others = (
        torch.tensor([[0.0, 0, 2, 2]] * 3),
        torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [4, 0, 6, 2]]),
    )
    assert generalised_iou(box, others).tolist() == pytest.approx([1, 1 / 3, -1 / 3])


@pytest.mark.parametrize("shape", [(3, 64, 8, 12), (1, 96, 4, 4), (2, 64, 7, 8)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_training_in_tiles_gives_a_plain_convolutions_outputs_and_gradients(shape, layout):
    torch.manual_seed(0)
    layer = WinogradConv(shape[1], 40).to(memory_format=layout)
    x = torch.randn(shape).contiguous(memory_format=layout).requires_grad_()
    tiled, plain = layer.train()(x), layer.eval()(x)
    assert (tiled.grad_fn.name() != plain.grad_fn.name()) == (shape[2] % 4 == 0)
    weights = torch.randn_like(plain)
    found, wanted = ([one, *torch.autograd.grad(one, (x, layer.weight), weights)] for one in (tiled, plain))
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["pose", "detector"])
def test_a_shipped_network_goes_back_into_torch_and_out_again(bundle, tmp_path, name):
    network = DenseNetwork() if name == "pose" else Detector(bundle.manifest.detector_width)
    load_weights(network, getattr(bundle, name).weights())
    export_network(network, tmp_path / "again.onnx")
    again = Graph.parse((tmp_path / "again.onnx").read_bytes(), tmp_path)
    image = np.random.default_rng(0).normal(size=(1, 2, 128, 160)).astype(np.float32)
    with torch.no_grad():
        expected = network(torch.from_numpy(image))[0].numpy()
    for graph in (getattr(bundle, name), again):
        assert np.abs(CpuEngine(graph, image.shape).run(image)[0].ravel() - expected.ravel()).max() < 1e-2
