"""Self-training: a bundle goes on training on the user's frames, with the labels that it gave them itself."""

import logging
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Estimate, Result
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.evaluation.tables import table
from satpose_ros.formats.images import read_image
from satpose_ros.formats.sources import FrameRecord
from satpose_ros.runtime.bundle import CARD, Bundle
from satpose_ros.simulation.targets.loading import load_with_visibility
from satpose_ros.training.config import TrainingConfig
from satpose_ros.training.photos import Labelled
from satpose_ros.training.pipeline import write_draft
from satpose_ros.training.self_labelling import MIN_CONFIDENCE, Observation, confirmed, observe
from satpose_ros.training.workspace import Workspace

MIN_LABELS = 10
_LABELLING_SHARE, _TESTING_SHARE, _MIN_LABELLING_S = 0.2, 0.03, 30
_HELD_SHARE, _MAX_HELD = 0.2, 200

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gain:
    """Each bundle's results on the held-out frames, from a cold start."""

    labels: int
    before: Sequence[Result]
    after: Sequence[Result]

    def __str__(self) -> str:
        rows, accepted = [], []
        for name, results in (("Before", self.before), ("After", self.after)):
            confidences = np.array([one.confidence for one in results if isinstance(one, Estimate)])
            accepted.append(len(confidences))
            rows.append(
                [name, str(len(results)), str(len(confidences)), str((confidences >= MIN_CONFIDENCE).sum())]
            )
        conflicts = sum(
            not (Outcome(after, before.pose).near_truth or after.ambiguous)
            for before, after in zip(self.before, self.after, strict=True)
            if isinstance(before, Estimate) and isinstance(after, Estimate)
        )
        lines = [
            f"Trained further on {self.labels:,} model-labelled frames. These others were held out:",
            table([["Bundle", "Frames", "Accepted", f"Confidence of {MIN_CONFIDENCE} or more"], *rows]),
            f"The two disagree by over 10° or 10% of range on {conflicts}. Without ground truth,"
            " none of these poses is known to be right.",
        ]
        if accepted[1] < accepted[0]:
            lines.append("**It accepts fewer frames than before. Keep the starting bundle.**")
        return "\n\n".join(lines)


def adapt(
    bundle: Bundle,
    records: Iterable[FrameRecord],
    minutes: float,
    seed: int,
    space: Workspace,
    started: float,
) -> Gain:
    """`space` must be claimed already. The budget counts from `started`."""
    seen, estimator = load_with_visibility(str(bundle.folder)), Estimator(bundle)
    try:
        labels, held = _label(estimator, records, space.work / "frames", 60 * minutes)
    except SatposeError:
        space.discard_if_untrained()
        raise
    before = _results(estimator, held)
    command = f"satpose adapt PREVIOUS --data MODEL_LABELLED_IMAGES --minutes {minutes:g} --seed {seed}"
    config = TrainingConfig(
        seen, bundle.cloud, bundle.manifest, (1 - _TESTING_SHARE) * minutes, seed, command
    )
    # Calibration gets none of these labels, which agree with the estimator's own bias.
    write_draft(replace(config, start=bundle.folder.resolve(), photos=labels), space, started)
    adapted = Estimator(space.draft)
    gain = Gain(adapted.bundle.manifest.training[-1].photos, before, _results(adapted, held))
    with (space.draft / CARD).open("a", encoding="utf-8") as card:
        card.write(f"\n## Adaptation\n\n{gain}\n")
    space.publish()
    return gain


def _label(
    estimator: Estimator, records: Iterable[FrameRecord], folder: Path, seconds: float
) -> tuple[list[Labelled], list[Observation]]:
    """The labels, and the last fifth of the frames: a video would leak across a random split."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    deadline = time.time() + max(_LABELLING_SHARE * seconds, _MIN_LABELLING_S)
    observations = observe(estimator, records, folder, lambda: time.time() < deadline)
    if time.time() >= deadline:
        _log.warning(
            "There was time to read only the first %d frames. Give more --minutes", len(observations)
        )
    cut = len(observations) - max(int(_HELD_SHARE * len(observations)), 1)
    labels, held = confirmed(observations[:cut]), [one for one in observations[cut:] if one.image.exists()]
    if len(labels) < MIN_LABELS:
        raise SatposeError(
            f"--data: the bundle is sure of {len(labels)} of {cut} frames, and adapting needs {MIN_LABELS}."
            " Add frames in easier light, or label some and use `satpose train --data`"
        )
    _log.info("%d of %d frames are model-labelled", len(labels), cut)
    return labels, held[:: len(held) // _MAX_HELD + 1]


def _results(estimator: Estimator, observations: Sequence[Observation]) -> list[Result]:
    estimator.reset()
    return [estimator.estimate(read_image(one.image), one.camera) for one in observations]
