"""A fit as users get it: with its whole covariance, its bearing, and the published evidence."""

import math

import numpy as np

from satpose_ros.estimation.confidence_model import Assessment
from satpose_ros.estimation.config import Config, Settings
from satpose_ros.estimation.covariance import calibration_covariance
from satpose_ros.estimation.evidence import Evidence
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.results import Estimate
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import (
    attitude_sigma_rad,
    line_of_sight_covariance,
    position_sigma_m,
    shift_covariance,
)
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import Bundle


class Measurement:
    def __init__(self, bundle: Bundle, settings: Settings, config: Config) -> None:
        self._bundle, self._settings, self._config = bundle, settings, config

    def __call__(
        self, camera: Camera, fit: Fit, evidence: Evidence, assessment: Assessment, rates_known: bool
    ) -> Estimate:
        centre, scale = fit.pose.apply(self._bundle.centre), self._bundle.manifest.covariance_scale
        persistent = scale.mesh / assessment.trust**2 * fit.from_mesh
        persistent += calibration_covariance(fit.pose, centre, self._settings, self._config.covariance)
        covariance = scale.image / assessment.trust**2 * fit.from_view + persistent
        if self._settings.readout_time_s:
            covariance += self._shutter_covariance(camera, fit.pose, evidence.size_px, rates_known)
        covariance, persistent = (covariance + covariance.T) / 2, (persistent + persistent.T) / 2

        range_m, of_centre = (
            math.hypot(*centre),
            shift_covariance(centre - fit.pose.position, covariance)[:3, :3],
        )
        bearing, attitude_rad, position_m = (
            centre / range_m,
            attitude_sigma_rad(covariance),
            position_sigma_m(covariance),
        )
        across_m2 = max(float(of_centre.trace() - bearing @ of_centre @ bearing), 0) / 2
        published = {
            "size_px": evidence.size_px,
            "size_rad": evidence.size_rad,
            "agreement": evidence.shape_score,
            "covered": evidence.mask_coverage,
            "support": evidence.edge_support,
            "log_odds": evidence.edge_log_odds,
            "in_view": evidence.in_view,
            "trust": assessment.trust,
            "rival": assessment.alternative_odds,
            "mesh_error_m": fit.mesh_error_m,
            "attitude_sigma_deg": math.degrees(attitude_rad),
            "position_sigma": position_m / range_m,
            "persistent_attitude": (attitude_sigma_rad(persistent) / attitude_rad) ** 2,
            "persistent_position": (position_sigma_m(persistent) / position_m) ** 2,
        }
        return Estimate(
            fit.pose,
            covariance,
            persistent,
            bearing,
            published,
            confidence=assessment.confidence,
            bearing_sigma_rad=math.sqrt(across_m2) / range_m,
            joints=fit.joints,
        )

    def _shutter_covariance(
        self, camera: Camera, pose: Pose, size_px: float, rates_known: bool
    ) -> np.ndarray:
        """What the target may do, beyond the track's rates, between the stamp and the rows that show it."""
        bundle, config = self._bundle, self._config.track
        row = camera.project(camera.rays_in_view(pose.apply(bundle.centre[None])))[0, 1] / camera.height - 0.5
        time_s = self._settings.readout_time_s * math.hypot(row, min(size_px / camera.height, 1))
        time_s *= config.rate_error if rates_known else 1.0
        # A sideways motion shears the image, which a fit takes for a turn and a change of range.
        shear = time_s * config.unknown_speed
        turn_rad = math.hypot(time_s * config.unknown_rad_s, shear)
        return line_of_sight_covariance(pose, bundle.centre, shear * bundle.diameter_m, shear, turn_rad)
