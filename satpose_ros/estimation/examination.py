"""One region of a frame: from the network's hypotheses, or the track's, to a verdict on the best fit."""

from dataclasses import replace
from typing import NamedTuple

from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.confidence import Confidence
from satpose_ros.estimation.config import Config, Settings
from satpose_ros.estimation.dense import DenseNetwork
from satpose_ros.estimation.evidence import Verdict
from satpose_ros.estimation.hypotheses import HypothesisFitter, TrackPrediction
from satpose_ros.estimation.pose_network import Prediction
from satpose_ros.estimation.refinement import Fit
from satpose_ros.estimation.regions import Region
from satpose_ros.estimation.regression import RegressionNetwork
from satpose_ros.estimation.results import Estimate, Frame, Prior, Rejection, Status
from satpose_ros.estimation.scatter import with_scatter
from satpose_ros.estimation.trace import Trace
from satpose_ros.estimation.tracking import Forecast
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.engine import Engine


class Context(NamedTuple):
    """What a region is examined with."""

    frame: Frame
    forecast: Forecast | None
    prior: Prior | None
    budget: Budget
    trace: Trace


class Examiner:
    def __init__(self, engine: Engine, bundle: Bundle, settings: Settings, config: Config) -> None:
        network = DenseNetwork if bundle.manifest.network == "dense" else RegressionNetwork
        self.network, self._confidence = network(engine, bundle, config), Confidence(bundle, settings, config)
        self._fitter = HypothesisFitter(bundle, settings.readout_time_s, config)
        self._symmetry, self._agreeing_rad = bundle.symmetry, config.track.agreeing_rad
        self._scatter = config.scatter
        self.joints = self._fitter.joints

    def __call__(self, context: Context, region: Region, held: Fit | None) -> Verdict:
        """A fit that edges alone have `held` competes with the network's, and is enough if they agree."""
        frame, forecast, _, budget, trace = context
        with trace.timing("match"):
            if forecast and region.kind == "edges":
                prediction: Prediction = TrackPrediction.of(forecast, region.sparse)
            elif (prediction := self.network.predict(frame, region, budget)).hypotheses:
                trace.note(prediction.best_score, prediction.hypotheses[0].pose)
        fits = []
        if held and region.kind == "track":
            fits.append(replace(held, score=prediction.score(held.pose)))
            apart_rad = (
                self._symmetry.angle_between(one.pose, held.pose) for one in prediction.hypotheses[:1]
            )
            if any(angle_rad < self._agreeing_rad for angle_rad in apart_rad):
                verdict = self._judge(context, prediction, fits)
                if isinstance(verdict.result, Estimate):
                    return verdict
        with trace.timing("refine"):
            fits += self._fitter.fit(frame, prediction, forecast, budget)
        if not fits:
            return Verdict(Rejection(Status.POOR_FIT, "no pose of the target fits what is in the region"))
        return self._judge(context, prediction, fits)

    def _judge(self, context: Context, prediction: Prediction, fits: list[Fit]) -> Verdict:
        frame, forecast, prior, _, trace = context
        with trace.timing("refine"):
            best, *others = self._confidence.ranked(fits, prior)
            best, branches = self._fitter.open_branches(frame, best)
        if forecast:
            best = with_scatter(best, others, forecast, self._symmetry, self._scatter)
        checked = forecast.checked if forecast and isinstance(prediction, TrackPrediction) else None
        evidence = self._confidence.evidence(frame, prediction, [best, *others], prior, checked)
        return Verdict(self._confidence.judge(frame, best, evidence, forecast), evidence, branches, best)
