"""From a fit of the fixed part to one of the whole spacecraft, with each joint's angle and its σ."""

import math
from dataclasses import replace

import numpy as np

from satpose_ros.estimation.config import Config
from satpose_ros.estimation.joints.fusion import PartFit, fuse
from satpose_ros.estimation.joints.occlusion import Occluder
from satpose_ros.estimation.joints.parts import MovingPart, Sighting
from satpose_ros.estimation.joints.posterior import Posterior
from satpose_ros.estimation.pose_network import Hypothesis, Score
from satpose_ros.estimation.refinement import Fit, Refiner, Shutter
from satpose_ros.estimation.results import Estimate, Frame, JointAngle
from satpose_ros.runtime.bundle import Bundle


class JointFitter:
    def __init__(self, bundle: Bundle, refiner: Refiner, config: Config) -> None:
        self._bundle, self._refiner, self._config = bundle, refiner, config.joints
        self._same_rad, self._body = config.refinement.alternative_rad, Occluder(bundle.main_body)
        self._parts = [
            MovingPart(joint, edges, bundle, refiner, config)
            for joint, edges in zip(bundle.manifest.joints, bundle.joint_edges, strict=True)
        ]
        self._last: Estimate | None = None
        self._swept_s: float | None = None

    def fit(self, frame: Frame, body: Fit, shutter: Shutter | None) -> Fit:
        sighting, followed = (
            Sighting(frame, body, shutter, [(self._body, body.pose)]),
            self._followed(frame, body),
        )
        self._swept_s = self._swept_s if followed else frame.stamp_s
        sweeps = {part: part.sweep(sighting, followed.get(part.joint.name)) for part in self._parts}
        hulls = {
            part: (part.occluder, minima[0].pose)
            for part, minima in sweeps.items()
            if minima[0].log_odds > 2 * self._config.min_log_odds
        }
        found = {}
        for part, minima in sweeps.items():
            others = [hull for other, hull in hulls.items() if other is not part]
            found[part] = part.settle(replace(sighting, occluders=[*sighting.occluders, *others]), minima)
        seen = {part: one.best for part, one in found.items() if one.best}
        fit = self._joined(self._refitted(sighting, seen) if seen else body, found)
        # Only a sweep can rule out the angles that the last one left open.
        for name, last in followed.items():
            fit.joints[name] = JointAngle(
                fit.joints[name].angle_rad, max(fit.joints[name].sigma_rad, last.sigma_rad)
            )
        return fit

    def accept(self, frame: Frame, fitted: Estimate, published: Estimate) -> Estimate:
        """On another branch of a symmetry the parts have changed places, so they are measured again."""
        if fitted.pose.angle_to(published.pose) > 1e-3:
            start = Hypothesis(published.pose, published.on_its_branch().covariance, Score(1, 1))
            body = self._refiner.fit(frame, start, published.pose)
            unseen = {part.joint.name: JointAngle(*part.unseen) for part in self._parts}
            published = replace(published, joints=self.fit(frame, body, None).joints if body else unseen)
        self._last = published
        return published

    def _followed(self, frame: Frame, body: Fit) -> dict[str, JointAngle]:
        """The last frame's angles, while edges alone carry its track and no sweep is due."""
        last, stamp_s, swept_s = self._last, frame.stamp_s, self._swept_s
        if body.rough.measured or last is None or stamp_s is None or swept_s is None:
            return {}
        recent = 0 <= stamp_s - swept_s < self._config.sweep_every_s
        return last.joints if recent and last.pose.angle_to(body.pose) < self._same_rad else {}

    def _refitted(self, sighting: Sighting, seen: dict[MovingPart, PartFit]) -> Fit:
        """The body's fit again, from where its parts put it, and without the edges that they hide."""
        body = sighting.body
        pose = fuse(body, list(seen.values()), self._config.inflation).pose
        hulls = [(part.occluder, pose @ part.joint.at(one.angle_rad)) for part, one in seen.items()]
        refiner = self._refiner.of(replace(sighting, occluders=hulls).showing(self._bundle.edges, pose))
        if not (fit := refiner.fit(sighting.frame, replace(body.rough, pose=pose), pose, sighting.shutter)):
            return body
        # It starts where the first fit ended, so it owes what that paid to get there.
        return replace(
            fit, rough=body.rough, log_odds=fit.log_odds - body.prior_cost, prior_cost=body.prior_cost
        )

    def _joined(self, body: Fit, found: dict[MovingPart, Posterior]) -> Fit:
        inflation, seen = self._config.inflation, {part: one.best for part, one in found.items() if one.best}
        fusion = fuse(body, list(seen.values()), inflation)
        # The bundle's calibration scales a pose's covariance, so this inflation is taken out again.
        from_image, variances = fusion.from_image[:6, :6] / inflation, fusion.variances_rad2
        joints = {part.joint.name: JointAngle(one.angle_rad, one.spread_rad) for part, one in found.items()}
        for k, part in enumerate(seen):
            sigma_rad = math.sqrt(variances[k] + found[part].spread_rad ** 2)
            joints[part.joint.name] = JointAngle(part.joint.within_limits(fusion.angles_rad[k]), sigma_rad)
            for rival, probability in found[part].rivals:
                step = fusion.pose.step_to(fuse(body, list((seen | {part: rival}).values()), inflation).pose)
                from_image += probability * np.outer(step, step)
        gain = sum(one.fit.log_odds for one in seen.values()) - self._config.cost_weight * fusion.cost
        return replace(
            body,
            pose=fusion.pose,
            from_image=from_image,
            from_mesh=fusion.from_mesh[:6, :6] / inflation,
            log_odds=body.log_odds + self._config.evidence_share * gain,
            joints=joints,
        )
