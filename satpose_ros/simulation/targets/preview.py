"""A sheet that shows how a mesh was read."""

import cv2
import numpy as np

from satpose_ros.geometry.boxes import box_around
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import unit
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.views import place
from satpose_ros.simulation.targets.joint_preview import draw_links, link_lines
from satpose_ros.simulation.targets.loading import size_text

_TILE_PX, _LINE_PX = 400, 26
_WHITE = (255, 255, 255)
_AXES = {"x": (255, 70, 70), "y": (70, 230, 70), "z": (90, 140, 255)}
_EYES = {
    "+x": (1, 0, 0),
    "+y": (0, 1, 0),
    "+z": (0, -0.001, 1),
    "+x +y +z": (1, 1, 0.8),
    "-x": (-1, 0, 0),
    "-y": (0, -1, 0),
    "-z": (0, 0.001, -1),
    "-x -y -z": (-1, -1, -0.8),
}


def preview_sheet(mesh: Mesh, name: str) -> np.ndarray:
    """Eight views in RGB, with the body's axes from its origin, and the box that the detector will learn."""
    renderer = Renderer(mesh)
    tiles = [_tile(renderer, label, unit(np.array(eye, float))) for label, eye in _EYES.items()]
    lines = link_lines(mesh)
    if mesh.joints:
        lines.append(("Arrows: the joints' axes. Thin outlines: their limits. Dots: the upper ones.", _WHITE))
    heading = np.full((44 + _LINE_PX * len(lines), 4 * _TILE_PX, 3), 20, np.uint8)
    for number, (text, colour) in enumerate(lines, 1):
        _write(heading, text, (10, 29 + _LINE_PX * number), colour)
    size = size_text(np.ptp(mesh.vertices, axis=0)).replace("×", "x")
    _write(heading, f"{name}: {size}, {len(mesh.faces):,} faces. Yellow: the detector's box.", (10, 29))
    return np.vstack([heading, np.hstack(tiles[:4]), np.hstack(tiles[4:])])


def _tile(renderer: Renderer, label: str, eye: np.ndarray) -> np.ndarray:
    mesh, right = renderer.mesh, unit(np.cross(-eye, [0, 0, 1.0]))
    pose = place(
        np.array([right, np.cross(-eye, right), -eye]), mesh.centre, np.array([0, 0, 20 * mesh.radius_m])
    )
    camera = Camera.pinhole(_TILE_PX, _TILE_PX, 9 * _TILE_PX)
    render = renderer.render(camera, pose, nominal_appearance(mesh, unit(np.array([-0.4, -0.5, -1]))))
    grey = (render.light @ [0.9, 0.5, 0.2]).clip(0, 1)[..., None] ** 0.45
    tile = (255 * grey + (1 - render.coverage[..., None]) * [16, 24, 48]).clip(0, 255).astype(np.uint8)
    if mesh.link is not None:
        draw_links(tile, mesh, renderer.face_map(camera, pose)[1], camera, pose)
    box = box_around(camera.project(pose.apply(mesh.main_body))).astype(int).tolist()
    cv2.rectangle(tile, box[:2], box[2:], (255, 200, 40))

    # The origin may lie far outside the spacecraft. The axes are then drawn from its middle.
    far = bool(np.linalg.norm(mesh.centre) > 1.05 * mesh.radius_m)
    ends = np.vstack([np.zeros(3), 0.6 * mesh.radius_m * np.eye(3)]) + far * mesh.centre
    origin, *tips = camera.project(pose.apply(ends)).astype(int).tolist()
    for tip, (axis, colour) in zip(tips, _AXES.items(), strict=True):
        cv2.arrowedLine(tile, origin, tip, colour, 2, cv2.LINE_AA, tipLength=0.08)
        _write(tile, axis, (tip[0] + 4, tip[1] - 4), colour)
    _write(tile, f"from {label}" + far * " (origin not in view)", (10, 24))
    return tile


def _write(image: np.ndarray, text: str, at: tuple[int, int], colour: tuple[int, ...] = _WHITE) -> None:
    cv2.putText(image, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
