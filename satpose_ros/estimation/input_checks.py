"""Faults of the input that would otherwise give a wrong pose."""

import zlib
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.config import InputConfig, Settings
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Status
from satpose_ros.geometry.covariance import rotate_covariance
from satpose_ros.geometry.pose import Pose

_BLOCK_PX, _MIN_BLOCKS, _DARK = 8, 50, 4
# It passes white noise at unit gain, and no edge that runs along a row or a column.
_HIGH_PASS = np.array([1, -2, 1], np.float32) / np.sqrt(6, dtype=np.float32)


class InputChecks:
    """Those that need no pose."""

    def __init__(self, settings: Settings, config: InputConfig) -> None:
        self._settings, self._frozen = settings, FrozenCameraCheck(config)

    def __call__(self, frame: Frame) -> Rejection | None:
        if fault := frame.fault():
            return fault
        if not self._settings.allow_off_centre and (why := frame.camera.off_centre()):
            return Rejection(Status.BAD_CALIBRATION, f"{why} (allow_off_centre lets it in)")
        return None if self._settings.allow_repeats else self._frozen(frame)


def checked_prior(prior: Prior | Estimate | Pose, frame_from_optical: Pose | None) -> Prior:
    """In the optical frame. A bare pose is taken as exact."""
    pose, covariance = (
        (prior, np.zeros((6, 6)))
        if isinstance(prior, Pose)
        else prior
        if isinstance(prior, tuple)
        else (prior.pose, prior.covariance)
    )
    covariance = np.asarray(covariance, float)
    if covariance.size != 36 or not (np.isfinite(covariance).all() and np.isfinite(pose.matrix).all()):
        raise SatposeError("a prior is a finite pose and its 6×6 covariance")
    values, vectors = np.linalg.eigh(covariance.reshape(6, 6))
    back = (frame_from_optical or Pose.identity()).inverse()
    return Prior(back @ pose, rotate_covariance(back.rotation, vectors * np.maximum(values, 0) @ vectors.T))


@dataclass
class _Seen:
    """A frame is known by a sample of its rows, and by all of them once that sample has repeated."""

    sample_crc: int
    crc: int | None = None
    repeats: int = 0
    noisy: bool | None = None


class FrozenCameraCheck:
    """A real sensor never gives one frame twice. A simulator without noise does, and is let through."""

    def __init__(self, config: InputConfig) -> None:
        self._config, self._seen = config, deque[_Seen](maxlen=config.frames_remembered)
        self._stamp_s: float | None = None

    def __call__(self, frame: Frame) -> Rejection | None:
        stamp_s, self._stamp_s = self._stamp_s, frame.stamp_s
        if frame.stamp_s is None or stamp_s is None or frame.stamp_s < stamp_s:
            self._seen.clear()
        if frame.stamp_s is None:
            return None
        sample_crc = zlib.crc32(frame.image[:: len(frame.image) // 8].tobytes())
        seen = next((one for one in self._seen if one.sample_crc == sample_crc), None)
        if seen is None:
            self._seen.append(_Seen(sample_crc))
            return None
        if seen.noisy is None:
            seen.noisy = is_noisy(frame.image, self._config.min_noise)
        if not seen.noisy:
            return None
        crc = zlib.crc32(np.ascontiguousarray(frame.image).data)
        seen.repeats = seen.repeats + (frame.stamp_s != stamp_s) if seen.crc in (None, crc) else 0
        seen.crc = crc
        if seen.repeats < self._config.max_repeats:
            return None
        detail = (
            "the camera is frozen: one noisy frame keeps coming under new stamps (allow_repeats lets it in)"
        )
        return Rejection(Status.BAD_IMAGE, detail)


def is_noisy(image: np.ndarray, min_noise: float) -> bool:
    """Whether even the smoothest unclipped blocks have noise, or a black sky is speckled all over."""
    rows, columns = (side // _BLOCK_PX for side in image.shape)
    image = image[: rows * _BLOCK_PX, : columns * _BLOCK_PX]

    def block_means(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)

    power = block_means(cv2.sepFilter2D(image, cv2.CV_32F, _HIGH_PASS, _HIGH_PASS) ** 2)
    usable = power[block_means((image == 0) | (image == 255)) < 0.9]
    if len(usable) >= _MIN_BLOCKS and np.quantile(usable, 0.1) > min_noise**2:
        return True
    # Clipping at black and compression each hide most of a dark sky's noise.
    dark = power[block_means(image) < _DARK]
    return bool(len(dark) > power.size / 2 and np.mean(dark > 1e-3) > 0.9)
