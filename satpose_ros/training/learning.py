"""The long stage of a run: a team trains the detector, then the pose network, and exports both."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from satpose_ros.geometry.cloud import Cloud
from satpose_ros.networks.detector_loss import DetectorLearner
from satpose_ros.runtime.bundle import DETECTOR, POSE, Bundle
from satpose_ros.training.export import export_network, load_weights, measure_ranges
from satpose_ros.training.lessons import pose_arrays, pose_lesson
from satpose_ros.training.loop import Lesson, Progress, fit
from satpose_ros.training.mosaics import MosaicSamples
from satpose_ros.training.photos import TIGHT, WIDE, photo_shelf
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.plan import Plan
from satpose_ros.training.sprites import CLOSE_UP, CORE, DECOY, WHOLE, sprawls, sprite_shelf
from satpose_ros.training.team import Team
from satpose_ros.training.workers import Report, cores

# The detector's share of the time. It needs less if it has learnt before, or has only a fixed set to learn.
_DETECTOR_BRIEFLY, _DETECTOR_AFRESH = 0.16, 0.3


@dataclass(frozen=True, eq=False)
class Learnt:
    progress: dict[str, Progress]
    arrays: dict[str, np.ndarray]
    crop_px: int
    sprites: int
    photos: int


def learn(plan: Plan, cloud: Cloud, team: Team, deadline: float, report: Report) -> Learnt:
    """The lead leaves the networks' files in the draft. `deadline` is in seconds since the epoch."""
    torch.manual_seed(plan.seed)
    on_gpu = team.device.type == "cuda"
    torch.set_num_threads(1 if team.meeting or on_gpu else cores())
    earlier = Bundle.load(folder) if (folder := plan.start or plan.pretrained) else None
    crops, mosaics = _pictures(plan)
    with team.joined():
        cloud, started = team.from_lead(cloud), time.time()

        def run(name: str, lesson: Lesson, seconds: float) -> Progress:
            def told(_: Progress) -> None:
                report((time.time() - started) / max(deadline - started, 1e-3))

            return fit(
                lesson, seconds, plan.work / f"{name}.pt", plan.seed, told, team, (cores() - 1) * on_gpu
            )

        samples = MosaicSamples(mosaics, plan.mesh.main_body)
        # The shipped detector has nothing to learn about its own target from a few more minutes.
        known = bool(plan.detector) or (earlier is not None and not plan.start and _is_for(earlier, plan))
        lender = Bundle.load(plan.detector) if plan.detector else earlier
        anchors_px = (
            lender.anchors_px if lender and (plan.start or known) else team.from_lead(samples.fit_anchors())
        )
        detector = DetectorLearner(plan.manifest.detector_width, anchors_px)
        again = lender is not None and lender.manifest.detector_width == plan.manifest.detector_width
        if lender and again:
            load_weights(detector.network, lender.detector.weights())
        seconds, progress = 0.0, {"detector": Progress()}
        if not (known and again):
            share = _DETECTOR_BRIEFLY if again or not plan.renders else _DETECTOR_AFRESH
            seconds = share * (deadline - started)
            progress["detector"] = run("detector", Lesson(detector, samples), seconds)

        lesson = pose_lesson(plan, cloud, crops, earlier)
        name, seconds = plan.manifest.network, min(deadline - time.time(), deadline - started - seconds)
        progress[name] = run(name, lesson, seconds)
    network: Any = lesson.learner.network
    if team.leads:
        export_network(detector.network, plan.draft / DETECTOR)
        export_network(network, plan.draft / POSE, network.crop_px)
        if plan.manifest.network == "dense":
            rng = np.random.default_rng(plan.seed)
            measure_ranges(plan.draft / POSE, np.stack([lesson.sampler(rng)[0] for _ in range(96)]))
    arrays = {
        "anchors_px": anchors_px,
        "bulk": plan.mesh.main_body,
        "cloud": cloud.points,
        **pose_arrays(lesson.learner),
    }
    sprites = sprite_shelf(plan.sprite_folder, (WHOLE, CLOSE_UP, DECOY, CORE))
    return Learnt(progress, arrays, network.crop_px, len(sprites), len(crops.photos))


def _is_for(bundle: Bundle, plan: Plan) -> bool:
    main_body = plan.mesh.main_body
    return (
        not plan.photos
        and main_body.shape == bundle.main_body.shape
        and np.allclose(main_body, bundle.main_body)
    )


def _pictures(plan: Plan) -> tuple[Pictures, Pictures]:
    """For the pose network, and for the detector."""
    framed = CORE if sprawls(plan.mesh) else WHOLE
    return (
        Pictures(
            sprite_shelf(plan.sprite_folder, (framed, CLOSE_UP, DECOY)), photo_shelf(plan.photo_folder, TIGHT)
        ),
        Pictures(
            sprite_shelf(plan.sprite_folder, (WHOLE, CLOSE_UP, DECOY)),
            photo_shelf(plan.photo_folder, TIGHT, WIDE),
        ),
    )
