"""The pose of a known spacecraft from one camera's images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from satpose_ros.errors import SatposeError
    from satpose_ros.estimation.estimator import Estimator
    from satpose_ros.estimation.results import Estimate, Prior, Rejection, Status
    from satpose_ros.formats.calibration import read_camera
    from satpose_ros.formats.images import read_image
    from satpose_ros.geometry.camera import Camera
    from satpose_ros.geometry.pose import Pose

__all__ = [
    "Camera",
    "Estimate",
    "Estimator",
    "Pose",
    "Prior",
    "Rejection",
    "SatposeError",
    "Status",
    "read_camera",
    "read_image",
]

_MODULES = (
    "errors",
    "geometry.pose",
    "geometry.camera",
    "estimation.results",
    "formats.calibration",
    "formats.images",
    "estimation.estimator",
)


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so that `satpose doctor` can run beside a broken dependency."""
    if name in __all__:
        for module in _MODULES:
            if hasattr(found := import_module(f"{__name__}.{module}"), name):
                return getattr(found, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
