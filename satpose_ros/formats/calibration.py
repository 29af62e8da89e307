"""Cameras from calibration files, and from the fields of sensor_msgs/CameraInfo."""

import json
import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from satpose_ros.errors import reading
from satpose_ros.formats.calibration_files import read_fields
from satpose_ros.formats.stereo import StereoFrame, with_stereo_frame
from satpose_ros.geometry.camera import Camera, Sensor

_SIZE_KEYS = ("image_width", "image_height")
_FISHEYE = ("equidistant", "fisheye", "equi")
_PINHOLE = ("", "none", "plumb_bob", "rational_polynomial", "radtan", "thin_prism", "tilted")


@dataclass(frozen=True, eq=False)
class Calibration:
    """A full sensor's calibration, in ROS's terms. `k`, `p` and `r` are flat and row-major."""

    width: int
    height: int
    k: np.ndarray
    model: str
    d: np.ndarray
    p: np.ndarray = field(default_factory=lambda: np.zeros(12))
    r: np.ndarray = field(default_factory=lambda: np.zeros(9))

    def camera(self, rectified: bool = False, stereo_frame: StereoFrame = "auto") -> Camera:
        if self.k.size != 9 or self.p.size != 12 or self.r.size != 9:
            raise ValueError("the camera matrix needs 9 numbers, the rectification 9, and the projection 12")
        camera = self._rectified_camera() if rectified else self._raw_camera()
        return with_stereo_frame(camera, self.r, self.p, rectified, stereo_frame)

    def _rectified_camera(self) -> Camera:
        matrix = self.p.reshape(3, 4)[:, :3] if self.p.any() else self.k.reshape(3, 3)
        # Turning the image, or undoing a lens, moves its principal point. K still holds the sensor's.
        warped = self.d.any() or (self.r.any() and not np.allclose(self.r, np.eye(3).ravel()))
        sensor = (
            Sensor(self.width, self.height, *self.k[[2, 5]].tolist()) if warped and self.k[0] > 0 else None
        )
        return Camera(self.width, self.height, matrix, sensor=sensor)

    def _raw_camera(self) -> Camera:
        model, lens = self.model.strip().lower(), self.d
        if model in _FISHEYE:
            lens = lens if lens[4:].any() else lens[:4]
        elif not lens.any():
            lens = np.zeros(5)
        elif model not in _PINHOLE:
            raise ValueError(f"the distortion model '{self.model}' is not supported")
        elif not lens[8:].any():
            lens = lens[:8]
        return Camera(self.width, self.height, self.k.reshape(3, 3), lens, fisheye=model in _FISHEYE)


def read_camera(path: str | Path, rectified: bool = False, stereo_frame: StereoFrame = "auto") -> Camera:
    """Read a ROS, OpenCV, Kalibr or SPEED+ calibration file. `camchain.yaml:cam1` picks a camera."""
    name, chosen = re.fullmatch(r"(.*?)(?::(cam\d+))?", str(path), re.DOTALL).groups()  # type: ignore[union-attr]
    path = Path(name).expanduser()
    with reading(path):
        content = read_fields(path, chosen)
        camera = _calibration(content).camera(rectified, stereo_frame)
        return binned(camera, *_binning(content)) if "binning_x" in content else camera


def write_camera(path: Path, camera: Camera) -> None:
    """Write SPEED+'s `camera.json`, which knows no fisheye lens."""
    lens = {"cameraMatrix": camera.matrix.tolist(), "distCoeffs": camera.distortion.tolist()}
    path.write_text(json.dumps({"Nu": camera.width, "Nv": camera.height, **lens}, indent=1))


