"""OBJ and PLY files, in the forms that exporters write."""

import struct

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from satpose_ros import SatposeError
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.meshes.polygons import triangulate

# A U of area 7 that no fan from its first corner covers, then a triangle of area 1.5 and a square of 3.
VERTICES = [(x, y, 0) for x, y in [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]]
VERTICES += [(0, 0, 1), (3, 0, -1), (0, 0, -1)]
POLYGONS = [list(range(8)), [0, 1, 8], [0, 1, 9, 10]]
AREAS = [7, 1.5, 3]
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"


@pytest.fixture
def read(tmp_path):
    def saved_and_read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_mesh(tmp_path / name)[0]

    return saved_and_read


def ply(encoding, face_properties="", face_extras=((),) * 3, comment=""):
    """Each face's extras are pairs of a struct code and a value."""
    rows = [[("d", x), ("d", y), ("d", z), ("B", 7)] for x, y, z in VERTICES]
    for polygon, extras in zip(POLYGONS, face_extras, strict=True):
        rows.append([("B", len(polygon)), *(("i", index) for index in polygon), *extras])
    header = (
        f"ply\nformat {encoding} 1.0\n{comment}element vertex {len(VERTICES)}\n"
        "property double x\nproperty double y\nproperty float64 z\nproperty uchar quality\n"
        f"element face 3\nproperty list uchar int vertex_indices\n{face_properties}end_header\n"
    )
    if encoding == "ascii":
        return (header + "".join(" ".join(str(value) for _, value in row) + "\n" for row in rows)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + code, value) for row in rows for code, value in row)


def area_by_albedo(mesh):
    return np.bincount(mesh.material, mesh.areas)[np.argsort(mesh.albedo)]


