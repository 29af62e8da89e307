"""The method: for each region in turn, predict rough poses, fit them to the edges, and judge the best."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from satpose_ros.errors import SatposeError, first_fault
from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config, Settings
from satpose_ros.estimation.detection import SHAPES, Detector
from satpose_ros.estimation.evidence import Verdict
from satpose_ros.estimation.examination import Context, Examiner
from satpose_ros.estimation.far_range.bearings import FarRange
from satpose_ros.estimation.input_checks import InputChecks, checked_prior
from satpose_ros.estimation.mirror_check import MirrorCheck
from satpose_ros.estimation.reasons import with_bearing
from satpose_ros.estimation.regions import Regions
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Result, Status
from satpose_ros.estimation.symmetry import BranchKeeper
from satpose_ros.estimation.trace import Trace
from satpose_ros.estimation.tracking import Forecast, Track
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.jit import load_kernels
from satpose_ros.runtime.backend import BackendChoice, load_engines
from satpose_ros.runtime.bundle import DEFAULT_MODEL, Bundle
from satpose_ros.runtime.graph import Graph, Shape


def networks_of(bundle: Bundle) -> list[tuple[Graph, Shape]]:
    """Each network at each size that it runs at."""
    crop = (1, 2, bundle.manifest.crop_px, bundle.manifest.crop_px)
    return [*((bundle.detector, shape) for shape in SHAPES), (bundle.pose, crop)]


class Estimator:
    """Poses of one target. Use it for one camera, from one thread at a time."""

    def __init__(
        self,
        model: str | Path | Bundle = DEFAULT_MODEL,
        backend: BackendChoice = "auto",
        target_scale: float = 1.0,
        tracking: bool = True,
        config: Config | None = None,
        **settings: float | bool,
    ) -> None:
        """`target_scale` is the spacecraft's size over that of the bundle's mesh.

        `settings` are those of `Settings`. Without `tracking` every frame is searched whole. A sequence keeps
        its branch and `track_id` all the same.
        """
        try:
            self.settings, self._config = Settings.model_validate(settings), (config := config or Config())
        except ValidationError as error:
            raise SatposeError(first_fault(error)) from error
        self.bundle = bundle = (model if isinstance(model, Bundle) else Bundle.load(model)).scaled(
            target_scale
        )
        self.warnings, self.trace, self._tracking = bundle.warnings, Trace(), tracking
        (*detectors, pose), self.backend = load_engines(networks_of(bundle), backend)
        load_kernels()
        self._regions = Regions(
            Detector(detectors, bundle.anchors_px, config.regions), bundle, config.regions
        )
        self._examine = Examiner(pose, bundle, self.settings, config)
        self._track, self._branches = Track(bundle, config), BranchKeeper(bundle.symmetry, config.track)
        self._checks = InputChecks(self.settings, config.inputs)
        self._mirrored = MirrorCheck(self._search_afresh, bundle.centre, config.mirror)
        self._far_range = FarRange(bundle, config.far_range)

    def estimate(
        self, image: np.ndarray, camera: Camera, stamp_s: float | None = None, prior: Prior | None = None
    ) -> Result:
        """The pose in an 8-bit grey image. Frames with a `stamp_s` are a sequence, and are tracked.

        A `prior` guides the search and chooses among poses that fit alike. It is never fused into the result.
        """
        frame, self.trace, offset = Frame(image, camera, stamp_s), Trace(), camera.frame_from_optical
        if fault := self._checks(frame):
            return fault
        prior = prior and checked_prior(prior, offset)
        result = self._far_range(frame, self._estimate(frame, prior), prior)
        return result.in_frame(offset) if offset else result

    def reset(self, initial_pose: Pose | None = None) -> None:
        """Drop the track. A symmetric target's next pose takes the branch nearest to `initial_pose`."""
        self._track.reset()
        self._far_range.reset()
        self._branches.reset(initial_pose.rotation if initial_pose else None)

    def _estimate(self, frame: Frame, prior: Prior | None) -> Result:
        forecast = self._track.forecast(frame.stamp_s)
        verdict = self._search(frame, forecast if self._tracking else None, prior, self.trace)
        result = self._mirrored(frame, verdict) or verdict.result
        self.trace.evidence = verdict.evidence
        if not (isinstance(result, Estimate) and verdict.evidence):
            return result
        if forecast and self._track.overrules(forecast, result, verdict.evidence):
            detail = "the target overfills the frame, and this pose does not continue its track"
            return Rejection(Status.TOO_CLOSE, detail, best_guess=result)
        if (
            forecast
            and not prior
            and self._track.is_intruder(forecast, result, lambda *asked: self._search_afresh(*asked).result)
        ):
            return Rejection(
                Status.TOO_LITTLE_SEEN, "the tracked target is hidden or lost, and this is a second object"
            )
        fitted = result
        if self.bundle.symmetry:
            result = self._branches.keep(result, verdict.branches, frame.stamp_s, prior and prior.pose)
        if self._examine.joints:
            result = self._examine.joints.accept(frame, fitted, result)
        return self._track.update(frame, forecast, result, verdict, checked=self.trace.rough_pose is not None)

    def _search_afresh(self, frame: Frame, prior: Prior | None = None) -> Verdict:
        return self._search(frame, None, prior, Trace())

    def _search(self, frame: Frame, forecast: Forecast | None, prior: Prior | None, trace: Trace) -> Verdict:
        config = self._config.regions
        held: Verdict | None = None
        budget = Budget(config.max_forward_passes, config.max_fits)
        rejected = [Verdict(Rejection(Status.NO_TARGET, "nothing in the frame looks like the target"))]
        for region in self._regions(frame, forecast, prior, budget, trace):
            fits = config.check_fits if held else config.max_fits
            # A wrong track or prior must not use up what the detector's boxes need.
            own = budget if region.detection else Budget(config.guided_forward_passes, fits, not held)
            verdict = self._examine(
                Context(frame, forecast, prior, own, trace), region, held.fit if held else None
            )
            if region.kind == "edges":
                held = verdict if forecast and self._track.edges_hold(forecast, verdict) else None
                if held and forecast and self._track.edges_suffice(forecast, held):
                    return held
                continue
            if held and region.kind == "track" and self._track.outlasts(held, verdict):
                return held
            if isinstance(verdict.result, Estimate):
                return verdict
            rejected.append(with_bearing(frame.camera, verdict, region.detection, self._config.reasons))
            # Once a region is known to hold the target, no other is worth a look.
            enough = config.held_score if region.expected else self._config.reasons.seen_score
            vouched = region.detection or self._examine.network.knows_absence
            found = vouched and verdict.evidence and verdict.evidence.shape_score > enough
            if found or min(budget.forward_passes, budget.fits) <= 0:
                break
        return max(rejected, key=Verdict.promise)
