"""What several commands share."""

import atexit
import logging
import shutil
import tempfile
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.config import Settings
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.evaluation.filter_inputs import FilterOptions
from satpose_ros.formats.dataset import Dataset
from satpose_ros.formats.filter_parameters import read_filter_settings
from satpose_ros.formats.labelled import as_dataset
from satpose_ros.formats.sources import InputOptions
from satpose_ros.formats.stereo import STEREO_FRAME_HELP
from satpose_ros.navigation.settings import FilterSettings
from satpose_ros.runtime.manifest import ATTITUDE_NETWORKS, POSE_NETWORKS, PoseNetwork


class Runtime(str, Enum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    TENSORRT_INT8 = "tensorrt_int8"
    CPU = "cpu"


class Stereo(str, Enum):
    AUTO = "auto"
    LEFT = "left"
    OWN = "own"
    RECTIFIED = "rectified"


class LossName(str, Enum):
    L1 = "L1"
    L2 = "L2"
    L3 = "L3"
    L4 = "L4"


def _setting(name: str, *flags: str) -> Any:
    return typer.Option(*flags, help=Settings.model_fields[name].description)


DEFAULTS = Settings()
MinConfidence = Annotated[float, _setting("min_confidence")]
FocalSigma = Annotated[float, _setting("focal_sigma")]
ScaleSigma = Annotated[float, _setting("scale_sigma")]
ReadoutTime = Annotated[float, _setting("readout_time_s")]
AllowRepeats = Annotated[bool, _setting("allow_repeats", "--allow-repeats")]
AllowOffCentre = Annotated[bool, _setting("allow_off_centre", "--allow-off-centre")]
Model = Annotated[str, typer.Option(help="A bundle's folder, or a shipped bundle's name.")]
Backend = Annotated[Runtime, typer.Option(help="What runs the networks.")]
CameraFile = Annotated[
    Path | None,
    typer.Option("--camera", help="A ROS, OpenCV, Kalibr or SPEED+ calibration. Default: the input's own."),
]
Rectified = Annotated[bool, typer.Option("--rectified", help="The images are rectified: use P, not K and D.")]
StereoFrame = Annotated[Stereo, typer.Option(help=STEREO_FRAME_HELP)]
ImageTopic = Annotated[str | None, typer.Option(help="For a bag with several cameras.")]
InfoTopic = Annotated[
    str | None, typer.Option(help="A bag's camera info. Default: the one beside the images.")
]
Tracking = Annotated[bool, typer.Option(help="In a bag or a video, let the last pose place the crop.")]
TruthSource = Annotated[
    str | None,
    typer.Option(
        "--truth", help="A pose topic, a test bed's .yaml file, or a .tum or .csv file. Default: truth."
    ),
]
PoseFile = Annotated[
    list[Path] | None,
    typer.Option("--output", help="Also write the poses to a .csv, .tum or .mcap file. May be repeated."),
]
ReportFile = Annotated[list[Path] | None, typer.Option("--report", help="Write an .html page about the run.")]
Filter = Annotated[bool, typer.Option("--filter", help="Run the navigation filter over a bag or a video.")]
FilterParams = Annotated[Path | None, typer.Option(help="For --filter: filter_node's parameter file.")]
Imu = Annotated[bool, typer.Option(help="For --filter: use the bag's IMU.")]
ImuTopic = Annotated[str | None, typer.Option(help="For --filter, in a bag with several IMUs.")]
OtherCameras = Annotated[bool, typer.Option(help="For --filter: also fuse the bag's other cameras.")]
TargetScale = Annotated[float, typer.Option(help="A mock-up's size over that of the bundle's mesh.")]
Target = Annotated[
    str, typer.Argument(help="A mesh file, a built-in target such as tango, or a bundle's folder.")
]
Units = Annotated[str | None, typer.Option(help="The mesh file's unit: m, cm, mm, in or ft.")]
Size = Annotated[
    float | None, typer.Option(help="Scale the mesh so that its longest side is this many metres.")
]
BodyFromMesh = Annotated[
    str | None,
    typer.Option(help="Turn the mesh: y-up, the body's axes such as x,-z,y, or a quaternion x,y,z,w."),
]
Data = Annotated[list[Path] | None, typer.Option(help="A data set, or a bag with truth. May be repeated.")]
Network = Annotated[str, typer.Option(help="The pose network. `satpose networks` lists them.")]
FullSize = Annotated[bool, typer.Option("--full-size", help="A paper's network at its published size.")]
Loss = Annotated[LossName, typer.Option(help="For the first paper's networks.")]
Samples = Annotated[
    int | None, typer.Option(min=1, help="End the pose network's training after this many, if time is left.")
]
PaperSchedule = Annotated[
    bool, typer.Option("--paper-schedule", help="The first paper's SGD and batch size.")
]


def checked_network(name: str, loss: LossName = LossName.L4, paper_schedule: bool = False) -> PoseNetwork:
    if name not in POSE_NETWORKS:
        raise SatposeError(f"--network {name}: the pose networks are {', '.join(POSE_NETWORKS)}")
    if (paper_schedule or loss != LossName.L4) and name not in ATTITUDE_NETWORKS:
        raise SatposeError(f"--loss and --paper-schedule are for {', '.join(ATTITUDE_NETWORKS)}")
    return cast(PoseNetwork, name)


def read_sets(paths: list[Path] | None, input_options: InputOptions, truth: str | None) -> list[Dataset]:
    """Frames from bags are kept in a temporary folder for as long as the command runs."""
    if not paths:
        return []
    scratch = Path(tempfile.mkdtemp(prefix="satpose"))
    atexit.register(shutil.rmtree, scratch)
    return [as_dataset(path, input_options, truth, scratch / str(index)) for index, path in enumerate(paths)]


def start_estimator(
    model: str, backend: Runtime, target_scale: float = 1.0, tracking: bool = True, **settings: Any
) -> Estimator:
    estimator = Estimator(model, backend.value, target_scale, tracking, **settings)
    level = logging.WARNING if estimator.backend.gpu_unused else logging.INFO
    logging.getLogger(__name__).log(level, "backend: %s", estimator.backend)
    for warning in estimator.warnings:
        logging.getLogger(__name__).warning(warning)
    return estimator


def filter_options(
    wanted: bool, params: Path | None, imu: bool, imu_topic: str | None, other_cameras: bool
) -> FilterOptions | None:
    if not wanted:
        if params or imu_topic or not (imu and other_cameras):
            raise SatposeError("--filter-params, --imu-topic, --no-imu and --no-other-cameras need --filter")
        return None
    settings = read_filter_settings(params) if params else FilterSettings()
    return FilterOptions(settings, imu, imu_topic, other_cameras)


def settings_in(context: typer.Context) -> dict[str, Any]:
    """The command's options that are the estimator's `Settings`."""
    return {name: context.params[name] for name in Settings.model_fields}
