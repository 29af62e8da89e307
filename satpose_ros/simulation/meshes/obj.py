"""Wavefront OBJ files, with their MTL libraries."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from satpose_ros.simulation.meshes.polygons import (
    coloured,
    corner_rows,
    read_companion,
    read_texture,
    triangulate,
)

# Such as the `-s 1 1 1` before a texture's file name.
_MAP_OPTIONS = re.compile(r"^(-\w+(\s+(on|off|[-+.\d]+))+\s+)*")
_NO_COLOUR = [np.nan] * 3


@dataclass
class _Faces:
    """Those of one material. Indices count from 1, and a corner with no texture coordinate has 0."""

    counts: list[int] = field(default_factory=list)
    vertices: list[int] = field(default_factory=list)
    uvs: list[int] = field(default_factory=list)
    names: list[tuple[str, ...]] = field(default_factory=list)

    def add(self, corners: list[str], vertices_so_far: int, uvs_so_far: int, names: tuple[str, ...]) -> None:
        self.counts.append(len(corners))
        self.names.append(names)
        for corner in corners:
            first, _, rest = corner.partition("/")
            vertex, uv = int(first), int(rest.partition("/")[0] or 0)
            # A negative index counts back from the line that it is on.
            self.vertices.append(vertex if vertex >= 0 else vertices_so_far + 1 + vertex)
            self.uvs.append(uv if uv >= 0 else uvs_so_far + 1 + uv)


def read_obj(path: Path, data: bytes) -> list[trimesh.Trimesh]:
    """A shape for each material. Its metadata has each face's `group`, and the `group_names`."""
    named: dict[str, list[str]] = {}
    names: tuple[str, ...] = ()
    vertices: list[list[float]] = []
    uvs, libraries, material, groups = [[0.0, 0.0]], [], "", defaultdict[str, _Faces](_Faces)
    for number, keyword, rest in _statements(data):
        words = rest.partition("#")[0].split()
        try:
            if keyword == "v":
                x, y, z, *more = map(float, words)
                vertices.append([x, y, z, *(more[:3] if len(more) >= 3 else _NO_COLOUR)])
            elif keyword == "vt":
                uvs.append([*map(float, words), 0.0, 0.0][:2])
            elif keyword == "f":
                groups[material].add(words, len(vertices), len(uvs) - 1, names)
        except ValueError as error:
            raise ValueError(_bad_line(number, keyword, rest)) from error
        if keyword in ("o", "g", "usemtl"):
            # A group's line may list several, or be one name with spaces in it.
            named[keyword] = [rest, *words] if keyword == "g" else [rest]
            if keyword == "o":
                named.pop("g", None)
            names = tuple(name for some in named.values() for name in some if name)
        if keyword == "usemtl":
            material = rest
        elif keyword == "mtllib":
            libraries += re.split(r"(?i)(?<=\.mtl)\s+", rest)
        elif keyword == "surf":
            raise ValueError(f"line {number} is a free-form surface. Export polygons, or a STEP file")
    materials: dict[str, PBRMaterial] = {}
    for library in dict.fromkeys(libraries):
        materials |= _read_mtl(path, library, groups)
    tables = np.array(vertices).reshape(-1, 6), np.array(uvs)
    return [_shape(faces, *tables, materials.get(name)) for name, faces in groups.items()]


def _statements(data: bytes) -> Iterator[tuple[int, str, str]]:
    """Each one's line number, its keyword and the rest. A backslash continues a line, unless a comment."""
    begun = ""
    for number, line in enumerate(data.decode("utf-8-sig", "surrogateescape").splitlines(), 1):
        line, begun = begun + line.strip(), ""
        if line.endswith("\\") and "#" not in line:
            begun = line[:-1] + " "
        elif words := line.split(maxsplit=1):
            yield number, words[0], words[1] if len(words) > 1 else ""


def _bad_line(number: int, keyword: str, rest: str) -> str:
    cure = ". Export it with a decimal point" if "," in rest else ""
    return f"line {number} does not hold the numbers that it should: {f'{keyword} {rest}'[:60]!r}{cure}"


def _shape(
    faces: _Faces, vertices: np.ndarray, uvs: np.ndarray, material: PBRMaterial | None
) -> trimesh.Trimesh:
    corners, colours = np.hsplit(corner_rows(vertices, np.array(faces.vertices, int) - 1), 2)
    triangles, visual = triangulate(corners, np.array(faces.counts)), None
    if material is not None and material.baseColorTexture is not None and any(faces.uvs):
        visual = trimesh.visual.TextureVisuals(corner_rows(uvs, np.array(faces.uvs)), material)
    elif len(triangles) and np.isfinite(colours).all():
        visual = coloured(colours, triangles)
    elif material is not None:
        visual = trimesh.visual.TextureVisuals(material=material)
    numbers = {names: number for number, names in enumerate(dict.fromkeys(faces.names))}
    group = np.repeat([numbers[names] for names in faces.names], faces.counts)[triangles[:, 0]]
    metadata = {"group": group, "group_names": list(numbers)}
    return trimesh.Trimesh(corners, triangles, visual=visual, metadata=metadata, process=False)


def _read_mtl(path: Path, library: str, used: Container[str]) -> dict[str, PBRMaterial]:
    materials, material, texture = {}, PBRMaterial(), cache(partial(read_texture, path))
    for number, keyword, rest in _statements(read_companion(path, library) or b""):
        if keyword.lower() == "newmtl":
            material = materials[rest] = PBRMaterial(name=rest)
        elif material.name not in used:
            continue
        elif keyword.lower() == "map_kd":
            material.baseColorTexture = texture(_MAP_OPTIONS.sub("", rest))
        elif keyword.lower() == "kd":
            try:
                rgb = np.broadcast_to(np.array(rest.partition("#")[0].split()[:3], float), 3)
            except ValueError as error:
                raise ValueError(f"in {library}, {_bad_line(number, keyword, rest)}") from error
            material.baseColorFactor = np.append(rgb.clip(0, 1), 1.0)
    return materials
