"""Every number that tunes the far range."""

from math import radians
from typing import NamedTuple


class FarRangeConfig(NamedTuple):
    """Levels are grey levels. Beyond the extraction, a pixel is the angle of one at the image's centre."""

    # A source peaks over the local noise's ceiling by this many times the ceiling's height, plus a level.
    detection_margin: float = 1.2
    min_contrast: float = 2.0
    # Background that is this many times as rough as the sky's is not searched.
    max_roughness: float = 2.5
    # Sky is at most this much brighter than the darkest tenth of the frame, and at most this bright.
    sky_tolerance: float = 5.0
    max_sky_level: float = 70.0
    max_source_px: float = 64.0
    # Under a lens that blurs the stars, a pixel that is this many times its brightest neighbour is a defect.
    spike_ratio: float = 2.5
    # These bound the cost of a frame. The brightest are kept.
    max_blocks: int = 1000
    max_sources: int = 150
    max_tracks: int = 300

    # The stars' rotation is sought among the brightest few, within this of where their last rate puts them.
    reference_stars: int = 20
    max_star_step_px: float = 60.0
    star_inlier_px: float = 1.0
    ransac_hypotheses: int = 32
    min_stars: int = 5

    # A track takes a source within the first of its prediction. Without a rate yet, within the second.
    gate_px: float = 2.5
    first_gate_px: float = 20.0
    min_rate_gain: float = 0.2
    established_hits: int = 3
    # A track coasts for so many frames without a source, or for so many in a blend with another.
    max_misses: int = 8
    max_blended: int = 100
    # A source that is this many times as bright as what it blends with keeps its centroid.
    dominant_flux: float = 6.0
    # A pause of over this long, and over so many frame periods, ends a sequence.
    max_gap_s: float = 2.0
    max_gap_frames: float = 5.0

    # Motion is counted in steps that keep one direction. A step is this long, or this share of the source.
    step_px: float = 0.8
    step_share: float = 0.06
    # A calibration's errors move a star by up to this share of its path across the image.
    calibration_share: float = 0.05
    # So many steps confirm the target, and so many make another source a candidate too.
    confirming_steps: int = 5
    candidate_steps: int = 3

    # Softness is 0.25 for one hot pixel, 0.56 for a demosaiced one, and 0.68 for a Gaussian of σ = 1 px.
    # A source that is still in the image needs this much, and this share of the stars'.
    min_softness: float = 0.6
    still_softness_share: float = 0.92
    # A source that moves, or that competes with the target, needs this share.
    softness_share: float = 0.8

    # Glints that move alike within this distance are one target.
    max_target_px: float = 32.0
    # The 1σ error of a bearing: the centroid's own, and the centre of light's as a share of the size.
    centroid_sigma_px: float = 0.2
    centre_of_light_share: float = 0.17
    # The lens and the smoothing add about this to a source's size.
    blur_px: float = 3.0
    # The target's size is remembered with this time constant, since often only a part of it is lit.
    size_memory_s: float = 30.0

    # A prior's gate is so many σ, plus this.
    prior_sigmas: float = 3.5
    prior_floor_px: float = 3.0
    # A prior alone names a source only if a star is less likely than this to lie in its gate.
    max_chance_star: float = 0.02
    # A target that was found by other means is dropped when it is this far outside the gate.
    prior_veto_rad: float = radians(1.0)

    # What the detector finds is resolved if it is this wide, and fills less than this of a circle round it.
    resolved_px: float = 8.0
    max_roundness: float = 0.75
    # A source takes over from the detector only if it is at least this share of the size last seen.
    hand_over_share: float = 0.4
