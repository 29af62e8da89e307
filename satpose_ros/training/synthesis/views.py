"""What a cached render or photograph shows, and from where."""

from enum import IntEnum

import cv2
import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.mesh import Mesh


class Kind(IntEnum):
    """A target with long booms or wings is too small in a whole view for a crop.

    So it has `CORE` views for the pose network and `SPRAWLING` ones for the detector, in place of `WHOLE`.
    A `TIGHT` photograph serves both networks, and a `WIDE` one shows the detector what else the camera sees.
    """

    WHOLE = 0
    CLOSE_UP = 1
    DECOY = 2
    CORE = 3
    SPRAWLING = 4
    TIGHT = 10
    WIDE = 11


VIEW = np.dtype(
    [
        ("kind", "i4"),
        # Which of the run's targets. Only pretraining has more than one.
        ("target", "i4"),
        ("matrix", "f4", (3, 3)),
        ("rotation", "f4", (3, 3)),
        ("position", "f4", 3),
        # The depths of the depth plane's 0 and 255.
        ("depth_range_m", "f4", 2),
        # The rest are for renders: whether the materials are the mesh's own, the direction of the sun,
        # the radiance of each light plane's 255, and pixels round the sunlit part.
        ("nominal", "?"),
        ("sun", "f4", 3),
        ("peak", "f4", 3),
        ("lit_outline", "f4", (8, 2)),
    ],
    align=True,
)
# The last two planes of every record.
COVERAGE, DEPTH = -2, -1


def view_record(mesh: Mesh, camera: Camera, pose: Pose, kind: Kind, **others: object) -> np.ndarray:
    """`pose` is the one that labels are made from."""
    view = np.zeros((), VIEW)
    fields = {"kind": kind, "matrix": camera.matrix, "rotation": pose.rotation, "position": pose.position}
    fields["depth_range_m"] = pose.apply(mesh.centre)[2] + 1.1 * mesh.reach_m * np.array([-1, 1])
    for name, value in (fields | others).items():
        view[name] = value
    return view


def depth_plane(view: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    near_m, far_m = view["depth_range_m"]
    return cv2.convertScaleAbs(np.maximum(depth_m - near_m, 0) * (255 / (far_m - near_m)))


def project(views: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels (n, k, 2) of body points (n, k, 3)."""
    seen = (points @ views["rotation"].swapaxes(1, 2) + views["position"][:, None]) @ views[
        "matrix"
    ].swapaxes(1, 2)
    return seen[..., :2] / np.maximum(seen[..., 2:], 1e-3)
