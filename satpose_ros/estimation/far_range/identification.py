"""Which of the tracked sources is the target."""

from collections import deque
from typing import NamedTuple

import numpy as np

from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.far_range.tracks import SourceTracker
from satpose_ros.estimation.results import Prior
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import shift_covariance
from satpose_ros.geometry.pose import turn_z_toward, unit
from satpose_ros.runtime.bundle import Bundle


class Gate(NamedTuple):
    """Where a prior allows the target: an ellipse round `ray`, with `axes` (2, 3) and `radii_px`."""

    ray: np.ndarray
    axes: np.ndarray
    radii_px: np.ndarray
    size_px: float
    share_of_frame: float

    @staticmethod
    def of(prior: Prior, bundle: Bundle, camera: Camera, config: FarRangeConfig) -> "Gate":
        centre = prior.pose.apply(bundle.centre)
        px_per_m = camera.focal_px / max(float(np.linalg.norm(centre)), bundle.diameter_m)
        across, size_px = turn_z_toward(centre).T[:2], px_per_m * bundle.diameter_m
        covariance = shift_covariance(centre - prior.pose.position, prior.covariance)[:3, :3]
        variances, vectors = np.linalg.eigh(across @ covariance @ across.T)
        radii_px = config.prior_sigmas * px_per_m * np.sqrt(np.maximum(variances, 0))
        radii_px += config.prior_floor_px + size_px / 2
        share = np.pi * radii_px.prod() / (camera.width * camera.height)
        return Gate(camera.focal_px * unit(centre), vectors.T @ across, radii_px, size_px, share)

    def holds(self, rays: np.ndarray, margin_rad: float = 0) -> np.ndarray:
        radii_px = self.radii_px + margin_rad * np.linalg.norm(self.ray)
        return (np.linalg.norm(rays @ self.axes.T / radii_px, axis=1) < 1) & (rays @ self.ray > 0)


class Identifier:
    """Marks the target's tracks. The mark stays when the reason for it has gone."""

    def __init__(self, tracker: SourceTracker, config: FarRangeConfig) -> None:
        self._tracker, self._config, self._by_prior_alone = tracker, config, False
        self._prior_on_sky = deque[np.ndarray](maxlen=config.confirming_steps)

    def hand_over(self, ray: np.ndarray, size_px: float) -> None:
        """Take the brightest source that could be what the estimator has just seen there."""
        tracks, config = self._tracker.tracks, self._config
        sources = tracks["source"]
        fits = (tracks["streak"] > 0) & self._tracker.optical(strict=False)
        fits &= np.linalg.norm(sources["ray"] - ray, axis=1) < size_px / 2 + config.gate_px
        fits &= sources["size_px"] >= config.hand_over_share * size_px
        if fits.any():
            best = (sources["flux"] * fits).argmax()
            tracks["target"], self._by_prior_alone = np.arange(len(tracks)) == best, False
            tracks["streak"][best] += 1

    def update(self, gate: Gate | None) -> None:
        tracker, config = self._tracker, self._config
        tracks = tracker.tracks
        rays, steps, target = tracks["image"]["ray"], tracks["sky"]["steps"], tracks["target"]
        movers = (steps >= config.candidate_steps) & tracker.optical(strict=False)
        sure = (tracks["optical_steps"] >= config.confirming_steps) & (tracks["streak"] > 1)
        sure &= tracks["source"]["on_sky"] & (tracker.stars().sum() >= config.min_stars)
        self._by_prior_alone &= not (target & sure).any()
        if gate:
            self._prior_on_sky.append(tracker.sky_from_camera @ gate.ray)
            allowed = gate.holds(rays, config.prior_veto_rad)
            inside = gate.holds(rays)
            target &= (inside if self._by_prior_alone else allowed) | (tracks["streak"] == 0)
            movers &= inside if (movers & inside).any() else allowed
        if not target.any() and (sure & movers).any():
            best = (tracks["source"]["flux"] * (sure & movers)).argmax()
            target[best], self._by_prior_alone = self._stands_alone(best, movers), False
        if not target.any() and gate:
            target[:], self._by_prior_alone = self._alone_in(gate), True
        if target.any():
            # The glints of one body stay together. A track that has left the brightest was something else.
            best = (tracks["source"]["flux"] * target * (1 + 1e3 * (tracks["streak"] > 0))).argmax()
            glints = (tracks["optical_steps"] >= config.confirming_steps) & self._moves_like(best)
            target[:] = (target | glints) & self._near(best)

    def _near(self, track: np.intp) -> np.ndarray:
        rays = self._tracker.tracks["image"]["ray"]
        return np.linalg.norm(rays - rays[track], axis=1) < self._config.max_target_px

    def _moves_like(self, track: np.intp) -> np.ndarray:
        rates = self._tracker.tracks["sky"]["rate"]
        return np.linalg.norm(rates - rates[track], axis=1) < 0.5 * np.linalg.norm(rates[track])

    def _stands_alone(self, track: np.intp, movers: np.ndarray) -> bool:
        """Things in front of Earth compete only if they move alike, as clouds and lights do."""
        competing = self._tracker.tracks["source"]["on_sky"] | self._moves_like(track)
        return not (movers & competing & ~(self._near(track) & self._moves_like(track))).any()

    def _alone_in(self, gate: Gate) -> np.ndarray:
        """The one source in a gate that is too small to hold a star by chance."""
        tracker, config, history = self._tracker, self._config, self._prior_on_sky
        tracks, lasting = tracker.tracks, tracker.tracks["hits"] > 1
        possible = lasting & tracker.optical(strict=False)
        inside = possible & gate.holds(tracks["image"]["ray"])
        if (
            inside.sum() != 1
            or len(history) < config.confirming_steps
            or gate.size_px > config.max_source_px
            or (possible.sum() - 1) * gate.share_of_frame > config.max_chance_star
        ):
            return np.zeros_like(inside)
        if tracker.has_attitude and np.linalg.norm(history[-1] - history[0]) > config.step_px:
            # The prior is crossing the sky, so stars pass through its gate.
            inside &= tracks["sky"]["steps"] >= config.candidate_steps
        return inside & tracker.optical() & (tracks["streak"] >= config.confirming_steps)
