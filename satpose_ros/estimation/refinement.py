"""From rough poses to ones that fit the image's edges: coarse to fine, and from many starts."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from satpose_ros.estimation.attitude_grid import attitude_grid
from satpose_ros.estimation.config import Config
from satpose_ros.estimation.covariance import mode_spread
from satpose_ros.estimation.edge_fit import find_minima
from satpose_ros.estimation.edge_search import Peaks, Segments, search_edges
from satpose_ros.estimation.final_fit import Samples, solve_correlated
from satpose_ros.estimation.pose_network import Hypothesis, Sampling, Score
from satpose_ros.estimation.results import Frame, JointAngle
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.lens_table import span_in_view_rad
from satpose_ros.geometry.pose import Pose, unit
from satpose_ros.runtime.bundle import Bundle

# The same draws in every frame, so that one image always gives one pose.
_DRAWS = np.vstack([np.zeros(6), np.random.default_rng(0).normal(size=(255, 6))])
# What is left of the information of a pose that was not measured: just enough to keep the solve regular.
_UNMEASURED = 1e-3


@dataclass(frozen=True, eq=False)
class Fit:
    """A refined pose in the optical frame, with the two parts of its covariance.

    `scatter` is a further 1σ step that a track's fits differ by. `Evidence` explains the rest.
    """

    pose: Pose
    rough: Hypothesis
    from_image: np.ndarray
    from_mesh: np.ndarray
    score: Score
    log_odds: float
    quality: float
    support: float
    mesh_error_m: float
    prior_cost: float
    prior_share: float
    joints: dict[str, JointAngle] = field(default_factory=dict)
    scatter: np.ndarray = field(default_factory=lambda: np.zeros(6))

    @property
    def from_view(self) -> np.ndarray:
        """All of the covariance that is not the mesh's."""
        return self.from_image + self.scatter[:, None] * self.scatter


@dataclass(frozen=True, eq=False)
class Shutter:
    """A rolling shutter, and the rates of the target's `Pose.moved`. The stamp is that of the middle row."""

    readout_time_s: float
    rates: np.ndarray


@dataclass(frozen=True, eq=False)
class _Minima:
    """Local minima, best first, as steps (n, 6) from the `best`. It is a `step` from where the search was."""

    segments: Segments
    peaks: Peaks
    step: np.ndarray
    best: Pose
    steps: np.ndarray
    log_odds: np.ndarray


