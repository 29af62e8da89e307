"""The frames that the timing benchmarks play: one tumble at 1920×1200, with Earth's limb behind it."""

from pathlib import Path

import cv2
import numpy as np

from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround

CAMERA, FRAMES = speed_camera(), 300
_SEED, _START_S = 2027, 7.0
_PATH = FlyAround(4, 60, np.radians(15), random_rotation(np.random.default_rng(_SEED)))
# The default of ROS's compressed_image_transport.
_JPEG_QUALITY = 95


def footage(folder: Path, frames: int, rate_hz: float) -> tuple[np.ndarray, list[Pose]]:
    """The images and their true poses. The images are rendered once, and kept in `folder`."""
    mesh, times_s = tango(), _START_S + np.arange(frames) / rate_hz
    if not (file := folder / f"tumble_{frames}_at_{rate_hz:g}_hz.npy").exists():
        flight = Flight(mesh, CAMERA, 0.005, True, _SEED)
        folder.mkdir(parents=True, exist_ok=True)
        np.save(file, [flight.frame(_PATH, time_s)[0] for time_s in times_s])
    return np.load(file, mmap_mode="r"), [_PATH.camera_from_target(one, mesh.centre) for one in times_s]


def to_and_fro(length: int, count: int, stride: int = 1) -> list[int]:
    """Indices into a clip. None comes twice within four, which would look like a frozen camera."""
    back = range(3, length - 3) if stride == 1 else range(stride // 2, length, stride)
    return np.resize([*range(0, length, stride), *back[::-1]], count).tolist()


def encoded(image: np.ndarray, encoding: str) -> np.ndarray:
    """As a camera with that encoding would give it. A 16-bit one has 12 bits of data."""
    if encoding == "jpeg":
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    if encoding == "png":
        return cv2.imencode(".png", image)[1]
    samples = image * np.uint16(16) if encoding.endswith("16") else image
    return cv2.merge([samples] * 3) if encoding.startswith(("rgb", "bgr")) else samples