def test_any_simple_polygon_is_covered_once_and_keeps_its_winding():
    rng = np.random.default_rng(0)
    for trial in range(300):
        count = rng.integers(4, 20)
        angles = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
        star = rng.uniform(0.1, 1, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        # A skyline has corners in a straight line.
        tops = [
            (x - side, top) for x in range(count, 0, -1) for top in [rng.integers(1, 4)] for side in (0, 1)
        ]
        skyline = np.array(list(dict.fromkeys([*((x, 0) for x in range(count + 1)), *tops])))
        x, y = np.roll(star if trial % 2 else skyline, trial, axis=0).T * 10 ** rng.uniform(-4, 4)
        rotation = Rotation.random(random_state=trial)
        corners = rotation.apply(np.column_stack([x, y, 0 * x]))
        a, b, c = corners[triangulate(corners, np.array([len(x)])).T]
        areas = np.cross(b - a, c - a) @ rotation.apply([0, 0, 1]) / 2
        shoelace = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
        assert np.array([areas.sum(), np.abs(areas).sum()]) / shoelace == pytest.approx(1)


@pytest.mark.parametrize("corner", ["{}", "{}/-1", "{}//1", "{}/1/-1"])
def test_negative_indices_count_back_from_their_own_line(read, corner):
    parts = [
        "".join("v {} {} {}\n".format(*VERTICES[index]) for index in polygon)
        + "vt 0 0\nvn 0 0 1\nf "
        + " ".join(corner.format(index) for index in range(-len(polygon), 0))
        for polygon in POLYGONS
    ]
    mesh = read("a.obj", "\no part\n".join(parts))
    assert (mesh.areas.sum(), *np.ptp(mesh.vertices, axis=0)) == pytest.approx((sum(AREAS), 3, 3, 2))


@pytest.mark.parametrize(
    "faces",
    [
        "f 1 2 3 4\nl 1 3\np 2\nf 1 2\n",
        "f 1 2 \\\n 3 4",
        "# C:\\cad\\\nf 1 2 3 4 # the lid",
        "f 1 2 3\rf 1 3 4\r",
    ],
)
def test_wires_comments_and_continued_lines_leave_the_surface_alone(read, faces):
    assert read("a.obj", SQUARE + faces).areas.sum() == pytest.approx(1)


def test_a_face_bridged_to_its_hole_keeps_the_hole(read):
    frame = "v -1 -1 0\nv 2 -1 0\nv 2 2 0\nv -1 2 0\nf 5 6 7 8 5 1 4 3 2 1\n"
    assert read("a.obj", SQUARE + frame).areas.sum() == pytest.approx(8)


def test_an_obj_takes_its_paint_from_libraries_as_windows_saves_them(read, tmp_path, caplog):
    Image.fromarray(np.full((4, 4), 186, np.uint8)).save(tmp_path / "solar cells.png")
    library = "newmtl Material #1\r\n\tKd 1 1 1\r\n\tmap_Kd -bm 1 C:\\maps\\solar cells.png\r\n"
    (tmp_path / "my craft.mtl").write_bytes(library.encode("utf-8-sig"))
    (tmp_path / "b.mtl").write_bytes("newmtl Doré\nKd 0.2\nnewmtl unused\nmap_Kd gone.png\n".encode("cp1252"))
    faces = "vt 0.25 0.75\nusemtl Material #1\nf 1/1 2/1 3/1\nusemtl Doré\nf 1 3 4\n"
    mesh = read("a.obj", f"mtllib my craft.mtl b.mtl\n{SQUARE}{faces}".encode("cp1252"))
    assert mesh.albedo[mesh.material] == pytest.approx([0.5, 0.2], abs=0.005)
    assert (list(mesh.textures), mesh.uv[0, 0].tolist(), caplog.text) == ([0], [0.25, 0.75], "")


def test_a_missing_library_is_named(read, caplog):
    assert not read("a.obj", f"mtllib gone.mtl\nusemtl a\n{SQUARE}f 1 2 3\n").painted
    assert "gone.mtl is missing" in caplog.text


@pytest.mark.parametrize("white", [1, 255])
def test_an_objs_vertex_colours_are_its_paint(read, white):
    dark, light = (
        SQUARE.replace(" 0\n", f" {z}{f' {grey * white}' * 3}\n") for z, grey in [(0, 0.5), (1, 1)]
    )
    mesh = read("a.obj", f"{dark}{light}f 1 2 3\nf 5 6 7 8\n")
    assert mesh.albedo[mesh.material] == pytest.approx([0.5**2.2, 1, 1], rel=0.1)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_a_ply_of_mixed_polygons_keeps_their_shapes_and_colours(read, encoding):
    properties = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    mesh = read("a.ply", ply(encoding, properties, [[("B", grey)] * 3 for grey in (60, 120, 240)]))
    assert area_by_albedo(mesh) == pytest.approx(AREAS)


def test_a_scans_texture_coordinates_belong_to_corners_and_not_to_vertices(read, tmp_path):
    for name, grey in (("a.png", 100), ("b.png", 200)):
        Image.fromarray(np.full((4, 4), grey, np.uint8)).save(tmp_path / name)
    extras = [
        [("B", 2 * len(polygon)), *[("f", index / 4)] * 2 * len(polygon), ("i", index % 2)]
        for index, polygon in enumerate(POLYGONS)
    ]
    properties = "property list uchar float texcoord\nproperty int texnumber\n"
    comment = "comment TextureFile a.png\ncomment TextureFile b.png\n"
    mesh = read("a.ply", ply("binary_little_endian", properties, extras, comment))
    assert area_by_albedo(mesh) == pytest.approx([10, 1.5])
    assert np.bincount(np.rint(4 * mesh.uv.mean(axis=(1, 2))).astype(int), mesh.areas) == pytest.approx(AREAS)


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_a_ply_cut_anywhere_is_refused(read, encoding):
    whole = ply(encoding)
    for length in range(3, len(whole) - 2, 3):
        with pytest.raises(SatposeError, match="cut off"):
            read("a.ply", whole[:length])


def test_a_text_stl_cut_in_its_second_solid_is_refused(read):
    solid = trimesh.creation.box().export(file_type="stl_ascii")
    with pytest.raises(SatposeError, match="cut off"):
        read("a.stl", solid + solid[: len(solid) // 2])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", SQUARE.replace("v 1 0", "v 1,5 0") + "f 1 2 3", "line 2 .* decimal point"),
        ("a.obj", "v 0 0\n" + SQUARE + "f 1 2 3", "line 1 "),
        ("a.obj", SQUARE + "f 0 1 2", "names a vertex"),
        ("a.obj", SQUARE + "f -5 -2 -1", "names a vertex"),
        ("a.obj", SQUARE + "f 1 2 3\nsurf 0 1 0 1 1 2 3 4", "line 6 is a free-form surface"),
        ("a.ply", ply("ascii").replace(b"face 3", b"face 2"), "more than its header declares"),
        ("a.ply", ply("ascii").replace(b"face 3", b"face 1000001"), "over the limit"),
        ("a.ply", ply("ascii").replace(b"3 0 1 8", b"3 0 1 -1"), "names a vertex"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_would_be_misread_is_refused(read, name, content, cause):
    with pytest.raises(SatposeError, match=cause):
        read(name, content)
