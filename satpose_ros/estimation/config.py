"""What users set, and every number that tunes the estimator."""

from math import radians
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from satpose_ros.estimation.far_range.config import FarRangeConfig
from satpose_ros.estimation.joints.config import JointConfig


class Settings(BaseModel):
    """The keywords of `Estimator`, the node's parameters and the command line's options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_confidence: float = Field(
        default=0.85, ge=0, le=1, description="A pose that is less likely than this to be right is rejected."
    )
    focal_sigma: float = Field(
        default=0.005, ge=0, le=0.2, description="The relative 1σ error of the calibrated focal length."
    )
    scale_sigma: float = Field(
        default=0.01, ge=0, le=0.2, description="The relative 1σ error of the spacecraft's size."
    )
    readout_time_s: float = Field(
        default=0.0, ge=0, le=1, description="Of a rolling shutter, from the top row to the bottom one."
    )
    allow_repeats: bool = Field(
        default=False,
        description="Take a noisy frame that repeats under new stamps, as from a frozen camera.",
    )
    allow_off_centre: bool = Field(
        default=False, description="Take a principal point that is far from the middle of the sensor."
    )


class InputConfig(NamedTuple):
    # A frame may come this many times among the last few distinct ones before the camera counts as frozen.
    max_repeats: int = 5
    frames_remembered: int = 3
    # Rounding to 8 bits alone gives 0.29 grey levels.
    min_noise: float = 0.45


class MirrorConfig(NamedTuple):
    """A frame's gain is how much better its mirror image fits. Views are attitudes that lie apart."""

    # Gains are clipped, lessened by the margin, and added up until they pass the threshold either way.
    max_gain: float = 2.8
    margin: float = 0.5
    threshold: float = 2.5
    new_view_rad: float = radians(10)
    frames_per_view: int = 4
    repeat_weight: float = 0.5
    # Once the frames are cleared, or after so many views without a lean, the check rests. 0 turns it off.
    max_views: int = 12
    rest_views: int = 50


class RegionConfig(NamedTuple):
    """Detector scores are expected IoUs."""

    min_anchor_score: float = 0.03
    min_box_score: float = 0.05
    # A box from the coarse pass is tried at once over the first. A checked box over the second ends
    # the search.
    clear_score: float = 0.75
    sure_score: float = 0.85
    # The window of a box's second pass, over the box.
    second_pass_margin: float = 2.0
    # A box that overlaps an examined one by more than this is not examined again.
    same_box_iou: float = 0.8
    # These bound the cost of a frame.
    max_checked_boxes: int = 2
    max_forward_passes: int = 20
    max_fits: int = 9
    # The track and the prior each have this many forward passes besides. A correspondence score over the
    # second shows that they hold the target, and spares the detector.
    guided_forward_passes: int = 5
    held_score: float = 0.8
    # The check of a track that its edges hold has only this many fits.
    check_fits: int = 3
    # The detector's fine pass counts as this many forward passes.
    fine_pass_cost: int = 4


class NetworkConfig(NamedTuple):
    """Scores are correspondence scores, from 0 to 1."""

    # A hypothesis under the first, or under the second times the best one's, is not worth more work.
    min_score: float = 0.08
    min_relative_score: float = 0.12
    # Under this, a second crop is cut round the best pose, this much wider, with test-time augmentation.
    second_crop_below: float = 0.88
    second_crop_margin: float = 1.25
    # Where both crops give one pose, the first crop has this share in it.
    first_crop_share: float = 0.3
    # Over this, a pose that follows from the track's needs neither RANSAC nor a second crop.
    follow_above: float = 0.7
    # Peaks closer than this many of the cloud's spacings are one peak.
    peak_gap: float = 3.5
    min_peak_mass: float = 0.05
    min_cells: int = 16
    inlier_cells: float = 1.25
    # Neighbouring cells err together, so all of them are worth about this many independent ones.
    independent_cells: int = 12
    ransac_iterations: int = 150
    ransac_poses: int = 3
    # Also try the other solution of a planar view, if it scores this share of the first's.
    planar_flip_share: float = 0.7


class RegressionConfig(NamedTuple):
    """For the papers' networks, which give a pose and no correspondences."""

    # The likeliest answers that are kept of each quarter turn, and the most modes that they give.
    answers: int = 5
    modes: int = 3
    # Answers this far apart have mostly stopped agreeing. Modes nearer than the second are one.
    agreeing_rad: float = radians(25)
    distinct_rad: float = radians(20)
    # All the answers can be wrong alike, so they rule no pose out.
    min_score: float = 0.2
    # The error that they share.
    sigma_rad: float = radians(4.0)
    # As shares of the diameter, and of the range.
    sigma_across: float = 0.02
    sigma_range: float = 0.04
    searches: int = 4


