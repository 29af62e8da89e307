import numpy as np
import pytest
from scipy.spatial import cKDTree

from satpose_ros import Camera, Pose
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.geometry.pose import random_rotation, unit
from satpose_ros.simulation.meshes.files import read_mesh, write_mesh
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices
from satpose_ros.simulation.meshes.primitives import ball, box
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.scenarios.orbit import FlyAround
from satpose_ros.simulation.scenarios.sets import FrameSet

CAMERA = Camera.pinhole(200, 160, 400)


@pytest.mark.parametrize("seed", range(4))
def test_a_ball_is_drawn_where_the_camera_projects_it(seed):
    rng, centre = np.random.default_rng(seed), np.array([0.3, -0.2, 0.1])
    mesh, pose = (
        Mesh.assemble([(1.0, [ball(centre, 0.3)])]),
        Pose(random_rotation(rng), np.array([0.1, 0, 6])),
    )
    render = Renderer(mesh).render(CAMERA, pose, nominal_appearance(mesh, np.array([0, 0, -1.0])), samples=4)
    middle = (np.indices((160, 200))[::-1] * render.coverage).sum(axis=(1, 2)) / render.coverage.sum()
    assert middle == pytest.approx(CAMERA.project(pose.apply(centre[None]))[0], abs=0.1)
    assert render.depth_m[render.coverage == 1].min() == pytest.approx(pose.apply(centre)[2] - 0.15, abs=0.01)


def test_a_block_casts_its_shadow_away_from_the_sun():
    mesh = Mesh.assemble(
        [(0.5, [box((-1, 1), (-1, 1), (0, 0.1)), box((-0.1, 0.1), (-0.1, 0.1), (-0.6, -0.5))])]
    )
    pose = Pose(np.eye(3), np.array([0, 0, 6.0]))
    light = Renderer(mesh).render(CAMERA, pose, nominal_appearance(mesh, unit(np.array([-1, 0, -1.0])))).light
    assert light[80, 100 + 37, 0] == 0
    assert light[80, 100 - 37, 0] == pytest.approx(0.5 * np.cos(np.pi / 4), abs=0.01)


@pytest.mark.parametrize(
    "keypoint",
    [(-0.37, -0.385, 0.3215), (0.37, 0.304, 0), (0.305, -0.579, 0.2515), (-0.5427, 0.4877, 0.2535)],
)
def test_tango_holds_speeds_keypoints(keypoint):
    assert np.linalg.norm(tango().vertices - keypoint, axis=1).min() < 1e-6


def test_a_saved_mesh_keeps_its_frame_and_its_paint(tmp_path):
    write_mesh(tmp_path / "mesh.glb", tango())
    again = read_mesh(tmp_path / "mesh.glb")[0]
    # The file groups faces by material, so their order is not kept.
    saved, built = (mesh.vertices[mesh.faces].reshape(-1, 9) for mesh in (again, tango()))
    gaps, twins = cKDTree(saved).query(built)
    assert (len(saved), gaps.max() < 1e-5) == (len(built), True)
    assert again.centre == pytest.approx(tango().centre)
    assert again.albedo[again.material[twins]] == pytest.approx(tango().albedo[tango().material], abs=0.003)


def test_a_perturbed_mesh_is_off_by_about_its_tolerance():
    mesh, rng = tango(), np.random.default_rng(0)
    shifts = np.array([perturbed_vertices(mesh, 0.005, rng) - mesh.vertices for _ in range(100)])
    assert shifts[:, mesh.is_main_body[mesh.part]].std() == pytest.approx(0.005, rel=0.2)


def test_the_standard_set_stays_as_it_was_defined():
    image, pose = next(FrameSet(tango(), speed_camera()).frames([1]))
    assert pose.position == pytest.approx([-1.0732, -1.4894, 16.8913], abs=1e-4)
    assert image.mean() == pytest.approx(1.340, rel=0.01)


def test_the_chaser_obeys_the_clohessy_wiltshire_equations():
    path, rate, step = FlyAround(5, 600, 0.1, np.eye(3)), 2 * np.pi / 600, 0.01
    before, (x, _, z), after = at = np.array([path.chaser_position(77 + k * step) for k in (-1, 0, 1)])
    velocity, acceleration = (after - before) / (2 * step), np.diff(at, 2, axis=0)[0] / step**2
    expected = [3 * rate**2 * x + 2 * rate * velocity[1], -2 * rate * velocity[0], -(rate**2) * z]
    assert acceleration == pytest.approx(expected, rel=1e-4)
