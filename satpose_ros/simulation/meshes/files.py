"""Mesh files of any format in, and GLB out."""

import io
import re
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import trimesh
from PIL import Image
from pydantic import TypeAdapter
from trimesh.visual.material import PBRMaterial

from satpose_ros.errors import SatposeError, reading
from satpose_ros.geometry.joints import Joint
from satpose_ros.simulation.meshes.mesh import FIXED, Mesh, row_groups
from satpose_ros.simulation.meshes.obj import read_obj
from satpose_ros.simulation.meshes.ply import read_ply

MAX_FACES, MAX_BYTES = 1_000_000, 200 * 2**20
FORMATS = (".glb", ".gltf", ".obj", ".stl", ".ply", ".dae", ".step", ".stp")
# trimesh and Assimp both cut concave faces wrongly, and each misreads other common forms of these two.
_POLYGON_READERS = {".obj": read_obj, ".ply": read_ply}
_GREY = 0.5
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_GAMMA = 2.2
_TEXTURE_PX, _MAX_TEXTURES = 512, 200
# Vertices nearer than this share of the mesh's size are one.
_WELD = 2e-6


def read_mesh(path: Path) -> tuple[Mesh, float | None]:
    """The mesh in the file's own frame and unit, and that unit in metres if the format states one."""
    with reading(path):
        scene = _parse(path)
        nodes = [
            node
            for node in scene.graph.nodes_geometry
            if isinstance(shape := scene.geometry[scene.graph[node][1]], trimesh.Trimesh) and len(shape.faces)
        ]
        shapes = [(scene.geometry[name], transform) for transform, name in map(scene.graph.get, nodes)]
        _check_count(sum(len(shape.faces) for shape, _ in shapes))
        mesh = _joined(shapes, *_groups(scene, nodes, path))
        if "satpose_joints" in scene.metadata:
            mesh = _with_written_links(mesh, scene.metadata["satpose_joints"])
        main_body = scene.metadata.get("satpose_bulk")
        mesh = replace(
            mesh, known_main_body=None if main_body is None else np.array(main_body, float).reshape(-1, 3)
        )
    # A COLLADA file states its unit; the STEP library converts to metres, as glTF demands.
    stated = path.suffix.lower() not in (".obj", ".stl", ".ply")
    return mesh, trimesh.units.unit_conversion(shapes[0][0].units or "m", "m") if stated else None


def write_mesh(path: Path, mesh: Mesh) -> None:
    scene = trimesh.Scene()
    scene.metadata["satpose_bulk"] = mesh.main_body.tolist()
    links = np.full(len(mesh.faces), FIXED) if mesh.link is None else mesh.link
    if mesh.link is not None:
        scene.metadata["satpose_joints"] = [asdict(joint) for joint in mesh.joints]
    for index, link in np.unique(np.column_stack([mesh.material, links]), axis=0):
        piece = mesh.keeping((mesh.material == index) & (links == link))
        albedo, image, uv = mesh.albedo[index], None, None
        shape = trimesh.Trimesh(piece.vertices, piece.faces, process=False)
        if index in mesh.textures and piece.uv is not None:
            shape.unmerge_vertices()
            gain, uv = mesh.textures[index], piece.uv.reshape(-1, 2)
            image = Image.fromarray(np.rint(255 * (gain[::-1] / gain.max()) ** (1 / _GAMMA)).astype(np.uint8))
            albedo = min(albedo * gain.max(), 1)
        paint = PBRMaterial(
            name=f"material_{index}",
            baseColorFactor=[albedo] * 3 + [1.0],
            baseColorTexture=image,
            metallicFactor=0.0,
            doubleSided=True,
        )
        shape.visual = trimesh.visual.TextureVisuals(uv=uv, material=paint)
        scene.add_geometry(shape, geom_name=paint.name + f"_link_{link}" * (mesh.link is not None))
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene))


def _parse(path: Path) -> trimesh.Scene:
    suffix = path.suffix.lower()
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES // 2**20} MiB")
    if suffix not in FORMATS:
        raise ValueError(f"not a mesh format that can be read ({', '.join(FORMATS)})")
    if not (data := path.read_bytes()).strip():
        raise ValueError("the file is empty")
    if declared := _declared_faces(suffix, data):
        _check_count(declared)
    try:
        if suffix in _POLYGON_READERS:
            return trimesh.Scene(_POLYGON_READERS[suffix](path, data))
        resolver = trimesh.resolvers.FilePathResolver(str(path))
        scene = trimesh.load_scene(io.BytesIO(data), file_type=suffix[1:], resolver=resolver, process=False)
        if suffix == ".stl" and sum(len(shape.faces) for shape in scene.geometry.values()) < declared:
            raise ValueError("it is cut off, or a solid has no `endsolid`")
        return scene
    except ModuleNotFoundError:
        raise
    except Exception as error:  # Each parser fails in ways of its own.
        raise SatposeError(f"{path}: not a readable {suffix[1:].upper()} file ({error})") from error


def _declared_faces(suffix: str, data: bytes) -> int:
    """A quick count of the polygons in a format that is slow to parse, or else 0."""
    if suffix == ".ply":
        return int(found[1]) if (found := re.search(rb"element\s+face\s+(\d+)", data[: 2**16])) else 0
    marker = {".obj": b"\nf ", ".stl": b"endfacet"}.get(suffix)
    return data.lower().count(marker) if marker else 0


