"""The input features as ONNX operators, so that a GPU is sent 8-bit pixels and does the rest itself."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partialmethod

import numpy as np
import onnx
from onnx import helper, numpy_helper

from satpose_ros.runtime.features import Operations, feature_channels

PIXELS = "pixels"


@dataclass(frozen=True)
class _Value:
    """A tensor of `graph`. Operations on it add nodes to that graph."""

    graph: onnx.GraphProto
    name: str

    def op(self, kind: str, *others: _Value | float | np.ndarray, **attributes: object) -> _Value:
        output, inputs = f"{PIXELS}/{len(self.graph.node)}", [self.name]
        for slot, other in enumerate(others):
            inputs.append(other.name if isinstance(other, _Value) else f"{output}/{slot}")
            if not isinstance(other, _Value):
                values = other if isinstance(other, np.ndarray) else np.array(other, np.float32)
                self.graph.initializer.append(numpy_helper.from_array(values, inputs[-1]))
        self.graph.node.append(helper.make_node(kind, inputs, [output], **attributes))  # type: ignore[arg-type]
        return _Value(self.graph, output)

    __add__ = partialmethod(op, "Add")
    __sub__ = partialmethod(op, "Sub")
    __mul__ = partialmethod(op, "Mul")
    __truediv__ = partialmethod(op, "Div")
    __abs__ = partialmethod(op, "Abs")


def _box_blur(image: _Value, side: int) -> _Value:
    padded = image.op("Pad", np.array([0, 0, side // 2, side // 2] * 2), mode="reflect")
    return padded.op("AveragePool", kernel_shape=[side, 1]).op("AveragePool", kernel_shape=[1, side])


def _masked(image: _Value, mask: _Value, value: float) -> _Value:
    return image * mask - (mask - 1) * value


_ONNX = Operations(
    box_blur=_box_blur,
    log=lambda image: image.op("Log"),
    at_least=lambda image, low: image.op("Max", low),
    minimum=lambda image, mask: _masked(image, mask, 255).op("ReduceMin"),
    masked=_masked,
)


def take_pixels(model: onnx.ModelProto) -> None:
    """Give a model of fixed shape a uint8 input (1, 2, h, w): the grey, then 1 where that is in the frame."""
    graph, front, port = model.graph, onnx.GraphProto(), model.graph.input[0]
    both = _Value(front, PIXELS).op("Cast", to=onnx.TensorProto.FLOAT)
    grey, in_frame = (both.op("Slice", np.array([k]), np.array([k + 1]), np.array([1])) for k in range(2))
    brightness, contrast = feature_channels(_ONNX, grey, in_frame)
    brightness.op("Concat", contrast, axis=1).op("Cast", to=port.type.tensor_type.elem_type)
    front.node[-1].output[0] = port.name
    port.name, port.type.tensor_type.elem_type = PIXELS, onnx.TensorProto.UINT8
    nodes, constants = [*front.node, *graph.node], [*graph.initializer, *front.initializer]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, constants))
