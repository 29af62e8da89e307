"""Which of a prediction's poses are refined, and which branches of a declared symmetry stay open."""

from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.joints.fitter import JointFitter
from satpose_ros.estimation.pose_network import Hypothesis, Prediction, Sampling, Score
from satpose_ros.estimation.refinement import Fit, Refiner, Shutter
from satpose_ros.estimation.results import Frame
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.estimation.twins import Twins
from satpose_ros.geometry.pose import Pose
from satpose_ros.runtime.bundle import Bundle


@dataclass(frozen=True, eq=False)
class TrackPrediction(Prediction):
    """The track's forecast, which keeps the score that the network last gave it."""

    @staticmethod
    def of(forecast: Forecast, sparse: bool) -> "TrackPrediction":
        assert forecast.checked is not None
        checked = forecast.checked
        score = Score(checked.correspondence_score, checked.mask_coverage, checked.likelihood)
        sampling: Sampling = "sparse" if sparse else "close" if forecast.partial else "tracked"
        return TrackPrediction(
            [
                Hypothesis(
                    forecast.pose,
                    forecast.covariance,
                    score,
                    measured=False,
                    sampling=sampling,
                )
            ]
        )

    def score(self, pose: Pose) -> Score:
        return self.hypotheses[0].score


class HypothesisFitter:
    def __init__(self, bundle: Bundle, readout_time_s: float, config: Config) -> None:
        self._refiner, self._symmetry = Refiner(bundle, config), bundle.symmetry
        self._readout_time_s, self._config = readout_time_s, config
        self._twins = Twins(bundle, self._refiner, config.refinement)
        self.joints = JointFitter(bundle, self._refiner, config) if bundle.manifest.joints else None

    def fit(
        self, frame: Frame, prediction: Prediction, forecast: Forecast | None, budget: Budget
    ) -> list[Fit]:
        config = self._config
        least = max(config.network.min_score, config.network.min_relative_score * prediction.best_score)
        rates = forecast.rates if forecast and self._readout_time_s else None
        shutter = None if rates is None else Shutter(self._readout_time_s, rates)

        def refined(rough: Hypothesis, near: Pose | None) -> Fit | None:
            if rough.measured:
                sampling = "tracked" if forecast else rough.sampling
                sized_by = prediction.hypotheses[0].pose
                rough = replace(rough, sampling=sampling, may_hop=budget.thorough, sized_by=sized_by)
            fit = self._refine(
                frame, rough, near and self._symmetry.nearest(near, rough.pose.rotation), shutter
            )
            return fit and replace(fit, score=prediction.score(fit.pose))

        def within_budget(hypotheses: list[Hypothesis]) -> list[Fit]:
            chosen = [one for one in hypotheses if one.score.correspondence >= least][: budget.fits]
            budget.fits -= sum(one.measured for one in chosen)
            return [fit for rough in chosen if (fit := refined(rough, forecast.pose if forecast else None))]

        fits = within_budget(prediction.hypotheses)
        if not (fits and fits[0].rough.measured):
            return fits
        best = max(fits, key=lambda one: one.log_odds)
        if budget.thorough and best.score.correspondence < config.refinement.sure_score:
            tried = [one.pose for one in fits] + [best.pose @ motion for motion in self._symmetry.near]
            flips = [
                best.pose.inverse() @ pose
                for pose in prediction.flips(best.pose)
                if self._symmetry.is_apart(pose, tried, config.refinement.alternative_rad)
            ]
            fits += within_budget(_likeliest(best, flips, prediction)[: config.refinement.max_flips])
            best = max(fits, key=lambda one: one.log_odds)
        # RANSAC can miss a near-symmetric twin, or start it so badly that it loses for no fault of its own.
        for twin in _likeliest(best, self._symmetry.near, prediction)[: config.refinement.max_twins]:
            if twin.score.correspondence >= least and (fit := refined(twin, twin.pose)):
                # It starts where the best fit ended, so it owes what that paid to get there.
                rough = replace(twin, pose=best.rough.pose @ best.pose.inverse() @ twin.pose)
                fits.append(
                    replace(
                        fit, rough=rough, log_odds=fit.log_odds - best.prior_cost, prior_cost=best.prior_cost
                    )
                )
        # A moving part's edges count in a fit's log odds, and are not in the fixed part's model.
        return fits if self.joints else self._twins.compared(frame, fits)

    def open_branches(self, frame: Frame, best: Fit) -> tuple[Fit, list[Pose]]:
        """The fit moved to the branch that the image favours, and the motions to all that it allows.

        Only a declared symmetry can have small differences to go by.
        """
        branches, config = self._symmetry.branches, self._config.refinement
        if not self._symmetry.declared:
            return best, branches
        rough = replace(best.rough, pose=best.pose, score=best.score)
        log_odds = np.array([self._refiner.log_odds(frame, rough.moved_by(motion)) for motion in branches])
        allowed = log_odds > log_odds.max() - max(
            config.ruled_out_log_odds, config.ruled_out_share * log_odds.max()
        )
        top = branches[log_odds.argmax()]
        if allowed.all() or not (
            moved := self._refine(frame, rough.moved_by(top)) if log_odds.argmax() else best
        ):
            return best, branches
        return moved, [top.inverse() @ branches[index] for index in np.flatnonzero(allowed)]

    def _refine(
        self, frame: Frame, rough: Hypothesis, tracked: Pose | None = None, shutter: Shutter | None = None
    ) -> Fit | None:
        fit = self._refiner.fit(frame, rough, tracked, shutter)
        return self.joints.fit(frame, fit, shutter) if fit and self.joints else fit


def _likeliest(fit: Fit, motions: list[Pose], prediction: Prediction) -> list[Hypothesis]:
    """The fit after each motion of the body, in the order of the network's scores."""
    moved = [replace(fit.rough, pose=fit.pose).moved_by(motion) for motion in motions]
    moved = [replace(one, score=prediction.score(one.pose)) for one in moved]
    return sorted(moved, key=lambda one: -one.score.correspondence)
