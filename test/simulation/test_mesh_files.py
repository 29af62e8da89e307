import io
import itertools

import numpy as np
import pytest
import trimesh
from PIL import Image

from satpose_ros import Camera, Pose, SatposeError
from satpose_ros.simulation.meshes import files as mesh_files
from satpose_ros.simulation.meshes.files import read_mesh, write_mesh
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import box, rod
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.targets.loading import Placing, load_target

BOUNDS = np.array([[1.0, -2, 0.5], [2, 0, 3.5]])


def block():
    return trimesh.creation.box(bounds=BOUNDS)


def bounds(mesh):
    return np.array([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(folder / name)


def step_file(shape):
    """A faceted solid in millimetres."""
    lines, numbers = [], itertools.count(1)

    def add(text):
        lines.append(f"#{(number := next(numbers))}={text};")
        return f"#{number}"

    def triple(kind, values):
        return add(f"{kind}('',({','.join(f'{value:.6f}' for value in values)}))")

    points, faces = [triple("CARTESIAN_POINT", 1000 * vertex) for vertex in shape.vertices], []
    for face, normal in zip(shape.faces, shape.face_normals, strict=True):
        loop = add(f"POLY_LOOP('',({','.join(points[index] for index in face)}))")
        frame = add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{triple('DIRECTION', normal)},$)")
        bound, plane = add(f"FACE_OUTER_BOUND('',{loop},.T.)"), add(f"PLANE('',{frame})")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid, unit = (
        add(f"FACETED_BREP('',{shell})"),
        add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))"),
    )
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))REPRESENTATION_CONTEXT('',''))"
    )
    drawn = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    field = add("APPLICATION_CONTEXT('')")
    trade, stage = add(f"PRODUCT_CONTEXT('',{field},'')"), add(f"PRODUCT_DEFINITION_CONTEXT('',{field},'')")
    product = add(f"PRODUCT('block','block','',({trade}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    design = add(f"PRODUCT_DEFINITION('','',{version},{stage})")
    form = add(f"PRODUCT_DEFINITION_SHAPE('','',{design})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({form},{drawn})")
    head = (
        "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    )
    return "\n".join(
        ["ISO-10303-21;", "HEADER;", head, "ENDSEC;", "DATA;", *lines, "ENDSEC;", "END-ISO-10303-21;"]
    )


def collada_in_inches(shape):
    text = shape.apply_scale(1 / 0.0254).export(file_type="dae")
    return text.replace(b"<up_axis>", b'<unit name="inch" meter="0.0254"/><up_axis>')


@pytest.mark.parametrize(
    ("name", "write", "units"),
    [
        ("a.glb", lambda shape: shape.export(file_type="glb"), None),
        ("a.glb", lambda shape: shape.export(file_type="glb", extension_draco=True), None),
        ("a.gltf", lambda shape: shape.export(file_type="gltf", embed_buffers=True)["model.gltf"], None),
        ("a.dae", collada_in_inches, None),
        ("a.step", step_file, None),
        ("A.STL", lambda shape: shape.apply_scale(100).export(file_type="stl"), "cm"),
        ("a.stl", lambda shape: shape.export(file_type="stl_ascii"), "m"),
        ("a.ply", lambda shape: shape.apply_scale(1000).export(file_type="ply"), "mm"),
        ("a.obj", lambda shape: "mtllib gone.mtl\nusemtl gone\n" + shape.export(file_type="obj"), "m"),
    ],
)
def test_every_format_gives_metres_in_the_cad_frame(tmp_path, name, write, units):
    mesh = load_target(saved(tmp_path, name, write(block())), Placing(units))
    assert bounds(mesh) == pytest.approx(BOUNDS, abs=1e-3)
    assert (len(mesh.faces), len(mesh.vertices), mesh.painted) == (12, 8, False)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(" ", "\t").encode(),
        lambda text: text.replace("\n", "\n  ").encode(),
        lambda text: text.partition("\n")[2].encode("utf-8-sig"),
        lambda text: ("# Modèle\n" + text).encode("cp1252"),
    ],
)
def test_an_obj_as_another_editor_saves_it_is_the_same_mesh(tmp_path, resave):
    mesh = load_target(saved(tmp_path, "a.obj", resave(block().export(file_type="obj"))), Placing("m"))
    assert bounds(mesh) == pytest.approx(BOUNDS)
    assert mesh.areas.sum() == pytest.approx(block().area)


def test_a_unit_is_asked_for_and_never_guessed(tmp_path):
    with pytest.raises(SatposeError, match=r"states no unit.*--units cm gives 0.01 × 0.02 × 0.03 m"):
        load_target(saved(tmp_path, "a.stl", block().export(file_type="stl")))


