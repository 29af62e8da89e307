"""What a rendezvous scenario says: each default, range and description, and the built-in scenarios."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import checked_pose_numbers
from satpose_ros.runtime.bundle import DEFAULT_MODEL

_MAX_ARM_M, _MAX_DISTANCE_M = 100, 10_000


def _three(numbers: list[float]) -> list[float]:
    if len(numbers) != 3:
        raise ValueError(f"it takes three numbers, not {len(numbers)}")
    return numbers


def _direction(numbers: list[float]) -> list[float]:
    if not 1e-6 < (length := math.hypot(*numbers)) < math.inf:
        raise ValueError("a direction must have a length")
    return [number / length for number in numbers]


Coordinate = Annotated[float, Field(ge=-_MAX_ARM_M, le=_MAX_ARM_M)]
Point = Annotated[list[Coordinate], AfterValidator(_three)]
Vector = Annotated[list[float], AfterValidator(_three)]
Direction = Annotated[Vector, AfterValidator(_direction)]
Mounting = Annotated[list[Coordinate], AfterValidator(checked_pose_numbers)]
_AT_ORIGIN = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)


class TargetConfig(_Section):
    mesh_error_m: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="How far it is off its mesh (1σ). Default: the bundle's tolerance.",
    )
    tumble_deg_s: float = Field(default=1.0, ge=0, le=90, description="Its rate at the start.")
    tumble_axis: Direction | None = Field(
        default=None, description="At the start, in its body frame. Default: by the seed."
    )
    inertia: Vector = Field(
        default=[3.0, 4.0, 5.5], description="Its moments about the body's x, y and z, in any unit."
    )
    centre_of_mass_offset: Point = Field(
        default=[0.0, 0.0, 0.0], description="From the middle of its main body, in metres."
    )

    @field_validator("inertia")
    @classmethod
    def _of_a_body(cls, moments: list[float]) -> list[float]:
        least, middle, most = sorted(moments)
        if not 0 < 1e-3 * most <= least or most > 1.000001 * (least + middle):
            raise ValueError("each moment must be from a thousandth of the largest to the sum of the others")
        return moments


class ChaserConfig(_Section):
    start_distance_m: float | None = Field(
        default=None,
        ge=0.02,
        le=_MAX_DISTANCE_M,
        description="From the centre of mass, or from the port. Default: five diameters of the main body.",
    )
    end_distance_m: float | None = Field(
        default=None,
        ge=0.02,
        le=_MAX_DISTANCE_M,
        description="The speed is in proportion to the distance on the way. Default: as at the start.",
    )
    fly_around_deg_s: float = Field(
        default=0.0, ge=-30, le=30, description="Round the target. The view pans to the right."
    )
    sway_deg: float = Field(default=0.5, ge=0, le=30, description="How far its aim wanders.")
    dock: bool = Field(default=False, description="Fly down the port's axis, and turn with the target.")
    port_axis: Direction = Field(
        default=[0.0, 0.0, -1.0], description="Out of the port, in the target's body frame."
    )
    port: Point | None = Field(
        default=None, description="In that frame. Default: the middle of the main body's end along that axis."
    )

    @model_validator(mode="after")
    def _one_path(self) -> "ChaserConfig":
        if self.dock and self.fly_around_deg_s:
            raise ValueError("a chaser cannot both dock and fly around")
        if not self.dock and self.model_fields_set & {"port", "port_axis"}:
            raise ValueError("port and port_axis need dock: true")
        return self


class CameraConfig(_Section):
    name: str = Field(
        default="camera",
        pattern=r"^[A-Za-z](_?[A-Za-z0-9]){0,31}$",
        description="Its topics' namespace. Its frame is `NAME_optical`.",
    )
    width: int = Field(default=960, ge=64, le=4096, description="In pixels.")
    height: int = Field(default=600, ge=64, le=4096, description="In pixels.")
    field_of_view_deg: float = Field(default=35.5, ge=1, le=140, description="Across the width.")
    exposure_s: float = Field(
        default=0.0, ge=0, le=1, description="For motion blur, centred on the stamp. It adds no light."
    )
    noise: float = Field(default=3.0, ge=0, le=50, description="In grey levels (1σ).")
    mounting: Mounting = Field(default=_AT_ORIGIN, description="x, y, z, qx, qy, qz, qw in `chaser`.")

    @property
    def frame_id(self) -> str:
        return f"{self.name}_optical"

    @property
    def camera(self) -> Camera:
        focal_px = self.width / 2 / math.tan(math.radians(self.field_of_view_deg) / 2)
        return Camera.pinhole(self.width, self.height, focal_px)


class ImuConfig(_Section):
    rate_hz: float = Field(default=50.0, ge=0, le=1000, description="0 for no IMU.")
    gyro_noise: float = Field(default=1e-4, ge=0, le=1, description="In rad/s/√Hz.")
    gyro_bias_sigma: float = Field(default=5e-4, ge=0, le=1, description="Of its constant bias, in rad/s.")
    accelerometer_noise: float = Field(default=2e-4, ge=0, le=1, description="In m/s²/√Hz.")
    accelerometer_bias_sigma: float = Field(
        default=5e-3, ge=0, le=1, description="Of its constant bias, in m/s²."
    )
    mounting: Mounting = Field(default=_AT_ORIGIN, description="x, y, z, qx, qy, qz, qw in `chaser`.")


class Scenario(_Section):
    model: str = Field(default=DEFAULT_MODEL, min_length=1, description="The bundle whose target is flown.")
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Picks the attitude, the flaws, the biases and the noise."
    )
    duration_s: float = Field(default=60.0, ge=0.1, le=7200, description="Of the flight.")
    rate_hz: float = Field(default=5.0, ge=0.01, le=240, description="Of every camera.")
    sun: Direction = Field(default=[-0.4, -0.5, -0.77], description="Toward it, in `chaser` at the start.")
    earth: bool = Field(default=True, description="Show Earth, 68° in radius.")
    nadir: Direction = Field(default=[0.0, 0.95, 0.3], description="Toward it, in `chaser` at the start.")
    eclipses: list[tuple[float, float]] = Field(
        default=[], max_length=100, description="Each one's start and end, in seconds."
    )
    target: TargetConfig = TargetConfig()
    chaser: ChaserConfig = ChaserConfig()
    cameras: list[CameraConfig] = Field(default=[CameraConfig()], min_length=1, max_length=4)
    imu: ImuConfig = ImuConfig()

    def frames_until(self, time_s: float) -> int:
        """How many each camera takes, from time 0 up to then or to the end."""
        return math.floor(min(time_s, self.duration_s) * self.rate_hz + 1e-9) + 1

    @model_validator(mode="after")
    def _consistent(self) -> "Scenario":
        if len({one.name for one in self.cameras}) < len(self.cameras):
            raise ValueError("cameras: each needs a name of its own")
        if any(one.exposure_s * self.rate_hz > 1 + 1e-9 for one in self.cameras):
            raise ValueError("cameras: exposure_s is longer than the time between frames, 1 / rate_hz")
        if not all(0 <= start_s < min(end_s, self.duration_s) for start_s, end_s in self.eclipses):
            raise ValueError("eclipses: each must start within duration_s, and end after it starts")
        return self


_DOCKING = {"dock": True, "end_distance_m": 0.3, "sway_deg": 0.2}
BUILT_IN: dict[str, dict[str, Any]] = {
    "approach": {
        "duration_s": 90,
        "target": {"tumble_deg_s": 0.2},
        "chaser": _DOCKING,
        "cameras": [{"field_of_view_deg": 77}],
    },
    "fly_around": {"duration_s": 90, "sun": [-0.3, -0.9, -0.3], "chaser": {"fly_around_deg_s": 4}},
    "tumble": {"target": {"tumble_deg_s": 6}},
    "eclipse": {"target": {"tumble_deg_s": 3}, "eclipses": [[35, 47]]},
    "sun_in_frame": {"duration_s": 50, "sun": [1, -0.1, 0], "chaser": {"fly_around_deg_s": 3.6}},
    "motion_blur": {
        "duration_s": 10,
        "rate_hz": 10,
        "target": {"tumble_deg_s": 30},
        "cameras": [{"exposure_s": 0.08}],
    },
    "two_cameras": {
        "duration_s": 120,
        "rate_hz": 2,
        "target": {"tumble_deg_s": 0.2},
        "chaser": _DOCKING | {"start_distance_m": 40},
        "cameras": [
            {"name": "narrow", "field_of_view_deg": 15},
            {"name": "wide", "field_of_view_deg": 77, "mounting": [0.1, 0, 0, 0, 0, 0, 1]},
        ],
    },
}
