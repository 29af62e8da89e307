"""From what the user names to a mesh in metres, in the body frame."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from satpose_ros.errors import SatposeError, reading
from satpose_ros.formats.units import UNITS_M
from satpose_ros.geometry.pose import NAMED_AXES
from satpose_ros.runtime.bundle import MESH
from satpose_ros.simulation.meshes.articulation import with_links_of
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.meshes.joint_file import with_joint_file
from satpose_ros.simulation.meshes.look_alikes import LOOK_ALIKES
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.paint import with_likely_materials
from satpose_ros.simulation.meshes.procedural import procedural_spacecraft
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.meshes.two_wing import two_wing
from satpose_ros.simulation.targets.visibility import Visibility, analyse_visibility

BUILT_IN: dict[str, Callable[[], Mesh]] = {"tango": tango, "two-wing": two_wing} | {
    name: one[0] for name, one in LOOK_ALIKES.items()
}
# A file of joints, or another mesh of the spacecraft whose joints are kept.
JointSource = Path | Mesh | None


@dataclass(frozen=True)
class Placing:
    """How a mesh file is to be read. `size_m` is the longest side of its box in the body frame."""

    units: str | None = None
    size_m: float | None = None
    body_from_mesh: str | None = None


def load_target(target: str, placing: Placing | None = None, joints: JointSource = None) -> Mesh:
    """A built-in target, the one in a bundle's folder, or a mesh file."""
    loaded = _load(target, placing or Placing(), joints)
    return loaded if isinstance(loaded, Mesh) else loaded.mesh


def load_with_visibility(
    target: str, placing: Placing | None = None, joints: JointSource = None
) -> Visibility:
    """`load_target`'s mesh, analysed only once."""
    loaded = _load(target, placing or Placing(), joints)
    return analyse_visibility(loaded) if isinstance(loaded, Mesh) else loaded


def _load(target: str, placing: Placing, joints: JointSource) -> Mesh | Visibility:
    """A mesh file does not say which part is its main body, so that takes a visibility analysis."""
    path = Path(target).expanduser()
    seed = _procedural_seed(target)
    if target in BUILT_IN or seed is not None or (path / MESH).exists():
        if placing != Placing():
            raise SatposeError(f"{target}: --units, --size and --body-from-mesh are for mesh files only")
        if seed is not None:
            mesh = procedural_spacecraft(seed)
        else:
            mesh = BUILT_IN[target]() if target in BUILT_IN else read_mesh(path / MESH)[0]
        with reading(path):
            jointed = _with_joints(mesh, joints)
            return mesh if seed is None and jointed is mesh else analyse_visibility(jointed).with_main_body()
    if not path.is_file():
        raise SatposeError(
            f"{target}: neither a mesh file, a bundle's folder nor a built-in target"
            f" ({', '.join(BUILT_IN)}, procedural:SEED)"
        )
    mesh, stated_m = read_mesh(path)
    vertices = mesh.vertices @ _rotation(placing.body_from_mesh or "x,y,z").T
    with reading(path):
        vertices *= _unit_m(placing, stated_m, np.ptp(vertices, axis=0))
        logging.getLogger(__name__).info("%s is %s", path.name, size_text(np.ptp(vertices, axis=0)))
        mesh = replace(mesh, vertices=vertices, known_main_body=None, link=None, joints=())
        mesh = mesh if mesh.painted else with_likely_materials(mesh)
        return analyse_visibility(_with_joints(mesh, joints)).with_main_body()


def _with_joints(mesh: Mesh, joints: JointSource) -> Mesh:
    if isinstance(joints, Path):
        return with_joint_file(replace(mesh, known_main_body=None), joints)
    if joints is None or joints.link is None or mesh.link is not None:
        return mesh
    return with_links_of(joints, replace(mesh, known_main_body=None))


def _procedural_seed(target: str) -> int | None:
    match = re.fullmatch(r"procedural:([0-9]{1,18})", target)
    return int(match[1]) if match else None


def target_name(target: str) -> str:
    if (seed := _procedural_seed(target)) is not None:
        return f"procedural_{seed}"
    path = Path(target).expanduser().resolve()
    return path.stem if path.is_file() else path.name


def size_text(extents_m: np.ndarray) -> str:
    return " × ".join(f"{side:.4g}" for side in extents_m) + " m"


def _unit_m(placing: Placing, stated_m: float | None, extents: np.ndarray) -> float:
    if placing.units and placing.size_m is not None:
        raise ValueError("give --units or --size, not both")
    if placing.size_m is not None:
        if not 0 < placing.size_m < np.inf:
            raise ValueError("--size must be a length over zero, in metres")
        return placing.size_m / extents.max()
    if placing.units in UNITS_M:
        return UNITS_M[placing.units]
    if stated_m and not placing.units:
        return stated_m
    fault = f"{placing.units} is not a known unit" if placing.units else "this format states no unit"
    choices = "; ".join(f"--units {name} gives {size_text(extents * m)}" for name, m in UNITS_M.items())
    raise ValueError(f"{fault}. {choices}. Or give its longest side in metres with --size")


def _rotation(text: str) -> np.ndarray:
    words = text.lower().replace("y-up", "x,-z,y").replace(",", " ").split()
    if len(words) == 3 and all(word in NAMED_AXES for word in words):
        matrix = np.array([NAMED_AXES[word] for word in words])
        if np.linalg.det(matrix) < 0.5:
            raise SatposeError(
                f"--body-from-mesh {text}: that would mirror or flatten the spacecraft, not turn it"
            )
        return matrix
    try:
        xyzw = np.array(words, float)
    except ValueError:
        xyzw = np.zeros(0)
    if len(xyzw) != 4 or not abs(np.linalg.norm(xyzw) - 1) < 0.02:
        raise SatposeError(
            f"--body-from-mesh {text}: give y-up, the body's axes such as x,-z,y, or a quaternion x,y,z,w"
        )
    return Rotation.from_quat(xyzw).as_matrix()
