"""PLY files, as text or binary."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from satpose_ros.simulation.meshes.polygons import coloured, corner_rows, read_texture, triangulate

_TYPES = dict(
    zip(["char", "uchar", "short", "ushort", "int", "uint", "float", "double"], "bBhHiIfd", strict=True)
)
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_COLOURS = ("red green blue", "diffuse_red diffuse_green diffuse_blue")
_UVS = ("s t", "u v", "texture_u texture_v")
_CUT = "it holds less than its header declares: it is cut off"


@dataclass
class _Element:
    """`types` has each property's struct format, after that of its length if it is a list."""

    rows: int
    types: dict[str, list[str]] = field(default_factory=dict)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    lengths: dict[str, np.ndarray] = field(default_factory=dict)

    def columns(self, *choices: str) -> np.ndarray | None:
        """The first of these sets of properties that the element has."""
        for names in map(str.split, choices):
            if all(name in self.values for name in names):
                return np.column_stack([self.values[name] for name in names])
        return None

    def read(self, body: bytes, offset: int) -> int:
        """Fill `values`, with a list's rows end to end, and `lengths`. Gives the offset past the last row."""
        starts = self._row_starts(body, offset)
        if starts[-1] > len(body):
            raise ValueError(_CUT)
        at = starts[:-1]
        for name, (*length_type, item_type) in self.types.items():
            lengths, size = np.ones(self.rows, int), struct.calcsize(item_type)
            if length_type:
                lengths = _gather(body, at, length_type[0]).astype(int)
                at = at + struct.calcsize(length_type[0])
            firsts = np.cumsum(lengths) - lengths
            items = np.repeat(at - size * firsts, lengths) + size * np.arange(lengths.sum())
            self.values[name], self.lengths[name] = _gather(body, items, item_type), lengths
            at = at + size * lengths
        return int(starts[-1])

    def _row_starts(self, body: bytes, offset: int) -> np.ndarray:
        lists, fixed_bytes = [], 0
        for *length_type, item_type in self.types.values():
            if length_type:
                lists.append((fixed_bytes, struct.Struct(length_type[0]), struct.calcsize(item_type)))
            fixed_bytes = 0 if length_type else fixed_bytes + struct.calcsize(item_type)
        if not 0 <= self.rows <= len(body):
            raise ValueError(_CUT)
        if not lists:
            return offset + fixed_bytes * np.arange(self.rows + 1)
        starts = [offset]
        for _ in range(self.rows):
            for skip, length, size in lists:
                if offset + skip + length.size > len(body):
                    raise ValueError(_CUT)
                offset += skip + length.size + size * abs(int(length.unpack_from(body, offset + skip)[0]))
            starts.append(offset := offset + fixed_bytes)
        return np.array(starts)


def read_ply(path: Path, data: bytes) -> list[trimesh.Trimesh]:
    if not (end := re.search(rb"end_header[ \t]*(\r\n|\r|\n)", data)):
        raise ValueError("not a PLY file, or one cut off in its header")
    header, body = data[: end.start()].decode("utf-8-sig", "surrogateescape"), data[end.end() :]
    elements, is_text = _parse_header(header)
    if not {"vertex", "face"} <= elements.keys():
        return []
    if is_text:
        body = np.array(body.decode().split(), float).tobytes()
    offset = 0
    for element in elements.values():
        offset = element.read(body, offset)
    if body[offset:].strip():
        raise ValueError("it holds more than its header declares")
    names = re.findall(r"(?i)comment\s+TextureFile\s+([^\r\n]*\S)", header)
    materials = [PBRMaterial(baseColorTexture=read_texture(path, name)) for name in names]
    return _shapes(elements["vertex"], elements["face"], materials)


def _parse_header(header: str) -> tuple[dict[str, _Element], bool]:
    """The elements, and whether the body is text. Text is read as if every property were a double."""
    elements, element, encoding = {}, _Element(0), ""
    for number, line in enumerate(header.splitlines(), 1):
        try:
            match line.split():
                case ["format", encoding, *_]:
                    pass
                case ["element", name, rows]:
                    element = elements[name] = _Element(int(rows))
                case ["property", *types, name]:
                    codes = ["d" if encoding == "ascii" else _TYPES[one] for one in types if one != "list"]
                    element.types[name] = [_BYTE_ORDERS[encoding] + code for code in codes]
        except (KeyError, ValueError) as error:
            raise ValueError(f"line {number} is not a PLY header's: {line[:60]!r}") from error
    return elements, encoding == "ascii"


def _gather(body: bytes, offsets: np.ndarray, kind: str) -> np.ndarray:
    at_each_byte = np.ndarray(max(len(body) - struct.calcsize(kind) + 1, 0), kind, body, strides=(1,))
    return at_each_byte[offsets].astype(float)


def _shapes(vertex: _Element, face: _Element, materials: list[PBRMaterial]) -> list[trimesh.Trimesh]:
    name = "vertex_indices" if "vertex_indices" in face.values else "vertex_index"
    if (vertices := vertex.columns("x y z")) is None or name not in face.values:
        raise ValueError("its header declares no x, y and z, or no vertex_indices")
    indices, counts = face.values[name].astype(int), face.lengths[name]
    corners = corner_rows(vertices, indices)
    triangles, visual, uv = triangulate(corners, counts), None, None
    if len(face.values.get("texcoord", ())) == 2 * len(indices):
        uv = face.values["texcoord"].reshape(-1, 2)
    elif (vertex_uv := vertex.columns(*_UVS)) is not None:
        uv = vertex_uv[indices]
    if uv is not None and any(material.baseColorTexture for material in materials):
        numbers = np.repeat(face.values.get("texnumber", np.zeros(face.rows)), counts)[triangles[:, 0]]
        numbers = numbers.clip(0, len(materials) - 1)
        visuals = [trimesh.visual.TextureVisuals(uv, material) for material in materials]
        return [
            trimesh.Trimesh(corners, triangles[numbers == number], visual=one, process=False)
            for number, one in enumerate(visuals)
        ]
    if (colours := face.columns(*_COLOURS)) is not None:
        visual = coloured(np.repeat(colours, counts, axis=0), triangles)
    elif (colours := vertex.columns(*_COLOURS)) is not None:
        visual = coloured(colours[indices], triangles)
    return [trimesh.Trimesh(corners, triangles, visual=visual, process=False)]
