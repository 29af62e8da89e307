"""A network of convolutions and ReLUs, rewritten to run on 8-bit integers.

ONNX Runtime's quantiser gives a network as fast and as exact, but adds seconds to every start.
"""

import json
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The least and the greatest value of each tensor that is to be quantised.
Ranges = Mapping[str, tuple[float, float]]

_RANGES = "activation_ranges"


def stored_ranges(model: onnx.ModelProto) -> Ranges:
    return next((json.loads(entry.value) for entry in model.metadata_props if entry.key == _RANGES), {})


def store_ranges(model: onnx.ModelProto, ranges: Ranges) -> None:
    helper.set_model_props(model, {_RANGES: json.dumps(ranges)})


def quantisable(model: onnx.ModelProto) -> list[str]:
    """The tensors that pass from one fused layer to the next. The last layer keeps its full precision."""
    nodes = model.graph.node
    fused = {node.input[0] for node in nodes if node.op_type in ("BatchNormalization", "Relu")}
    kinds = ("Conv", "BatchNormalization", "Relu", "Add", "Resize", "GlobalAveragePool")
    inner = [node.output[0] for node in nodes[:-1] if node.op_type in kinds and node.output[0] not in fused]
    return [model.graph.input[0].name, *inner]


def quantise(model: onnx.ModelProto, symmetric: bool) -> None:
    """Change a float32 model in place. TensorRT takes only `symmetric` ranges, and a CPU is slow on them."""
    graph, ranges, nodes = model.graph, stored_ranges(model), list[onnx.NodeProto]()
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def rounded(name: str, scale: np.ndarray, zero: np.ndarray) -> None:
        grid = [f"{name}/scale", f"{name}/zero"]
        constants.update(zip(grid, (scale.astype(np.float32), zero), strict=True))
        if name in constants and not symmetric:
            steps, limits = (constants[name].T / scale.astype(float)).T, np.iinfo(zero.dtype)
            constants[f"{name}/integer"] = np.rint(steps).clip(limits.min, limits.max).astype(zero.dtype)
        else:
            nodes.append(helper.make_node("QuantizeLinear", [name, *grid], [f"{name}/integer"], axis=0))
        nodes.append(
            helper.make_node("DequantizeLinear", [f"{name}/integer", *grid], [f"{name}/rounded"], axis=0)
        )

    rounded(graph.input[0].name, *_grid(*ranges[graph.input[0].name], symmetric))
    for node in _without_batch_norms(list(graph.node), constants):
        if node.op_type == "Conv" and node.output[0] != graph.output[0].name:
            image, weight, *bias = node.input
            # On a CPU without VNNI, sums of products with 8-bit weights overflow.
            scale = np.abs(constants[weight]).max(axis=(1, 2, 3)).clip(1e-6) / (127 if symmetric else 63)
            # Some versions of ONNX Runtime fuse a convolution only if its bias is an integer already.
            if bias and not symmetric and (image_scale := constants.get(f"{image}/scale")) is not None:
                # A dead channel's weights are so small that its bias would not fit 32 bits.
                scale = np.maximum(scale, np.abs(constants[bias[0]]) / image_scale / 2**30)
                rounded(bias[0], image_scale * scale, np.zeros(len(scale), np.int32))
            rounded(weight, scale, np.zeros(len(scale), np.int8))
        node.input[:] = [f"{name}/rounded" if f"{name}/scale" in constants else name for name in node.input]
        nodes.append(node)
        if node.output[0] in ranges:
            rounded(node.output[0], *_grid(*ranges[node.output[0]], symmetric))
    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(values, name) for name, values in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))


def _grid(low: float, high: float, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    if symmetric:
        return np.array(max(-low, high, 1e-6) / 127), np.array(0, np.int8)
    low = min(low, 0)
    scale = (max(high, 1e-6) - low) / 255
    return np.array(scale), np.array(round(-low / scale), np.uint8)


def _without_batch_norms(
    nodes: list[onnx.NodeProto], constants: dict[str, np.ndarray]
) -> list[onnx.NodeProto]:
    """Each is folded into the convolution before it, which has no bias of its own."""
    makers = {node.output[0]: node for node in nodes}
    for norm in (node for node in nodes if node.op_type == "BatchNormalization"):
        conv, (gain, bias, mean, variance) = (
            makers[norm.input[0]],
            (constants[name] for name in norm.input[1:]),
        )
        gain = gain / np.sqrt(variance + helper.get_node_attr_value(norm, "epsilon"))
        constants[conv.input[1]] = constants[conv.input[1]] * gain[:, None, None, None]
        constants[norm.input[2]] = bias - gain * mean
        conv.input.append(norm.input[2])
        conv.output[0] = norm.output[0]
    return [node for node in nodes if node.op_type != "BatchNormalization"]
