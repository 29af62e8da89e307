"""A target's triangles and grey materials, in its own body frame, in metres."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import trimesh
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull

from satpose_ros.geometry.joints import Joint
from satpose_ros.geometry.pose import unit

# A part is main body when its second extent is at least this share of the largest part's.
_MAIN_BODY_WIDTH = 0.3
# A crop shows this many of the main body's radii.
_REACH = 1.5
# The link of the faces that neither move nor are ignored.
FIXED = 0


@dataclass(frozen=True, eq=False)
class Mesh:
    """`material` (faces,) indexes `albedo`.

    `textures` are some materials' square gains on their albedo, with a mean of 1. They repeat, and
    `uv` (faces, 3, 2) places them. `known_main_body` is for a mesh whose parts say nothing of its main body.

    `group` (faces,) indexes `group_names`, which has all the names that a file gives those faces.
    `link` (faces,) is `FIXED`, or counts from 1 through `joints` and on through the ignored parts.
    """

    vertices: np.ndarray
    faces: np.ndarray
    material: np.ndarray
    albedo: np.ndarray
    textures: Mapping[int, np.ndarray] = field(default_factory=dict)
    uv: np.ndarray | None = None
    known_main_body: np.ndarray | None = None
    group: np.ndarray | None = None
    group_names: Sequence[Sequence[str]] = ()
    link: np.ndarray | None = None
    joints: Sequence[Joint] = ()

    @staticmethod
    def assemble(groups: Sequence[tuple[float, Sequence[trimesh.Trimesh]]]) -> Mesh:
        """Join groups of shapes, each group one material with the given albedo."""
        pieces = [trimesh.util.concatenate(list(shapes)) for _, shapes in groups]
        whole = trimesh.util.concatenate(pieces)
        material = np.repeat(np.arange(len(pieces)), [len(piece.faces) for piece in pieces])
        albedo = np.array([albedo for albedo, _ in groups])
        return Mesh(np.array(whole.vertices), np.array(whole.faces), material, albedo)

    def keeping(self, faces: np.ndarray) -> Mesh:
        """The mesh of these faces alone, given by index or by mask."""
        used, corners = np.unique(self.faces[faces].ravel(), return_inverse=True)
        return replace(
            self,
            vertices=self.vertices[used],
            faces=corners.reshape(-1, 3),
            material=self.material[faces],
            uv=None if self.uv is None else self.uv[faces],
            group=None if self.group is None else self.group[faces],
            link=None if self.link is None else self.link[faces],
        )

    def with_links(self, link: np.ndarray, joints: Sequence[Joint]) -> Mesh:
        """Each link gets vertices of its own, so that it can move."""
        corners = row_groups(np.column_stack([self.faces.ravel(), link.repeat(3)]))
        vertices = self.vertices[self.faces.ravel()[np.unique(corners, return_index=True)[1]]]
        return replace(self, vertices=vertices, faces=corners.reshape(-1, 3), link=link, joints=tuple(joints))

    def rigid_part(self, link: int) -> Mesh:
        """One link as a mesh of its own. Every edge of a moving one counts as main body."""
        if self.link is None:
            return self
        part = replace(self.keeping(self.link == link), link=None, joints=())
        return part if link == FIXED else replace(part, known_main_body=part.outline)

    def merged(self, cells: np.ndarray) -> Mesh:
        """Vertices with equal rows in `cells` become one. Faces left flat or doubled go."""
        group = row_groups(cells)
        vertices = group_means(group, self.vertices)
        mesh = replace(self, vertices=vertices, faces=group[self.faces])
        once = np.sort(np.unique(row_groups(np.sort(mesh.faces, axis=1)), return_index=True)[1])
        return mesh.keeping(once[mesh.areas[once] > 1e-16 * np.ptp(vertices, axis=0).max() ** 2])

    @property
    def painted(self) -> bool:
        """Whether the mesh says anything of the spacecraft's colours."""
        return bool(self.textures) or bool(np.ptp(self.albedo) > 0)

    @cached_property
    def part_names(self) -> list[str]:
        groups: list[int] = [] if self.group is None else np.unique(self.group).tolist()
        return sorted({name for group in groups for name in self.group_names[group]})

    @cached_property
    def vertex_link(self) -> np.ndarray:
        link = np.full(len(self.vertices), FIXED)
        if self.link is not None:
            link[self.faces] = self.link[:, None]
        return link

    @cached_property
    def _crosses(self) -> np.ndarray:
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)

    @cached_property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(self._crosses, axis=1) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        """Of the faces. A file's winding cannot be trusted to make them point outward."""
        return unit(self._crosses)

    @cached_property
    def part(self) -> np.ndarray:
        """For each vertex, the index of the connected piece that it belongs to."""
        return connected(self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel(), len(self.vertices))

    @cached_property
    def part_extents(self) -> np.ndarray:
        """Each part's size (parts, 3) along its principal axes, longest first."""
        offsets = self.vertices - group_means(self.part, self.vertices)[self.part]
        moments = group_means(self.part, (offsets[:, :, None] * offsets[:, None]).reshape(-1, 9))
        axes = np.linalg.eigh(moments.reshape(-1, 3, 3))[1]
        along = np.einsum("ni,nij->nj", offsets, axes[self.part])[np.argsort(self.part)]
        starts = np.searchsorted(np.sort(self.part), np.arange(len(axes)))
        return -np.sort(np.minimum.reduceat(along, starts) - np.maximum.reduceat(along, starts), axis=1)

    @cached_property
    def is_main_body(self) -> np.ndarray:
        """For each part, whether it is a body or a panel rather than a boom or an appendage."""
        return self.part_extents[:, 1] >= _MAIN_BODY_WIDTH * self.part_extents[:, 1].max()

    @cached_property
    def is_appendage(self) -> np.ndarray:
        """For each part, whether it is small and solid. A sheet that thin is paint, or a solar cell."""
        return ~self.is_main_body & (self.part_extents[:, 2] > 0.05 * self.part_extents[:, 1])

    @cached_property
    def main_body(self) -> np.ndarray:
        """The corners (n, 3) of the hull around the main body. The detector's box holds these."""
        if self.known_main_body is not None:
            return self.known_main_body
        if self.link is not None:
            return self.rigid_part(FIXED).main_body
        return hull(self.vertices[self.is_main_body[self.part]])

    @cached_property
    def outline(self) -> np.ndarray:
        """The corners of the hull around every vertex, wherever its joint may put it."""
        return hull(self._swept)

    @cached_property
    def _swept(self) -> np.ndarray:
        points = [self.vertices]
        for link, joint in enumerate(self.joints, 1):
            corners = self.rigid_part(link).outline
            points += [joint.at(angle).apply(corners) for angle in joint.angles(np.radians(20))]
        return np.vstack(points)

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.main_body.min(axis=0) + self.main_body.max(axis=0)) / 2

    @cached_property
    def radius_m(self) -> float:
        """Of the sphere about `centre` that holds every vertex."""
        return float(np.linalg.norm(self._swept - self.centre, axis=1).max())

    @cached_property
    def diameter_m(self) -> float:
        """Of the sphere about `centre` that holds the main body."""
        return 2 * float(np.linalg.norm(self.main_body - self.centre, axis=1).max())

    @property
    def reach_m(self) -> float:
        """The radius within which points are matched. Long booms and wings lie beyond it."""
        return min(self.radius_m, _REACH * self.diameter_m / 2)

    @property
    def edge_reach_m(self) -> float:
        """The radius within which edges are fitted. A wing's far end says much about the attitude."""
        return min(self.radius_m, 2 * self.diameter_m)


def hull(points: np.ndarray) -> np.ndarray:
    return points[ConvexHull(points, qhull_options="QJ").vertices]


def connected(one: np.ndarray, other: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` things, shared by those that a chain of pairs links."""
    links = coo_matrix((np.ones(len(one)), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def row_groups(rows: np.ndarray) -> np.ndarray:
    """A label for each row, shared by equal rows, and numbered in the order that they first come."""
    order = np.lexsort(rows.T)
    starts = np.append(True, (np.diff(rows[order], axis=0) != 0).any(axis=1))
    labels = np.empty(len(rows), int)
    labels[order] = order[starts].argsort().argsort()[np.cumsum(starts) - 1]
    return labels


def group_means(group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column) for column in rows.T]) / np.bincount(group)[:, None]
