"""Faults of the input that would otherwise give a wrong pose."""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.config import InputConfig, Settings
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Status
from satpose_ros.geometry.covariance import rotate_covariance
from satpose_ros.geometry.pose import Pose

_BLOCK_PX, _MIN_BLOCKS = 8, 50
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
            seen.noisy = noise_level(frame.image) > self._config.min_noise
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


def noise_level(image: np.ndarray) -> float:
    """In grey levels, on the smoothest of the blocks that are not clipped. With too few of those it is 0."""
    rows, columns = (side // _BLOCK_PX for side in image.shape)
    image = image[: rows * _BLOCK_PX, : columns * _BLOCK_PX]

    def block_means(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)

    power = block_means(cv2.sepFilter2D(image, cv2.CV_32F, _HIGH_PASS, _HIGH_PASS) ** 2)
    usable = power[block_means((image == 0) | (image == 255)) < 0.9]
    return float(np.sqrt(np.quantile(usable, 0.1))) if len(usable) >= _MIN_BLOCKS else 0.0


class MirrorCheck:
    """A sequential test of the frames against their mirror images.

    Most spacecraft are nearly their own mirror image, so a flipped frame gives a pose that is plausible and
    wrong.
    """

    def __init__(self, config: InputConfig) -> None:
        self._config, self._log_odds, self._frames, self._rest = config, 0.0, 0, 0

    def __call__(self, frame: Frame, acquired: bool, gain: Callable[[Frame], float]) -> Rejection | None:
        """`gain` gives the log odds by which a mirrored frame fits better than this one."""
        limit = self._config.mirror_log_odds
        if self._rest > 0 or not self._config.mirror_frames:
            self._rest -= acquired
            return None
        self._log_odds = min(max(self._log_odds + gain(_mirrored(frame)), -limit), 2 * limit)
        self._frames += 1
        if self._log_odds >= limit:
            detail = "the images are mirrored: they keep fitting the target better when flipped left to right"
            return Rejection(Status.BAD_CALIBRATION, detail)
        if self._log_odds <= -limit or (
            self._frames >= self._config.mirror_frames and self._log_odds < limit / 2
        ):
            self._log_odds, self._frames, self._rest = min(self._log_odds, 0) / 2, 0, self._config.mirror_rest
        return None


def _mirrored(frame: Frame) -> Frame:
    """A flip from top to bottom is this one and a half turn, which any pose can take up."""
    return replace(frame, image=cv2.flip(frame.image, 1))
