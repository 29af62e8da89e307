import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from satpose_ros import Camera, SatposeError
from satpose_ros.cli.render import render
from satpose_ros.formats.calibration import write_camera
from satpose_ros.formats.dataset import read_dataset
from satpose_ros.formats.images import read_image
from satpose_ros.geometry.joints import Joint
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.meshes.articulation import articulated, with_links_of
from satpose_ros.simulation.meshes.files import read_mesh, write_mesh
from satpose_ros.simulation.meshes.joint_file import with_joint_file
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.perturbation import with_clutter
from satpose_ros.simulation.meshes.primitives import box, rectangle
from satpose_ros.simulation.meshes.two_wing import two_wing
from satpose_ros.simulation.targets.preview import preview_sheet
from satpose_ros.simulation.targets.symmetry_search import find_symmetries
from satpose_ros.simulation.targets.visibility import analyse_visibility

EXAMPLE = Path(__file__).parents[2] / "examples" / "joints" / "two_wing.yaml"
BUS, WING = box((-1, 1), (-1, 1), (-1, 1)), box((1, 4), (-1, 1), (0.9, 1))
HINGE = "name: wing, axis: x, point: [1, 0, 1]"


def jointed(mesh, folder, text):
    (folder / "joints.yaml").write_text(text)
    return with_joint_file(mesh, folder / "joints.yaml")


def bounds(mesh, link):
    points = mesh.rigid_part(link).vertices
    return np.array([points.min(axis=0), points.max(axis=0)])