def _check_count(faces: int) -> None:
    if not faces:
        raise ValueError("it holds no triangles: it is cut off, or is not a surface")
    if faces > MAX_FACES:
        raise ValueError(f"it has {faces:,} faces, over the limit of {MAX_FACES:,}. Export a coarser mesh")


def _groups(scene: trimesh.Scene, nodes: list[str], path: Path) -> tuple[np.ndarray, list[list[str]]]:
    """A `Mesh`'s `group` and `group_names`: of each face's node, its ancestors, its shape and material."""
    groups, group_names, parents = [], list[list[str]](), scene.graph.transforms.parents
    for node in nodes:
        shape = scene.geometry[name := scene.graph[node][1]]
        lineage = [node]
        while lineage[-1] in parents and parents[lineage[-1]] not in lineage:
            lineage.append(parents[lineage[-1]])
        names = [*lineage[:-1], name, _material_name(shape)] * (path.suffix.lower() != ".ply")
        own = shape.metadata if path.suffix.lower() == ".obj" else {}
        groups.append(len(group_names) + own.get("group", np.zeros(len(shape.faces), int)))
        group_names += own.get("group_names", [[str(one) for one in names if one]])
    return np.concatenate(groups), group_names


def _with_written_links(mesh: Mesh, joints: object) -> Mesh:
    found = [re.search(r"_link_(\d+)", " ".join(names)) for names in mesh.group_names]
    link = np.array([int(one[1]) if one else FIXED for one in found])[mesh.group]
    return mesh.with_links(link, TypeAdapter(list[Joint]).validate_python(joints))


def _joined(
    shapes: list[tuple[trimesh.Trimesh, np.ndarray]], group: np.ndarray, group_names: list[list[str]]
) -> Mesh:
    corners, uvs, own_materials = [], [], dict[str, int]()
    paints: list[np.ndarray] = []
    textures: dict[int, np.ndarray] = {}
    for shape, transform in shapes:
        if shape.faces.min() < 0 or shape.faces.max() >= len(shape.vertices):
            raise ValueError("a face names a vertex that the file does not have")
        albedo, image = _paint(shape)
        if image is not None and id(image) not in textures and len(textures) < _MAX_TEXTURES:
            textures[id(image)] = _radiance(image)
        # Each face's albedo, its texture, and a number that keeps named materials of one colour apart.
        paint = np.zeros((len(shape.faces), 3))
        paint[:, 0] = albedo
        if (name := _material_name(shape)).startswith("material_"):
            paint[:, 2] = own_materials.setdefault(name, len(own_materials))
        uv = np.zeros((len(shape.faces), 3, 2))
        if id(image) in textures:
            paint[:, 1], uv = list(textures).index(id(image)) + 1, shape.visual.uv[shape.faces]
        corners.append(trimesh.transform_points(shape.vertices, transform)[shape.faces])
        paints.append(paint)
        uvs.append(uv)
    vertices, paint = np.concatenate(corners).reshape(-1, 3), np.concatenate(paints)
    if not np.isfinite(vertices).all():
        raise ValueError("a vertex is not a finite number")

    material = row_groups(paint)
    albedo, layer, _ = paint[np.unique(material, return_index=True)[1]].T
    images = list(textures.values())
    gains = {}
    for index in np.flatnonzero(layer).tolist():
        texture = images[int(layer[index]) - 1]
        albedo[index], gains[index] = albedo[index] * texture.mean(), texture / texture.mean()
    if not gains and np.ptp(albedo) == 0:
        albedo[:] = _GREY
    faces, uv = np.arange(len(vertices)).reshape(-1, 3), np.nan_to_num(np.concatenate(uvs))
    mesh = Mesh(
        vertices,
        faces,
        material,
        albedo.clip(0.01, 1),
        gains,
        uv if gains else None,
        None,
        group,
        group_names,
    )
    if not mesh.areas.any():
        raise ValueError("its triangles have no area")
    return mesh.merged(np.rint(vertices / (_WELD * np.ptp(vertices, axis=0).max())))


def _material_name(shape: trimesh.Trimesh) -> str:
    return str(getattr(getattr(shape.visual, "material", None), "name", None) or "")


def _paint(shape: trimesh.Trimesh) -> tuple[np.ndarray | float, Image.Image | None]:
    """The albedo of the shape or of each face, and the texture that multiplies it."""
    if shape.visual.kind in ("face", "vertex"):
        # In steps of about a fifth, so that a scan's colours make few materials.
        albedo = (shape.visual.face_colors[:, :3] / 255) ** _GAMMA @ _LUMINANCE
        return np.exp(np.rint(5 * np.log(albedo.clip(0.01))) / 5), None
    if (material := getattr(shape.visual, "material", None)) is None:
        return _GREY, None
    if isinstance(material, PBRMaterial):
        colour, image = material.baseColorFactor, material.baseColorTexture
    else:
        colour, image = material.diffuse, material.image
    # trimesh makes up a texture of 2×2 where it finds none.
    image = image if shape.visual.uv is not None and image is not None and min(image.size) > 2 else None
    if colour is None:
        return (_GREY if image is None else 1.0), image
    return float(colour[:3] @ _LUMINANCE) / 255, image


def _radiance(image: Image.Image) -> np.ndarray:
    """Linear grey, with the first row at v = 0."""
    small = cv2.resize(np.asarray(image.convert("RGB")), (_TEXTURE_PX,) * 2, interpolation=cv2.INTER_AREA)
    return ((small[::-1] / 255) ** _GAMMA @ _LUMINANCE).clip(0.002).astype(np.float32)
