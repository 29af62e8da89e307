"""A target that overfills the frame, and faces seen square-on."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from checks import assert_found, assert_pose_near
from satpose_ros import Camera, Estimate, Estimator, Pose
from satpose_ros.estimation.config import Config, MirrorConfig, RefinementConfig
from satpose_ros.estimation.pose_network import Hypothesis, Score
from satpose_ros.estimation.refinement import Refiner
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.covariance import (
    REGION_95,
    line_of_sight_covariance,
    shift_covariance,
    squared_distance,
)
from satpose_ros.geometry.pose import unit
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.scenarios.scenes import Scene, radiance_of

CAMERA = Camera.pinhole(480, 300, 300)
PANEL_FIRST = Rotation.from_euler("xyz", [170, 8, 20], degrees=True).as_matrix()


@pytest.fixture(scope="module")
def picture():
    renderer, rng = Renderer(tango(), shadow_px=512), np.random.default_rng(0)
    look = nominal_appearance(renderer.mesh, unit(np.array([0.4, -0.3, -1])))

    def draw(pose, camera=CAMERA):
        scene = Scene(pose, look, np.zeros((camera.height, camera.width), np.float32), fill=0.08)
        return Sensor().capture(radiance_of(renderer, camera, scene, samples=2), rng)

    return draw


@pytest.fixture(scope="module")
def approach(picture):
    """From 2 m to 0.25 m above the solar panel, at five frames a second."""
    poses = [Pose(PANEL_FIRST, np.array([0, 0, 0.32 + gap_m])) for gap_m in np.geomspace(2, 0.25, 30)]
    return [(0.2 * index, picture(pose), pose) for index, pose in enumerate(poses)]


@pytest.fixture
def docked(bundle, approach):
    estimator = Estimator(bundle, "cpu", config=Config(mirror=MirrorConfig(max_views=0)))
    return estimator, [estimator.estimate(image, CAMERA, time_s) for time_s, image, _ in approach]


def test_edges_alone_hold_a_track_where_a_cold_start_finds_nothing(docked, approach):
    estimator, results = docked
    assert estimator.trace.rough_pose is None
    for result, (_, _, truth) in zip(results[5:], approach[5:], strict=True):
        assert_found(result, truth)
        assert squared_distance(result.pose.step_to(truth), result.covariance) < REGION_95
    assert len({result.track_id for result in results[5:]}) == 1
    assert results[-1].evidence["in_view"] < 0.4
    assert not isinstance(estimator.estimate(approach[-1][1], CAMERA), Estimate)


@pytest.mark.parametrize("fault", ["black", "noise", "turned"])
def test_a_track_that_is_lost_in_the_last_metres_gives_no_pose(docked, approach, picture, fault):
    estimator, (time_s, image, truth) = docked[0], approach[-1]
    for index in range(1, 4):
        images = {
            "black": lambda: 0 * image,
            "noise": lambda: np.random.default_rng(1).integers(0, 256, image.shape, np.uint8),
            "turned": lambda: picture(truth.moved(np.array([0, 0, 0, 0, 0, 0.6]))),
        }
        assert not isinstance(estimator.estimate(images[fault](), CAMERA, time_s + 0.2 * index), Estimate)


def test_parallel_edges_leave_a_large_variance_along_them(bundle, picture):
    """The middle of the plain −y face, whose long edges run along x."""
    truth = Pose(Rotation.from_euler("x", 90, degrees=True).as_matrix(), np.array([0, 0.16, 1.5]))
    camera = Camera.pinhole(200, 360, 900)
    rough = Hypothesis(
        truth, line_of_sight_covariance(truth, bundle.centre, 0.005, 0.01, 0.02), Score(1, 1), measured=False
    )
    on_face = bundle.edges.points[:, 1] < -0.26
    edges = replace(bundle.edges, width_m=bundle.edges.width_m * on_face * (bundle.edges.appendage < 0))
    fit = Refiner(bundle, Config()).of(edges).fit(Frame(picture(truth, camera), camera), rough, truth)
    along_m, across_m = np.sqrt(np.diag(fit.from_image + fit.from_mesh))[[0, 1]]
    assert along_m > 0.1
    assert across_m < along_m / 2


def test_the_tilt_of_a_face_seen_square_on_is_searched_for(bundle, picture):
    truth = Pose(Rotation.from_euler("xz", [88, 5], degrees=True).as_matrix(), np.array([0, 0.16, 3.0]))
    camera, face = Camera.pinhole(480, 300, 1100), np.array([0, -0.264, 0.15])
    turned = truth.moved(np.radians([0, 0, 0, 17, 0, 0]))
    start = replace(turned, position=turned.position + truth.apply(face) - turned.apply(face))
    tilts = shift_covariance(start.position - start.apply(face), np.diag([0, 0, 0, 0.1, 0.1, 0]) ** 2)
    rough = Hypothesis(start, line_of_sight_covariance(start, face, 0.01, 0.02, 0.02) + tilts, Score(0.9, 1))
    frame = Frame(picture(truth, camera), camera)
    assert_pose_near(Refiner(bundle, Config()).fit(frame, rough).pose, truth, degrees=1)
    narrow = Refiner(bundle, Config(refinement=RefinementConfig(max_grid_poses=0)))
    assert narrow.fit(frame, rough).pose.angle_to(truth) > np.radians(2)