class EdgeConfig(NamedTuple):
    """The measurement model. Pixels are those of a search's working scale."""

    # A segment is at most this many of the model's samples, and this long.
    segment_samples: int = 10
    segment_px: float = 48.0
    # It is sampled along at most this many normals.
    profiles: int = 8
    min_segments: int = 8
    max_segments: int = 400
    # The last step takes at most this many, the most precise ones: its cost is cubic in them.
    final_segments: int = 100
    # A strut or stripe that is thinner than this is not looked for.
    min_width_px: float = 2.5
    # Parallel edges nearer than this blur into one.
    merge_px: float = 4.0
    # Image noise is correlated over this length.
    noise_length_px: float = 2.5
    min_snr: float = 2.5
    # The probability that a segment's own edge is among the peaks, where there are clear ones.
    detection_probability: float = 0.6
    # Segments of one edge fail together, so each counts for less than one independent measurement.
    segment_weight: float = 0.5
    # A face seen edge-on piles its edges on one in the image. Those within this of each other share a vote.
    crowd_px: float = 2.5


class RefinementConfig(NamedTuple):
    # The target's size at the working scales: at least the first, and at most the second, then the third.
    min_px: float = 140.0
    coarse_px: float = 240.0
    fine_px: float = 560.0
    search_px: int = 14
    sparse_search_px: int = 8
    coarse_starts: int = 16
    fine_starts: int = 4
    annealing_rounds: int = 7
    # Over this score, a rough pose's errors are as its covariance says, and a grid covers them. Under it
    # they can be far larger, and the search hops.
    sure_score: float = 0.8
    # One search reaches about half this turn. The grid's attitudes are this far apart, out to this many σ,
    # and the best few go on to the fine scale.
    grid_rad: float = radians(8)
    grid_sigmas: float = 3.0
    max_grid_poses: int = 20
    grid_finalists: int = 2
    # More tries find more chance fits. So the grid and the hops must win by this much.
    chance_log_odds: float = 3.0
    # Hopping ends after so many hops in a row that each gain less than this, in log odds.
    max_stalls: int = 2
    hop_gain: float = 1.0
    max_hops: int = 5
    hop_starts: int = 24
    # The kernel's scale while searching, in tolerances of the mesh.
    search_kernel: float = 0.6
    # A fit from the track's pose alone meets no other minima. Under this quality there are some, and its
    # covariance grows by up to this factor.
    poor_quality: float = 0.08
    max_poor_inflation: float = 5.0
    # Minima that are this far behind the best, in log odds, are dropped.
    dropped_log_odds: float = 10.0
    # The coarse scale is skipped if the outline lies within this share of its size from the track's.
    near_track: float = 0.025
    # A fit that has moved the edges by less than this (RMS) since their search needs no new one.
    linear_px: float = 2.5
    # How many near-symmetric twins of the best fit are refined too. Each costs a third of a fit.
    max_twins: int = 3
    # And how many of its likeliest flips, if the network is unsure of it. Each costs a whole fit.
    max_flips: int = 3
    # A fit within this of a twin is that twin. They share the edges that lie within so many tolerances.
    twin_rad: float = radians(6)
    twin_gap: float = 2.0
    # Attitudes further apart than this are alternative hypotheses, not one answer told twice.
    alternative_rad: float = radians(12)
    # One that is further off than this is a flip, and a nearer one a tilt.
    flip_rad: float = radians(50)
    # The most, in log odds, that the user's prior counts against a hypothesis.
    prior_log_odds: float = 5.0
    # What the track's own fit is favoured by, for the frames that have led up to it.
    track_log_odds: float = 2.0
    # The log odds, and the share of the best branch's, by which the edges must rule out a declared symmetry.
    ruled_out_log_odds: float = 5.0
    ruled_out_share: float = 0.06


class CovarianceConfig(NamedTuple):
    # The least scale of the last step's kernel, in tolerances of the mesh.
    final_kernel: float = 0.25
    # Two parts of a mesh err alike when they are nearer than this share of its size.
    mesh_correlation: float = 0.2
    # No fit is taken to prove the mesh better than this share of its tolerance.
    best_mesh: float = 0.1
    # The pose and wrong matches absorb most of a mesh's error. So the scatter that is left is multiplied by
    # the first, up to the second as a share of the tolerance.
    absorbed: float = 3.0
    usual_mesh: float = 0.85
    # Edges that span less than this share of the model say little of its error.
    whole_span: float = 0.7
    # The least scatter that a fit can tell from none.
    resolved_px: float = 0.22
    # The share of a segment's image error that its whole edge has in common.
    shared_along_edge: float = 0.5
    # The weight of the spread of other minima, and the temperature of their log odds.
    mode_spread: float = 0.3
    mode_temperature: float = 3.0
    # A calibration's principal point errs by about this share of what its focal length does.
    principal_point_share: float = 0.2


