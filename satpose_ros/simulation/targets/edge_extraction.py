"""Working out a mesh's edge model, so that the estimator needs no renderer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.spatial import cKDTree

from satpose_ros.geometry.cloud import farthest_points
from satpose_ros.geometry.edges import EdgeModel, view_directions
from satpose_ros.geometry.pose import turn_z_toward, unit
from satpose_ros.simulation.meshes.mesh import Mesh, row_groups
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import framing, place
from satpose_ros.simulation.targets.visibility import Visibility

# Lengths are shares of `_size_m`.
_SPACING = 0.015
_SAME_EDGE = 0.003
_FINEST_PART = 0.006
_CREASE_RAD = np.radians(35)
# Paint shows an edge where the albedos differ by this factor.
_CONTRAST = 1.3
_VIEW_PX = 300
_MAX_CANDIDATES, _MAX_SAMPLES = 80_000, 20_000


@dataclass(frozen=True, eq=False)
class _Lines:
    """Vertex pairs (n, 2), and the normals (n, 2, 3) that `EdgeModel` describes. `flat` ones are paint."""

    ends: np.ndarray
    normals: np.ndarray
    smooth: np.ndarray
    flat: np.ndarray


def edge_arrays(
    seen: Visibility, more: Callable[[float], bool] = lambda share: True
) -> dict[str, np.ndarray]:
    """As a bundle holds them. A part gets views while `more(the share of the parts that it completes)`."""
    arrays, parts = dict[str, np.ndarray](), seen.parts or [seen]
    for link, part in enumerate(parts):
        arrays |= extract_edges(part, partial(more, (link + 1) / len(parts))).to_arrays(link)
    return arrays


def extract_edges(seen: Visibility, more: Callable[[], bool] = lambda: True) -> EdgeModel:
    """Views are added while `more()`. One that is left out takes its nearest neighbour's."""
    mesh, lines = seen.mesh, _mesh_lines(seen)
    line, points, length = _samples(mesh, lines)
    tangents, part = (
        unit(np.diff(mesh.vertices[lines.ends[line]], axis=1)[:, 0]),
        mesh.part[lines.ends[line, 0]],
    )
    visible, contrast, outline = _visibility(seen, points, more)
    view_counts = np.bincount(line, visible.sum(axis=1))
    shows = lines.smooth[line] | (np.bincount(line, contrast) > 0.25 * view_counts)[line]
    facing = (lines.normals[line].astype(np.float32) @ view_directions().T.astype(np.float32) > -0.1).any(
        axis=1
    )
    visible &= facing & shows[:, None]

    # Of edges that coincide, as on a thin plate, one stands for all. A longer one goes first.
    gap_m, pairs = _parallel_neighbours(mesh, points, tangents, line, visible.max(axis=1))
    rank = np.lexsort([line, -length, lines.smooth[line]]).argsort()
    for lesser, greater in pairs[np.argsort(rank[pairs[:, 0]])]:
        if rank[greater] < rank[lesser] and not lines.smooth[line[greater]]:
            visible[lesser] &= ~visible[greater]

    width_m = np.minimum(mesh.part_extents[part, 1], np.where(lines.flat[line], gap_m, np.inf))
    # However narrow the strip that bounds a panel, the panel's outline shows.
    width_m[(np.bincount(line, outline) > 0.3 * view_counts)[line]] = _size_m(mesh)
    salience = (np.bincount(line, contrast + 2 * outline) / np.bincount(line).clip(1))[line]
    keep = _best(visible.mean(axis=1) > 0.01, salience * np.sqrt(length.clip(0.5, 8)), _MAX_SAMPLES)
    return EdgeModel(
        points=points[keep].astype(np.float32),
        tangents=tangents[keep].astype(np.float32),
        normals=lines.normals[line[keep]].astype(np.float32),
        smooth=lines.smooth[line[keep]],
        width_m=width_m[keep].astype(np.float32),
        line=np.unique(line[keep], return_inverse=True)[1].astype(np.int32),
        appendage=np.where(mesh.is_main_body[part], -1, part)[keep].astype(np.int32),
        visible=np.packbits(visible[keep], axis=1),
    )


