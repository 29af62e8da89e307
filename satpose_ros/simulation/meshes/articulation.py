"""Putting a mesh's moving parts at their angles."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import cKDTree

from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh

# An ignored part is missing from this share of the renders. In the others it is turned by this much (1σ).
_DROPPED_SHARE, _IGNORED_TURN_RAD = 0.3, np.radians(25)


def random_angles(mesh: Mesh, rng: np.random.Generator) -> dict[str, float]:
    """Each joint on its own, anywhere in its range."""
    return {joint.name: float(rng.uniform(*joint.limits_rad)) for joint in mesh.joints}


def articulated(
    mesh: Mesh, vertices: np.ndarray, angles_rad: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    """The mesh's `vertices`, perturbed or not, with each joint at its angle and each ignored part varied."""
    if mesh.link is None:
        return vertices
    vertices = vertices.copy()
    for link in np.unique(mesh.link[mesh.link != FIXED]):
        own = mesh.vertex_link == link
        if link <= len(mesh.joints):
            joint = mesh.joints[link - 1]
            vertices[own] = joint.at(angles_rad[joint.name]).apply(vertices[own])
        elif rng.random() < _DROPPED_SHARE:
            vertices[own] = mesh.centre
        else:
            root = vertices[own][np.linalg.norm(vertices[own] - mesh.centre, axis=1).argmin()]
            turn = Pose.identity().moved(np.append(np.zeros(3), rng.normal(0, _IGNORED_TURN_RAD, 3)))
            vertices[own] = root + turn.apply(vertices[own] - root)
    return vertices


def fixed_alone(mesh: Mesh, vertices: np.ndarray) -> np.ndarray:
    """The `vertices`, with every part that moves or is ignored shrunk to nothing."""
    return np.where((mesh.vertex_link == FIXED)[:, None], vertices, mesh.centre)


def with_links_of(other: Mesh, mesh: Mesh) -> Mesh:
    """`mesh`, with the moving and the ignored parts of another mesh of the same spacecraft."""
    assert other.link is not None
    theirs, ours = (one.vertices[one.faces].mean(axis=1) for one in (other, mesh))
    link = other.link[cKDTree(theirs).query(ours)[1]]
    if len(np.unique(link)) < len(np.unique(other.link)):
        raise ValueError("it lacks a moving part of the earlier bundle's mesh")
    return mesh.with_links(link, other.joints)