@pytest.fixture
def glb(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(BUS, node_name="Bus")
    scene.graph.update("Array", scene.graph.base_frame)
    scene.add_geometry(WING, node_name="Panel.001", geom_name="Cube", parent_node_name="Array")
    scene.export(tmp_path / "a.glb")
    return read_mesh(tmp_path / "a.glb")[0]


@pytest.mark.parametrize(
    "selection",
    ["parts: Array", "parts: [Panel*]", "parts: [Cube]", "box: {min: [1, -1, 0.9], max: [4, 1, 1]}"],
)
def test_a_part_is_selected_by_any_of_its_names_or_by_a_box(glb, tmp_path, selection):
    mesh = jointed(glb, tmp_path, f"joints: [{{{HINGE}, {selection}, limits_deg: [0, 90]}}]")
    assert bounds(mesh, 1) == pytest.approx(WING.bounds, abs=1e-6)
    # They share two corners, which the bus keeps when the wing turns.
    moved = replace(mesh, vertices=articulated(mesh, mesh.vertices, {"wing": np.pi / 2}, None))
    assert bounds(moved, 0) == pytest.approx(BUS.bounds)
    assert bounds(moved, 1) == pytest.approx(np.array([[1, 0, 0], [4, 0.1, 2]]), abs=1e-6)


@pytest.mark.parametrize("line", ["o wing", "g arrays wing", "usemtl wing"])
def test_an_obj_file_names_its_objects_groups_and_materials(tmp_path, line):
    both = trimesh.util.concatenate(BUS, WING)
    faces = ["f {} {} {}".format(*face + 1) for face in both.faces]
    lines = [*("v {} {} {}".format(*one) for one in both.vertices), "o bus", *faces[:12], line, *faces[12:]]
    (tmp_path / "a.obj").write_text("\n".join(lines))
    mesh = jointed(read_mesh(tmp_path / "a.obj")[0], tmp_path, f"joints: [{{{HINGE}, parts: wing}}]")
    assert bounds(mesh, 1) == pytest.approx(WING.bounds)
    assert mesh.joints[0].continuous


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a list", "must have a list of `joints`"),
        (f"joints: [{{{HINGE}}}]", "joint wing: select it by"),
        (f"joints: [{{{HINGE}, parts: aray}}]", "no part aray. Is it Array?"),
        (
            f"joints: [{{{HINGE}, box: {{min: [1000, -1000, 0], max: [4000, 1000, 1000]}}}}]",
            "no face lies wholly",
        ),
        (f"joints: [{{{HINGE}, parts: Array, limits_deg: [-1.57, 1.57]}}]", "looks like radians"),
        (f"joints: [{{{HINGE}, parts: Array, limits_deg: [90, -90]}}]", "limits must rise"),
        (f"joints: [{{{HINGE}, parts: Array, limits: [0, 90]}}]", "limits: Extra inputs"),
        (f"joints: [{{{HINGE}, parts: '*'}}]", "nothing is left of the fixed part"),
        (f"joints: [{{{HINGE}, parts: Array}}, {{{HINGE}, parts: Bus}}]", "two joints are named wing"),
        (
            f"joints: [{{{HINGE}, parts: Array}}, {{{HINGE.replace('wing', 'b')}, parts: Cube}}]",
            "shares faces",
        ),
        ("joints: [{name: a, parts: Array, axis: [0, 0, 0], point: [0, 0, 0]}]", "axis has no length"),
        ("joints: [{name: a, parts: Array, axis: x, point: [1000, 0, 1000]}]", "`point` is in metres"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(glb, tmp_path, text, cause):
    with pytest.raises(SatposeError) as error:
        jointed(glb, tmp_path, text)
    assert str(error.value).startswith(str(tmp_path / "joints.yaml"))
    assert cause in str(error.value)


def test_a_bundles_mesh_keeps_its_joints_and_hands_them_to_the_users_mesh(tmp_path):
    mesh = jointed(two_wing(), tmp_path, EXAMPLE.read_text() + "ignore: {box: {min: -1 0.7 -1, max: 1 2 1}}")
    write_mesh(tmp_path / "mesh.glb", mesh)
    stored = read_mesh(tmp_path / "mesh.glb")[0]
    assert len(stored.albedo) == len(mesh.albedo)
    for again in (stored, with_links_of(stored, two_wing())):
        assert again.joints == mesh.joints
        for link in range(4):
            assert bounds(again, link) == pytest.approx(bounds(mesh, link), abs=1e-6)


def test_an_ignored_part_varies_and_clutter_rides_on_its_part(glb, tmp_path):
    mesh, rng = jointed(glb, tmp_path, "ignore: [{parts: Array}]"), np.random.default_rng(0)
    draws = [replace(mesh, vertices=articulated(mesh, mesh.vertices, {}, rng)) for _ in range(12)]
    sizes = [np.ptp(bounds(one, 1), axis=0).max() for one in draws]
    assert min(sizes) == 0 < 6 < len(set(sizes))
    assert all(bounds(one, 0) == pytest.approx(BUS.bounds) for one in draws)
    cluttered = with_clutter(mesh, rng)
    assert (cluttered.link == 1).sum() > 12
    assert bounds(cluttered, 0)[1, 0] < 1.6


def test_a_rendered_set_records_the_angles_that_it_shows(tmp_path):
    write_camera(tmp_path / "camera.json", Camera.pinhole(320, 240, 400))
    render("two-wing", tmp_path / "set", 6, 1, (22, 25), joints=EXAMPLE, camera_file=tmp_path / "camera.json")
    data, labels = read_dataset(tmp_path / "set"), json.loads((tmp_path / "set" / "labels.json").read_text())
    rng, checked = np.random.default_rng(0), 0
    for sample, label in zip(data.samples, labels, strict=True):
        if np.quantile(image := read_image(sample.image), 0.9) < 12:
            # Whatever is lit against the black sky must lie on the mesh at the labelled angles.
            mesh = with_joint_file(two_wing(), EXAMPLE)
            shape = trimesh.Trimesh(articulated(mesh, mesh.vertices, label["joints_rad"], rng), mesh.faces)
            points = trimesh.sample.sample_surface(shape, 40_000, seed=0)[0]
            pixels = data.camera.project(sample.camera_from_target.apply(points))
            assert cKDTree(pixels).query(np.argwhere(image > 25)[:, ::-1])[0].max() < 3
            checked += 1
    assert checked >= 2


def test_the_preview_tints_each_part():
    mesh = with_joint_file(two_wing(), EXAMPLE)
    red, green, _ = preview_sheet(mesh, "a")[-800:-400, 800:1200][195:215].astype(int).T
    assert (red - green)[290:360].mean() > 40 < (green - red)[40:110].mean()


@pytest.mark.parametrize(
    ("limits_deg", "tilt_deg", "branches"),
    [([(-90, 90), (-90, 90)], 0, 2), ([(0, 90), (0, 90)], 0, 1), ([(-180, 180), (-180, 180)], 30, 4)],
)
def test_a_symmetry_is_exact_only_if_it_holds_over_the_joints_ranges(limits_deg, tilt_deg, branches):
    # The bus alone has three half turns, and the cells leave that about z, unless the wings can turn over.
    wings = [box((1.2 * s, 4 * s), (-0.6, 0.6), (-0.02, 0.02)) for s in (1, -1)]
    cells = [rectangle((1.3 * s, 3.9 * s), (-0.5, 0.5), 0.025) for s in (1, -1)]
    mesh = Mesh.assemble([(0.5, [box((-1, 1), (-0.7, 0.7), (-1.4, 1.4)), *wings]), (0.1, cells)])
    joints = [Joint(str(k), (1, 0, 0), (0, 0, 0), tuple(np.radians(one))) for k, one in enumerate(limits_deg)]
    mesh = mesh.with_links(np.repeat([0, 1, 2, 1, 2], [12, 12, 12, 2, 2]), joints)
    mesh = replace(mesh, vertices=articulated(mesh, mesh.vertices, {"0": np.radians(tilt_deg), "1": 0}, None))
    assert len(Symmetry(find_symmetries(analyse_visibility(mesh))).branches) == branches
