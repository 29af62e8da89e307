"""From a region's fits to typed evidence, and from that to a pose with its confidence, or a rejection."""

import math

import numpy as np

from satpose_ros.estimation.confidence_model import ConfidenceModels, edge_strength
from satpose_ros.estimation.config import Config, Settings
from satpose_ros.estimation.evidence import Alternative, Evidence
from satpose_ros.estimation.measurement import Measurement
from satpose_ros.estimation.pose_network import Prediction
from satpose_ros.estimation.reasons import rejection
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.results import Frame, Prior, Result
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.geometry.covariance import REGION_95, attitude_sigma_rad, position_sigma_m, squared_distance
from satpose_ros.geometry.lens_table import share_in_image
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import Bundle


class Confidence:
    def __init__(self, bundle: Bundle, settings: Settings, config: Config) -> None:
        self._bundle, self._settings, self._config = bundle, settings, config
        self._model = ConfidenceModels.shipped().of(bundle.manifest.network)
        self._measurement = Measurement(bundle, settings, config)

    def ranked(self, fits: list[Fit], prior: Prior | None) -> list[Fit]:
        quality = max(one.quality for one in fits)

        def log_odds(fit: Fit) -> float:
            rank = self._model.rank(fit.score.correspondence, edge_strength(fit.log_odds), quality)
            tracked = self._config.refinement.track_log_odds * (not fit.rough.measured)
            return rank + tracked + self._prior_log_odds(fit.pose, prior)

        return sorted(fits, key=log_odds, reverse=True) if len(fits) > 1 else fits

    def evidence(
        self,
        frame: Frame,
        prediction: Prediction,
        fits: list[Fit],
        prior: Prior | None,
        checked: Evidence | None,
    ) -> Evidence:
        """For the first of the ranked `fits`. If no network saw the frame, its last word is `checked`."""
        best, bundle = fits[0], self._bundle
        range_m, covariance = math.hypot(*best.pose.apply(bundle.centre)), best.from_view + best.from_mesh
        if checked:
            shape_score, flip, tilt = checked.shape_score, checked.flip, checked.tilt
            rough_sigma_rad = checked.rough_attitude_sigma
        else:
            shape_score, flip, tilt = self._alternatives(prediction, fits, prior)
            rough = best.rough if best.rough.measured else next(iter(prediction.hypotheses), best.rough)
            rough_sigma_rad = attitude_sigma_rad(rough.covariance)
        return Evidence(
            size_px=frame.camera.focal_px * bundle.diameter_m / range_m,
            size_rad=2 * math.atan2(bundle.diameter_m / 2, range_m),
            in_view=share_in_image(frame.lens, best.pose.matrix, bundle.cloud.points),
            correspondence_score=best.score.correspondence,
            shape_score=shape_score,
            mask_coverage=best.score.coverage,
            likelihood=best.score.likelihood,
            edge_support=best.support,
            edge_log_odds=best.log_odds,
            edge_quality=best.quality,
            correction_rad=best.rough.pose.angle_to(best.pose),
            prior_cost=best.prior_cost,
            prior_share=best.prior_share,
            rough_attitude_sigma=rough_sigma_rad,
            mesh_error=best.mesh_error_m / bundle.manifest.mesh_tolerance_m,
            attitude_sigma=attitude_sigma_rad(covariance),
            position_sigma=position_sigma_m(covariance) / range_m,
            flip=flip,
            tilt=tilt,
        )

    def judge(self, frame: Frame, fit: Fit, evidence: Evidence, forecast: Forecast | None) -> Result:
        assessment = self._model.assess(evidence, self._bundle.manifest.calibration.confidence_offset)
        rates_known, least = (
            forecast is not None and forecast.rates is not None,
            self._settings.min_confidence,
        )
        estimate = self._measurement(frame.camera, fit, evidence, assessment, rates_known)
        if estimate.confidence >= least and np.isfinite(estimate.covariance).all():
            return estimate
        return rejection(estimate, evidence, assessment.weakest, least, self._config.reasons)

    def _alternatives(
        self, prediction: Prediction, fits: list[Fit], prior: Prior | None
    ) -> tuple[float, Alternative, Alternative]:
        """The best fit's score with that of its near-symmetric twins, and the likeliest flip and tilt."""
        (best, *others), bundle, config = fits, self._bundle, self._config.refinement
        twins = [(pose := best.pose @ motion, prediction.score(pose)) for motion in bundle.symmetry.near]
        tried = [pose for one in fits for pose in (one.rough.pose, one.pose)]
        # A pose that was never refined is taken to fit the edges as well as the best one does.
        unrefined = [
            (pose, score, best.log_odds)
            for pose, score in twins + [(one.pose, one.score) for one in prediction.hypotheses]
            if bundle.symmetry.is_apart(pose, tried, config.alternative_rad)
        ]
        flips, tilts = list[Alternative](), list[Alternative]()
        for pose, score, log_odds in [(one.pose, one.score, one.log_odds) for one in others] + unrefined:
            if (angle_rad := bundle.symmetry.angle_between(pose, best.pose)) > config.alternative_rad:
                edge_lead = edge_strength(best.log_odds) - edge_strength(log_odds)
                prior_lead = self._prior_log_odds(best.pose, prior) - self._prior_log_odds(pose, prior)
                prior_lead += config.track_log_odds * (not best.rough.measured)
                (flips if angle_rad > config.flip_rad else tilts).append(
                    Alternative(score.correspondence, edge_lead, prior_lead, score.likelihood)
                )

        def threat(one: Alternative) -> float:
            return self._model.rank(one.correspondence_score, -one.edge_lead, best.quality) - one.prior_lead

        flip, tilt = (max(some, key=threat, default=Alternative()) for some in (flips, tilts))
        shape_score = best.score.correspondence + sum(score.correspondence for _, score in twins)
        return min(shape_score, 1), flip, tilt

    def _prior_log_odds(self, pose: Pose, prior: Prior | None) -> float:
        """Nothing within the prior's 95% region, and never so much as to overrule a clear image."""
        if prior is None:
            return 0.0
        config = self._config.refinement
        turn = prior.pose.step_to(self._bundle.symmetry.nearest(pose, prior.pose.rotation))[3:]
        spread = prior.covariance[3:, 3:] + (config.alternative_rad / 3) ** 2 * np.eye(3)
        return -min(max(squared_distance(turn, spread) - REGION_95, 0) / 2, config.prior_log_odds)
