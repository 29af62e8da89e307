"""Polygons of any shape, as OBJ and PLY files hold them, to painted triangles."""

import io
import logging
from pathlib import Path

import mapbox_earcut
import numpy as np
import trimesh
from PIL import Image


def triangulate(corners: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Triangles (n, 3) that index `corners`, whose rows are the polygons' corners, `counts` to a polygon."""
    starts, pieces = np.cumsum(counts) - counts, [np.zeros((0, 3), int)]
    for count in np.unique(counts[counts >= 3]):
        rings = starts[counts == count, None] + np.arange(count)
        spokes = corners[rings[:, 1:]] - corners[rings[:, :1]]
        crosses = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = crosses.sum(axis=1)
        # A fan covers its polygon exactly when none of its triangles is turned over.
        is_fan = (np.einsum("ntk,nk->nt", crosses, normals) > 0).all(axis=1) | (count == 3)
        fan = [(0, corner, corner + 1) for corner in range(1, count - 1)]
        pieces.append(rings[is_fan][:, fan].reshape(-1, 3))
        for ring, normal in zip(rings[~is_fan], normals[~is_fan], strict=True):
            pieces.append(ring[_clip_ears(corners[ring], normal)])
    triangles = np.concatenate(pieces)
    return triangles[np.argsort(triangles[:, 0], kind="stable")]


def _clip_ears(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    axis = np.abs(normal).argmax()
    # Seen from its front, so that the triangles keep the polygon's winding.
    plane = (axis + np.array([1, 2] if normal[axis] > 0 else [2, 1])) % 3
    flat = np.ascontiguousarray(corners[:, plane])
    return mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)


def corner_rows(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The vertices, colours or texture coordinates that faces name."""
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(table):
        raise ValueError("a face names a vertex that the file does not have")
    return table[indices]


def coloured(colours: np.ndarray, triangles: np.ndarray) -> trimesh.visual.ColorVisuals:
    """From the corners' RGB, which files give from 0 to 1 or from 0 to 255."""
    levels = colours[triangles].mean(axis=1) * (255 if colours.max() <= 1 else 1)
    return trimesh.visual.ColorVisuals(
        face_colors=np.rint(np.nan_to_num(levels)).clip(0, 255).astype(np.uint8)
    )


def read_companion(mesh_path: Path, name: str) -> bytes | None:
    """A file that a mesh names. Exporters often write a path of their own, so its bare name is tried too."""
    try:
        return trimesh.resolvers.FilePathResolver(str(mesh_path)).get(name.strip('"').replace("\\", "/"))
    except (OSError, ValueError):
        logging.getLogger(__name__).warning(
            "%s: %s is missing, so its paint is left out", mesh_path.name, name
        )
        return None


def read_texture(mesh_path: Path, name: str) -> Image.Image | None:
    if (data := read_companion(mesh_path, name)) is None:
        return None
    try:
        return Image.open(io.BytesIO(data)).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        logging.getLogger(__name__).warning("%s: %s is not a readable image", mesh_path.name, name)
        return None
