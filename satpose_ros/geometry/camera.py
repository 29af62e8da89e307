"""A calibrated camera. Pixel centres lie at whole coordinates, as in OpenCV and ROS."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from satpose_ros.geometry.lens import IdealLens, lens_model, to_plane, to_rays
from satpose_ros.geometry.pose import Pose, unit

# How far the principal point may lie from the sensor's middle, in widths and heights: along one axis, and
# along both toward the top left or the bottom right, which is where a change of resolution moves it.
_MAX_OFFSET, _MAX_DIAGONAL_OFFSET = 0.12, 0.08
# No sensor is square and narrower than this. Such an image is a crop, or was resized for a network.
_MIN_SQUARE_SENSOR_PX = 320


@dataclass(frozen=True)
class Sensor:
    """The size of a whole frame, and the principal point in it."""

    width: int
    height: int
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class Camera:
    """`distortion` is in OpenCV's order: 4, 5, 8, 12 or 14 numbers, or 4 for a `fisheye` lens.

    The methods work in the optical frame, which `matrix` describes. Where an image's header names another,
    as in a stereo pair, `frame_from_optical` leads there. `sensor` is what the image was cut from, if it was.
    """

    width: int
    height: int
    matrix: np.ndarray
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False
    frame_from_optical: Pose | None = None
    sensor: Sensor | None = None

    def __post_init__(self) -> None:
        if self.width <= 0 or self.height <= 0:
            raise ValueError(f"the image size is {self.width}x{self.height}")
        if not (np.isfinite(self.matrix).all() and np.isfinite(self.distortion).all()):
            raise ValueError("the calibration holds a number that is not finite")
        if self.matrix[0, 0] <= 0 or self.matrix[1, 1] <= 0:
            raise ValueError("the focal length is not positive: the camera is not calibrated")
        if math.dist(self.matrix[2], (0, 0, 1)) > 1e-5:
            raise ValueError("the camera matrix does not end in 0, 0, 1: is it transposed?")
        if len(self.distortion) not in ((4,) if self.fisheye else (4, 5, 8, 12, 14)):
            raise ValueError(f"this lens model cannot take {len(self.distortion)} coefficients")

    @staticmethod
    def pinhole(width: int, height: int, focal_px: float) -> Camera:
        """An ideal camera whose axis goes through the middle of the image."""
        matrix = [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1.0]]
        return Camera(width, height, np.array(matrix))

    @property
    def focal_px(self) -> float:
        return math.sqrt(self.matrix[0, 0] * self.matrix[1, 1])

    def same_as(self, other: Camera) -> bool:
        names = ("whole_sensor" if one.name == "sensor" else one.name for one in fields(self))
        return type(self) is type(other) and all(
            _equal(getattr(self, name), getattr(other, name)) for name in names
        )

    @property
    def whole_sensor(self) -> Sensor:
        return self.sensor or Sensor(self.width, self.height, *self.matrix[:2, 2].tolist())

    def off_centre(self) -> str | None:
        """Why the principal point is too far from the sensor's middle to be believed, or None."""
        sensor = self.whole_sensor
        fitting_width, fitting_height = 2 * round(sensor.x), 2 * round(sensor.y)
        offsets = (sensor.x + 0.5) / sensor.width - 0.5, (sensor.y + 0.5) / sensor.height - 0.5
        diagonal = max(min(offsets), -max(offsets))
        if max(map(abs, offsets)) <= _MAX_OFFSET and diagonal <= _MAX_DIAGONAL_OFFSET:
            return None
        # A crop's principal point may lie anywhere. A resized frame's is still the middle of a usual sensor.
        fits_a_sensor = fitting_width >= 600 and 1.2 * fitting_height < fitting_width < 1.9 * fitting_height
        if sensor.width == sensor.height < _MIN_SQUARE_SENSOR_PX and not fits_a_sensor:
            return None
        fit = (
            f"an image of about {fitting_width}x{fitting_height}"
            if min(sensor.x, sensor.y) > 1
            else "no image"
        )
        return (
            f"the principal point ({sensor.x:.1f}, {sensor.y:.1f}) is far from the middle of the "
            f"{sensor.width}x{sensor.height} sensor: the camera matrix would fit {fit}"
        )

    def window(self, left: float, top: float, width: int, height: int, zoom: float = 1) -> Camera:
        """The camera of a `width` by `height` image: this one cut at a corner, then magnified."""
        shift = (zoom - 1) / 2
        new_from_old = [[zoom, 0, shift - zoom * left], [0, zoom, shift - zoom * top], [0, 0, 1]]
        matrix = np.array(new_from_old) @ self.matrix
        return replace(self, width=width, height=height, matrix=matrix, sensor=self.whole_sensor)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixels (n, 2) of points (n, 3) in the optical frame."""
        return self._lens.distort(points) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit vectors (n, 3) through pixels (n, 2)."""
        return self._lens.undistort((pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T)

    def rays_in_view(self, points: np.ndarray) -> np.ndarray:
        """Unit vectors toward points (n, 3). Those beyond the frame are moved to its border."""
        rays = unit(points) if self.fisheye else to_rays(np.clip(to_plane(points), *self._field))
        if self.fisheye or self.distortion.any():
            pixels = self.project(rays)
            if (outside := ~self.contains(pixels)).any():
                rays[outside] = self.rays(pixels[outside].clip(0, (self.width - 1, self.height - 1)))
        return rays

    def to_optical(self, frame_from_target: Pose) -> Pose:
        """A pose as the estimator gives it, in the frame that `project` takes."""
        if self.frame_from_optical is None:
            return frame_from_target
        return self.frame_from_optical.inverse() @ frame_from_target

    @cached_property
    def _lens(self) -> IdealLens:
        return lens_model(tuple(self.distortion.tolist()), self.fisheye)

    @cached_property
    def _field(self) -> tuple[np.ndarray, np.ndarray]:
        """The box that holds the whole frame on the undistorted image plane."""
        grid = np.mgrid[0 : self.width - 1 : 5j, 0 : self.height - 1 : 5j].reshape(2, -1).T
        plane = to_plane(self.rays(grid))
        return plane.min(axis=0), plane.max(axis=0)

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        x, y = pixels.T
        return (x >= -0.5) & (y >= -0.5) & (x <= self.width - 0.5) & (y <= self.height - 0.5)


def _equal(one: object, other: object) -> bool:
    if isinstance(one, Pose) and isinstance(other, Pose):
        return _equal(one.rotation, other.rotation) and _equal(one.position, other.position)
    return np.array_equal(np.asarray(one), np.asarray(other))


def speed_camera() -> Camera:
    """The camera of the SPEED data set: a 17.6 mm lens on 5.86 µm pixels."""
    focal_px = 17.6e-3 / 5.86e-6
    return Camera(1920, 1200, np.array([[focal_px, 0, 960], [0, focal_px, 600], [0, 0, 1.0]]))
