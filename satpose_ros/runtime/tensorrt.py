"""TensorRT 10.3 to 11, or TensorRT-RTX, in half precision or int8."""

from __future__ import annotations

import importlib
import logging
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.runtime.cpu import cpu_engine
from satpose_ros.runtime.cuda import Buffer, Cuda, Stream
from satpose_ros.runtime.engine import probe
from satpose_ros.runtime.engine_cache import engine_path, read_engine, write_engine
from satpose_ros.runtime.features_graph import PIXELS
from satpose_ros.runtime.graph import Graph, Precision, Shape

# Each module's product and its oldest usable version, the preferred one first.
_LIBRARIES = {"tensorrt": ("TensorRT", (10, 3)), "tensorrt_rtx": ("TensorRT-RTX", (1, 7))}
# Of an output's spread: several times what rounding to each precision costs.
_MAX_DISAGREEMENT = {"fp16": 0.05, "int8": 0.2}

_log = logging.getLogger(__name__)


def installed_libraries() -> list[str]:
    return [name for name in _LIBRARIES if sys.modules.get(name) or find_spec(name)]


def build_plan(trt: Any, logger: Any, model: bytes, architecture: str = "") -> bytes:
    """Build a strongly typed engine: version 11 takes its precision from the ONNX file alone.

    `architecture`, such as SM75, is for TensorRT-RTX, whose engines otherwise leave out Turing GPUs.
    """
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model):
        raise SatposeError(f"TensorRT cannot read the network: {parser.get_error(0)}")
    config = builder.create_builder_config()
    if hasattr(trt, "ComputeCapability") and hasattr(trt.ComputeCapability, architecture):
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(trt.ComputeCapability, architecture), 0)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise SatposeError("TensorRT could not build an engine; its own log gives the cause")
    return bytes(plan)


class TensorRt:
    """Makes engines for one GPU, all on one stream. `int8` is for the networks that can take it."""

    def __init__(self, library: str, int8: bool) -> None:
        # The GPU is asked for first, which spares a machine without one the loading of TensorRT.
        cuda = Cuda(importlib.import_module("cuda.bindings.runtime"))
        self._gpu, self._architecture = cuda.gpu()
        trt, (product, oldest) = importlib.import_module(library), _LIBRARIES[library]
        self._version = f"{product} {trt.__version__}"
        if tuple(int(part) for part in trt.__version__.split(".")[:2]) < oldest:
            raise SatposeError(f"{self._version} is older than {oldest[0]}.{oldest[1]}")
        self._trt, self._int8, self._stream = trt, int8, Stream(cuda)
        self._logger = trt.Logger(trt.Logger.WARNING)
        self._runtime = trt.Runtime(self._logger)
        self.description = f"{self._version} on {self._gpu}, {'int8' if int8 else 'fp16'}"

    def load(self, graph: Graph, shape: Shape) -> TensorRtEngine:
        """An engine that has matched the CPU on a test input: the cached one, or else a new one."""
        precision: Precision = "int8" if self._int8 and graph.has_ranges else "fp16"
        model = graph.specialised(shape, precision, from_pixels=True)
        path = engine_path(graph.name, model, self._version, self._gpu, precision)
        if (plan := read_engine(path)) is not None:
            try:
                return self._checked(plan, graph, shape, precision)
            except SatposeError as error:
                _log.warning("%s is stale: %s", path, error)
        _log.info("building %s, which can take minutes", path)
        plan = build_plan(self._trt, self._logger, model, self._architecture)
        engine = self._checked(plan, graph, shape, precision)
        try:
            write_engine(path, plan)
        except SatposeError as error:
            _log.warning("the engine runs, but will be built again at the next start: %s", error)
        return engine

    def _checked(self, plan: bytes, graph: Graph, shape: Shape, precision: Precision) -> TensorRtEngine:
        engine, picture = TensorRtEngine(self._trt, self._stream, self._runtime, plan, graph), probe(shape)
        for got, expected in zip(engine(*picture), cpu_engine(graph, shape)(*picture), strict=True):
            disagreement = np.sqrt(np.mean((got - expected) ** 2)) / expected.std()
            if not disagreement < _MAX_DISAGREEMENT[precision]:
                raise SatposeError(
                    f"the {graph.name} engine differs from the CPU's output by {disagreement:.0%}"
                )
        return engine


class TensorRtEngine:
    """The upload, the network and the downloads are one CUDA graph, between buffers that never move."""

    def __init__(self, trt: Any, stream: Stream, runtime: Any, plan: bytes, graph: Graph) -> None:
        # The runtime must outlive the engine, and the engine its context.
        self._stream, self._runtime = stream, runtime
        self._engine = runtime.deserialize_cuda_engine(plan)
        self._context: Any = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise SatposeError(f"TensorRT cannot load the {graph.name} engine")
        dtypes: dict[object, Any] = {trt.uint8: np.uint8, trt.float16: np.float16, trt.float32: np.float32}
        buffers = []
        for name in (PIXELS, *(port.name for port in graph.model.graph.output)):
            shape, dtype = self._engine.get_tensor_shape(name), self._engine.get_tensor_dtype(name)
            buffers.append(Buffer(stream, tuple(shape), dtypes[dtype]))
            self._context.set_tensor_address(name, buffers[-1].device)
        self._input, *self._outputs = buffers
        # TensorRT sets itself up on its first run, with calls that a capture forbids.
        self._enqueue()
        stream.wait()
        self._replay = stream.capture(self._enqueue)

    def __call__(self, grey: np.ndarray, in_frame: np.ndarray) -> list[np.ndarray]:
        self._input.array[0, 0], self._input.array[0, 1] = grey, in_frame
        (self._replay or self._enqueue)()
        self._stream.wait()
        return [output.array.astype(np.float32) for output in self._outputs]

    def _enqueue(self) -> None:
        self._input.upload()
        if not self._context.execute_async_v3(int(self._stream.handle)):
            raise SatposeError("TensorRT failed to run an engine")
        for output in self._outputs:
            output.download()
