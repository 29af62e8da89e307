"""Finding a mesh's symmetries, or placing those that the user declares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from scipy.spatial import cKDTree

from satpose_ros.errors import SatposeError
from satpose_ros.geometry.cloud import principal_axes
from satpose_ros.geometry.pose import Pose, turn_z_toward, unit
from satpose_ros.geometry.symmetry import CONTINUOUS, Symmetry, SymmetryAxis
from satpose_ros.simulation.meshes.mesh import FIXED
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import framing, place, spread_directions
from satpose_ros.simulation.targets.joint_symmetry import counterparts
from satpose_ros.simulation.targets.visibility import Visibility

_ORDERS = (CONTINUOUS, *range(16, 1, -1))
# Turns by these shares stand for all turns.
_ANY_ANGLE = np.array([0.1545, 0.382])
# A turn is near when it lays this share of the surface within this share of the diameter.
_NEAR_SHARE, _NEAR_GAP = 0.85, 0.015
# It is exact when no more than this share of the target's pixels change in any view.
_EXACT_PIXELS = 0.001
_MAX_NEAR = 4


def find_symmetries(seen: Visibility) -> list[SymmetryAxis]:
    """Enough exact turns to make the whole group, then the near ones that it does not hold.

    They are looked for in the fixed part. An exact one also lays each joint, and its range, on another.
    """
    surface, pictures = _Surface(seen.fixed), _Pictures(seen)
    candidates = []
    for axis, orders in _candidate_axes(seen.fixed):
        for order in orders:
            turn = SymmetryAxis(tuple(axis), tuple(surface.middle), order, "near")
            if surface.overlap(turn, 4 * _NEAR_GAP, 200) > 0.75:
                turn = surface.settled(turn)
                if (share := surface.overlap(turn, _NEAR_GAP, 1500)) > _NEAR_SHARE:
                    candidates.append((share, turn))
    found: list[SymmetryAxis] = []
    group = Symmetry()
    for share, turn in sorted(candidates, key=lambda pair: _ORDERS.index(pair[1].order)):
        if share > 0.99 and _adds_to(group, turn) and pictures.unchanged_by(turn):
            try:
                group = Symmetry([*found, replace(turn, kind="exact")])
            except ValueError:
                continue  # A ball has more axes than a pose can use.
            found.append(replace(turn, kind="exact"))
    exact = len(found)
    candidates.sort(key=lambda pair: (-round(pair[0] * 20), _ORDERS.index(pair[1].order)))
    for _, turn in sorted(candidates, key=lambda pair: not _keeps_joints(seen, pair[1])):
        if len(found) < exact + _MAX_NEAR and _adds_to(group, turn):
            found.append(turn)
            group = Symmetry(found)
    return found


def declared_symmetries(seen: Visibility, texts: Sequence[str]) -> list[SymmetryAxis]:
    """Each text is an axis and an order, such as `z:4`, `z:inf` or `1,1,0:2`."""
    surface, turns = _Surface(seen.fixed), []
    for text in texts:
        name, _, order = text.lower().replace(" ", "").partition(":")
        try:
            x, y, z = np.eye(3)["xyz".index(name)] if name in tuple("xyz") else map(float, name.split(","))
            if order == "0" or not np.isfinite([x, y, z]).all():
                raise ValueError(text)
            turn = SymmetryAxis(
                (x, y, z), tuple(surface.middle), CONTINUOUS if order == "inf" else int(order), "declared"
            )
        except ValueError:
            raise SatposeError(
                f"--symmetry {text}: give none, or an axis and an order from 2 to 30,"
                " such as z:4, z:inf or 1,1,0:2"
            ) from None
        turn = surface.settled(turn, tilt=False)
        if (share := surface.overlap(turn, 3 * _NEAR_GAP, 1500)) < 0.6:
            raise SatposeError(f"--symmetry {text}: that turn lays only {share:.0%} of the surface on itself")
        turns.append(turn)
    try:
        Symmetry(turns)
    except ValueError as error:
        raise SatposeError(f"--symmetry: {error}") from error
    return turns


def _motions(turn: SymmetryAxis) -> list[Pose]:
    return turn.by(np.array([1, turn.order // 2]) / turn.order if turn.order else _ANY_ANGLE)


def _keeps_joints(seen: Visibility, turn: SymmetryAxis) -> bool:
    return all(any(counterparts(seen, link, _motions(turn)[0])) for link in range(1, len(seen.parts)))


def _adds_to(group: Symmetry, turn: SymmetryAxis) -> bool:
    known = [group.branches[0], *group.near]
    return all(group.angle_between(_motions(turn)[0], one) > np.radians(8) for one in known)


def _candidate_axes(seen: Visibility) -> Iterator[tuple[np.ndarray, Sequence[int]]]:
    """The CAD axes, the principal axes and the largest faces' normals, then half turns across them."""
    normals = seen.mesh.normals[seen.faces[:600]]
    by_area = normals[np.argsort(-(np.abs(normals @ normals.T) > 0.999).sum(axis=1))[:300]]
    diagonals = unit(np.array([(1.0, y, z) for y, z in product((1, -1), repeat=2)]))
    axes: list[np.ndarray] = []
    for axis in [*np.eye(3), *principal_axes(seen.points), *diagonals, *by_area]:
        if len(axes) < 16 and all(abs(axis @ known) < 0.997 for known in axes):
            axes.append(axis)
            yield axis, _ORDERS
    for main in axes[:6]:
        for angle in np.radians(np.arange(0, 180, 15)):
            axis = turn_z_toward(main) @ [np.cos(angle), np.sin(angle), 0]
            if all(abs(axis @ known) < 0.997 for known in axes):
                axes.append(axis)
                yield axis, (2,)


