"""What a fit's curvature leaves out of its covariance: other minima, and the calibration's errors."""

import numpy as np

from satpose_ros.estimation.config import CovarianceConfig, Settings
from satpose_ros.geometry.pose import Pose


def mode_spread(steps: np.ndarray, log_odds: np.ndarray, config: CovarianceConfig) -> np.ndarray:
    """The covariance owed to other minima (n, 6) that are nearly as good as the first."""
    weights = np.exp((log_odds - log_odds[0]) / config.mode_temperature)
    return config.mode_spread * (steps.T * weights / weights.sum()) @ steps


def calibration_covariance(
    pose: Pose, centre: np.ndarray, settings: Settings, config: CovarianceConfig
) -> np.ndarray:
    """What no image can reveal: errors of the spacecraft's size, the focal length and the principal point.

    `centre` is the middle of the target in the optical frame.
    """
    (x, y, z), (cx, cy, cz) = pose.position.tolist(), centre.tolist()
    scale, shift = settings.scale_sigma, config.principal_point_share * settings.focal_sigma
    # A longer lens puts the target further along the optical axis, and turns it with the line of sight.
    depth = settings.focal_sigma * cz
    about_x, about_y = (side * depth / (cx * cx + cy * cy + cz * cz) for side in (cy, -cx))
    swing = about_y * (z - cz), -about_x * (z - cz), about_x * (y - cy) - about_y * (x - cx)
    errors = np.array(
        [
            [scale * x, scale * y, scale * z, 0, 0, 0],
            [swing[0], swing[1], swing[2] + depth, about_x, about_y, 0],
            # A shift of the principal point turns the whole scene about the camera.
            [0, -shift * z, shift * y, shift, 0, 0],
            [shift * z, 0, -shift * x, 0, shift, 0],
        ]
    )
    return errors.T @ errors
