"""`satpose doctor`. It imports no library itself: a broken one can take its whole process down."""

import os
import platform
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from satpose_ros.runtime.offline_cores import cure, onnxruntime_fault

# Each required package's module, with those that others build on first.
REQUIRED = {
    "numpy": "numpy",
    "scipy": "scipy.spatial",
    "opencv-python-headless": "cv2",
    "numba": "numba",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "lz4": "lz4.frame",
    "zstandard": "zstandard",
    "matplotlib": "matplotlib",
    "mcap": "mcap",
    "pillow": "PIL.Image",
    "pydantic": "pydantic.main",
    "pyyaml": "yaml",
    "rich": "rich",
    "rosbags": "rosbags.highlevel",
    "threadpoolctl": "threadpoolctl",
    "typer": "typer",
}
_IMPORT = """
import sys
for name in sys.argv[1:]:
    __import__(name)
shown = [name for name in ("numpy", "scipy", "cv2", "numba", "onnxruntime") if name in sys.modules]
print(", ".join(f"{name} {sys.modules[name].__version__}" for name in shown))
"""
_RUN_MODEL = """
import sys, numpy
from satpose_ros import Camera, Estimator
estimator = Estimator(*sys.argv[1:])
estimator.estimate(numpy.zeros((120, 160), numpy.uint8), Camera.pinhole(160, 120, 200))
print(estimator.bundle.folder, estimator.backend, estimator.backend.gpu_unused, sep="\\t")
"""
_TRAIN = "pip install '.[train]'"
# What each optional part is for, a program that prints its state, and the fix if that fails.
_OPTIONAL = {
    "ROS 2, for the nodes": (
        "import rclpy, sensor_msgs.msg, nav_msgs.msg, diagnostic_msgs.msg, std_srvs.srv;"
        "from rclpy.utilities import get_rmw_implementation_identifier as name; print(name())",
        "source your ROS 2 set-up file, or run: pip install '.[ros]'",
    ),
    "tf2_msgs, for publish_tf": (
        "import tf2_msgs.msg; print('found')",
        "source a ROS 2 installation, or run: make tf2_msgs",
    ),
    "OpenGL, for rendering": (
        "from satpose_ros.simulation.rendering.renderer import renderer_name; print(renderer_name())",
        "pip install '.[sim]' && apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri",
    ),
    "torch, for training": (
        "import torch; print(torch.__version__, 'on',"
        " torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU')",
        _TRAIN,
    ),
    "Mesh formats": ("import trimesh, mapbox_earcut, DracoPy, collada, cascadio; print('all')", _TRAIN),
}
# A first start on a Jetson compiles the estimator and builds its engines.
_IMPORT_LIMIT_S, _MODEL_LIMIT_S = 120, 1800


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    fix: str | None = None
    fatal: bool = False


def doctor(model: str | None = None) -> None:
    """Say what is installed, which backend will run, and how to mend what is missing."""
    cores = len(os.sched_getaffinity(0))
    _report([Finding("Python", f"{platform.python_version()} on {platform.machine()}, {cores} cores")])
    works = _report(_libraries()) and _report(_estimator(model))
    _report(_optional_parts())
    sys.exit(0 if works else 1)


def _report(findings: Iterable[Finding]) -> bool:
    """Print each as it is found. True if none stops the estimator."""
    works = True
    for finding in findings:
        fix = f"\n{'':8}fix: {finding.fix}" if finding.fix else ""
        print(f"{'missing' if fix else 'ok':8}{finding.subject}: {finding.state}{fix}", flush=True)
        works &= not finding.fatal
    return works


def _probe(program: str, *arguments: str, limit_s: float = _IMPORT_LIMIT_S) -> tuple[bool, str]:
    """Whether a program ran to its end in a process of its own, and its last line."""
    try:
        done = subprocess.run(
            [sys.executable, "-c", program, *arguments],
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            errors="replace",
            timeout=limit_s,
        )
    except subprocess.TimeoutExpired:
        return False, f"no answer in {limit_s:g} s"
    last = "".join((done.stderr if done.returncode else done.stdout).strip().splitlines()[-1:])
    if done.returncode < 0:
        return False, f"it crashed ({signal.strsignal(-done.returncode)}). {last}".strip()
    return not done.returncode, last.removeprefix("satpose_ros.errors.SatposeError: ")


def _libraries() -> Iterator[Finding]:
    modules = dict(REQUIRED)
    if fault := onnxruntime_fault():
        del modules["onnxruntime"]
        yield Finding("onnxruntime", f"{fault}, so OpenCV stands in for it", cure())
    works, state = _probe(_IMPORT, *modules.values())
    if works:
        yield Finding("Libraries", state)
        return
    alone = {package: _probe(f"import {module}") for package, module in modules.items()}
    # The libraries that build on a broken one fail with the same words.
    causes = {cause: package for package, (loads, cause) in reversed(alone.items()) if not loads}
    for cause, package in reversed(causes.items()):
        fix = f"pip uninstall {package}, then repeat the steps of docs/install.md"
        yield Finding(package, cause, fix, fatal=True)
    if not causes:
        yield Finding("Libraries", state, "install into a new virtual environment", fatal=True)


def _estimator(model: str | None) -> Iterator[Finding]:
    print(
        f"{'':8}Starting the estimator. A first start compiles it, which takes a minute or more.", flush=True
    )
    works, state = _probe(_RUN_MODEL, *([model] if model else []), limit_s=_MODEL_LIMIT_S)
    if not works:
        yield Finding(
            "Model", state, "name another with --model, copy it afresh, or train it again", fatal=True
        )
        return
    folder, backend, gpu_unused = state.rsplit("\t", 2)
    yield Finding("Model", f"{folder} opens and runs")
    fix = "pip install '.[tensorrt]' or '.[tensorrt-rtx]', or on a Jetson follow docs/install.md"
    yield Finding("Backend", backend, fix if gpu_unused == "True" else None)


def _optional_parts() -> Iterator[Finding]:
    for subject, (program, fix) in _OPTIONAL.items():
        works, state = _probe(program)
        yield Finding(subject, state, None if works else fix)
