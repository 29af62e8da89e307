"""The nodes' parameters: each default, range and description is here and nowhere else."""

import re
from array import array
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from satpose_ros.errors import SatposeError, first_fault
from satpose_ros.estimation.config import Settings
from satpose_ros.formats.stereo import STEREO_FRAME_HELP, StereoFrame
from satpose_ros.geometry.pose import checked_pose_numbers
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.runtime.backend import BackendChoice
from satpose_ros.runtime.bundle import DEFAULT_MODEL


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


class Parameters(Checked):
    model: str = Field(DEFAULT_MODEL, description="A bundle's folder, or a shipped bundle's name.")


class TargetParameters(Parameters):
    target_frame: str = Field("target", min_length=1, description="The name of the target's body frame.")
    target_scale: float = Field(1.0, gt=0, description="A mock-up's size over that of the bundle's mesh.")


class PoseParameters(Settings, TargetParameters):
    backend: BackendChoice = Field("auto", description="`auto`, `tensorrt`, `tensorrt_int8` or `cpu`.")
    camera_file: str = Field("", description="A calibration file to use instead of `camera_info`.")
    rectified: bool = Field(False, description="Use P, not K and D. Implied by a topic named `image_rect*`.")
    stereo_frame: StereoFrame = Field("auto", description=STEREO_FRAME_HELP)
    image_transport: Literal["raw", "compressed"] = Field("raw", description="`raw` or `compressed`.")
    tracking: bool = Field(True, description="Let the last pose place the crop, and spare the detector.")
    publish_tf: bool = Field(
        False, description="Send each pose to `/tf`, from the image's frame to the target's."
    )
    base_frame: str = Field("", description="The chaser's body frame, which `~/camera_pose` then gives.")
    camera_mounting: list[float] = Field(
        [0.0] * 7, description="The optical frame in `base_frame`: x, y, z, then a quaternion x, y, z, w."
    )
    dock_frame: list[float] = Field(
        [0.0] * 7, description="A port or grapple fixture in the target's body frame, in the same form."
    )
    autostart: bool = Field(True, description="Configure and activate at once, with no lifecycle manager.")

    @model_validator(mode="after")
    def _mounted(self) -> "PoseParameters":
        if bool(self.base_frame) != any(self.camera_mounting):
            raise ValueError("base_frame and camera_mounting must be set together")
        return self

    @field_validator("camera_mounting", "dock_frame")
    @classmethod
    def _a_pose(cls, numbers: list[float]) -> list[float]:
        return numbers if numbers == [0] * 7 else checked_pose_numbers(numbers)


class FilterParameters(FilterSettings, TargetParameters):
    rate_hz: float = Field(20.0, gt=0, le=1000, description="Of the odometry, by the node's clock.")
    sources: list[str] = Field(
        ["satpose"],
        min_length=1,
        max_length=8,
        description="The pose nodes to listen to, and to send priors.",
    )
    plain_bearing_sigma_rad: float = Field(
        0.01, gt=0, le=1, description="Of a bearing that comes as a plain vector."
    )

    @field_validator("sources")
    @classmethod
    def _distinct_names(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names) or not all(
            re.fullmatch(r"/?[^\W\d]\w*(/[^\W\d]\w*)*", one, re.A) for one in names
        ):
            raise ValueError("each must be a node's name, such as left/satpose, and come once")
        return names


class SimulatorParameters(Parameters):
    scenario: str = Field("", description="Play this built-in scenario or YAML file, and fly no orbit.")
    pose_topic: str = Field("", description="Draw a frame for each pose on this topic, and fly no orbit.")
    rate_hz: float = Field(10.0, gt=0, le=240, description="Frames a second, if rendering keeps up.")
    width: int = Field(960, ge=64, le=4096, description="Of the image, in pixels.")
    height: int = Field(600, ge=64, le=4096, description="Of the image, in pixels.")
    field_of_view_deg: float = Field(35.5, ge=1, le=140, description="Across the image's width.")
    frame_id: str = Field("camera_optical", min_length=1, description="The camera's optical frame.")
    range_m: float = Field(4.0, gt=0, description="The closest approach. The farthest is about twice that.")
    orbit_period_s: float = Field(90.0, gt=0, description="One lap round the target. Low orbit takes 5,500.")
    spin_deg_s: float = Field(15.0, ge=0, description="The target's rate of tumbling.")
    mesh_error_m: float = Field(0.0, ge=0, description="How far the spacecraft differs from its mesh (1σ).")
    earth: bool = Field(True, description="Show Earth behind the target.")
    seed: int = Field(0, ge=0, description="Picks the tumble, the clouds and the noise.")

    @model_validator(mode="after")
    def _one_flight(self) -> "SimulatorParameters":
        unused = self.model_dump(exclude_defaults=True, exclude={"scenario", "model", "seed"})
        if self.scenario and unused:
            raise ValueError(f"{', '.join(unused)}: not used with a scenario, whose own keys set the flight")
        return self


P = TypeVar("P", bound=Checked)


def declare(node: Node, parameters: type[P], prefix: str = "") -> P:
    """Declare each field as a read-only parameter, and give the checked values."""
    values = {}
    for name, field in parameters.model_fields.items():
        # Types are checked below, where `5` is as good as `5.0` and the error is one line.
        descriptor = ParameterDescriptor(description=field.description, read_only=True, dynamic_typing=True)
        try:
            value = node.declare_parameter(prefix + name, field.default, descriptor).value
        except UnicodeError as error:
            raise SatposeError(f"parameter {prefix}{name}: its text is not UTF-8") from error
        values[name] = list(value) if isinstance(value, array) else value
    try:
        return parameters.model_validate(values)
    except ValidationError as error:
        raise SatposeError(f"parameter {prefix}{first_fault(error)}") from error
