"""Tango with two hinged panels. Its shipped networks still know the body, so nothing has to be trained."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from satpose_ros import Camera, Pose
from satpose_ros.geometry.joints import Joint
from satpose_ros.runtime.bundle import ARRAYS, MESH, Bundle, write_manifest
from satpose_ros.simulation.meshes.files import write_mesh
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import box
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.scenarios.scenes import Scene, draw
from satpose_ros.simulation.targets.edge_extraction import extract_edges
from satpose_ros.simulation.targets.visibility import analyse_visibility

CAMERA = Camera.pinhole(640, 480, 1200)
# Tango's half turn about z, as `checks.with_half_turn` gives it, swaps them.
HINGE_M = (0, 0.01, 0.15)
JOINTS = [Joint(name, (1, 0, 0), HINGE_M, (-np.pi / 2, np.pi / 2)) for name in ("right", "left")]
OBLIQUE = Pose(Rotation.from_euler("zx", [35, 130], degrees=True).as_matrix(), np.array([0, 0, 7.0]))


@cache
def winged_mesh():
    body = tango()
    panels = trimesh.util.concatenate(
        [box((0.75 * s, 1.55 * s), (-0.24, 0.26), (0.147, 0.153)) for s in (1, -1)]
    )
    link = np.repeat([0, 1, 2], [len(body.faces), 12, 12])
    mesh = Mesh(
        np.vstack([body.vertices, panels.vertices]),
        np.vstack([body.faces, panels.faces + len(body.vertices)]),
        np.append(body.material, [len(body.albedo)] * 24),
        np.append(body.albedo, 0.4),
    )
    return replace(mesh, known_main_body=body.main_body).with_links(link, JOINTS)


def write_winged_bundle(folder):
    plain, mesh = Bundle.load("tango"), winged_mesh()
    shutil.copytree(plain.folder, folder)
    arrays = dict(np.load(folder / ARRAYS))
    right = extract_edges(analyse_visibility(mesh.rigid_part(1)), lambda: False)
    arrays |= right.to_arrays(1) | replace(right, points=right.points - (2.3, 0, 0)).to_arrays(2)
    np.savez(folder / ARRAYS, **arrays)
    write_mesh(folder / MESH, mesh)
    write_manifest(folder, plain.manifest.model_copy(update={"joints": JOINTS}))
    return folder


def picture(pose, *angles_deg, seed=0, camera=CAMERA):
    """A panel without an angle is missing. The angles are applied here by other means than the product's."""
    mesh = winged_mesh()
    renderer, vertices = Renderer(mesh, shadow_px=256), mesh.vertices.copy()
    for link, angle_deg in enumerate(angles_deg, 1):
        own = mesh.vertex_link == link
        turn = Rotation.from_euler("x", angle_deg or 0, degrees=True)
        vertices[own] = HINGE_M + turn.apply(vertices[own] - HINGE_M) * (angle_deg is not None)
    renderer.reshape(vertices)
    look = nominal_appearance(mesh, np.array([0.3, -0.3, -0.906]))
    scene = Scene(pose, look, np.zeros((camera.height, camera.width), np.float32), fill=0.15)
    return draw(renderer, camera, scene, np.random.default_rng(seed), samples=2)