def _mesh_lines(seen: Visibility) -> _Lines:
    """The bends, the borders of paint and the open borders. Outward is the side that a camera sees."""
    mesh = seen.mesh
    ends = np.column_stack([mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()])
    edge = row_groups(np.sort(ends, axis=1))
    order, joined = np.argsort(edge, kind="stable"), np.bincount(edge) == 2
    one, other = order[joined[edge[order]]].reshape(-1, 2).T
    border = np.flatnonzero(~joined[edge])
    one, other = np.append(one, border), np.append(other, border)

    is_border, faces = one == other, np.column_stack([one, other]) // 3
    normals, view_counts = mesh.normals[faces], seen.pixel_counts[faces]
    against = (ends[one, 0] == ends[other, 0]) & ~is_border
    normals[against, 1], view_counts[against, 1] = -normals[against, 1], view_counts[against, 1, ::-1]
    front, back = view_counts.sum(axis=1).T
    normals[back > front] *= -1
    bend = np.arccos(np.clip((normals[:, 0] * normals[:, 1]).sum(axis=1), -1, 1))
    albedo = mesh.albedo[mesh.material[faces]]
    paint = albedo.max(axis=1) > _CONTRAST * albedo.min(axis=1)
    smooth = (bend < _CREASE_RAD) & ~paint & ~is_border
    two_sided = ~smooth & (np.minimum(front, back) >= 0.1 * np.maximum(front, back))
    normals[two_sided, 1] = -normals[two_sided, 0]

    wide = mesh.part_extents[mesh.part[ends[one, 0]], 1] > _FINEST_PART * _size_m(mesh)
    keep = wide & (is_border | paint | (bend > np.radians(1)))
    return _Lines(ends[one[keep]], normals[keep], smooth[keep], (bend < _CREASE_RAD)[keep] & ~smooth[keep])


def _samples(mesh: Mesh, lines: _Lines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's line, its place, and its line's length in spacings. Very short lines are thinned."""
    start, along = mesh.vertices[lines.ends[:, 0]], np.diff(mesh.vertices[lines.ends], axis=1)[:, 0]
    length = np.linalg.norm(along, axis=1) / (_SPACING * _size_m(mesh))
    counts = np.maximum(np.rint(length), np.random.default_rng(0).random(len(length)) < 2 * length).astype(
        int
    )
    line = np.repeat(np.arange(len(counts)), counts)
    step = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
    points = start[line] + along[line] * ((step + 0.5) / counts[line])[:, None]
    keep = _best(
        np.linalg.norm(points - mesh.centre, axis=1) <= mesh.edge_reach_m, length[line], _MAX_CANDIDATES
    )
    return line[keep], points[keep], length[line[keep]]


def _size_m(mesh: Mesh) -> float:
    return float(np.sqrt(mesh.reach_m * mesh.edge_reach_m))


def _best(allowed: np.ndarray, merit: np.ndarray, most: int) -> np.ndarray:
    index = np.flatnonzero(allowed)
    return np.sort(index[np.argsort(-merit[index], kind="stable")[:most]])


def _parallel_neighbours(
    mesh: Mesh, points: np.ndarray, tangents: np.ndarray, line: np.ndarray, shown: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's gap to the nearest parallel edge that shows, and the pairs that coincide."""
    index = np.flatnonzero(shown)
    distances, near = cKDTree(points[index]).query(points, min(24, len(index)))
    near = index[near]
    parallel = (np.abs(np.einsum("nkj,nj->nk", tangents[near], tangents)) > 0.95) & (
        line[near] != line[:, None]
    )
    gaps = np.linalg.norm(np.cross(points[near] - points[:, None], tangents[:, None]), axis=2)
    same = gaps < _SAME_EDGE * _size_m(mesh)
    sample, slot = np.nonzero(parallel & same & (distances < 0.6 * _SPACING * _size_m(mesh)) & shown[:, None])
    return np.where(parallel & ~same, gaps, np.inf).min(axis=1), np.column_stack([sample, near[sample, slot]])


def _visibility(
    seen: Visibility, points: np.ndarray, more: Callable[[], bool]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each sample shows in each view. Then in how many views the picture changes there, and
    in how many the sample bounds something broad against the sky.
    """
    mesh, directions = seen.light_mesh(), view_directions()
    renderer, block = Renderer(mesh, shadow_px=4), np.ones((2, 2), np.uint8)
    looks = np.column_stack(
        [np.abs(mesh.normals) / 0.3, np.log(mesh.albedo[mesh.material]) / np.log(_CONTRAST)]
    )
    looks = np.vstack([looks, np.full(4, 99)]).astype(np.float32)
    columns, (contrast, outline) = {}, np.zeros((2, len(points)))
    for view in farthest_points(directions, len(directions)):
        pose = place(turn_z_toward(-directions[view]).T, mesh.centre, np.array([0, 0, 50 * mesh.radius_m]))
        at = pose.apply(points)
        camera = framing(at, _VIEW_PX)
        depth_m, face = renderer.face_map(camera, pose)
        x, y = camera.project(at).astype(int).T + 1
        # A sample shows if one of the four pixels round it shows nothing nearer.
        behind_m = cv2.dilate(np.minimum(depth_m, 1e9), block)[y, x] - at[:, 2]
        columns[view] = behind_m > -0.004 * _size_m(mesh)
        changes = cv2.morphologyEx(looks[face], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[y, x]
        contrast += columns[view] & ((changes > 1).any(axis=1) | (behind_m > 0.03 * _size_m(mesh)))
        broad = cv2.morphologyEx((face >= 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
        outline += (
            cv2.morphologyEx(broad, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[y, x] * columns[view]
        )
        if not more() and len(columns) >= 48:
            break
    nearest = (directions @ directions[list(columns)].T).argmax(axis=1)
    each = len(directions) / len(columns)
    return np.column_stack(list(columns.values()))[:, nearest], each * contrast, each * outline