def binned(camera: Camera, binning: tuple[int, int], region: tuple[int, int, int, int]) -> Camera:
    """The camera of a `region` (left, top, width, height) of the sensor, binned. Zeros mean all of it."""
    left, top, width, height = region
    if left + width > camera.width or top + height > camera.height:
        # Some drivers state the region's size for the sensor's. K must then fit a sensor that holds it.
        middle_x, middle_y = camera.whole_sensor.x, camera.whole_sensor.y
        if left + width > 2.2 * middle_x or top + height > 2.2 * middle_y:
            raise ValueError(
                f"the region of interest, {width}x{height} at ({left}, {top}), lies outside the "
                f"{camera.width}x{camera.height} sensor: K must describe the whole sensor"
            )
        camera = replace(camera, sensor=Sensor(round(2 * middle_x), round(2 * middle_y), middle_x, middle_y))
    cut = camera.window(left, top, width or camera.width, height or camera.height)
    x, y = max(binning[0], 1), max(binning[1], 1)
    shrink = np.array([[1 / x, 0, (1 / x - 1) / 2], [0, 1 / y, (1 / y - 1) / 2], [0, 0, 1]])
    return replace(cut, width=cut.width // x, height=cut.height // y, matrix=shrink @ cut.matrix)


def _calibration(content: dict[str, Any]) -> Calibration:
    if not content.keys() & {"camera_matrix", "image_width", "intrinsics"}:
        raise ValueError("not a ROS, OpenCV, Kalibr or SPEED+ calibration: it has no camera matrix")
    is_paired = "resolution" in content and "image_width" not in content
    size = _size(*(_numbers(content, key) for key in (["resolution"] if is_paired else _SIZE_KEYS)))
    is_kalibr = "intrinsics" in content and "camera_matrix" not in content
    matrix = _kalibr_matrix(content) if is_kalibr else _numbers(content, "camera_matrix")
    fisheye = str(content.get("fisheye_model", "0")).lower() not in ("0", "false")
    model, lens = (
        content.get("distortion_model", "fisheye" * fisheye),
        _numbers(content, "distortion_coefficients"),
    )
    if not model and "fisheye_model" not in content and lens.size == 4 and lens.any():
        logging.getLogger(__name__).warning(
            "the calibration has 4 coefficients and names no lens model: plumb_bob is assumed. "
            "For a fisheye, add distortion_model: equidistant"
        )
    p, r = (
        _numbers(content, key) if key in content else np.zeros(length)
        for key, length in (("projection_matrix", 12), ("rectification_matrix", 9))
    )
    return Calibration(*size, matrix, str(model), lens, p, r)


def _kalibr_matrix(camera: dict[str, Any]) -> np.ndarray:
    intrinsics = _numbers(camera, "intrinsics")
    if camera.get("camera_model") != "pinhole" or intrinsics.size != 4:
        raise ValueError("the camera must have the camera_model pinhole, with 4 intrinsics")
    fx, fy, x, y = intrinsics
    return np.array([fx, 0, x, 0, fy, y, 0, 0, 1])


def _binning(info: dict[str, Any]) -> tuple[tuple[int, int], tuple[int, int, int, int]]:
    """Of a printed CameraInfo."""
    roi = info["roi"] if isinstance(info.get("roi"), dict) else {}
    pairs = (info, "binning_x", "binning_y"), (roi, "x_offset", "y_offset"), (roi, "width", "height")
    binning, corner, size = (_size(_numbers(within, x), _numbers(within, y)) for within, x, y in pairs)
    return binning, (*corner, *size)


def _numbers(content: dict[str, Any], key: str) -> np.ndarray:
    if key not in content:
        raise ValueError(f"{key} is missing")
    value = content[key]
    try:
        return np.array(value["data"] if isinstance(value, dict) else value, dtype=float).ravel()
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"{key} must hold plain numbers, with a point for decimals") from None


def _size(*parts: np.ndarray) -> tuple[int, int]:
    size = np.concatenate(parts)
    if size.size != 2 or not np.isfinite(size).all() or (size % 1).any():
        raise ValueError("the image's width and height must be two whole numbers")
    return int(size[0]), int(size[1])