class _Surface:
    def __init__(self, seen: Visibility) -> None:
        self._points, self._normals = seen.points, seen.mesh.normals[seen.faces]
        self._tree, self._size_m = cKDTree(seen.points), seen.mesh.diameter_m
        self.middle = seen.points.mean(axis=0)

    def overlap(self, turn: SymmetryAxis, gap: float, count: int) -> float:
        moved = [motion.apply(self._points[:count]) for motion in _motions(turn)]
        gaps = self._tree.query(moved, distance_upper_bound=gap * self._size_m)[0]
        return float(np.isfinite(gaps).mean(axis=1).min())

    def settled(self, turn: SymmetryAxis, tilt: bool = True) -> SymmetryAxis:
        """The axis moved, and tilted, to where the turn fits best: robust point-to-plane steps."""
        for scale in self._size_m * np.array([0.04, 0.02, 0.01, 0.005, 0.002, 0.001]):
            motion, points = _motions(turn)[1], self._points[:500]
            moved, keeps = motion.apply(points), np.eye(3) - motion.rotation
            gaps, nearest = self._tree.query(moved, distance_upper_bound=0.1 * self._size_m)
            found = np.isfinite(gaps)
            moved, points, nearest = moved[found], points[found], nearest[found]
            normals = self._normals[nearest]
            misses = ((self._points[nearest] - moved) * normals).sum(axis=1)
            tilting = np.cross(moved - turn.point_m, normals) - np.cross(
                points - turn.point_m, normals @ motion.rotation
            )
            slopes = np.hstack([normals @ keeps, tilt * tilting / self._size_m])
            weights = 1 / (1 + (misses / scale) ** 2 + (gaps[found] / (0.02 * self._size_m)) ** 2)
            step = np.linalg.solve(
                slopes.T * weights @ slopes + 0.1 * np.eye(6), slopes.T @ (weights * misses)
            )
            axis = unit(turn.axis + np.cross(step[3:] / self._size_m, turn.axis))
            turn = replace(turn, axis=tuple(axis.tolist()), point_m=tuple((turn.point_m + step[:3]).tolist()))
        return turn


class _Pictures:
    """Depth and paint from all round: what a camera could tell apart."""

    def __init__(self, seen: Visibility) -> None:
        self._seen = seen
        self._renderers = [Renderer(part.mesh, shadow_px=4) for part in seen.parts or [seen]]

    def unchanged_by(self, turn: SymmetryAxis) -> bool:
        return all(
            self._alike(FIXED, motion, FIXED, Pose.identity())
            and all(
                any(self._alike(link, motion, *other) for other in counterparts(self._seen, link, motion))
                for link in range(1, len(self._renderers))
            )
            for motion in _motions(turn)
        )

    def _alike(self, link: int, motion: Pose, other_link: int, other_motion: Pose) -> bool:
        """Whether two links' parts look the same, each after its motion."""
        shown = (self._renderers[other_link], other_motion), (self._renderers[link], motion)
        mesh = self._renderers[other_link].mesh
        look, tolerance = nominal_appearance(mesh, np.array([0, 0, -1.0])), (0.005 * mesh.diameter_m, 0.02)
        for direction in spread_directions(14):
            at = np.array([0, 0, 20 * mesh.radius_m])
            pose = place(turn_z_toward(-direction).T, other_motion.apply(mesh.centre), at)
            camera = framing((pose @ other_motion).apply(mesh.outline), 256)
            renders = [renderer.render(camera, pose @ moved, look, samples=1) for renderer, moved in shown]
            before, after = (cv2.merge([one.depth_m, one.light[..., 2]]) for one in renders)
            changed = _changed(before, after, tolerance) + _changed(after, before, tolerance)
            if changed > _EXACT_PIXELS * renders[0].coverage.sum():
                return False
        return True


def _changed(one: np.ndarray, other: np.ndarray, tolerance: tuple[float, float]) -> int:
    """Pixels of `one` unlike any near them in `other`. On a steep slope, facets alone move them far."""
    low, high = (extreme(other, np.ones((3, 3), np.uint8)) for extreme in (cv2.erode, cv2.dilate))
    return int((np.abs(one - (low + high) / 2) > high - low + tolerance).any(axis=2).sum())
