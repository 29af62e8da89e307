"""The far range's place in the estimator: it adds a bearing to a rejection, or withdraws one."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from satpose_ros.estimation.config import ReasonConfig
from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.far_range.identification import Gate, Identifier
from satpose_ros.estimation.far_range.sources import extract_sources, is_resolved
from satpose_ros.estimation.far_range.tracks import SourceTracker
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Result, Status
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import unit
from satpose_ros.runtime.bundle import Bundle


class _Sighting(NamedTuple):
    """The estimator's own view of the target. `rate` is that of `bearing`."""

    bearing: np.ndarray
    rate: np.ndarray
    size_px: float
    frames: int


class FarRange:
    """Call it once for each usable frame, with all in the optical frame."""

    def __init__(self, bundle: Bundle, config: FarRangeConfig) -> None:
        self._bundle, self._config = bundle, config
        self.reset()

    def reset(self) -> None:
        self._last: tuple[float, Camera] | None = None
        self._sighting: _Sighting | None = None
        self._stages: tuple[SourceTracker, Identifier] | None = None
        self._period_s, self._size_px = math.inf, 0.0

    def __call__(self, frame: Frame, result: Result, prior: Prior | None) -> Result:
        if frame.stamp_s is None or result.status.is_fault:
            self.reset()
            return result
        period_s = self._advance(frame.stamp_s, frame.camera)
        if isinstance(result, Estimate) or (result.bearing is not None and result.status != Status.TOO_SMALL):
            self._note(frame, result, period_s, self._config.established_hits)
            self._stages = None
            return result

        resolved = result.bearing is not None and is_resolved(
            frame.image, frame.camera.project(result.bearing[None])[0], self._config
        )
        # A repeated stamp says nothing of motion.
        found = self._follow(frame, prior, period_s) if period_s or not self._stages else None
        if found and not (resolved and self._agree(frame.camera, found, result)):
            self._sighting = None
            return replace(found, best_guess=result.best_guess)
        if resolved:
            self._note(frame, result, period_s, 1)
            return result
        self._sighting = None
        if result.bearing is None:
            return result
        detail = "the detector sees a point of light that has not been told from the stars"
        return Rejection(Status.NO_TARGET, detail, best_guess=result.best_guess)

    def _advance(self, stamp_s: float, camera: Camera) -> float:
        """The time since the last frame, or 0 at the start of a sequence."""
        config, (last_s, last_camera) = self._config, self._last or (math.inf, camera)
        period_s = stamp_s - last_s
        in_time = 0 <= period_s <= max(config.max_gap_s, config.max_gap_frames * self._period_s)
        if not (in_time and (camera is last_camera or camera.same_as(last_camera))):
            self.reset()
            period_s = 0.0
        self._last, self._period_s = (stamp_s, camera), period_s or self._period_s
        self._size_px *= math.exp(-period_s / config.size_memory_s)
        return period_s

    def _note(self, frame: Frame, result: Result, period_s: float, frames: int) -> None:
        assert result.bearing is not None
        last, focal_px = self._sighting, frame.camera.focal_px
        if isinstance(result, Estimate):
            size_px = focal_px * self._bundle.diameter_m / math.hypot(*result.pose.apply(self._bundle.centre))
        else:
            size_px = focal_px * (result.bearing_sigma_rad or 0) / ReasonConfig().bearing_sigma
        if last and period_s and focal_px * math.dist(last.bearing, result.bearing) < size_px:
            rate = (result.bearing - last.bearing) / period_s
            self._sighting = _Sighting(result.bearing, rate, size_px, last.frames + frames)
        else:
            self._sighting = _Sighting(result.bearing, np.zeros(3), size_px, frames)

    def _follow(self, frame: Frame, prior: Prior | None, period_s: float) -> Rejection | None:
        config, camera, sighting = self._config, frame.camera, self._sighting
        if not self._stages:
            tracker = SourceTracker(config)
            self._stages = tracker, Identifier(tracker, config)
        tracker, identifier = self._stages
        despike = tracker.star_softness >= config.min_softness
        tracker.update(extract_sources(frame, config, despike), period_s)
        if not tracker.tracks["target"].any():
            self._size_px = 0.0
            if sighting and sighting.frames >= config.established_hits:
                ray = camera.focal_px * (sighting.bearing + period_s * sighting.rate)
                identifier.hand_over(ray, sighting.size_px)
                self._size_px = sighting.size_px
        gate = Gate.of(prior, self._bundle, camera, config) if prior else None
        identifier.update(gate)
        # One hit after a gap may be a cosmic ray.
        parts = tracker.tracks["source"][tracker.tracks["target"] & (tracker.tracks["streak"] > 1)]
        if not len(parts):
            return None
        centre = parts["ray"].mean(axis=0)
        size_px = float((2 * np.linalg.norm(parts["ray"] - centre, axis=1) + parts["size_px"]).max())
        self._size_px = max(self._size_px, size_px - config.blur_px)
        body_px = max(self._size_px, min(gate.size_px, config.max_source_px) if gate else 0)
        sigma_px = math.hypot(config.centroid_sigma_px, config.centre_of_light_share * body_px)
        detail = f"the target is a spot of light {size_px:.0f} px across"
        return Rejection(Status.TOO_SMALL, detail, unit(centre), bearing_sigma_rad=sigma_px / camera.focal_px)

    def _agree(self, camera: Camera, one: Rejection, other: Rejection) -> bool:
        assert one.bearing is not None and other.bearing is not None
        return camera.focal_px * math.dist(one.bearing, other.bearing) < self._config.max_target_px
