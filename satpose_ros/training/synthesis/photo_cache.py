"""Labelled photographs, cut out round the target and stored as the renders are."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import view_of_rays
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh
from satpose_ros.simulation.rendering.appearance import log_uniform, nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.training.photos import Labelled, optical_pose, read_photo
from satpose_ros.training.synthesis.shards import write_shard
from satpose_ros.training.synthesis.views import VIEW, Kind, depth_plane, view_record

PHOTO_PX = 224
# The planes are the grey, whether the pixel is in the frame, coverage and depth.
PHOTO = np.dtype([("pixels", "u1", (4, PHOTO_PX, PHOTO_PX)), ("view", VIEW)])
_PER_SHARD = 10


def cache_photos(
    folder: Path,
    mesh: Mesh,
    symmetry: Symmetry,
    photos: Sequence[Labelled],
    seed: int,
    more: Callable[[], bool],
) -> None:
    """Store them in a random order, while `more()`."""
    renderer, rng = Renderer(mesh.rigid_part(FIXED), shadow_px=4), np.random.default_rng(seed)
    look = nominal_appearance(mesh, np.array([0, 0, -1.0]))

    def record(photo: Labelled, image: np.ndarray, kind: Kind, margin: float) -> tuple[object, ...]:
        truth, camera = optical_pose(photo), photo[1]
        virtual = view_of_rays(camera.rays_in_view(truth.apply(mesh.main_body)), margin, PHOTO_PX)
        crop, pose = Frame(image, camera).crop(virtual), virtual.camera_from_view.inverse() @ truth
        render = renderer.render(virtual.camera, pose, look, samples=1)
        view = view_record(mesh, virtual.camera, symmetry.canonical(pose), kind)
        return [
            crop.image,
            255 * crop.in_frame,
            255 * render.coverage,
            depth_plane(view, render.depth_m),
        ], view

    ahead = [one for one in photos if optical_pose(one).apply(mesh.centre)[2] > 0]
    order = rng.permutation(len(ahead))
    for start in range(0, len(order), _PER_SHARD):
        group = [(ahead[index], read_photo(ahead[index])) for index in order[start : start + _PER_SHARD]]
        for kind, margin in ((Kind.TIGHT, 2.0), (Kind.WIDE, log_uniform(rng, 4, 14))):
            write_shard(folder, f"{seed}_{start}", kind, (record(*one, kind, margin) for one in group), PHOTO)
        if not more():
            break
