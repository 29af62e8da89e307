"""What one image says of one joint: its best angle, and the others that it cannot rule out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from satpose_ros.estimation.joints.config import JointConfig
from satpose_ros.estimation.joints.fusion import PartFit
from satpose_ros.geometry.joints import Joint
from satpose_ros.geometry.pose import Pose


class Minimum(NamedTuple):
    """Of a sweep. `pose` is the part's own."""

    angle_rad: float
    pose: Pose
    log_odds: float


class Mode(NamedTuple):
    """A refined minimum. `log_odds` allow for how far the part is from where body and limits let it be."""

    start: Minimum
    part: PartFit
    log_odds: float
    sigma_rad: float


@dataclass(frozen=True, eq=False)
class Posterior:
    """A part that is seen has a `best` fit, and may have `rivals`, each with its probability.

    `spread_rad` is the RMS error that is owed to all the other angles which the image allows.
    """

    angle_rad: float
    spread_rad: float
    best: PartFit | None = None
    rivals: Sequence[tuple[PartFit, float]] = ()


def posterior(joint: Joint, modes: list[Mode], unrefined: list[Minimum], config: JointConfig) -> Posterior:
    best = max(modes, key=lambda mode: mode.log_odds, default=None)
    angle_rad = joint.within_limits(best.part.angle_rad if best else sum(joint.limits_rad) / 2)
    if best is None or best.log_odds < config.min_log_odds:
        anywhere = [joint.apart_rad(angle_rad, other) for other in joint.angles(joint.span_rad / 36)]
        return Posterior(angle_rad, math.sqrt(np.mean(np.square(anywhere))))
    behind = [best.log_odds - mode.log_odds for mode in modes]
    behind += [best.start.log_odds - one.log_odds for one in unrefined]
    weights = np.clip(1 - np.array(behind) / (config.lead + config.lead_share * best.log_odds), 0, 1) ** 2
    weights /= weights.sum()
    others_rad = [mode.part.angle_rad for mode in modes] + [one.angle_rad for one in unrefined]
    spread_rad = math.sqrt(weights @ np.square([joint.apart_rad(angle_rad, other) for other in others_rad]))
    rivals = [
        (mode.part, weight)
        for mode, weight in zip(modes, weights, strict=False)
        if weight and mode is not best
    ]
    return Posterior(angle_rad, spread_rad, best.part, rivals)
