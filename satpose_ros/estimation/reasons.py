"""Naming why a frame has no pose, and whether it still has a bearing. Nothing here accepts or rejects one."""

import math
from dataclasses import replace

from satpose_ros.estimation.confidence_model import Factor
from satpose_ros.estimation.config import ReasonConfig
from satpose_ros.estimation.detection import Detection
from satpose_ros.estimation.evidence import Evidence, Verdict
from satpose_ros.estimation.results import Estimate, Rejection, Status
from satpose_ros.geometry.boxes import box_centre, box_side
from satpose_ros.geometry.camera import Camera

_REASONS: dict[Factor, tuple[Status, str]] = {
    "fit": (Status.POOR_FIT, "the network and the edges do not bear the pose out"),
    "flip": (Status.RIVAL_POSES, "a quite different attitude fits nearly as well"),
    "tilt": (Status.RIVAL_POSES, "a nearby attitude fits nearly as well"),
    "visibility": (Status.TOO_LITTLE_SEEN, "too little of the target is lit and in the frame"),
    "precision": (Status.TOO_LITTLE_SEEN, "what is seen does not fix the pose"),
}


def rejection(
    guess: Estimate, evidence: Evidence, weakest: Factor, min_confidence: float, config: ReasonConfig
) -> Rejection:
    status, reason = _REASONS[weakest]
    # The size of a pose that the network does not recognise means nothing.
    if evidence.shape_score < config.unrecognised_score:
        status, reason = _REASONS["fit"]
    elif evidence.size_px < config.small_px:
        status, reason = Status.TOO_SMALL, f"the target spans only {evidence.size_px:.0f} px"
    elif evidence.size_rad > config.close_rad:
        status, reason = Status.TOO_CLOSE, f"the target spans {math.degrees(evidence.size_rad):.0f}°"
    return Rejection(
        status, f"{reason}: confidence is {guess.confidence:.3g}, under {min_confidence:g}", None, guess
    )


def with_bearing(
    camera: Camera, verdict: Verdict, detection: Detection | None, config: ReasonConfig
) -> Verdict:
    """Add a bearing to a rejection if the region holds the target after all. If not, there is no target."""
    result, evidence = verdict.result, verdict.evidence
    assert isinstance(result, Rejection)
    guess, score = result.best_guess, evidence.shape_score if evidence else 0.0
    side_px = box_side(detection.box) if detection else 0.0
    if guess and evidence and score >= config.seen_score:
        result = replace(
            result, bearing=guess.bearing, bearing_sigma_rad=config.bearing_sigma * evidence.size_rad / 2
        )
    elif detection is None or detection.score < config.seen_box_score:
        result = Rejection(Status.NO_TARGET, "nothing in the frame looks much like the target", None, guess)
    elif side_px > 2 * config.small_px and score < config.unrecognised_score:
        result = Rejection(
            Status.NO_TARGET, "the object in view is not recognised as the target", None, guess
        )
    else:
        if side_px < config.small_px:
            result = Rejection(Status.TOO_SMALL, f"the target spans only {side_px:.0f} px", None, guess)
        bearing = camera.rays(box_centre(detection.box)[None])[0]
        result = replace(
            result, bearing=bearing, bearing_sigma_rad=config.bearing_sigma * side_px / camera.focal_px
        )
    return replace(verdict, result=result)
