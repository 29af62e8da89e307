"""The search for one moving part: a coarse sweep over its range, then a fine fit of each good minimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from satpose_ros.estimation.config import Config
from satpose_ros.estimation.edge_fit import find_minima
from satpose_ros.estimation.edge_search import search_edges
from satpose_ros.estimation.joints.fusion import PartFit, fuse, part_jacobian
from satpose_ros.estimation.joints.occlusion import Occluder
from satpose_ros.estimation.joints.posterior import Minimum, Mode, Posterior, posterior
from satpose_ros.estimation.pose_network import Hypothesis
from satpose_ros.estimation.refinement import Fit, Refiner, Shutter
from satpose_ros.estimation.results import Frame, JointAngle
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.joints import Joint, wrapped
from satpose_ros.geometry.pose import Pose, skew
from satpose_ros.runtime.bundle import Bundle

# The same draws in every frame, so that one image always gives one angle.
_DRAWS = np.vstack([np.zeros(6), np.random.default_rng(1).normal(size=(63, 6))])


@dataclass(frozen=True, eq=False)
class Sighting:
    """A frame with the body's fit in it, and the hulls that may hide a part, each with its pose."""

    frame: Frame
    body: Fit
    shutter: Shutter | None
    occluders: Sequence[tuple[Occluder, Pose]]

    def showing(self, edges: EdgeModel, pose: Pose) -> EdgeModel:
        masks = [occluder.hides(at, pose, edges.points) for occluder, at in self.occluders]
        return edges.without(np.logical_or.reduce(masks))


