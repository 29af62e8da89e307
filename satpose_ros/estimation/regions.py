"""Where to look for the target, cheapest first: the track, the user's prior, then the detector's boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import RegionConfig
from satpose_ros.estimation.detection import Detection, Detector
from satpose_ros.estimation.results import Frame, Prior
from satpose_ros.estimation.trace import Trace
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.geometry.boxes import box_around, box_iou
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import REGION_95, shift_covariance, squared_distance
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.virtual_camera import View, view_of_box, view_of_rays
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.features import CROP_MARGIN


@dataclass(frozen=True, eq=False)
class Region:
    """A `box` has a `detection`, and the others an `expected` pose. In `edges`, no network runs."""

    kind: Literal["edges", "track", "prior", "box"]
    expected: Pose | None = None
    detection: Detection | None = None
    sparse: bool = False

    def view(self, camera: Camera, bundle: Bundle) -> View:
        if self.detection:
            return view_of_box(camera, self.detection.box, CROP_MARGIN, bundle.manifest.crop_px)
        assert self.expected is not None
        return view_of_pose(camera, bundle, self.expected)


def view_of_pose(camera: Camera, bundle: Bundle, pose: Pose, wider: float = 1) -> View:
    rays = camera.rays_in_view(pose.apply(bundle.main_body))
    return view_of_rays(rays, wider * CROP_MARGIN, bundle.manifest.crop_px)


class Regions:
    def __init__(self, detector: Detector, bundle: Bundle, config: RegionConfig) -> None:
        self._detector, self._bundle, self._config = detector, bundle, config

    def __call__(
        self, frame: Frame, forecast: Forecast | None, prior: Prior | None, budget: Budget, trace: Trace
    ) -> Iterator[Region]:
        """Each is worked out only when the one before it has failed."""
        tracked = [Region("track", forecast.pose)] if forecast else []
        if forecast and forecast.checked:
            tracked.insert(0, Region("edges", forecast.pose))
            if forecast.sparse:
                tracked.insert(0, Region("edges", forecast.pose, sparse=True))
        if prior and not (forecast and self._agree(forecast, prior)):
            # A track that the user's filter does not believe may be on another object.
            yield from [Region("prior", prior.pose), *tracked]
        else:
            yield from tracked

        expected, examined = prior or forecast, list[np.ndarray]()
        for detections in trace.timed("detect", self._detector.find(frame.image, budget)):
            trace.detections = detections
            for one in self._likeliest_first(detections, frame.camera, expected.pose if expected else None):
                if all(box_iou(one.box, box) < self._config.same_box_iou for box in examined):
                    examined.append(one.box)
                    yield Region("box", detection=one)

    def _agree(self, forecast: Forecast, prior: Prior) -> bool:
        """Whether both put the target in one place, give or take a share of its size."""
        centre, there = self._bundle.centre, prior.pose.apply(self._bundle.centre)
        spread = shift_covariance(there - prior.pose.position, prior.covariance)[:3, :3]
        spread = spread + (0.1 * self._bundle.diameter_m) ** 2 * np.eye(3) + 0.03**2 * np.outer(there, there)
        return squared_distance(forecast.pose.apply(centre) - there, spread) < REGION_95

    def _likeliest_first(
        self, detections: list[Detection], camera: Camera, expected: Pose | None
    ) -> list[Detection]:
        worthwhile = [one for one in detections if one.score > self._config.min_box_score]
        if expected is None:
            return worthwhile
        box = box_around(camera.project(camera.rays_in_view(expected.apply(self._bundle.main_body))))
        return sorted(worthwhile, key=lambda one: -one.score - float(box_iou(one.box, box)))
