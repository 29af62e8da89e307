"""From a region's fits to one pose with its covariance and confidence, or to the reason for none."""

import math
from dataclasses import replace

import numpy as np

from satpose_ros.estimation.confidence_model import ConfidenceModels, Factor, probability
from satpose_ros.estimation.config import Config, Settings
from satpose_ros.estimation.covariance import calibration_covariance
from satpose_ros.estimation.detection import Detection
from satpose_ros.estimation.evidence import Evidence, Verdict
from satpose_ros.estimation.pose_network import Prediction
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Status
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.geometry.boxes import box_centre, box_side
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.covariance import (
    REGION_95,
    attitude_sigma_rad,
    line_of_sight_covariance,
    position_sigma_m,
    shift_covariance,
    squared_distance,
)
from satpose_ros.geometry.lens_table import share_in_image
from satpose_ros.runtime.bundle import Bundle

_REASONS: dict[Factor, tuple[Status, str]] = {
    "fit": (Status.POOR_FIT, "the network and the edges do not bear the pose out"),
    "alternative": (Status.RIVAL_POSES, "another attitude fits nearly as well"),
    "visibility": (Status.TOO_LITTLE_SEEN, "too little of the target is lit and in the frame"),
    "precision": (Status.TOO_LITTLE_SEEN, "what is seen does not fix the pose"),
}


