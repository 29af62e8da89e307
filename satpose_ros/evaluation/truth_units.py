"""Noticing truth that is not in metres."""

from collections.abc import Sequence

import numpy as np

from satpose_ros.estimation.results import Estimate
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.formats.units import UNITS_M

_NAMES = {"cm": "centimetres", "mm": "millimetres", "in": "inches", "ft": "feet"}
_TOLERANCE = 0.1
# Ranges that all differ from the truth's by more than this factor are no error of estimation.
_MAX_FACTOR = 1.5


def scale_mismatch(outcomes: Sequence[Outcome], unit_m: float = 1.0) -> str | None:
    """Why the truth, as read in `unit_m`, seems to be to another scale than the poses, or None."""
    ratios = np.array(
        [one.result.pose.range_m / one.truth.range_m for one in outcomes if isinstance(one.result, Estimate)]
    )
    if not ratios.size:
        return None
    ratio = float(np.median(ratios))
    if 1 / _MAX_FACTOR < ratio < _MAX_FACTOR or np.mean(np.abs(ratios / ratio - 1) < _TOLERANCE) < 0.75:
        return None
    fact = f"the true ranges are {1 / ratio:.4g} times the estimated ones"
    for unit, size_m in UNITS_M.items():
        if abs(ratio * unit_m / size_m - 1) < _TOLERANCE:
            name = _NAMES.get(unit, "metres")
            return f"{fact}, so the truth seems to be in {name}: give --truth-units {unit}"
    if abs(ratio * unit_m / 1000 - 1) < _TOLERANCE:
        return f"{fact}, so the truth seems to be in kilometres: convert it to metres"
    return f"{fact}. Check the truth's unit and frame, the focal length, and a mock-up's --target-scale"
