"""Every number that tunes the search for joints' angles."""

from math import radians
from typing import NamedTuple


class JointConfig(NamedTuple):
    # In a sweep, the part and the body together span at most this, and its edges move this far in a step.
    sweep_px: float = 300.0
    step_px: float = 8.0
    min_step_rad: float = radians(3)
    max_step_rad: float = radians(15)
    search_px: int = 12
    starts: int = 6
    # The sweep's kernel scale falls from this, over so many rounds.
    start_scale_px: float = 3.0
    annealing_rounds: int = 5
    # Fits are surer than they should be. Their variances are multiplied by this to compare them.
    inflation: float = 3.0
    # How far a part may be from where its hinge puts it (1σ), in mesh tolerances.
    slip: float = 1.5
    # So many of a sweep's minima are refined, if they lie this far apart and have this share of the best's
    # log odds, less the lead.
    max_modes: int = 5
    distinct_rad: float = radians(4)
    refined_share: float = 0.6
    # A mode's log odds are the sweep's by this share, and the fine fit's by the rest.
    sweep_share: float = 0.25
    # The weight of the cost of a part's disagreement with the body.
    cost_weight: float = 0.7
    # An angle is ruled out if it is behind the best by these log odds, plus this share of the best's.
    lead: float = 3.0
    lead_share: float = 0.1
    # A part with lower log odds than this is taken to be unseen.
    min_log_odds: float = 4.0
    # A part that is free to turn fits many a wrong pose, so only this share of its log odds is evidence.
    evidence_share: float = 0.25
    # A track follows each angle from the last frame's, and sweeps the whole range this often.
    sweep_every_s: float = 0.25
