"""The few CUDA runtime calls that an engine needs."""

import ctypes
import logging
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from satpose_ros.errors import SatposeError

# Desktop drivers, then Jetson's and WSL's.
_GPU_DEVICES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so")


def gpu_present() -> bool:
    """Whether the machine has an NVIDIA GPU, whatever Python packages it has."""
    return any(Path(device).exists() for device in _GPU_DEVICES)


class Cuda:
    """`api` is `cuda.bindings.runtime`, whose calls return a status and then their results."""

    def __init__(self, api: Any) -> None:
        self.api = api

    def call(self, name: str, *arguments: object) -> Any:
        status, *results = getattr(self.api, name)(*arguments)
        if int(status):
            raise SatposeError(f"{name} failed with {status.name}")
        return results[0] if results else None

    def gpu(self) -> tuple[str, str]:
        """Its name, and its architecture, such as SM87."""
        gpu = self.call("cudaGetDeviceProperties", self.call("cudaGetDevice"))
        architecture = f"SM{gpu.major}{gpu.minor}"
        return f"{gpu.name.decode().rstrip(chr(0))} {architecture.lower()}", architecture


class Stream:
    def __init__(self, cuda: Cuda) -> None:
        self.cuda, self.handle = cuda, cuda.call("cudaStreamCreate")
        weakref.finalize(self, cuda.api.cudaStreamDestroy, self.handle)

    def wait(self) -> None:
        self.cuda.call("cudaStreamSynchronize", self.handle)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        """One launch for all that `enqueue` puts on the stream, or None if that cannot be captured."""
        cuda, mode = self.cuda, self.cuda.api.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        try:
            cuda.call("cudaStreamBeginCapture", self.handle, mode)
            try:
                enqueue()
            finally:
                graph = cuda.call("cudaStreamEndCapture", self.handle)
            launchable = cuda.call("cudaGraphInstantiate", graph, 0)
        except SatposeError as error:
            cuda.api.cudaGetLastError()
            logging.getLogger(__name__).warning("an engine runs without a CUDA graph: %s", error)
            return None
        cuda.call("cudaGraphDestroy", graph)
        replay = partial(cuda.call, "cudaGraphLaunch", launchable, self.handle)
        weakref.finalize(replay, cuda.api.cudaGraphExecDestroy, launchable)
        return replay


class Buffer:
    """A tensor's memory on the GPU, with its twin in pinned host memory."""

    def __init__(self, stream: Stream, shape: tuple[int, ...], dtype: type[np.generic]) -> None:
        self._cuda, self._stream = stream.cuda, stream
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self.device = int(self._cuda.call("cudaMalloc", size))
        weakref.finalize(self, self._cuda.api.cudaFree, self.device)
        self._host = int(self._cuda.call("cudaMallocHost", size))
        weakref.finalize(self, self._cuda.api.cudaFreeHost, self._host)
        self.array = (
            np.ctypeslib.as_array((ctypes.c_byte * size).from_address(self._host)).view(dtype).reshape(shape)
        )

    def upload(self) -> None:
        self._copy(self.device, self._host, self._cuda.api.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self) -> None:
        self._copy(self._host, self.device, self._cuda.api.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def _copy(self, to: int, source: int, kind: object) -> None:
        self._cuda.call("cudaMemcpyAsync", to, source, self.array.nbytes, kind, self._stream.handle)
