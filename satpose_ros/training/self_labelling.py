"""Labels for unlabelled frames, from the poses that a bundle is sure of. They are model-labelled."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, Frame, Rejection, Result
from satpose_ros.formats.dataset import Sample
from satpose_ros.formats.images import write_image
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.geometry.camera import Camera
from satpose_ros.training.photos import Labelled

MIN_CONFIDENCE = 0.95
_MIN_TRACK_FRAMES = 4
_MAX_KEPT_FRAMES = 2000


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame's result. `image` is its copy, and only some frames of a long recording have one."""

    result: Result
    camera: Camera
    in_sequence: bool
    image: Path


def observe(
    estimator: Estimator, records: Iterable[FrameRecord], folder: Path, more: Callable[[], bool]
) -> list[Observation]:
    """Estimate each usable frame while `more()`, and copy at most 2,000 evenly spaced ones to `folder`."""
    observations: list[Observation] = []
    stride, fault = 1, None
    estimator.reset()
    for record in records:
        frame = record.frame
        result = (
            estimator.estimate(frame.image, frame.camera, frame.stamp_s)
            if isinstance(frame, Frame)
            else frame
        )
        if isinstance(result, Rejection) and result.status.is_fault:
            fault = f"{record.file}: {result.detail}"
        elif isinstance(frame, Frame):
            image = folder / f"{len(observations)}.png"
            if len(observations) % stride == 0:
                write_image(image, frame.image)
            observations.append(Observation(result, frame.camera, frame.stamp_s is not None, image))
        if len(observations) > stride * _MAX_KEPT_FRAMES:
            for dropped in observations[stride :: 2 * stride]:
                dropped.image.unlink()
            stride *= 2
        if not more():
            break
    if not observations:
        raise SatposeError(fault or "--data: it holds no frames")
    return observations


def confirmed(observations: Sequence[Observation]) -> list[Labelled]:
    """A still counts by its own confidence. A recording's frame counts by that of its whole track.

    So a sure track vouches for its hard frames, which teach the most, and a lone pose is left out.
    """
    accepted = [(one, one.result) for one in observations if isinstance(one.result, Estimate)]
    tracks = defaultdict(list)
    for _, estimate in accepted:
        tracks[estimate.track_id].append(estimate.confidence)
    sure = {
        track_id
        for track_id, confidences in tracks.items()
        if len(confidences) >= _MIN_TRACK_FRAMES and np.median(confidences) >= MIN_CONFIDENCE
    }
    return [
        (Sample(one.image, estimate.pose), one.camera)
        for one, estimate in accepted
        if (estimate.track_id in sure if one.in_sequence else estimate.confidence >= MIN_CONFIDENCE)
        and one.image.exists()
    ]