class Confidence:
    def __init__(self, bundle: Bundle, settings: Settings, config: Config, models: ConfidenceModels) -> None:
        self._bundle, self._settings, self._config = bundle, settings, config
        self._model = models.dense if bundle.manifest.network == "dense" else models.regression

    def ranked(self, fits: list[Fit], prior: Prior | None) -> list[Fit]:
        return sorted(fits, key=lambda fit: -self._rank(fit) - self._prior_log_odds(fit, prior))

    def evidence(
        self, frame: Frame, prediction: Prediction, fits: list[Fit], prior: Prior | None
    ) -> Evidence:
        """For the first of the ranked `fits`."""
        (best, *others), bundle = fits, self._bundle
        range_m, symmetry = math.hypot(*best.pose.apply(bundle.centre)), bundle.symmetry
        twins = [prediction.score(best.pose @ motion).correspondence for motion in symmetry.near]
        apart_rad = self._config.refinement.alternative_rad
        other = next((one for one in others if symmetry.angle_between(one.pose, best.pose) > apart_rad), None)
        unrefined = [
            one.score.correspondence
            for one in prediction.hypotheses[1:]
            if symmetry.angle_between(one.pose, best.pose) > 2 * apart_rad
        ]
        covariance = best.from_image + best.from_mesh
        return Evidence(
            size_px=frame.camera.focal_px * bundle.diameter_m / range_m,
            size_rad=2 * math.atan2(bundle.diameter_m / 2, range_m),
            in_view=share_in_image(frame.lens, best.pose.matrix, bundle.cloud.points),
            correspondence_score=best.score.correspondence,
            shape_score=min(best.score.correspondence + sum(twins), 1),
            mask_coverage=best.score.coverage,
            edge_support=best.support,
            edge_log_odds=best.log_odds,
            edge_quality=best.quality,
            prior_cost=best.prior_cost,
            prior_share=best.prior_share,
            mesh_error=best.mesh_error_m / bundle.manifest.mesh_tolerance_m,
            attitude_sigma=attitude_sigma_rad(covariance),
            position_sigma=position_sigma_m(covariance) / range_m,
            alternative_score=other.score.correspondence if other else max(unrefined + twins, default=0.0),
            alternative_edge_log_odds=other.log_odds if other else best.log_odds,
            prior_log_odds=self._prior_log_odds(best, prior) - self._prior_log_odds(other, prior)
            if other
            else 0.0,
        )

    def judge(self, frame: Frame, fit: Fit, evidence: Evidence, forecast: Forecast | None) -> Verdict:
        odds, config = self._model.log_odds(evidence), self._config.confidence
        confidence = probability(odds, self._bundle.manifest.calibration.confidence_offset)
        estimate = self._estimate(frame, fit, evidence, confidence, forecast)
        if confidence >= self._settings.min_confidence and np.isfinite(estimate.covariance).all():
            return Verdict(estimate, evidence)
        status, reason = _REASONS[min(odds, key=odds.__getitem__)]
        if evidence.shape_score >= config.unrecognised_score and evidence.size_px < config.small_px:
            status, reason = Status.TOO_SMALL, f"the target spans only {evidence.size_px:.0f} px"
        elif evidence.shape_score >= config.unrecognised_score and evidence.size_rad > config.close_rad:
            status, reason = Status.TOO_CLOSE, f"the target spans {math.degrees(evidence.size_rad):.0f}°"
        detail = f"{reason}: confidence is {confidence:.3g}, under {self._settings.min_confidence:g}"
        return Verdict(Rejection(status, detail, best_guess=estimate), evidence)

    def with_bearing(self, camera: Camera, verdict: Verdict, detection: Detection | None) -> Verdict:
        """Add a bearing to a rejection if the region holds the target after all.

        If not, there is no target.
        """
        rejection, config = verdict.result, self._config.confidence
        assert isinstance(rejection, Rejection)
        guess, score = rejection.best_guess, verdict.evidence.shape_score if verdict.evidence else 0.0
        side_px = box_side(detection.box) if detection else 0.0
        if (
            guess
            and verdict.evidence
            and score >= config.seen_score
            and self._bundle.manifest.network == "dense"
        ):
            sigma_rad = config.box_sigma * verdict.evidence.size_rad / 2
            rejection = replace(rejection, bearing=guess.bearing, bearing_sigma_rad=sigma_rad)
        elif detection is None or detection.score < config.seen_box_score:
            rejection = Rejection(
                Status.NO_TARGET, "nothing in the frame looks much like the target", None, guess
            )
        elif side_px > 2 * config.small_px and score < config.unrecognised_score:
            rejection = Rejection(
                Status.NO_TARGET, "the object in view is not recognised as the target", None, guess
            )
        else:
            if side_px < config.small_px:
                rejection = Rejection(
                    Status.TOO_SMALL, f"the target spans only {side_px:.0f} px", None, guess
                )
            bearing, sigma_rad = (
                camera.rays(box_centre(detection.box)[None])[0],
                config.box_sigma * side_px / camera.focal_px,
            )
            rejection = replace(rejection, bearing=bearing, bearing_sigma_rad=sigma_rad)
        return replace(verdict, result=rejection)

    def gain(self, evidence: Evidence, other: Evidence | None) -> float:
        """The log odds by which a fit to another image is the better one."""
        ranks = [
            self._model.rank(one.correspondence_score, one.edge_log_odds) if one else -math.inf
            for one in (evidence, other)
        ]
        return ranks[1] - ranks[0]

    def _rank(self, fit: Fit) -> float:
        return self._model.rank(fit.score.correspondence, fit.log_odds)

    def _prior_log_odds(self, fit: Fit, prior: Prior | None) -> float:
        """Nothing within the prior's 95% region, and never so much as to overrule a clear image."""
        if prior is None:
            return 0.0
        turn = prior.pose.step_to(self._bundle.symmetry.nearest(fit.pose, prior.pose.rotation))[3:]
        spread = prior.covariance[3:, 3:] + (self._config.refinement.alternative_rad / 3) ** 2 * np.eye(3)
        return -min(
            max(squared_distance(turn, spread) - REGION_95, 0) / 2, self._config.confidence.prior_log_odds
        )

    def _estimate(
        self, frame: Frame, fit: Fit, evidence: Evidence, confidence: float, forecast: Forecast | None
    ) -> Estimate:
        bundle, trust, centre = self._bundle, self._model.trust(evidence), fit.pose.apply(self._bundle.centre)
        scale, range_m = bundle.manifest.covariance_scale, math.hypot(*centre)
        persistent = scale.mesh / trust**2 * fit.from_mesh
        persistent += calibration_covariance(fit.pose, centre, self._settings, self._config.covariance)
        covariance = scale.image / trust**2 * fit.from_image + persistent
        if self._settings.readout_time_s:
            covariance += self._shutter_covariance(frame.camera, fit, evidence, forecast)
        covariance, persistent = (covariance + covariance.T) / 2, (persistent + persistent.T) / 2
        bearing, of_centre = (
            centre / range_m,
            shift_covariance(centre - fit.pose.position, covariance)[:3, :3],
        )
        attitude_rad, position_m = attitude_sigma_rad(covariance), position_sigma_m(covariance)
        against = self._model.rank(
            evidence.alternative_score, evidence.alternative_edge_log_odds
        ) - self._rank(fit)
        published = {
            "size_px": evidence.size_px,
            "size_rad": evidence.size_rad,
            "agreement": evidence.shape_score,
            "covered": evidence.mask_coverage,
            "support": evidence.edge_support,
            "log_odds": evidence.edge_log_odds,
            "in_view": evidence.in_view,
            "trust": trust,
            "rival": math.exp(min(against - evidence.prior_log_odds, 50)),
            "mesh_error_m": fit.mesh_error_m,
            "attitude_sigma_deg": math.degrees(attitude_rad),
            "position_sigma": position_m / range_m,
            "persistent_attitude": (attitude_sigma_rad(persistent) / attitude_rad) ** 2,
            "persistent_position": (position_sigma_m(persistent) / position_m) ** 2,
        }
        across_m2 = max(float(of_centre.trace() - bearing @ of_centre @ bearing), 0) / 2
        return Estimate(
            fit.pose,
            covariance,
            persistent,
            bearing,
            published,
            confidence=confidence,
            bearing_sigma_rad=math.sqrt(across_m2) / range_m,
        )

    def _shutter_covariance(
        self, camera: Camera, fit: Fit, evidence: Evidence, forecast: Forecast | None
    ) -> np.ndarray:
        """What the target may do, beyond the track's rates, between the stamp and the rows that show it."""
        bundle, config = self._bundle, self._config.track
        row = (
            camera.project(camera.rays_in_view(fit.pose.apply(bundle.centre[None])))[0, 1] / camera.height
            - 0.5
        )
        time_s = self._settings.readout_time_s * math.hypot(row, min(evidence.size_px / camera.height, 1))
        time_s *= 1.0 if forecast is None or forecast.rates is None else config.rate_error
        # A sideways motion shears the image, which a fit takes for a turn and a change of range.
        shear = time_s * config.unknown_speed
        return line_of_sight_covariance(
            fit.pose,
            bundle.centre,
            shear * bundle.diameter_m,
            shear,
            math.hypot(time_s * config.unknown_rad_s, shear),
        )
