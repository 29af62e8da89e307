"""`satpose doctor`."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec

import cv2
import numpy as np
import typer

from satpose_ros.cli.options import Model
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.geometry.camera import Camera
from satpose_ros.runtime.bundle import DEFAULT_MODEL

_ROS = "source your ROS 2 set-up file, or run: pip install '.[ros]'"
_TRAIN = "pip install '.[train]'"
# What each optional part is for, a line of Python that prints its state, and the fix if that fails.
_PROBES = {
    "ROS 2, for the nodes": (
        "import rclpy, sensor_msgs.msg, nav_msgs.msg, diagnostic_msgs.msg, std_srvs.srv;"
        "from rclpy.utilities import get_rmw_implementation_identifier as name; print(name())",
        _ROS,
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
}
_MESH_LIBRARIES = ("trimesh", "DracoPy", "collada", "cascadio")

# A subject, its state, and the fix if it needs one.
Finding = tuple[str, str, str | None]


def doctor(model: Model = DEFAULT_MODEL) -> None:
    """Say what is installed, which backend will run, and how to mend what is missing."""
    essential = list(_estimator(model))
    for subject, state, fix in (*_libraries(), *essential, *_optional_parts()):
        typer.echo(
            f"{'missing' if fix else 'ok':8}{subject}: {state}" + (f"\n{'':8}fix: {fix}" if fix else "")
        )
    raise typer.Exit(int(essential[0][2] is not None))


def _libraries() -> Iterator[Finding]:
    cores = len(os.sched_getaffinity(0))
    yield "Python", f"{platform.python_version()} on {platform.machine()}, {cores} cores", None
    yield (
        "Libraries",
        f"NumPy {np.__version__}, OpenCV {cv2.__version__}, ONNX Runtime {version('onnxruntime')}",
        None,
    )


def _estimator(model: str) -> Iterator[Finding]:
    try:
        estimator = Estimator(model)
        estimator.estimate(np.zeros((120, 160), np.uint8), Camera.pinhole(160, 120, 200))
    except SatposeError as error:
        yield "Model", str(error), "name another with --model, copy it afresh, or train it again"
        return
    yield "Model", f"{estimator.bundle.folder} opens and runs", None
    fix = "pip install '.[tensorrt]', or on a Jetson follow docs/install.md"
    yield "Backend", str(estimator.backend), fix if estimator.backend.gpu_unused else None


def _optional_parts() -> Iterator[Finding]:
    for subject, (probe, fix) in _PROBES.items():
        # A broken driver or ROS library can take its whole process down.
        done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=False)
        lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
        yield subject, lines[-1] if lines else "it crashed", fix if done.returncode else None
    lacking = [name for name in _MESH_LIBRARIES if not find_spec(name)]
    yield "Mesh formats", f"no {', '.join(lacking)}" if lacking else "all", _TRAIN if lacking else None