@dataclass(frozen=True, eq=False)
class _Problem:
    """One rough pose in one frame. `size_rad` is the angle that the target spans there.

    One that was moved onto a grid has paid `cost` for that, in log odds.
    """

    frame: Frame
    rough: Pose
    information: np.ndarray
    size_rad: float
    shutter: Shutter | None
    sampling: Sampling
    cost: float = 0.0

    def prior(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """The step from `pose` back to the rough one, and the normal equations that pull toward it."""
        mean, system = pose.step_to(self.rough), np.empty((6, 7))
        system[:, :6], system[:, 6] = self.information, self.information @ mean
        return mean, system


class Refiner:
    def __init__(self, bundle: Bundle, config: Config) -> None:
        self._edges, self._outline = (
            bundle.edges,
            np.array(bundle.outline[:: len(bundle.outline) // 100 + 1], float),
        )
        self._tolerance_m, self._config, self._all = (
            bundle.manifest.mesh_tolerance_m,
            config.refinement,
            config,
        )
        self._samplings = {
            "cold": config.edges,
            "tracked": config.tracked_edges,
            "close": config.close_edges,
            "sparse": config.sparse_edges,
        }

    def of(self, edges: EdgeModel, outline: np.ndarray | None = None) -> "Refiner":
        """For a moving part, or for a body that such parts hide. The `outline` sets the working scale."""
        other = copy(self)
        other._edges, other._outline = (
            edges,
            self._outline if outline is None else np.array(outline, float, order="C"),
        )
        return other

    def fit(
        self, frame: Frame, rough: Hypothesis, tracked: Pose | None = None, shutter: Shutter | None = None
    ) -> Fit | None:
        """None if too little of the target is in the frame.

        Where the rough pose lies on the `tracked` one, both are near the truth, and the coarse scale is
        spared.
        """
        config, problem = self._config, self._problem(frame, rough, shutter)
        if tracked and (not rough.measured or self._apart(rough.pose, tracked) < config.near_track):
            # More starts about the track would let it hop from one chance minimum to the next.
            starts = _DRAWS[:1]
            if rough.measured:
                starts = np.vstack(
                    [self._draw(problem, config.fine_starts, 1.0), rough.pose.step_to(tracked)]
                )
            minima = self._search(problem, rough.pose, starts, config.fine_px)
        else:
            problem, minima = self._coarse_to_fine(problem, rough)
        return self._polish(problem, minima, rough) if minima else None

    def log_odds(self, frame: Frame, rough: Hypothesis) -> float:
        """How well a pose fits where it stands."""
        minima = self._search(
            self._problem(frame, rough, None), rough.pose, np.zeros((1, 6)), self._config.fine_px
        )
        return float(minima.log_odds[0]) if minima else 0.0

    def _problem(self, frame: Frame, rough: Hypothesis, shutter: Shutter | None) -> _Problem:
        size_rad = span_in_view_rad(frame.lens, (rough.sized_by or rough.pose).matrix, self._outline)
        # The less sure the network is, the longer the tails of its errors.
        inflation = 1 + 4 * (1 - rough.score.correspondence) * rough.measured
        return _Problem(
            frame, rough.pose, np.linalg.inv(inflation * rough.covariance), size_rad, shutter, rough.sampling
        )

    def _apart(self, one: Pose, other: Pose) -> float:
        """How far the outline moves across the image, on average, as a share of its size."""
        here, there = (unit(pose.apply(self._outline)) for pose in (one, other))
        return float(np.linalg.norm(here - there, axis=1).mean() / np.ptp(here, axis=0).max())

    def _draw(self, problem: _Problem, count: int, sigmas: float) -> np.ndarray:
        """Steps that are spread as the rough pose's errors are, however badly conditioned those may be."""
        values, vectors = np.linalg.eigh(problem.information)
        return sigmas * _DRAWS[:count] @ ((vectors / np.sqrt(np.maximum(values, 1e-9))) @ vectors.T)

    def _coarse_to_fine(self, problem: _Problem, rough: Hypothesis) -> tuple[_Problem, _Minima | None]:
        """Each search starts about the best minimum of the last one, and from its other minima.

        A pose that asks for several searches gets more starts, and all but the last at the smallest scale.
        """
        config, searches = self._config, rough.searches
        spread = self._draw(problem, searches * config.coarse_starts, 1.0)
        first_px, *later_px = [config.min_px] * (searches - 1) + [config.coarse_px]
        first = self._search(problem, problem.rough, 1.3 * spread, first_px)
        found = [(problem, first)]
        if rough.score.correspondence > config.sure_score:
            few = 0.5 * spread[: config.fine_starts]
            for pose, covariance, cost in attitude_grid(
                problem.rough, np.linalg.inv(problem.information), config
            ):
                moved = replace(
                    problem,
                    rough=pose,
                    information=np.linalg.inv(covariance),
                    cost=cost + config.chance_log_odds,
                )
                found.append((moved, self._search(moved, pose, few, first_px)))
        elif first and rough.may_hop:
            hopped = self._hop(problem, first)
            if hopped.log_odds[0] > first.log_odds[0] + config.chance_log_odds:
                found = [(problem, hopped)]
        fine = 0.6 * spread[: searches**2 * config.fine_starts], config.fine_px
        for starts, most_px in [*((0.8 * spread, one) for one in later_px), fine]:
            found = [
                (
                    one,
                    minima and self._search(one, minima.best, np.vstack([starts, minima.steps[1:]]), most_px),
                )
                for one, minima in sorted(found, key=_shortfall)[: config.grid_finalists]
            ]
        return min(found, key=_shortfall)

    def _hop(self, problem: _Problem, best: _Minima) -> _Minima:
        """Basin hopping, for a rough pose that may lie beyond the reach of one search.

        Each hop starts where the last one ended, with fresh starts: twice at the smallest scale, where a
        search reaches furthest, then at the coarse one.
        """
        config, here, stalls = self._config, best, 0
        draws = self._draw(problem, len(_DRAWS), 1.0)[1:] * np.resize([0.5, 1, 0.25], (len(_DRAWS) - 1, 1))
        for _ in range(config.max_hops):
            for sigmas, most_px in ((1.3, config.min_px), (1.0, config.min_px), (0.7, config.coarse_px)):
                starts = np.vstack([_DRAWS[:1], sigmas * draws[: config.hop_starts]])
                if not (found := self._search(problem, here.best, starts, most_px)):
                    return best
                here, draws = found, np.roll(draws, -config.hop_starts, axis=0)
            gain = here.log_odds[0] - best.log_odds[0]
            best, stalls = here if gain > 0 else best, 0 if gain > config.hop_gain else stalls + 1
            if stalls == config.max_stalls:
                break
        return best

    def _measure(
        self, problem: _Problem, pose: Pose, target_px: float, search_px: int
    ) -> tuple[Segments, Peaks] | None:
        frame, shutter = problem.frame, problem.shutter
        config = self._samplings[problem.sampling]
        if problem.sampling == "sparse":
            search_px = min(search_px, self._config.sparse_search_px)
        found = search_edges(frame, self._edges, pose, target_px / problem.size_rad, search_px, config)
        if found and shutter:
            segments, peaks = found
            rows = (segments.placement[1] + segments.placement[3]) / (2 * frame.camera.height) - 0.5
            peaks.offset_px[:] -= shutter.readout_time_s * rows * (shutter.rates @ segments.jacobian)
        return found

    def _target_px(self, problem: _Problem, most_px: float) -> float:
        """The target's size at a working scale. The image is never enlarged by much."""
        return min(max(problem.frame.camera.focal_px * problem.size_rad, self._config.min_px), most_px)

    def _search(self, problem: _Problem, pose: Pose, starts: np.ndarray, most_px: float) -> _Minima | None:
        """Fit from many starts about a pose, since the nearest edge is often the wrong one."""
        config, target_px = self._config, self._target_px(problem, most_px)
        # The reach is a share of the target's size, but for a search that asks for the smallest scale.
        size = 1.3 if most_px <= config.min_px else min((target_px + 35) / (config.coarse_px + 30), 1.3)
        if not (found := self._measure(problem, pose, target_px, min(round(4 + 8 * size), config.search_px))):
            return None
        mean, prior = problem.prior(pose)
        floor_px = math.hypot(0.3, config.search_kernel * self._tolerance_m * found[0].px_per_m)
        scales_px = np.hypot(floor_px, size * _annealing(len(starts), config.annealing_rounds))
        steps, log_odds = find_minima(*found, prior, starts, scales_px, self._all.edges)
        apart = steps - mean
        log_odds -= np.einsum("ij,ij->i", apart @ problem.information, apart) / 2 + problem.cost
        if len(steps) > 1:
            order = np.argsort(-log_odds)[: (log_odds > log_odds.max() - config.dropped_log_odds).sum()]
            steps, log_odds = steps[order], log_odds[order]
        if not (len(steps) and math.isfinite(log_odds[0])):
            return None
        return _Minima(*found, steps[0], pose.moved(steps[0]), steps - steps[0], log_odds)

    def _remeasure(self, problem: _Problem, minima: _Minima) -> tuple[Segments, Peaks] | None:
        """The image's edges as seen from the best minimum."""
        segments, peaks, config = minima.segments, minima.peaks, self._config
        moved_px = (minima.step @ segments.jacobian).astype(np.float32)
        if moved_px @ moved_px < config.linear_px**2 * len(moved_px):
            return segments, peaks._replace(offset_px=peaks.offset_px - moved_px)
        search_px = int(min(max(4 + 3 * self._tolerance_m * segments.px_per_m, 5), config.search_px))
        return self._measure(problem, minima.best, self._target_px(problem, config.fine_px), search_px)

    def _polish(self, problem: _Problem, minima: _Minima, rough: Hypothesis) -> Fit | None:
        pose, edges, config = minima.best, self._edges, self._all
        if not (found := self._remeasure(problem, minima)):
            return None
        mean, prior = problem.prior(pose)
        prior *= 1 if rough.measured else _UNMEASURED
        samples = Samples(edges.points, edges.line, edges.appendage, edges.extent_m.astype(float))
        sampling = self._samplings[problem.sampling]
        solution = solve_correlated(
            *found, prior, samples, pose.matrix, self._tolerance_m, sampling, config.covariance
        )
        log_odds, from_image = float(minima.log_odds[0]), solution.from_image
        if len(minima.steps) > 1:
            from_image += mode_spread(minima.steps, minima.log_odds, config.covariance)
        quality = log_odds / (solution.clear + 10)
        poorness = 0 if rough.measured else self._config.poor_quality / max(quality, 1e-3)
        return Fit(
            pose.moved(solution.step),
            rough,
            from_image,
            solution.from_mesh * min(1 + poorness**4, self._config.max_poor_inflation),
            rough.score,
            log_odds=log_odds,
            quality=quality,
            support=solution.support,
            mesh_error_m=solution.mesh_error_m,
            prior_cost=float(mean @ prior[:, 6]) / 2 + problem.cost,
            prior_share=solution.prior_share,
        )


def _shortfall(found: tuple[_Problem, _Minima | None]) -> float:
    return -float(found[1].log_odds[0]) if found[1] else math.inf


@cache
def _annealing(starts: int, rounds: int) -> np.ndarray:
    """Starts that all began with a wide kernel would all slide to one place."""
    return np.outer(np.resize([1, 3, 2], starts), np.linspace(1, 0, rounds) ** 1.5)
