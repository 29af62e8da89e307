"""Between torch's networks and a bundle's files."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.graph import Graph, retype
from satpose_ros.runtime.int8 import quantisable, store_ranges

_OPSET, _IR_VERSION = 17, 8


def export_network(network: nn.Module, path: Path, size_px: int = 128) -> None:
    """Batch norms stay unfolded and weights keep their names, so training can go on from the file."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter cannot write an opset that TensorRT 10.3 is known to take.
        warnings.simplefilter("ignore")
        example = torch.zeros(1, 2, size_px, size_px)
        outputs = network.eval()(example)
        names = [f"maps_{index}" for index in range(len(outputs))]
        torch.onnx.export(
            network,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=names,
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ["image", *names]},
            opset_version=_OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            dynamo=False,
        )
    model = onnx.load_model_from_string(file.getvalue())
    model.ir_version = _IR_VERSION
    # Listing the weights as inputs stopped the exporter from merging those that happen to be equal.
    del model.graph.input[1:]
    for node in model.graph.node:
        node.doc_string = ""
    retype(model, np.float32, np.float16)
    path.write_bytes(model.SerializeToString())


def measure_ranges(path: Path, inputs: np.ndarray) -> None:
    """Add to a network's file what int8 needs: the span of its activations on all but the wildest inputs."""
    model, probed = onnx.load_model(path), onnx.load_model(path)
    names = quantisable(model)
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    engine = CpuEngine(Graph(path.stem, probed), (1, 2, inputs.shape[2], inputs.shape[3]))
    ends = np.array([[(-one.min(), one.max()) for one in engine.run(image[None])] for image in inputs])
    spans = np.quantile(ends, 0.8, axis=0).astype(float) * (-1, 1)
    store_ranges(model, dict(zip(names, spans.round(3).tolist(), strict=True)))
    onnx.save_model(model, path)


def half_weights(module: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: value.numpy().astype(np.float16) for name, value in module.state_dict().items()}
