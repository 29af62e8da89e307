"""The second paper's protocol on renders of Tango: a 7:3 split, made before any augmentation."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate
from satpose_ros.evaluation.metrics import Figures, pose_figures
from satpose_ros.evaluation.outcomes import Outcome, try_frame
from satpose_ros.evaluation.tables import table
from satpose_ros.experiments.closed_set import Entrant, narrowed, stored, trained
from satpose_ros.formats.atomic import replacing
from satpose_ros.formats.dataset import Dataset
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios.sets import FrameSet
from satpose_ros.training.workers import Report, cores, run_jobs

_SEED = 73
# Of the training share, this much calibrates and is not learnt from.
_VALIDATION_SHARE = 0.05


def run(folder: Path, entrant: Entrant, images: int, within_deg: float) -> dict[str, Figures]:
    """The figures before and after refinement."""
    folder, cut = folder / narrowed(f"tango_{images}", within_deg), round(0.7 * images)
    result, renders = (
        folder / f"{entrant}.json",
        FrameSet(tango(), speed_camera(), _SEED, within_deg=within_deg),
    )
    if not result.exists():
        samples = stored(folder / "training", renders.camera, renders.frames(range(cut))).samples
        held = max(round(_VALIDATION_SHARE * cut), 1)
        sets = Dataset(renders.camera, samples[held:]), Dataset(renders.camera, samples[:held])
        command = [f"split --images {images}", *entrant.options(within_deg)]
        command += ["--shipped-detector"] * bool(entrant.detector)
        model = trained(folder, renders.mesh, entrant, *sets, command)
        jobs = [partial(_outcomes, model, renders, range(cut + n, images, cores())) for n in range(cores())]
        rough, refined = zip(*(pair for part in run_jobs("testing", jobs) for pair in part), strict=True)
        with replacing(result) as draft:
            draft.write_text(
                json.dumps({"before refinement": _figures(rough), "after refinement": _figures(refined)})
            )
    return json.loads(result.read_text())


def results_table(results: Mapping[str, Figures]) -> str:
    forms = {"accepted_share": "{:.1%}", "wrong": "{}", "attitude_median_all_deg": "{:.2f}°"}
    forms |= {"score_all": "{:.4f}", "score_median_all": "{:.4f}"}
    rows = [
        [stage, *(form.format(one[key]) for key, form in forms.items())] for stage, one in results.items()
    ]
    return table(
        [["Stage", "Got a pose", "Wrong", "Median attitude error", "Mean score", "Median score"], *rows]
    )


def _figures(outcomes: tuple[Outcome, ...]) -> Figures:
    median_deg = float(np.degrees(np.median([one.attitude_error_rad for one in outcomes])))
    return pose_figures(outcomes) | {"attitude_median_all_deg": median_deg}


def _outcomes(
    model: Path, renders: FrameSet, indices: range, report: Report
) -> list[tuple[Outcome, Outcome]]:
    estimator, pairs = Estimator(model, "cpu"), []
    for image, truth in renders.frames(indices):
        rough = refined = try_frame(estimator, image, renders.camera, truth)
        if pose := estimator.trace.rough_pose:
            unjudged = Estimate(pose, np.eye(6), np.eye(6), np.zeros(3), {"position_sigma": np.nan})
            rough = replace(refined, result=unjudged)
        pairs.append((rough, refined))
        report(len(pairs) / len(indices))
    return pairs
