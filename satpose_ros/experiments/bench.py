"""Latency on this machine, beside the baseline's, and whether a GPU's poses are the CPU's."""

import json
import logging
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.experiments import latency
from satpose_ros.experiments.latency import Figures, spread, store_frame
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.backend import BackendChoice
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.scenarios.clips import tumble_clips

SIZES, MAIN_SIZE = ("640x480", "1920x1200", "4096x3000"), "1920x1200"
MODES = ("acquisition", "tracking")
# A GPU agrees with the CPU if this share of the frames that either gives a pose have the same one.
MIN_AGREEING, _SAME_RAD, _SAME_SHARE_OF_RANGE = 0.9, np.radians(1), 0.01

_log = logging.getLogger(__name__)


def run(bundle: Bundle, gpu_backends: Sequence[BackendChoice], frames: int) -> Figures:
    """The CPU backend is always timed. Without torch there is no baseline, and the speed-ups are None."""
    with tempfile.TemporaryDirectory(prefix="satpose") as scratch:
        folder, mesh = Path(scratch), read_mesh(bundle.folder / MESH)[0]
        _log.info("rendering %d frames", frames)
        for time_s, image, _ in tumble_clips(mesh, speed_camera(), bundle.manifest.mesh_tolerance_m, frames):
            store_frame(folder, time_s, image)
        # The baseline is timed between the others, since a shared machine's speed drifts.
        baseline_ms, runs = _baseline(folder), dict[str, Figures]()
        for backend in ("cpu", *gpu_backends):
            for size in SIZES:
                _log.info("timing %s at %s", backend, size)
                runs.setdefault(backend, {})[size] = _in_a_process(folder, bundle, backend, size)
                baseline_ms += _baseline(folder) if backend == "cpu" else []
    poses = {
        name: [pose for mode in MODES for pose in sizes[MAIN_SIZE][mode]["poses"]]
        for name, sizes in runs.items()
    }
    for figures in (one[mode] for sizes in runs.values() for one in sizes.values() for mode in MODES):
        del figures["poses"]
    baseline = spread(baseline_ms) if baseline_ms else None
    ours = {mode: runs["cpu"][MAIN_SIZE][mode]["stages"]["total"] for mode in MODES}
    ours_ms = {mode: ours[mode]["median_ms"] for mode in MODES} | {
        "tracking_mean": ours["tracking"]["mean_ms"]
    }
    agreements = {name: agreement(poses["cpu"], poses[name]) for name in gpu_backends}
    return {
        **{f"speedup_{name}": baseline and baseline["median_ms"] / ms for name, ms in ours_ms.items()},
        "hardware": f"{len(os.sched_getaffinity(0))} {platform.machine()} cores",
        "frames": frames,
        "baseline": baseline,
        "backends": runs,
        "gpu_agreement": min(agreements.values(), default=None),
        "gpu_agreements": agreements,
    }


def agreement(ones: list[list[float] | None], others: list[list[float] | None]) -> float:
    """Of the frames that got a pose in either list, the share that got the same in both."""
    same = [_same(*pair) for pair in zip(ones, others, strict=True) if any(pair)]
    return sum(same) / max(len(same), 1)


def _same(one: list[float] | None, other: list[float] | None) -> bool:
    if not (one and other):
        return False
    first, second = Pose.from_numbers(one), Pose.from_numbers(other)
    apart = np.linalg.norm(first.position - second.position) / first.range_m
    return bool(first.angle_to(second) < _SAME_RAD and apart < _SAME_SHARE_OF_RANGE)


def _baseline(folder: Path) -> list[float]:
    if not find_spec("torch"):
        return []
    from satpose_ros.experiments.baseline import baseline_times_ms

    return baseline_times_ms([np.load(path) for path in sorted(folder.glob("*.npy"))[::25]])


def _in_a_process(folder: Path, bundle: Bundle, backend: str, size: str) -> Figures:
    settings = [str(bundle.folder), backend, *map(int, size.split("x")), time.time()]
    command = [sys.executable, "-m", latency.__name__, str(folder), json.dumps(settings)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SatposeError(f"timing {backend} at {size} failed: {done.stderr[-500:]}")
    return json.loads(done.stdout.splitlines()[-1])
