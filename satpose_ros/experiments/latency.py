"""One backend at one image size. It runs as a process of its own, so its start-up and memory are its own."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator, networks_of
from satpose_ros.estimation.results import Estimate
from satpose_ros.estimation.trace import STAGES
from satpose_ros.estimation.tracking import MAX_GAP_S
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.runtime.backend import load_engines
from satpose_ros.runtime.engine import probe

Figures = dict[str, Any]
NETWORKS = ("search", "close look", "wide look", "pose")
_WARM_FRAMES, _NETWORK_RUNS = 5, 30


def spread(times_ms: Sequence[float]) -> dict[str, float]:
    median_ms, p99_ms = np.quantile(times_ms, [0.5, 0.99]).tolist()
    return {"median_ms": median_ms, "mean_ms": float(np.mean(times_ms)), "p99_ms": p99_ms}


def store_frame(folder: Path, time_s: float, image: np.ndarray) -> None:
    """`image` is from `speed_camera`."""
    np.save(folder / f"{time_s:012.6f}.npy", image)


def measure(folder: Path, model: str, backend: Any, width: int, height: int, launched: float) -> Figures:
    estimator = Estimator(model, backend)
    figures: Figures = {"backend": str(estimator.backend), "startup_s": time.time() - launched}
    paths = sorted(folder.glob("*.npy"))
    for _, image, camera in _frames(paths[:_WARM_FRAMES], width, height):
        estimator.estimate(image, camera)
    figures["acquisition"] = _pass(estimator, _frames(paths, width, height), tracking=False)
    figures["tracking"] = _pass(estimator, _frames(paths, width, height), tracking=True)
    # The kernel's own peak for a process starts at that of its parent.
    peak_kib = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    figures["peak_memory_mb"] = int(peak_kib) * 1024 / 1e6
    return figures | {"networks": _networks_alone(estimator, backend)}


def _frames(paths: list[Path], width: int, height: int) -> Iterator[tuple[float, np.ndarray, Camera]]:
    """The stored frames, resampled to the same horizontal field of view."""
    drawn = speed_camera()
    zoom = width / drawn.width
    camera = drawn.window(0, (drawn.height - height / zoom) / 2, width, height, zoom)
    warp = (camera.matrix @ np.linalg.inv(drawn.matrix))[:2]
    for path in paths:
        image = cv2.GaussianBlur(np.load(path), (0, 0), 0.4 / zoom) if zoom < 1 else np.load(path)
        yield (
            float(path.stem),
            cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REFLECT),
            camera,
        )


def _pass(
    estimator: Estimator, frames: Iterator[tuple[float, np.ndarray, Camera]], tracking: bool
) -> Figures:
    """When tracking, all but a clip's first frame count, even those that need the detector."""
    rows, poses, last_s = list[dict[str, float]](), list[list[float] | None](), -np.inf
    for time_s, image, camera in frames:
        started = time.perf_counter()
        result = estimator.estimate(image, camera, time_s if tracking else None)
        total_ms = 1000 * (time.perf_counter() - started)
        if not tracking or time_s - last_s <= MAX_GAP_S:
            rows.append({"total": total_ms, **estimator.trace.stage_ms})
            poses.append(result.pose.numbers if isinstance(result, Estimate) else None)
        last_s = time_s
    stages = {stage: spread([row[stage] for row in rows]) for stage in ("total", *STAGES)}
    return {"stages": stages, "pose_share": np.mean([pose is not None for pose in poses]), "poses": poses}


def _networks_alone(estimator: Estimator, backend: Any) -> Figures:
    networks, figures = networks_of(estimator.bundle), {}
    for name, engine, (_, shape) in zip(NETWORKS, load_engines(networks, backend)[0], networks, strict=True):
        picture, times_ms = probe(shape), []
        for _ in range(_NETWORK_RUNS):
            started = time.perf_counter()
            engine(*picture)
            times_ms.append(1000 * (time.perf_counter() - started))
        figures[name] = spread(times_ms[_WARM_FRAMES:])
    return figures


if __name__ == "__main__":
    try:
        print(json.dumps(measure(Path(sys.argv[1]), *json.loads(sys.argv[2]))))
    except SatposeError as error:
        sys.exit(str(error))
