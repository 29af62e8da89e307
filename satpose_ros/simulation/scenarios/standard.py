"""The numbers that define the standard set. Changing one changes every published figure."""

import numpy as np

STANDARD_SEED = 20190201
STANDARD_COUNT = 1000
STANDARD_RANGE_M = (3.0, 40.0)
_TANGO_DIAGONAL_M = 1.5962881227210066


def standard_range_m(vertices: np.ndarray) -> tuple[float, float]:
    """The ranges at which the box round a target looks as large as Tango's does in the standard set."""
    scale = round(float(np.linalg.norm(np.ptp(vertices, axis=0))) / _TANGO_DIAGONAL_M, 6)
    return scale * STANDARD_RANGE_M[0], scale * STANDARD_RANGE_M[1]
