"""What can be seen of a mesh from outside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.cloud import Cloud, farthest_points
from satpose_ros.geometry.pose import Pose, turn_z_toward
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh, hull
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import framing, place, spread_directions

_VIEWS, _VIEW_PX = 48, 320
_POINTS, _CLOUD_POINTS = 40_000, 512
# The main body ends this many of the body's inner radii from the body's core.
_WING_REACH = 3
_LIGHT_FACES = 20_000


@dataclass(frozen=True, eq=False)
class Visibility:
    """`points` lie on `faces`, as densely as a camera sees them.

    `pixel_counts` (faces, 2) counts the pixels that showed each face's front and its back.
    `views` are cameras with their poses and their depth maps, which are infinite off the target.

    A mesh with links has `parts`: the fixed one, then each joint's, seen alone. Only the fixed one has
    `points` here.
    """

    mesh: Mesh
    points: np.ndarray
    faces: np.ndarray
    pixel_counts: np.ndarray
    views: list[tuple[Camera, Pose, np.ndarray]]
    parts: Sequence["Visibility"] = ()

    @property
    def fixed(self) -> "Visibility":
        return self.parts[FIXED] if self.parts else self

    def cloud(self) -> Cloud:
        """Points spread evenly over what a crop can show."""
        points = self.points[np.linalg.norm(self.points - self.mesh.centre, axis=1) <= self.mesh.reach_m]
        return Cloud(points[farthest_points(points, _CLOUD_POINTS)])

    def holds(self, cloud: Cloud) -> bool:
        """Whether the cloud lies on this mesh."""
        return bool(np.quantile(cKDTree(self.points).query(cloud.points)[0], 0.8) < cloud.spacing_m / 2)

    def with_main_body(self) -> "Visibility":
        """For a mesh whose parts do not tell its main body."""
        parts = [self.fixed.with_main_body(), *self.parts[1:]] if self.parts else []
        main_body = parts[FIXED].mesh.main_body if parts else self.main_body()
        return replace(self, mesh=replace(self.mesh, known_main_body=main_body), parts=parts)

    def main_body(self) -> np.ndarray:
        """The hull of the body and the wings, without booms, and without the ends of very long wings."""
        tree, points = cKDTree(self.points), self.points[:8000]
        spread_m = np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
        # A boom has far less surface near it than a panel has, even at the panel's corner.
        radii_m = spread_m * np.array([0.15, 0.5])
        crowds = cKDTree(points).query_ball_point(np.stack([points] * 2, axis=1), radii_m, return_length=True)
        broad = points[(crowds > np.median(crowds, axis=0) * (0.15, 0.25)).all(axis=1)]
        points = self.points[cKDTree(broad).query(self.points)[0] < 0.1 * spread_m]

        inner = self._inner_points()
        if len(inner):
            depths_m = tree.query(inner)[0]
            distances_m = cKDTree(inner[depths_m > 0.5 * depths_m.max()]).query(points)[0]
            near = distances_m < max(_WING_REACH * depths_m.max(), np.quantile(distances_m, 0.4))
            if np.ptp(points[near], axis=0).max() < 0.6 * np.ptp(points, axis=0).max():
                points = points[near]
        corners = hull(points)
        return corners[farthest_points(corners, min(len(corners), 96))]

    def light_mesh(self) -> Mesh:
        """A mesh that looks the same at a few hundred pixels, and renders faster."""
        mesh = replace(self.mesh, known_main_body=self.mesh.main_body)
        if len(mesh.faces) <= _LIGHT_FACES:
            return mesh
        cell_m = mesh.reach_m / 150
        # A face that no pixel showed is hidden or tiny. The tiny ones still make up curved surfaces.
        hidden = ~self.pixel_counts.any(axis=1) & (mesh.areas > (2 * mesh.radius_m / _VIEW_PX) ** 2)
        seen_parts = np.unique(mesh.part[mesh.faces[self.pixel_counts.any(axis=1), 0]])
        mesh = mesh.keeping(~hidden & np.isin(mesh.part[mesh.faces[:, 0]], seen_parts))
        # The corners of broad faces stay put, or a panel would tilt through its own paint.
        pinned, broad = np.full(len(mesh.vertices), -1), mesh.faces[mesh.areas > 4 * cell_m**2]
        pinned[broad] = broad
        return mesh.merged(np.column_stack([np.rint(mesh.vertices / cell_m), mesh.part, pinned]))

    def _inner_points(self) -> np.ndarray:
        """Points that lie behind the surface from every side."""
        rng = np.random.default_rng(0)
        scales = self.mesh.radius_m * np.exp(rng.uniform(np.log(0.005), np.log(0.5), (len(self.points), 1)))
        points = self.points + scales * rng.normal(size=self.points.shape)
        for camera, pose, depth_m in self.views:
            seen = pose.apply(points)
            x, y = np.clip(np.rint(camera.project(seen)), 0, _VIEW_PX - 1).astype(int).T
            points = points[seen[:, 2] > depth_m[y, x]]
        return points


def analyse_visibility(mesh: Mesh) -> Visibility:
    if mesh.link is None:
        return _analyse_rigid(mesh)
    parts, pixel_counts = [], np.ones((len(mesh.faces), 2), int)
    for link, name in enumerate(["the fixed part", *(f"joint {joint.name}" for joint in mesh.joints)]):
        try:
            parts.append(_analyse_rigid(mesh.rigid_part(link)))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
        pixel_counts[mesh.link == link] = parts[-1].pixel_counts
    faces = np.flatnonzero(mesh.link == FIXED)[parts[FIXED].faces]
    return replace(parts[FIXED], mesh=mesh, faces=faces, pixel_counts=pixel_counts, parts=parts)


def _analyse_rigid(mesh: Mesh) -> Visibility:
    renderer, rng = Renderer(mesh, shadow_px=4), np.random.default_rng(0)
    points, faces, views = [], [], []
    pixel_counts = np.zeros(2 * len(mesh.faces), int)
    for direction in spread_directions(_VIEWS):
        pose = place(turn_z_toward(-direction).T, mesh.centre, np.array([0, 0, 50 * mesh.radius_m]))
        camera = framing(pose.apply(mesh.outline), _VIEW_PX)
        depth_m, face = renderer.face_map(camera, pose)
        rows, columns = np.nonzero(face >= 0)
        shown = face[rows, columns]
        pixel_counts += np.bincount(
            2 * shown + (mesh.normals[shown] @ direction < 0), minlength=len(pixel_counts)
        )
        # Each view has its own magnification, and yet must count by the area that it shows.
        density = (2 * mesh.radius_m * camera.focal_px / (50 * mesh.radius_m) / _VIEW_PX) ** 2
        kept = rng.random(len(rows)) < 0.5 / density
        rays = camera.rays(np.column_stack([columns, rows])[kept].astype(float))
        points.append(pose.inverse().apply(rays / rays[:, 2:] * depth_m[rows[kept], columns[kept], None]))
        faces.append(shown[kept])
        views.append((camera, pose, depth_m))
    if sum(map(len, faces)) < 2 * _CLOUD_POINTS:
        raise ValueError("almost nothing of it shows from outside. Has it a stray part, far from the rest?")
    chosen = rng.permutation(sum(map(len, faces)))[:_POINTS]
    return Visibility(
        mesh,
        np.concatenate(points)[chosen],
        np.concatenate(faces)[chosen],
        pixel_counts.reshape(-1, 2),
        views,
    )