class TrackConfig(NamedTuple):
    max_gap_s: float = 2.0
    # The rates wander by this much (1σ) in a second. The second is in diameters a second.
    rate_walk_rad_s: float = radians(0.7)
    speed_walk: float = 0.03
    # Edges alone carry the track while they keep this share of their recent log odds. The network checks it
    # this often, and spares a second fit if its own pose is this near.
    check_every_s: float = 0.25
    agreeing_rad: float = radians(4)
    min_edge_share: float = 0.35
    min_edge_log_odds: float = 5.0
    # Over this correspondence score, a check has found the target, and cannot end the track with a worse fit.
    recognised_score: float = 0.3
    # The weight of earlier fits in the recent log odds.
    edge_memory: float = 0.6
    # Between checks, a sparse fit is enough if it has these log odds. It finds about a third of them.
    sparse_log_odds: float = 11.0
    max_edge_sigma_rad: float = radians(3.0)
    # The network is a poor judge of a part. With less than the first share of the target in the frame, it
    # cannot end a track unless it has a better pose. With less than the second, it is not asked,
    # and no pose of its can replace the track.
    min_veto_view: float = 0.98
    min_checked_view: float = 0.85
    # The 1σ error of a prediction, across as a share of the diameter, and along as a share of the range.
    sigma_rad: float = radians(1.0)
    sigma_across: float = 0.005
    sigma_range: float = 0.01
    # The 1σ rates that a track has not measured. The second is in diameters a second.
    unknown_rad_s: float = radians(15)
    unknown_speed: float = 0.5
    # The share of those that is left as the error of measured rates.
    rate_error: float = 0.15
    # A pose continues the track within this many diameters across, and this share of the range along.
    gate_across: float = 0.3
    gate_range: float = 0.12
    # How long a track waits behind an object that has moved in front of it.
    occlusion_s: float = 6.0
    # A symmetric target's branch is carried on for this long, and ignores a single jump of this size.
    branch_coast_s: float = 30.0
    branch_jump_rad: float = radians(60)
    # The angular velocity that carries it is measured over this long.
    rate_window_s: float = 0.5


class ScatterConfig(NamedTuple):
    """Weights are shares of the squared step to another pose, before the bundle scales the covariance."""

    # A fit of this quality gets half of each weight, and a better one soon none.
    weak_quality: float = 0.15
    # Of a rival that fits as well. It falls by e for each `temperature` of log odds that the rival is behind.
    rival_weight: float = 0.07
    temperature: float = 10.0
    jump_weight: float = 0.2
    # The step shrinks by e in this long.
    memory_s: float = 8.0
    # A pose that is further off than this is another answer, and no scatter.
    reach_rad: float = radians(25)


class ReasonConfig(NamedTuple):
    """These name the reason for a rejection, and never cause one."""

    # Without a pose, a box counts as the target if the detector or the pose network is this sure.
    seen_box_score: float = 0.75
    seen_score: float = 0.6
    unrecognised_score: float = 0.3
    small_px: float = 45.0
    close_rad: float = 0.63
    # The 1σ error of a bearing without a pose, as a share of the target's size.
    bearing_sigma: float = 0.15


class Config(NamedTuple):
    inputs: InputConfig = InputConfig()
    mirror: MirrorConfig = MirrorConfig()
    regions: RegionConfig = RegionConfig()
    network: NetworkConfig = NetworkConfig()
    regression: RegressionConfig = RegressionConfig()
    edges: EdgeConfig = EdgeConfig()
    # On a track, which must hold on the few long edges of one face.
    tracked_edges: EdgeConfig = EdgeConfig(segment_px=30.0)
    # On a part of the target, where thin lines may be all that fixes some direction.
    close_edges: EdgeConfig = EdgeConfig(segment_px=30.0, min_width_px=1.2)
    # Between the network's checks, on a track with edges to spare.
    sparse_edges: EdgeConfig = EdgeConfig(profiles=4, max_segments=200, final_segments=64)
    refinement: RefinementConfig = RefinementConfig()
    covariance: CovarianceConfig = CovarianceConfig()
    track: TrackConfig = TrackConfig()
    scatter: ScatterConfig = ScatterConfig()
    reasons: ReasonConfig = ReasonConfig()
    far_range: FarRangeConfig = FarRangeConfig()
    joints: JointConfig = JointConfig()
