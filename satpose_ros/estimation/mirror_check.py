"""A sequential test of the frames against their mirror images.

Most spacecraft are nearly their own mirror image, so a flipped frame gives a pose that is plausible and
wrong. One view can mislead, so the evidence is added up over several, and many frames of one view count for
little. While it leans toward a mirror, no frame gets a pose, and every frame is tested.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from satpose_ros.estimation.confidence_model import edge_strength, score_odds
from satpose_ros.estimation.config import MirrorConfig
from satpose_ros.estimation.evidence import Verdict
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Status, best_guess
from satpose_ros.geometry.pose import Pose

_MIRROR = np.diag([-1.0, 1, 1])
# Of a prior that only says where to look.
_VAGUE = 100 * np.eye(6)


class MirrorCheck:
    def __init__(
        self, search: Callable[[Frame, Prior | None], Verdict], centre: np.ndarray, config: MirrorConfig
    ) -> None:
        self._search, self._centre, self._config = search, centre, config
        self._view: Pose | None = None
        self._total, self._frames_of_view, self._views, self._rest = 0.0, 0, 0, 0

    def __call__(self, frame: Frame, verdict: Verdict) -> Rejection | None:
        config, guess = self._config, best_guess(verdict.result)
        if guess and verdict.result.bearing is not None and config.max_views:
            if self._view is None or guess.pose.angle_to(self._view) > config.new_view_rad:
                self._view, self._frames_of_view, self._rest = guess.pose, 0, self._rest - 1
            if self._total > 0 or (self._rest <= 0 and self._frames_of_view < config.frames_per_view):
                self._test(frame, verdict, guess.pose)
        if self._total >= config.threshold:
            detail = "the images are mirrored: they keep fitting the target better when flipped left to right"
            return Rejection(Status.BAD_CALIBRATION, detail)
        if self._total > 0 and isinstance(verdict.result, Estimate):
            detail = (
                "the images may be mirrored: so far they fit the target better when flipped left to right"
            )
            return Rejection(Status.POOR_FIT, detail, best_guess=verdict.result)
        return None

    def _test(self, frame: Frame, verdict: Verdict, pose: Pose) -> None:
        if verdict.fit and verdict.fit.rough.sampling != "cold":
            # A track samples the edges in its own way, and both sides must be measured alike.
            verdict = self._search(frame, Prior(pose, _VAGUE))
        # A flip from top to bottom is this one and a half turn, which any pose can take up.
        config, flipped = self._config, replace(frame, image=cv2.flip(frame.image, 1))
        rotation = _MIRROR @ pose.rotation @ _MIRROR
        there = Pose(rotation, _MIRROR @ pose.apply(self._centre) - rotation @ self._centre)
        mirrored = self._search(
            flipped, Prior(there, _VAGUE) if isinstance(verdict.result, Estimate) else None
        )
        weight = config.repeat_weight if self._frames_of_view else 1.0
        self._views, self._frames_of_view = self._views + (not self._frames_of_view), self._frames_of_view + 1
        if any(isinstance(one.result, Estimate) for one in (verdict, mirrored)):
            gain = min(max(_goodness(mirrored) - _goodness(verdict), -config.max_gain), config.max_gain)
            self._total = min(self._total + weight * (gain - config.margin), 2 * config.threshold)
        if self._total <= -config.threshold or (self._views >= config.max_views and self._total <= 0):
            # A stream that has been cleared starts its next test with some credit.
            self._total, self._views, self._rest = self._total / 2, 0, config.rest_views


def _goodness(verdict: Verdict) -> float:
    evidence = verdict.evidence
    return (
        edge_strength(evidence.edge_log_odds) + score_odds(evidence.correspondence_score) if evidence else -10
    )
