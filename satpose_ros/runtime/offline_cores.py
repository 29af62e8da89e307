"""ONNX Runtime before 1.27 writes out of bounds, and aborts, on an ARM machine that has cores offline.

Most of a Jetson's power modes take some offline, and JetPack 6's Python has no ONNX Runtime after 1.23.
"""

import platform
import sys
from importlib.metadata import distributions
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")
_MENDED = (1, 27)


def onnxruntime_fault() -> str | None:
    """Why importing ONNX Runtime would abort the process, if it would."""
    if platform.machine() != "aarch64":
        return None
    try:
        present, online = ((_CPUS / name).read_text().strip() for name in ("present", "online"))
    except OSError:
        return None
    names = () if present == online else ("onnxruntime", "onnxruntime-gpu")
    for version in (one.version for name in names for one in list(distributions(name=name))[:1]):
        if tuple(map(int, version.split(".")[:2])) < _MENDED:
            return f"ONNX Runtime {version} aborts while only cores {online} of {present} are online"
    return None


def cure() -> str:
    if sys.version_info >= (3, 11):
        return "run: pip install 'onnxruntime>=1.27'"
    return "choose a power mode with every core online, such as: sudo nvpmodel -m 0"