class MovingPart:
    def __init__(
        self, joint: Joint, edges: EdgeModel, bundle: Bundle, refiner: Refiner, config: Config
    ) -> None:
        self.joint, self.occluder, self._edges = joint, Occluder(edges.points), edges
        self._refiner, self._tolerance_m, self._all = refiner, bundle.manifest.mesh_tolerance_m, config
        self._config, self._radius_m = config.joints, float(joint.radii_m(edges.points).max())
        # Unlit or against the light, a part shows no paint, and its missing lines would count against it.
        flat = np.abs((edges.normals[:, 0] * edges.normals[:, 1]).sum(axis=1)) > 0.9
        self._paint = flat & ~edges.smooth & (edges.width_m < 0.5 * edges.width_m.max())
        self._bare = edges.without(self._paint)
        # It sets the working scale, which must not depend on the angle if log odds are to be compared.
        swept = [joint.at(angle).apply(self.occluder.corners[:12]) for angle in joint.angles(math.pi / 4)]
        self._outline = np.vstack([bundle.main_body[:: len(bundle.main_body) // 24 + 1], *swept])

    def sweep(self, sighting: Sighting, last: JointAngle | None) -> list[Minimum]:
        """The best minimum about each step of the range, or about the `last` angle alone. Best first."""
        config, body, camera = self._config, sighting.body.pose, sighting.frame.camera
        size_rad = max(float(np.ptp(camera.rays_in_view(body.apply(self._outline)), axis=0).max()), 1e-6)
        px_per_rad = (
            np.clip(camera.focal_px * size_rad, self._all.refinement.min_px, config.sweep_px) / size_rad
        )
        px_per_m = px_per_rad / math.hypot(*body.apply(self._edges.centre))
        step_rad = np.clip(
            config.step_px / (px_per_m * self._radius_m), config.min_step_rad, config.max_step_rad
        )
        falling = np.linspace(config.start_scale_px, 0, config.annealing_rounds)
        floor_px = math.hypot(0.3, 0.6 * config.slip * self._tolerance_m * px_per_m)
        scales_px = np.hypot(floor_px, np.tile(falling, (config.starts, 1)))

        minima = []
        for angle_rad in [last.angle_rad] if last else self.joint.angles(step_rad):
            pose = body @ self.joint.at(angle_rad)
            edges = sighting.showing(self._bare, pose)
            found = search_edges(sighting.frame, edges, pose, px_per_rad, config.search_px, self._all.edges)
            if not found:
                minima.append(Minimum(angle_rad, pose, 0.0))
                continue
            covariance, with_angle = self._prior(sighting.body, pose, step_rad / 2)
            information, starts = (
                np.linalg.inv(covariance),
                _DRAWS[: config.starts] @ np.linalg.cholesky(covariance).T,
            )
            prior = np.column_stack([information, np.zeros(6)])
            steps, log_odds = find_minima(*found, prior, starts, scales_px, self._all.edges)
            log_odds -= (steps @ information * steps).sum(axis=1) / 2
            step = steps[log_odds.argmax()]
            minima.append(
                Minimum(angle_rad + with_angle @ information @ step, pose.moved(step), log_odds.max())
            )
        return sorted(minima, key=lambda one: -one.log_odds)

    def settle(self, sighting: Sighting, minima: list[Minimum]) -> Posterior:
        """Refine a sweep's good minima, and weigh them all."""
        config, modes, unrefined, covered = self._config, list[Mode](), [], list[tuple[float, float]]()
        least = config.refined_share * minima[0].log_odds - config.lead
        most = config.max_modes if minima[0].log_odds > config.min_log_odds / 2 else 1
        for one in minima:
            if any(abs(wrapped(one.angle_rad - angle_rad)) < width_rad for angle_rad, width_rad in covered):
                continue
            if len(modes) < most and one.log_odds > least and (mode := self._refined(sighting, one)):
                modes.append(mode)
                width_rad = np.clip(2 * mode.sigma_rad, config.distinct_rad, 3 * config.distinct_rad)
                covered += [(one.angle_rad, config.distinct_rad), (mode.part.angle_rad, width_rad)]
            else:
                unrefined.append(one)
        return posterior(self.joint, modes, unrefined, config)

    @property
    def unseen(self) -> tuple[float, float]:
        """The angle and the σ of a joint that nothing is known of."""
        nothing = posterior(self.joint, [], [], self._config)
        return nothing.angle_rad, nothing.spread_rad

    def _refined(self, sighting: Sighting, minimum: Minimum) -> Mode | None:
        config, fits = self._config, self._fits(sighting, minimum)
        if not (fit := max(filter(None, fits), key=lambda one: one.log_odds, default=None)):
            return None
        # A part that is free to move takes up its own errors of shape, so its scatter does not show them.
        fit = replace(fit, from_mesh=fit.from_mesh * max(self._tolerance_m / fit.mesh_error_m, 1) ** 2)
        part = PartFit(self.joint, minimum.angle_rad, fit, config.slip * self._tolerance_m)
        fusion = fuse(sighting.body, [part], config.inflation)
        angle_rad, sigma_rad = float(fusion.angles_rad[0]), math.sqrt(fusion.variances_rad2[0])
        beyond = wrapped(angle_rad - self.joint.within_limits(angle_rad)) / sigma_rad
        log_odds = fit.log_odds + config.sweep_share * (minimum.log_odds - fit.log_odds)
        log_odds -= config.cost_weight * (fusion.cost + beyond**2 / 2)
        return Mode(minimum, replace(part, angle_rad=angle_rad), log_odds, sigma_rad)

    def _fits(self, sighting: Sighting, minimum: Minimum) -> list[Fit | None]:
        """Without the part's paint, and with it too if any faces the camera."""
        body, shutter, pose = sighting.body, sighting.shutter, minimum.pose
        if shutter:
            carried = np.append(skew(shutter.rates[3:]) @ (pose.position - body.pose.position), np.zeros(3))
            shutter = replace(shutter, rates=shutter.rates + carried)
        outline = self.joint.at(-minimum.angle_rad).apply(self._outline)
        # It is not `measured`, so the fit holds the part's own edges alone.
        covariance, _ = self._prior(body, pose, self._config.distinct_rad / 2)
        start = Hypothesis(pose, covariance, body.score, measured=False)
        whole = sighting.showing(self._edges, pose)
        models = [whole.without(self._paint)]
        models += [whole] * bool(self._paint[whole.seen_from(pose.inverse().position, 0)].any())
        return [
            self._refiner.of(edges, outline).fit(sighting.frame, start, pose, shutter) for edges in models
        ]

    def _prior(self, body: Fit, pose: Pose, sigma_rad: float) -> tuple[np.ndarray, np.ndarray]:
        """The covariance of the part's pose, and that pose's covariance with the angle."""
        jacobian = part_jacobian(body.pose, self.joint, pose)
        carried, turn = jacobian[:, :6], jacobian[:, 6]
        covariance = self._config.inflation * carried @ (body.from_image + body.from_mesh) @ carried.T
        covariance[:3, :3] += (self._config.slip * self._tolerance_m) ** 2 * np.eye(3)
        return covariance + sigma_rad**2 * np.outer(turn, turn), sigma_rad**2 * turn
