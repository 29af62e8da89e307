"""The whole pipeline: detect, crop, match, solve, refine, judge."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from satpose_ros.estimation.branches import BranchKeeper
from satpose_ros.estimation.dense import DenseProposer
from satpose_ros.estimation.detection import CLOSE_SHAPE, SEARCH_SHAPE, Detection, Detector
from satpose_ros.estimation.gate import Gate
from satpose_ros.estimation.hypotheses import Examiner
from satpose_ros.estimation.proposals import Proposal
from satpose_ros.estimation.refinement import Refiner
from satpose_ros.estimation.regression import RegressionProposer
from satpose_ros.estimation.results import Estimate, Frame, Rejection, Result, Status
from satpose_ros.estimation.solving import RIVAL_RAD
from satpose_ros.estimation.trace import Trace
from satpose_ros.estimation.tracking import Track
from satpose_ros.geometry.boxes import box_centre, box_side
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.virtual_camera import View
from satpose_ros.runtime.backend import BackendChoice, load_engines
from satpose_ros.runtime.bundle import DEFAULT_MODEL, Bundle
from satpose_ros.runtime.graph import Graph, Shape

_BOXES_TRIED = 3
_WORTH_TRYING_SCORE = 0.05
# Without a pose, a box counts as the target if the detector or the pose network is this sure.
_SEEN_SCORE = 0.75
_SEEN_AGREEMENT = 0.6


def networks_of(bundle: Bundle) -> list[tuple[Graph, Shape]]:
    """Each network at each size that it runs at."""
    crop = (1, 2, bundle.manifest.crop_px, bundle.manifest.crop_px)
    return [(bundle.detector, SEARCH_SHAPE), (bundle.detector, CLOSE_SHAPE), (bundle.pose, crop)]


class Estimator:
    """Poses of one target. Use it for one camera, from one thread at a time."""

    def __init__(
        self,
        model: str | Path | Bundle = DEFAULT_MODEL,
        backend: BackendChoice = "auto",
        target_scale: float = 1.0,
        tracking: bool = True,
    ) -> None:
        """`target_scale` is the size of the spacecraft in view over that of the bundle's mesh.

        Without `tracking` every frame is searched whole. A sequence keeps its branch all the same.
        """
        self.bundle = bundle = (model if isinstance(model, Bundle) else Bundle.load(model)).scaled(
            target_scale
        )
        (search, close, pose), self.backend = load_engines(networks_of(bundle), backend)
        self._detector = Detector(search, close, bundle.anchors_px)
        self._proposer = (DenseProposer if bundle.manifest.network == "dense" else RegressionProposer)(
            pose, bundle
        )
        refiner = Refiner(bundle.edges, bundle.outline, bundle.manifest.mesh_tolerance_m)
        self._examiner = Examiner(self._proposer, refiner, bundle.symmetry)
        self._gate, self._tracking = Gate(bundle), tracking
        self._track, self._branches = Track(), BranchKeeper(bundle.symmetry)
        self._thread_pools = ThreadpoolController()
        self.trace = Trace()

    def estimate(self, image: np.ndarray, camera: Camera, stamp_s: float | None = None) -> Result:
        """The pose in an 8-bit grey image. Frames with a `stamp_s` are a sequence, and are tracked."""
        frame, self.trace = Frame(image, camera, stamp_s), Trace()
        # The matrices are small, and BLAS's idle threads would spin on the cores that the networks need.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            result = frame.fault() or self._follow(frame) or self._acquire(frame)
        self._track.update(frame, result)
        return result

    def reset(self, initial_pose: Pose | None = None) -> None:
        """Drop the track. A symmetric target's next pose takes the branch nearest to `initial_pose`."""
        self._track.reset()
        self._branches.reset(initial_pose.rotation if initial_pose else None)

    def _follow(self, frame: Frame) -> Estimate | None:
        """One look will do for an accepted pose that lies near the last. Any other is checked in full."""
        if not self._tracking or (last := self._track.pose_for(frame)) is None:
            return None
        with self.trace.timing("match"):
            proposal = self._proposer.follow(frame, last)
        result, branches = self._judge(frame, proposal, last)
        if (
            not isinstance(result, Estimate)
            or self.bundle.symmetry.angle_between(result.pose, last) > RIVAL_RAD
        ):
            result = self._examine(frame, self._proposer.view_of_pose(frame.camera, last))
            return result if isinstance(result, Estimate) else None
        return self._on_branch(frame, result, branches)

    def _acquire(self, frame: Frame) -> Result:
        for detections in self.trace.timed("detect", self._detector.find(frame.image)):
            self.trace.detections, rejections = detections, []
            for detection in (one for one in detections[:_BOXES_TRIED] if one.score > _WORTH_TRYING_SCORE):
                result = self._examine(frame, self._proposer.view_of_box(frame.camera, detection.box))
                if isinstance(result, Estimate):
                    return result
                rejections.append(self._explained(frame, detection, result))
        nothing = Rejection(Status.NO_TARGET, "nothing in the frame looks like the target")
        return max(rejections, key=_promise, default=nothing)

    def _examine(self, frame: Frame, view: View) -> Result:
        with self.trace.timing("match"):
            proposal = self._proposer.propose(frame, view)
        result, branches = self._judge(frame, proposal)
        return self._on_branch(frame, result, branches) if isinstance(result, Estimate) else result

    def _judge(self, frame: Frame, proposal: Proposal, last: Pose | None = None) -> tuple[Result, list[Pose]]:
        """The gate's verdict, and the body's motions to the branches that the image allows."""
        self.trace.note(proposal)
        with self.trace.timing("refine"):
            hypotheses = self._examiner.hypotheses(frame, proposal, last)
            if not hypotheses:
                return Rejection(Status.POOR_FIT, "no pose of the target fits what is in the box"), []
            hypotheses, branches = self._examiner.tell_branches(frame, proposal, hypotheses)
        return self._gate.judge(frame.camera, hypotheses), branches

    def _on_branch(self, frame: Frame, estimate: Estimate, branches: list[Pose]) -> Estimate:
        return self._branches.keep(estimate, branches, frame.stamp_s) if self.bundle.symmetry else estimate

    def _explained(self, frame: Frame, detection: Detection, rejection: Rejection) -> Rejection:
        """Add a bearing if the box is the target after all. If it is not, there is no target."""
        limits, guess = self.bundle.manifest.limits, rejection.best_guess
        agreement, side_px = guess.evidence["agreement"] if guess else 0.0, box_side(detection.box)
        if guess and agreement >= _SEEN_AGREEMENT:
            return replace(rejection, bearing=guess.bearing)
        if detection.score < _SEEN_SCORE:
            return Rejection(Status.NO_TARGET, f"the best box scores only {detection.score:.2f}", None, guess)
        if side_px > 2 * limits.min_size_px and agreement < limits.min_agreement:
            return Rejection(
                Status.NO_TARGET, "the object in view is not recognised as the target", None, guess
            )
        if side_px < limits.min_size_px:
            detail = f"the box is {side_px:.0f} px, under the limit of {limits.min_size_px:.0f}"
            rejection = Rejection(Status.TOO_SMALL, detail, None, guess)
        return replace(rejection, bearing=frame.camera.rays(box_centre(detection.box)[None])[0])


def _promise(rejection: Rejection) -> tuple[bool, float]:
    guess = rejection.best_guess
    return rejection.bearing is not None, guess.evidence["agreement"] if guess else 0.0
