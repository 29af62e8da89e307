"""Short clips of a tumble, for timing: each from its own part of an orbit, with its own attitude."""

from collections.abc import Iterator

import numpy as np

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.scenarios.flight import Flight
from satpose_ros.simulation.scenarios.orbit import FlyAround

CLIP_FRAMES, RATE_HZ = 30, 30
# For Tango, the orbit lies between 5 and 10 m.
_NEAREST_DIAMETERS, _PERIOD_S, _SPIN_RAD_S = 4.5, 60, np.radians(15)
_APART_S = 7


def tumble_clips(
    mesh: Mesh, camera: Camera, mesh_error_m: float, frames: int, seed: int = 0
) -> Iterator[tuple[float, np.ndarray, Pose]]:
    """Each frame's time, image and truth. Time jumps from one clip to the next."""
    flight, rng = Flight(mesh, camera, mesh_error_m, True, seed), np.random.default_rng(seed)
    for clip, first in enumerate(range(0, frames, CLIP_FRAMES)):
        path = FlyAround(_NEAREST_DIAMETERS * mesh.diameter_m, _PERIOD_S, _SPIN_RAD_S, random_rotation(rng))
        for index in range(min(CLIP_FRAMES, frames - first)):
            time_s = clip * _APART_S + index / RATE_HZ
            yield time_s, *flight.frame(path, time_s)
