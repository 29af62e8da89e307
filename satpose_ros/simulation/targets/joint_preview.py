"""What a file of joints selected, drawn on the preview sheet."""

import cv2
import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh

Colour = tuple[int, int, int]
_JOINT_COLOURS = [
    (255, 90, 220),
    (40, 225, 225),
    (255, 150, 40),
    (170, 240, 60),
    (170, 130, 255),
    (255, 235, 120),
]
_IGNORED_COLOUR = (220, 50, 50)
_ARC_STEP_RAD = np.radians(6)


def link_lines(mesh: Mesh) -> list[tuple[str, Colour]]:
    """A line for each joint, and one for all that is ignored."""
    if mesh.link is None:
        return []
    counts = np.bincount(mesh.link)
    lines = [
        (f"Joint {joint}, {counts[link]:,} faces", _colour(mesh, link))
        for link, joint in enumerate(mesh.joints, 1)
    ]
    ignored = counts[len(mesh.joints) + 1 :].sum()
    return lines + [(f"Ignored: {ignored:,} faces", _IGNORED_COLOUR)] * bool(ignored)


def draw_links(tile: np.ndarray, mesh: Mesh, face: np.ndarray, camera: Camera, pose: Pose) -> None:
    """Tint each part. Add each joint's axis, the arc of its range, and its outline at both limits."""
    assert mesh.link is not None
    shown = np.where(face < 0, FIXED, mesh.link[face])
    for link in np.unique(shown[shown != FIXED]):
        tile[shown == link] = 0.55 * tile[shown == link] + 0.45 * np.array(_colour(mesh, link))

    def pixels(points: np.ndarray) -> np.ndarray:
        return np.rint(camera.project(pose.apply(points))).astype(np.int32)

    for link, joint in enumerate(mesh.joints, 1):
        corners, colour = mesh.rigid_part(link).outline, _colour(mesh, link)
        for angle_rad in () if joint.continuous else joint.limits_rad:
            outline = cv2.convexHull(pixels(joint.at(angle_rad).apply(corners)))
            cv2.polylines(tile, [outline], True, colour, 1, cv2.LINE_AA)
        along_m = (corners - joint.point_m) @ joint.direction
        ends_m = np.array([along_m.min(), along_m.max()]) + 0.06 * mesh.radius_m * np.array([-1, 1])
        tail, tip = pixels(joint.point_m + np.outer(ends_m, joint.direction)).tolist()
        cv2.arrowedLine(tile, tail, tip, colour, 2, cv2.LINE_AA, tipLength=0.06)
        outermost = corners[
            (joint.radii_m(corners) + 0.01 * np.linalg.norm(corners - mesh.centre, axis=1)).argmax()
        ]
        arc = pixels(np.array([joint.at(angle).apply(outermost) for angle in joint.angles(_ARC_STEP_RAD)]))
        cv2.polylines(tile, [arc], joint.continuous, colour, 1, cv2.LINE_AA)
        cv2.circle(tile, arc[-1].tolist(), 4, colour, -1, cv2.LINE_AA)


def _colour(mesh: Mesh, link: int) -> Colour:
    return _JOINT_COLOURS[(link - 1) % len(_JOINT_COLOURS)] if link <= len(mesh.joints) else _IGNORED_COLOUR