@pytest.mark.parametrize(
    ("placing", "expected"),
    [
        (Placing(units="cm"), BOUNDS / 100),
        (Placing(size_m=6), BOUNDS * 2),
        (Placing(body_from_mesh="y-up"), [[1, -3.5, -2], [2, -0.5, 0]]),
        (Placing(body_from_mesh="0.7071, 0, 0, 0.7071"), [[1, -3.5, -2], [2, -0.5, 0]]),
    ],
)
def test_the_user_overrides_what_a_file_states(tmp_path, placing, expected):
    mesh = load_target(saved(tmp_path, "a.glb", block().export(file_type="glb")), placing)
    assert bounds(mesh) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("placing", "cause"),
    [
        (Placing("furlong"), "not a known unit"),
        (Placing("m", 2), "not both"),
        (Placing(size_m=float("nan")), "over zero"),
        (Placing(body_from_mesh="x,z,y"), "mirror"),
        (Placing(body_from_mesh="90,0,0"), "give y-up"),
    ],
)
def test_a_bad_placing_is_named(tmp_path, placing, cause):
    with pytest.raises(SatposeError, match=cause):
        load_target(saved(tmp_path, "a.glb", block().export(file_type="glb")), placing)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.stl", b"", "empty"),
        ("a.stl", block().export(file_type="stl")[:300], "cut off|not a readable STL"),
        ("a.glb", block().export(file_type="glb")[:300], "not a readable GLB"),
        ("a.obj", "v 0 0 0\nv 1 0 0\n", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no area"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "not a finite number"),
        ("a.obj", "v 0 0 0\nf 1 2 3\n", "not a readable OBJ|names a vertex"),
        ("a.fbx", b"Kaydara", "not a mesh format"),
        ("a.step", "ISO-10303-21;", "not a readable STEP|no triangles"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_broken_mesh_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(SatposeError, match=f"{name}: .*({cause})"):
        load_target(saved(tmp_path, name, content), Placing("m"))


@pytest.mark.parametrize("kind", ["obj", "stl", "glb"])
def test_too_many_faces_are_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(mesh_files, "MAX_FACES", 11)
    with pytest.raises(SatposeError, match="12 faces, over the limit of 11"):
        load_target(saved(tmp_path, f"a.{kind}", block().export(file_type=kind)), Placing("m"))


@pytest.mark.parametrize("kind", ["glb", "stl", "ply", "obj"])
def test_damage_anywhere_gives_a_mesh_or_one_line(tmp_path, kind):
    block().export(tmp_path / f"a.{kind}")
    rng, clean, refused = np.random.default_rng(0), (tmp_path / f"a.{kind}").read_bytes(), 0
    for _ in range(60):
        data = np.frombuffer(clean, np.uint8).copy()
        data[rng.integers(len(data), size=6)] = rng.integers(256, size=6)
        saved(tmp_path, f"a.{kind}", data.tobytes())
        try:
            assert np.isfinite(read_mesh(tmp_path / f"a.{kind}")[0].vertices).all()
        except SatposeError:
            refused += 1
    assert refused


def test_a_webp_texture_is_drawn_the_right_way_up_and_survives_a_bundle(tmp_path):
    picture = np.full((64, 64, 3), 60, np.uint8)
    picture[:32, :32] = 255
    square = trimesh.Trimesh([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]], [[0, 1, 2], [0, 2, 3]])
    paint = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(picture))
    square.visual = trimesh.visual.TextureVisuals(uv=[[0, 0], [1, 0], [1, 1], [0, 1]], material=paint)
    data = square.export(io.BytesIO(), file_type="glb", extension_webp=True)
    assert b"image/webp" in data
    saved(tmp_path, "a.glb", data)
    write_mesh(tmp_path / "b.glb", read_mesh(tmp_path / "a.glb")[0])
    for mesh, _ in (read_mesh(tmp_path / name) for name in ("a.glb", "b.glb")):
        pose, look = Pose(np.eye(3), np.array([0, 0, 4.0])), nominal_appearance(mesh, np.array([0, 0, -1.0]))
        light = Renderer(mesh).render(Camera.pinhole(100, 100, 200), pose, look).light[..., 0]
        assert light[25::50, 25::50] == pytest.approx(np.array([[1, 0.04], [0.04, 0.04]]), abs=0.02)


def test_booms_and_long_wings_leave_the_body_a_good_share_of_the_box(tmp_path):
    parts = [
        box((-1, 1), (-1, 1), (-1, 1)),
        box((-20, 20), (-0.6, 0.6), (0, 0.03)),
        rod((0, 0, 0), (0, 0, 25), 0.05),
    ]
    mesh = load_target(
        saved(tmp_path, "a.stl", trimesh.util.concatenate(parts).export(file_type="stl")), Placing("m")
    )
    # The body is 2 m across, in a spacecraft of 40 m. It must span at least a sixth of the box.
    assert 4 < np.ptp(mesh.main_body, axis=0).max() < 12
    assert mesh.main_body[:, 2].max() < 0.15 * 25
    write_mesh(tmp_path / "b.glb", mesh)
    assert read_mesh(tmp_path / "b.glb")[0].main_body == pytest.approx(mesh.main_body)


def test_equal_patches_of_a_bare_mesh_share_a_material(tmp_path):
    cells = [box((x, x + 0.8), (0.1, 0.6), (0.1, 0.11)) for x in (0.1, 1.1, 2.1)]
    bare = Mesh.assemble([(0.5, [box((0, 3), (0, 1), (0, 0.1)), *cells])])
    stl = trimesh.Trimesh(bare.vertices, bare.faces).export(file_type="stl")
    mesh = load_target(saved(tmp_path, "a.stl", stl), Placing("m"))
    on_cells, on_panel = (mesh.material[np.isclose(mesh.areas, area)] for area in (0.2, 1.5))
    assert len(set(on_cells)) == 1
    assert not set(on_cells) & set(on_panel)
