"""`manifest.json`: everything about a bundle that is not an array."""

from typing import Any, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from satpose_ros.geometry.joints import MAX_JOINTS, Joint
from satpose_ros.geometry.symmetry import Symmetry, SymmetryAxis
from satpose_ros.runtime.provenance import Record, TrainingRun

FORMAT_VERSION = 2
# With fewer frames than this, calibration leaves a bundle's values as they are.
MIN_CALIBRATION_FRAMES = 40

AttitudeNetwork = Literal["image-only", "s1", "s2", "s3", "s4", "s5", "s6"]
PoseNetwork = Literal["dense", AttitudeNetwork, "hrnet", "lhrnet", "scse-hrnet", "scse-lhrnet"]
ATTITUDE_NETWORKS, POSE_NETWORKS = get_args(AttitudeNetwork), get_args(PoseNetwork)


class CovarianceScale(Record):
    """Factors on the two parts of the fit's covariance, found on held-out frames."""

    image: PositiveFloat = 3.0
    mesh: PositiveFloat = 3.0


class Calibration(Record):
    """`frames` that got a pose were at hand, or an unknown number. The offset is in log odds."""

    frames: NonNegativeInt | None = 0
    confidence_offset: float = 0.0


class Manifest(Record):
    format_version: Literal[2] = 2
    target: str
    network: PoseNetwork = "dense"
    full_size: bool = False
    crop_px: int = Field(default=128, ge=32, le=512, multiple_of=16)
    detector_width: PositiveFloat
    mesh_tolerance_m: PositiveFloat
    symmetry: list[SymmetryAxis] = Field(default_factory=list, max_length=16)
    joints: list[Joint] = Field(default_factory=list, max_length=MAX_JOINTS)
    calibration: Calibration = Calibration()
    covariance_scale: CovarianceScale = CovarianceScale()
    training: list[TrainingRun] = Field(default_factory=list)
    sha256: dict[str, str] = Field(default_factory=dict)

    @field_validator("symmetry")
    @classmethod
    def _make_a_group(cls, turns: list[SymmetryAxis]) -> list[SymmetryAxis]:
        Symmetry(turns)
        return turns


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """A manifest of any released format, in the present one."""
    if content["format_version"] == 1:
        # Its gate's limits give way to the shared confidence model. Factors left at 3 were never fitted.
        fitted = content.get("covariance_scale") not in (None, {"image": 3, "mesh": 3})
        content = {name: value for name, value in content.items() if name != "limits"}
        content |= {"format_version": 2, "calibration": {"frames": None if fitted else 0}}
    return content
