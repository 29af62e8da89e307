"""The networks on the CPU: by ONNX Runtime, or by OpenCV where that cannot be loaded."""

import os
from typing import Any

import cv2
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.runtime.engine import Engine, probe
from satpose_ros.runtime.features import network_input
from satpose_ros.runtime.graph import Graph, Precision, Shape
from satpose_ros.runtime.offline_cores import cure, onnxruntime_fault

# ONNX Runtime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_MAX_THREADS = 4
# On a smaller input, waking a second thread for each layer costs more than it saves.
_WORTH_THREADS_PX = 200**2


def cpu_engine(graph: Graph, shape: Shape, precision: Precision = "fp32") -> Engine:
    if not (fault := onnxruntime_fault()):
        return CpuEngine(graph, shape, precision)
    try:
        return OpenCvEngine(graph, shape)
    except cv2.error as error:
        raise SatposeError(f"{fault}, and OpenCV cannot run the {graph.name} network; {cure()}") from error


class CpuEngine:
    def __init__(self, graph: Graph, shape: Shape, precision: Precision = "fp32") -> None:
        onnxruntime = _import_onnxruntime()
        options = onnxruntime.SessionOptions()
        large = shape[2] * shape[3] >= _WORTH_THREADS_PX
        options.intra_op_num_threads = min(len(os.sched_getaffinity(0)), _MAX_THREADS if large else 1)
        options.log_severity_level = 3
        # Each network has its own pool, and one that spins while idle starves the next stage.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = graph.specialised(shape, precision)
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, grey: np.ndarray, in_frame: np.ndarray) -> list[np.ndarray]:
        return self.run(network_input(grey, in_frame)[None])

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: batch})


class OpenCvEngine:
    """In fp32 alone. OpenCV 4 runs the detector and the `dense` network."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        self._network = cv2.dnn.readNetFromONNX(np.frombuffer(graph.specialised(shape, "fp32"), np.uint8))
        self._outputs = [port.name for port in graph.model.graph.output]
        # Some operators are refused only on the first pass.
        self(*probe(shape))

    def __call__(self, grey: np.ndarray, in_frame: np.ndarray) -> list[np.ndarray]:
        self._network.setInput(network_input(grey, in_frame)[None])
        return list(self._network.forward(self._outputs))


def _import_onnxruntime() -> Any:
    if fault := onnxruntime_fault():
        raise SatposeError(f"{fault}; {cure()}")
    try:
        import onnxruntime
    except ImportError as error:
        raise SatposeError(f"ONNX Runtime does not load ({error}). Run: satpose doctor") from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime
