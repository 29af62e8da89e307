"""Choosing a runtime, and saying why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from satpose_ros.errors import SatposeError
from satpose_ros.runtime.cpu import cpu_engine
from satpose_ros.runtime.cuda import gpu_present
from satpose_ros.runtime.engine import Engine
from satpose_ros.runtime.graph import Graph, Shape
from satpose_ros.runtime.offline_cores import cure, onnxruntime_fault
from satpose_ros.runtime.tensorrt import TensorRt, installed_libraries

BackendChoice = Literal["auto", "tensorrt", "tensorrt_int8", "cpu"]


@dataclass(frozen=True)
class Backend:
    name: BackendChoice
    why: str
    gpu_unused: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.why})"


def load_engines(
    networks: Sequence[tuple[Graph, Shape]], choice: BackendChoice
) -> tuple[list[Engine], Backend]:
    """An engine for each network, all on one runtime."""
    why, gpu_unused = "asked for", False
    if choice != "cpu":
        try:
            return _on_gpu(networks, "tensorrt" if choice == "auto" else choice)
        except SatposeError as error:
            if choice != "auto":
                raise SatposeError(f"the {choice} backend cannot run: {error}") from error
            gpu_unused = gpu_present()
            why = f"the GPU is unused: {error}" if gpu_unused else "no NVIDIA GPU found"
    if fault := onnxruntime_fault():
        why += f"; by OpenCV, which is slower, since {fault}; {cure()}"
    engines = [cpu_engine(graph, shape, "uint8" if graph.has_ranges else "fp32") for graph, shape in networks]
    return engines, Backend("cpu", why, gpu_unused)


def _on_gpu(networks: Sequence[tuple[Graph, Shape]], name: BackendChoice) -> tuple[list[Engine], Backend]:
    faults = []
    for library in installed_libraries():
        try:
            tensorrt = TensorRt(library, int8=name == "tensorrt_int8")
            return [tensorrt.load(*network) for network in networks], Backend(name, tensorrt.description)
        # The bindings raise RuntimeError without a driver, and TypeError when CUDA fails to start.
        except (SatposeError, ImportError, RuntimeError, TypeError, OSError) as error:
            faults.append(f"{library}: {error}")
    raise SatposeError(
        "; ".join(faults) or "neither TensorRT nor TensorRT-RTX is installed; see docs/install.md"
    )
