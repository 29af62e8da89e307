"""A bundle's score on its own target's standard set, and the stage that lost each other frame."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import best_guess
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.evaluation.tables import table
from satpose_ros.geometry.boxes import box_iou
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.simulation.scenarios.standard import standard_range_m
from satpose_ros.simulation.targets.loading import load_target
from satpose_ros.training.workers import Report, cores, run_jobs

STAGES = ("detector", "network", "refiner", "gate")
# Degrees, and a share of the range: what counts as accurate, and what the refiner should recover from.
_ACCURATE, _RECOVERABLE = (3, 0.03), (15, 0.15)
_USABLE_IOU = 0.4


@dataclass(frozen=True)
class Score:
    """Counts of frames. Those that are not `accurate`, `wrong` ones among them, are `lost` at some stage."""

    frames: int
    accurate: int
    wrong: int
    lost: dict[str, int]


def score(bundle: Path, frames: int) -> Score:
    jobs = [partial(_try_frames, bundle, range(n, frames, cores())) for n in range(cores())]
    stages, wrong = zip(*(row for part in run_jobs("testing", jobs) for row in part), strict=True)
    counts = Counter(stages)
    return Score(frames, counts[None], sum(wrong), {stage: counts[stage] for stage in STAGES})


def losing_stage(outcome: Outcome, rough: Pose | None, symmetry: Symmetry) -> str | None:
    """None for an accurate pose. `rough` is the network's pose, before refinement."""

    def within(pose: Pose | None, limits: tuple[float, float], of: Symmetry = symmetry) -> bool:
        if pose is None:
            return False
        truth = of.nearest(outcome.truth, pose.rotation)
        off_m = np.linalg.norm(pose.position - truth.position)
        return bool(np.degrees(pose.angle_to(truth)) <= limits[0] and off_m <= limits[1] * truth.range_m)

    guess = best_guess(outcome.result)
    refined = guess.pose if guess else None
    if outcome.accepted and within(refined, _ACCURATE, Symmetry()):
        return None
    if within(refined, _ACCURATE):
        return "gate"
    if within(rough, _RECOVERABLE) or within(refined, _RECOVERABLE):
        return "refiner"
    found = any(box_iou(one.box, outcome.true_box) >= _USABLE_IOU for one in outcome.detections or [])
    return "network" if found else "detector"


def results_table(scores: Mapping[str, Score]) -> str:
    """The worst spacecraft first."""
    shares = {
        name: np.array([one.accurate, one.wrong, *(one.lost[stage] for stage in STAGES)]) / one.frames
        for name, one in scores.items()
    }
    rows = sorted(shares.items(), key=lambda row: row[1][0])
    rows += [("mean", np.mean(list(shares.values()), axis=0))] * (len(rows) > 1)
    header = ["Spacecraft", "Within 3° and 3%", "Wrong", *(f"Lost by the {stage}" for stage in STAGES)]
    return table([header, *([name, *(f"{share:.1%}" for share in row)] for name, row in rows)])


def _try_frames(bundle: Path, indices: range, report: Report) -> list[tuple[str | None, bool]]:
    estimator, renders = Estimator(bundle, "cpu"), FrameSet(load_target(str(bundle)), speed_camera())
    rows = []
    for image, truth in replace(renders, range_m=standard_range_m(renders.mesh.vertices)).frames(indices):
        outcome = try_frame(estimator, image, renders.camera, truth)
        stage = losing_stage(outcome, estimator.trace.rough_pose, estimator.bundle.symmetry)
        rows.append((stage, outcome.accepted and not outcome.near_truth))
        report(len(rows) / len(indices))
    return rows
