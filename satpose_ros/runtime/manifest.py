"""`manifest.json`: everything about a bundle that is not an array."""

from typing import Literal, get_args

from pydantic import Field, PositiveFloat, field_validator

from satpose_ros.geometry.symmetry import Symmetry, SymmetryAxis
from satpose_ros.runtime.provenance import Record, TrainingRun

FORMAT_VERSION = 1

AttitudeNetwork = Literal["image-only", "s1", "s2", "s3", "s4", "s5", "s6"]
PoseNetwork = Literal["dense", AttitudeNetwork, "hrnet", "lhrnet", "scse-hrnet", "scse-lhrnet"]
ATTITUDE_NETWORKS, POSE_NETWORKS = get_args(AttitudeNetwork), get_args(PoseNetwork)


class Limits(Record):
    """What the gate asks of a pose. Apparent size is the diameter of the target's main body."""

    min_size_px: PositiveFloat = 40.0
    max_size_rad: PositiveFloat = 0.55
    min_agreement: float = 0.3
    min_trust: float = 0.65
    max_rival: float = 0.15
    min_covered: float = 0.87
    min_support: float = 0.1
    max_attitude_sigma_deg: PositiveFloat = 6.5
    max_position_sigma: PositiveFloat = 0.04


class CovarianceScale(Record):
    """Factors on the two parts of the fit's covariance, found on held-out renders."""

    image: PositiveFloat = 3.0
    mesh: PositiveFloat = 3.0


class Manifest(Record):
    format_version: Literal[1] = 1
    target: str
    network: PoseNetwork = "dense"
    full_size: bool = False
    crop_px: int = Field(default=128, ge=32, le=512, multiple_of=16)
    detector_width: PositiveFloat
    mesh_tolerance_m: PositiveFloat
    symmetry: list[SymmetryAxis] = Field(default_factory=list, max_length=16)
    limits: Limits = Limits()
    covariance_scale: CovarianceScale = CovarianceScale()
    training: list[TrainingRun] = Field(default_factory=list)
    sha256: dict[str, str] = Field(default_factory=dict)

    @field_validator("symmetry")
    @classmethod
    def _make_a_group(cls, turns: list[SymmetryAxis]) -> list[SymmetryAxis]:
        Symmetry(turns)
        return turns
