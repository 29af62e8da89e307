"""The filter's tunables: each default, range and description is here and nowhere else."""

import math

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from satpose_ros.geometry.pose import Pose


class FilterSettings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    output_frame: str = Field(
        default="",
        description="The frame on the chaser that the odometry is in. If empty, the first pose's or guess's.",
    )
    camera_frames: list[str] = Field(
        default=[],
        max_length=8,
        description="The optical frames, other than `output_frame`, whose poses are fused.",
    )
    camera_mountings: list[float] = Field(
        default=[], description="For each of them in turn, its x, y, z, qx, qy, qz, qw in `output_frame`."
    )
    max_coast_s: float = Field(
        default=15.0,
        gt=0,
        le=3600,
        description="Odometry stops this long after the last good pose or bearing.",
    )
    gate: float = Field(
        default=27.9, gt=0, description="Ignore a pose whose squared Mahalanobis distance is over this."
    )
    allow_repeats: bool = Field(
        default=False, description="Believe a source that repeats one pose of a target that was moving."
    )
    orbit_rate: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="The orbit's mean motion in rad/s, for Clohessy-Wiltshire motion.",
    )
    attitude_sigma_rad: float = Field(
        default=0.001, gt=0, le=1, description="Of the chaser's attitude in the orbital frame."
    )
    acceleration_noise: float = Field(
        default=0.002, gt=0, le=1000, description="Of forces that the IMU misses, at most, in m/s²/√Hz."
    )
    spin_noise: float = Field(
        default=0.005, gt=0, le=1000, description="Of torques on the target, at most, in rad/s²/√Hz."
    )
    unmeasured_noise: float = Field(
        default=0.02,
        ge=0,
        le=1000,
        description="Of the chaser's manoeuvres with no IMU, at most, in rad/s²/√Hz.",
    )
    persistent_share: float = Field(
        default=0.8,
        ge=0,
        lt=1,
        description="The share of variance that persists, where the source does not say.",
    )
    persistence_deg: float = Field(
        default=60.0, gt=0, description="The change of view over which the persistent error renews."
    )
    camera_from_imu: list[float] = Field(
        default=[0.0, 0.0, 0.0, 1.0],
        description="The IMU's attitude in the output frame, as a quaternion x, y, z, w.",
    )
    imu_position: list[float] = Field(
        default=[0.0] * 3, min_length=3, max_length=3, description="The IMU's position in the output frame."
    )
    use_acceleration: bool = Field(
        default=True, description="Use the accelerometer, unless it feels gravity."
    )
    gyro_noise: float = Field(
        default=0.0001, ge=0, le=1, description="In rad/s/√Hz, where a reading has no covariance."
    )
    gyro_bias_sigma: float = Field(default=0.002, ge=0, le=1, description="Of the gyro's bias, in rad/s.")
    accelerometer_bias_sigma: float = Field(
        default=0.03, ge=0, le=10, description="Of the accelerometer's bias, in m/s²."
    )
    centre_of_mass_offset: list[float] = Field(
        default=[0.0] * 3,
        min_length=3,
        max_length=3,
        description="A first guess, from the middle of the target's main body, in its body frame.",
    )
    centre_of_mass_sigma: float = Field(
        default=0.1, ge=0, le=10, description="Of that guess, as a share of the main body's diameter."
    )

    @property
    def mountings(self) -> dict[str, Pose]:
        """`output_from_camera`, by optical frame."""
        return {
            frame: Pose.from_numbers(self.camera_mountings[7 * k : 7 * k + 7])
            for k, frame in enumerate(self.camera_frames)
        }

    @field_validator("camera_from_imu")
    @classmethod
    def _a_quaternion(cls, xyzw: list[float]) -> list[float]:
        if len(xyzw) != 4 or abs(math.hypot(*xyzw) - 1) > 0.02:
            raise ValueError("a quaternion is x, y, z, w, of length 1")
        return xyzw

    @model_validator(mode="after")
    def _mounted(self) -> "FilterSettings":
        if len(self.camera_mountings) != 7 * len(set(self.camera_frames)):
            raise ValueError("camera_mountings needs seven numbers for each of camera_frames, named once")
        if self.camera_frames and (not self.output_frame or self.output_frame in self.camera_frames):
            raise ValueError("camera_frames needs an output_frame that is not among them")
        try:
            _ = self.mountings
        except ValueError as error:
            raise ValueError(f"camera_mountings: {error}") from error
        return self
