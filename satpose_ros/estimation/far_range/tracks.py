"""Every source, followed from frame to frame both in the image and on the sky."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.far_range.sources import SOURCE
from satpose_ros.estimation.far_range.star_motion import fit_attitude

# A path in one frame of reference. It has made `steps` in a row along `heading`, the last to `anchor`.
# That one took `step_s`, and `wait_s` have passed since. Noise or a jump makes one step, but never a row.
_PATH = np.dtype(
    [(name, float, 3) for name in ("ray", "rate", "anchor", "heading")]
    + [("steps", int), ("step_s", float), ("wait_s", float)]
)
# `anchor_in_image` is where the sky's anchor was seen. `streak` counts the frames in a row with a source.
# `optical_steps` are the last of the sky's steps, made while it was surely no hot pixel.
TRACK = np.dtype(
    [("image", _PATH), ("sky", _PATH), ("anchor_in_image", float, 3), ("source", SOURCE)]
    + [("softness", float), ("unseen_s", float), ("target", bool)]
    + [(name, int) for name in ("hits", "streak", "misses", "blended", "optical_steps")],
    align=True,
)


class SourceTracker:
    """A star is still on the sky, a hot pixel is still in the image, and a cosmic ray does not last."""

    def __init__(self, config: FarRangeConfig) -> None:
        self._config, self._turn_rad_s = config, np.zeros(3)
        self.tracks, self.sky_from_camera = np.zeros(0, TRACK), np.eye(3)
        self.has_attitude, self.star_softness = False, 0.0

    def update(self, sources: np.ndarray, period_s: float) -> None:
        tracks, config = self.tracks, self._config
        tracks["unseen_s"] += period_s
        self._update_attitude(sources, period_s)
        matched, blended, claimed = self._associate(sources)
        hit = matched >= 0
        tracks[hit] = self._advanced(tracks[hit], sources[matched[hit]])
        tracks["streak"] = (tracks["streak"] + 1) * hit
        tracks["misses"] = (tracks["misses"] + ~blended) * ~hit
        tracks["blended"] = (tracks["blended"] + blended) * ~hit
        patience = np.where(
            tracks["target"], config.max_misses, np.minimum(tracks["hits"] - 1, config.max_misses)
        )
        alive = (tracks["misses"] <= patience) & (tracks["blended"] <= config.max_blended)
        self.tracks = np.concatenate([tracks[alive], self._started(sources[~claimed])], dtype=TRACK)[
            : config.max_tracks
        ]
        stars = self.stars() & ~self.tracks["source"]["saturated"]
        self.star_softness = float(np.median(self.tracks["softness"][stars])) if stars.any() else 0.0
        tracks = self.tracks
        tracks["optical_steps"] = np.minimum(tracks["optical_steps"], tracks["sky"]["steps"]) * self.optical()

    def stars(self) -> np.ndarray:
        """Which tracks are surely fixed on the sky, and surely not hot pixels."""
        tracks = self.tracks
        fixed = self.has_attitude & (tracks["hits"] > 1) & (tracks["sky"]["steps"] < 2) & ~tracks["target"]
        soft = fixed & (tracks["softness"] >= self._config.min_softness)
        # Among many demosaiced hot pixels, noise makes a few look soft.
        if 2 * soft.sum() <= (fixed & self.optical(strict=False)).sum():
            soft[:] = False
        return soft | (fixed & self._moves_in_image())

    def optical(self, strict: bool = True) -> np.ndarray:
        """Which tracks are of light that came through the lens: surely if `strict`, or else possibly."""
        config, softness = self._config, self.tracks["softness"]
        still = max(config.min_softness, config.still_softness_share * self.star_softness)
        if not strict:
            still = config.softness_share * max(config.min_softness, self.star_softness)
        return softness >= np.where(self._moves_in_image(), config.softness_share * self.star_softness, still)

    def _moves_in_image(self) -> np.ndarray:
        return self.tracks["image"]["steps"] >= self._config.candidate_steps

    def _update_attitude(self, sources: np.ndarray, period_s: float) -> None:
        tracks, optical, last = self.tracks, self.optical(), self.sky_from_camera
        usable = (tracks["sky"]["steps"] < 2) & (tracks["streak"] > 0) & ~tracks["target"]
        usable = np.flatnonzero(usable & tracks["source"]["on_sky"])
        usable = usable[np.lexsort((-tracks["source"]["flux"][usable], ~optical[usable]))]
        guess = last @ cv2.Rodrigues(self._turn_rad_s * period_s)[0]
        fitted = fit_attitude(tracks[usable], optical[usable], sources["ray"], guess, self._config)
        self.has_attitude, self.sky_from_camera = fitted is not None, last if fitted is None else fitted
        self._turn_rad_s = cv2.Rodrigues(last.T @ self.sky_from_camera)[0].ravel() / (period_s or 1)

    def _associate(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each track's source or -1, which tracks are hidden in a blend, and which sources have a track."""
        tracks, config = self.tracks, self._config
        matched, blended = np.full(len(tracks), -1), np.zeros(len(tracks), bool)
        claimed = np.zeros(len(sources), bool)
        if not (len(tracks) and len(sources)):
            return matched, blended, claimed
        apart, established = self._distances(sources), tracks["hits"] >= config.established_hits
        nearest, distance = apart.argmin(axis=1), apart.min(axis=1)
        # The centre of light of a resolved target wanders over it. A blend's lies between its parts.
        gate = config.gate_px + 0.25 * np.maximum(tracks["source"]["size_px"] - config.resolved_px, 0)
        gate += np.minimum(0.2 * (tracks["misses"] + tracks["blended"]), config.gate_px)
        within = distance < gate
        touching = within | (established & (distance < sources["size_px"][nearest] * 0.75))
        claims = np.bincount(nearest[touching], minlength=len(sources))
        alone = within & (claims[nearest] == 1)
        matched[alone] = nearest[alone]
        moving = (tracks["sky"]["steps"] >= 2) | tracks["target"]
        kind = moving * (1 + ~(self.optical(strict=False) | tracks["target"]))
        for source in np.flatnonzero(claims > 1):
            group = np.flatnonzero(touching & (nearest == source))
            ranked = group[np.lexsort((distance[group], ~established[group], ~tracks["target"][group]))]
            parts, flux = ranked[established[ranked]], tracks["source"]["flux"]
            if len(set(kind[parts].tolist())) < 2:
                # They are one thing that was seen in pieces.
                matched[ranked[0]] = source
                continue
            blended[parts], brightest = True, parts[flux[parts].argmax()]
            if (
                flux[brightest] > config.dominant_flux * (flux[parts].sum() - flux[brightest])
                and within[brightest]
            ):
                matched[brightest] = source
        claimed[nearest[(matched >= 0) | blended]] = True
        for track in np.flatnonzero(
            (tracks["hits"] == 1) & (matched < 0) & (distance < config.first_gate_px)
        ):
            source = np.where(claimed, np.inf, apart[track]).argmin()
            if not claimed[source] and apart[track, source] < config.first_gate_px:
                matched[track], claimed[source] = source, True
        return matched, blended, claimed

    def _distances(self, sources: np.ndarray) -> np.ndarray:
        """From each track's predictions to each source. The one on the sky is free of the camera's jitter."""
        tracks = self.tracks
        image, sky, unseen_s = tracks["image"], tracks["sky"], tracks["unseen_s"][:, None]
        star = self.has_attitude & (tracks["hits"] >= self._config.established_hits) & (sky["steps"] == 0)
        star &= ~tracks["target"] & self.optical(strict=False)
        on_sky = (sky["ray"] + sky["rate"] * unseen_s * ~star[:, None]) @ self.sky_from_camera
        in_image = np.where(star[:, None], on_sky, image["ray"] + image["rate"] * unseen_s)
        return np.minimum(cdist(on_sky, sources["ray"]), cdist(in_image, sources["ray"]))

    def _advanced(self, tracks: np.ndarray, sources: np.ndarray) -> np.ndarray:
        config, rays, image, sky = self._config, sources["ray"], tracks["image"], tracks["sky"]
        gain = np.maximum(1 / tracks["hits"], config.min_rate_gain)
        step_px = np.maximum(config.step_px, config.step_share * sources["size_px"])
        travel_px = np.linalg.norm(sky["anchor"] @ self.sky_from_camera - tracks["anchor_in_image"], axis=1)
        _extend(image, rays, tracks["unseen_s"], gain, step_px)
        step_px += config.calibration_share * travel_px
        stepped = _extend(sky, rays @ self.sky_from_camera.T, tracks["unseen_s"], gain, step_px)
        if not self.has_attitude:
            sky["anchor"], sky["steps"], stepped[:] = sky["ray"], 0, True
        tracks["anchor_in_image"][stepped] = rays[stepped]
        # A star's track that has slipped onto a hot pixel must not vouch for it.
        image["steps"][stepped & (sky["steps"] == 2)] = 0
        tracks["optical_steps"] += stepped
        tracks["hits"] += 1
        gain = np.maximum(1 / tracks["hits"], config.min_rate_gain)
        tracks["softness"] += gain * (sources["softness"] - tracks["softness"])
        tracks["source"], tracks["unseen_s"] = sources, 0
        return tracks

    def _started(self, sources: np.ndarray) -> np.ndarray:
        tracks, rays = np.zeros(len(sources), TRACK), sources["ray"]
        tracks["source"], tracks["softness"] = sources, sources["softness"]
        tracks["hits"] = tracks["streak"] = 1
        tracks["image"]["ray"] = tracks["image"]["anchor"] = tracks["anchor_in_image"] = rays
        tracks["sky"]["ray"] = tracks["sky"]["anchor"] = rays @ self.sky_from_camera.T
        return tracks


def _extend(
    paths: np.ndarray, rays: np.ndarray, elapsed_s: np.ndarray, gain: np.ndarray, step_px: np.ndarray
) -> np.ndarray:
    """Add a point to each path, in place. Returns which of them have made a step."""
    paths["rate"] += gain[:, None] * ((rays - paths["ray"]) / elapsed_s[:, None] - paths["rate"])
    paths["ray"], wait_s = rays, paths["wait_s"] + elapsed_s
    offset = rays - paths["anchor"]
    length_px = np.linalg.norm(offset, axis=1)
    stepped, stalled = length_px > step_px, paths["wait_s"] > 3 * paths["step_s"]
    onward = np.einsum("ij,ij->i", offset, paths["heading"]) > 0.5 * length_px
    paths["steps"] = paths["steps"] * ~stalled * (onward | ~stepped) + stepped
    paths["heading"][stepped] = offset[stepped] / length_px[stepped, None]
    paths["anchor"][stepped], paths["step_s"][stepped] = rays[stepped], wait_s[stepped]
    paths["wait_s"] = wait_s * ~stepped
    return stepped
