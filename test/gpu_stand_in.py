"""A GPU for machines without one: the names of TensorRT and CUDA, over host memory.

It runs the real graph, with every weight and activation rounded as on a GPU.
"""

import ctypes
from enum import IntEnum
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from satpose_ros.runtime.features_graph import PIXELS
from satpose_ros.runtime.graph import retype

Error = IntEnum(
    "Error", ["cudaSuccess", "cudaErrorIllegalAddress", "cudaErrorStreamCaptureInvalidated"], start=0
)


def rounding_session(engine_model):
    """With the type of its outputs. What comes before the cast to half keeps its precision."""
    model, nodes, half = onnx.load_model_from_string(engine_model), [], False
    retype(model, np.float16, np.float32)
    for node in model.graph.node:
        nodes.append(node)
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.FLOAT16:
            node.attribute[0].i, half = onnx.TensorProto.FLOAT, True
        if half and node.op_type != "Constant":
            name, node.output[0] = node.output[0], node.output[0] + "/exact"
            nodes.append(
                onnx.helper.make_node("Cast", [node.output[0]], [name + "/half"], to=onnx.TensorProto.FLOAT16)
            )
            nodes.append(onnx.helper.make_node("Cast", [name + "/half"], [name], to=onnx.TensorProto.FLOAT))
    graph = onnx.helper.make_graph(
        nodes, "rounded", model.graph.input, model.graph.output, model.graph.initializer
    )
    model.graph.CopyFrom(graph)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options
    ), np.float16 if half else np.float32


class Cuda:
    """Copies wait on the stream until it is synchronised, as real ones may."""

    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2)
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)

    def __init__(self):
        self.name, self.memory, self.on_device, self.queue = b"Stand-in", {}, set(), []
        self.streams, self.launches, self.captures = 0, 0, True

    def cudaGetDevice(self):
        return Error.cudaSuccess, 0

    def cudaGetDeviceProperties(self, device):
        return Error.cudaSuccess, SimpleNamespace(name=self.name, major=8, minor=7)

    def cudaMallocHost(self, size):
        block = np.zeros(size, np.uint8)
        self.memory[block.ctypes.data] = block
        return Error.cudaSuccess, block.ctypes.data

    def cudaMalloc(self, size):
        status, address = self.cudaMallocHost(size)
        self.on_device.add(address)
        return status, address

    def cudaFree(self, address):
        del self.memory[address]
        self.on_device.discard(address)

    cudaFreeHost = cudaFree

    def cudaStreamCreate(self):
        self.streams += 1
        return Error.cudaSuccess, 7

    def cudaStreamBeginCapture(self, stream, mode):
        assert not self.queue
        return (Error.cudaSuccess,)

    def cudaStreamEndCapture(self, stream):
        graph, self.queue = self.queue, []
        return (
            (Error.cudaSuccess, graph) if self.captures else (Error.cudaErrorStreamCaptureInvalidated, None)
        )

    def cudaGetLastError(self):
        return (Error.cudaSuccess,)

    def cudaGraphInstantiate(self, graph, flags):
        return Error.cudaSuccess, list(graph)

    def cudaGraphDestroy(self, graph):
        graph.clear()
        return (Error.cudaSuccess,)

    cudaGraphExecDestroy = cudaGraphDestroy

    def cudaGraphLaunch(self, graph, stream):
        self.launches += 1
        self.queue += graph
        return (Error.cudaSuccess,)

    def cudaStreamDestroy(self, stream):
        return (Error.cudaSuccess,)

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        if (to if kind == 1 else source) not in self.on_device:
            return (Error.cudaErrorIllegalAddress,)
        self.queue.append(lambda: ctypes.memmove(to, source, size))
        return (Error.cudaSuccess,)

    def cudaStreamSynchronize(self, stream):
        while self.queue:
            self.queue.pop(0)()
        return (Error.cudaSuccess,)


class TensorRt:
    """A plan is the version, then the ONNX file. `gain` other than 1 makes a faulty GPU."""

    uint8, float16, float32 = np.uint8, np.float16, np.float32
    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)

    class Logger:
        WARNING = 2

        def __init__(self, level):
            self.level = level

    def __init__(self, cuda):
        self.cuda, self.__version__, self.builds, self.gain, self.driver = cuda, "10.3.0", 0, 1.0, b"A"

    def Builder(self, logger):
        def build(network, config):
            self.builds += 1
            self.targets = config.targets
            return self.driver + network[0]

        targets = []
        config = SimpleNamespace(targets=targets, set_compute_capability=lambda one, _: targets.append(one))
        return SimpleNamespace(
            create_network=lambda flags: [],
            create_builder_config=lambda: config,
            build_serialized_network=build,
        )

    def OnnxParser(self, network, logger):
        return SimpleNamespace(parse=lambda model: network.append(model) or True)

    def Runtime(self, logger):
        return SimpleNamespace(
            deserialize_cuda_engine=lambda plan: Engine(self, plan[1:]) if plan[:1] == self.driver else None
        )


class TensorRtRtx(TensorRt):
    ComputeCapability = SimpleNamespace(SM87=87)

    def __init__(self, cuda):
        super().__init__(cuda)
        self.__version__ = "1.7.1"


class Engine:
    def __init__(self, trt, model):
        self.trt, (self.session, self.dtype), self.addresses = trt, rounding_session(model), {}
        self.names = [port.name for port in self.session.get_outputs()]
        image = np.zeros(self.session.get_inputs()[0].shape, np.float32)
        outputs = self.session.run(None, {PIXELS: image})
        self.shapes = {PIXELS: image.shape} | {
            name: out.shape for name, out in zip(self.names, outputs, strict=True)
        }

    def create_execution_context(self):
        return self

    def get_tensor_shape(self, name):
        return self.shapes[name]

    def get_tensor_dtype(self, name):
        return np.uint8 if name == PIXELS else self.dtype

    def set_tensor_address(self, name, address):
        self.addresses[name] = address

    def tensor(self, name):
        return (
            self.trt.cuda.memory[self.addresses[name]]
            .view(self.get_tensor_dtype(name))
            .reshape(self.shapes[name])
        )

    def execute_async_v3(self, stream):
        def run():
            outputs = self.session.run(None, {PIXELS: self.tensor(PIXELS).astype(np.float32)})
            for name, output in zip(self.names, outputs, strict=True):
                self.tensor(name)[:] = output * self.trt.gain

        self.trt.cuda.queue.append(run)
        return True
