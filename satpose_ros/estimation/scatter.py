"""How far a track's fits disagree with each other, which no one fit's curvature shows.

Seen square-on, a face that is off its mesh fits about as well at several tilts, and each fit may be sharp.
Taken at its word, a hop between two of them would also give the track a rate that it does not have.
"""

import math
from dataclasses import replace

from satpose_ros.estimation.config import ScatterConfig
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.geometry.symmetry import Symmetry


def with_scatter(
    best: Fit, others: list[Fit], forecast: Forecast, symmetry: Symmetry, config: ScatterConfig
) -> Fit:
    """Its covariance widened toward a rival fit or the forecast, or as it lately was if that is more."""
    weakness = 1 / (1 + (max(best.quality, 0) / config.weak_quality) ** 4)
    rivals = [
        (one.pose, config.rival_weight * math.exp(min(one.log_odds - best.log_odds, 0) / config.temperature))
        for one in others
    ]
    rivals += [(forecast.pose, config.jump_weight)] * (forecast.rates is not None)
    found = [forecast.scatter * math.exp(-forecast.gap_s / config.memory_s)]
    for pose, weight in rivals:
        step = best.pose.step_to(symmetry.nearest(pose, best.pose.rotation))
        if math.hypot(*step[3:]) < config.reach_rad:
            found.append(math.sqrt(weakness * weight) * step)
    scatter = max(found, key=lambda one: math.hypot(*one[3:]))
    return replace(best, scatter=scatter)
