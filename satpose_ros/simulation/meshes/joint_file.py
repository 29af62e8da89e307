"""The YAML file that says which parts of a mesh move, and which to ignore."""

import math
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from satpose_ros.errors import first_fault, reading
from satpose_ros.formats.documents import read_yaml
from satpose_ros.geometry.joints import FULL_TURN_RAD, MAX_JOINTS, Joint
from satpose_ros.geometry.pose import NAMED_AXES
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh

_MAX_BYTES, _MAX_IGNORED, _MAX_NAMES = 2**20, 64, 256
# A box holds what lies this share of the mesh's size outside it, since its corners are typed rounded.
_BOX_MARGIN = 1e-4
_NAMES_LISTED = 30


def _listed(value: Any) -> Any:
    """One entry needs no list round it, and a key with nothing after it is an empty list."""
    return value if isinstance(value, list) else [value] if value else []


def _numbers(value: Any) -> Any:
    """Brackets may be left out. A word processor's minus sign is one too."""
    words = value.replace(",", " ").split() if isinstance(value, str) else value
    return [str(word).replace("−", "-") for word in words] if isinstance(words, list) else words


def _axis(value: Any) -> Any:
    named = isinstance(value, str) and value.lower() in NAMED_AXES
    return NAMED_AXES[value.lower()].tolist() if named else _numbers(value)


_Point = Annotated[tuple[float, float, float], BeforeValidator(_numbers)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class _Box(_Entry):
    min: _Point
    max: _Point


class _Selection(_Entry):
    parts: Annotated[list[str], BeforeValidator(_listed), Field(max_length=_MAX_NAMES)] = []
    box: _Box | None = None


class _Joint(_Selection):
    name: str = Field(min_length=1, max_length=64)
    axis: Annotated[tuple[float, float, float], BeforeValidator(_axis)]
    point: _Point
    limits_deg: Annotated[tuple[float, float], BeforeValidator(_numbers)] | None = None


class _File(_Entry):
    joints: Annotated[list[_Joint], BeforeValidator(_listed), Field(max_length=MAX_JOINTS)] = []
    ignore: Annotated[list[_Selection], BeforeValidator(_listed), Field(max_length=_MAX_IGNORED)] = []


def with_joint_file(mesh: Mesh, path: Path) -> Mesh:
    """`mesh` is in metres and in the body frame, as the file's numbers are."""
    with reading(path):
        file = _parse(path)
        entries: list[tuple[str, _Selection]] = [(f"joint {one.name}", one) for one in file.joints]
        entries += [(f"ignore {number}", one) for number, one in enumerate(file.ignore, 1)]
        link, joints = np.full(len(mesh.faces), FIXED), []
        for number, (title, entry) in enumerate(entries, 1):
            try:
                faces = _selected(mesh, entry)
                taken = link[faces].max()
                if isinstance(entry, _Joint):
                    if taken != FIXED:
                        raise ValueError(
                            f"it shares faces with {entries[taken - 1][0]}. Joints cannot be chained"
                        )
                    joints.append(_joint(entry, mesh, faces))
            except ValueError as error:
                raise ValueError(f"{title}: {error}") from error
            link[faces] = number
        for number, title in enumerate(["fixed part", *(title for title, _ in entries[: len(joints)])]):
            if number not in link:
                raise ValueError(f"nothing is left of the {title}")
        return mesh.with_links(link, joints)


def names_text(mesh: Mesh) -> str:
    names = mesh.part_names
    more = f", and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
    return ", ".join(names[:_NAMES_LISTED]) + more


def _parse(path: Path) -> _File:
    content = read_yaml(path, _MAX_BYTES)
    try:
        file = _File.model_validate(content if isinstance(content, dict) else {})
    except ValidationError as error:
        raise ValueError(first_fault(error)) from error
    if not (file.joints or file.ignore):
        raise ValueError("it must have a list of `joints`, or of parts to `ignore`")
    names = [one.name for one in file.joints]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two joints are named {twice[0]}")
    return file


def _selected(mesh: Mesh, entry: _Selection) -> np.ndarray:
    """A mask of the faces that have one of the names, and lie wholly in the box."""
    if not (entry.parts or entry.box):
        raise ValueError("select it by `parts`, by a `box`, or by both")
    faces = np.ones(len(mesh.faces), bool)
    if entry.parts:
        wanted = {name for pattern in entry.parts for name in _matches(mesh, pattern)}
        faces &= np.array([not wanted.isdisjoint(names) for names in mesh.group_names])[mesh.group]
    if entry.box:
        low, high = np.sort([entry.box.min, entry.box.max], axis=0)
        margin_m, points = _BOX_MARGIN * np.ptp(mesh.vertices, axis=0).max(), mesh.vertices[mesh.faces[faces]]
        faces &= ((mesh.vertices > low - margin_m) & (mesh.vertices < high + margin_m))[mesh.faces].all(
            axis=(1, 2)
        )
        if not faces.any():
            ends = (end.round(3).tolist() for end in (points.min(axis=(0, 1)), points.max(axis=(0, 1))))
            raise ValueError(
                "no face lies wholly in its box. In the body frame, in metres, the faces span "
                + " to ".join(map(str, ends))
            )
    return faces


def _matches(mesh: Mesh, pattern: str) -> list[str]:
    names = mesh.part_names
    if found := [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]:
        return found
    if not names:
        raise ValueError("the mesh names no parts, so select it by a `box`")
    lowered = {name.lower(): name for name in names}
    close = get_close_matches(pattern.lower(), lowered, 1)
    hint = f" Is it {lowered[close[0]]}?" if close else ""
    raise ValueError(f"the mesh has no part {pattern}.{hint} It has {names_text(mesh)}")


def _joint(entry: _Joint, mesh: Mesh, faces: np.ndarray) -> Joint:
    low, high = entry.limits_deg or map(math.degrees, FULL_TURN_RAD)
    if any(0 < abs(end) < 7 and abs(math.remainder(end, math.pi / 2)) < 0.005 for end in (low, high)):
        raise ValueError(f"limits_deg are in degrees, and [{low:g}, {high:g}] looks like radians")
    joint = Joint(entry.name, entry.axis, entry.point, (math.radians(low), math.radians(high)))
    gap_m = joint.radii_m(mesh.vertices[np.unique(mesh.faces[faces])]).min()
    if gap_m > np.ptp(mesh.vertices, axis=0).max():
        raise ValueError(
            f"its axis passes {gap_m:.4g} m from the part. `point` is in metres, in the body frame"
        )
    return joint
