import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from satpose_ros import Camera, Pose
from satpose_ros.estimation.config import EdgeConfig, NetworkConfig
from satpose_ros.estimation.correspondences import CorrespondenceDecoder, Correspondences
from satpose_ros.estimation.edge_search import search_edges
from satpose_ros.estimation.flips import mirrored_in_depth
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.lens_table import lens_table, share_in_image
from satpose_ros.geometry.pose import turn_z_toward
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import Crop, View


def test_the_decoder_finds_the_softmax_and_its_two_peaks(bundle):
    maps = np.random.default_rng(0).normal(0, 0.3, (2, 32, 32, 32)).astype(np.float32)
    maps[:, 0] = 5
    crop = Crop(View(Pose.identity(), 100.0, 128), np.zeros((128, 128), np.uint8), np.ones((128, 128), bool))
    found, cloud = CorrespondenceDecoder(bundle.cloud, bundle.keys, NetworkConfig())(crop, maps), bundle.cloud
    expected = (
        softmax(np.einsum("pcij,kc->pijk", maps[:, 5:], bundle.keys), axis=-1).mean(axis=0).reshape(1024, -1)
    )
    assert found.probability == pytest.approx(expected, abs=1e-4)
    first = expected.argmax(axis=1)
    apart = np.linalg.norm(cloud.points[first, None] - cloud.points, axis=2) > 3.5 * cloud.spacing_m
    for peak, best in enumerate([first, (expected * apart).argmax(axis=1)]):
        mass = np.take_along_axis(expected, cloud.neighbours[best], axis=1).sum(axis=1)
        assert np.mean(np.abs(found.mass[:, peak] - mass) < 1e-3) > 0.99


def test_the_likelihood_tells_a_flat_faces_two_tilts_apart_where_the_score_does_not(bundle):
    cloud, view = bundle.cloud, View(Pose.identity(), 500.0, 128)
    face = np.flatnonzero(np.abs(cloud.points[:, 2]) < 0.002)
    points, truth = cloud.points[face], Pose(turn_z_toward(np.array([0.4, 0.3, 1])), np.array([0, 0, 5.0]))
    found = Correspondences(
        Crop(view, np.zeros((128, 128), np.uint8), np.ones((128, 128), bool)),
        np.ones((32, 32)),
        view.camera.project(truth.apply(points)),
        np.eye(len(cloud.points), dtype=np.float32)[face],
        np.stack([points, -points], axis=1),
        np.tile([1.0, 0], (len(face), 1)),
        np.full(len(face), 0.005),
        cloud,
    )
    mirrored = mirrored_in_depth(truth, points.mean(axis=0), np.array([0, 0, 1.0]))
    right, wrong = (found.score(pose, Symmetry()) for pose in (truth, mirrored))
    assert mirrored.angle_to(truth) > 0.8
    assert wrong.correspondence == pytest.approx(right.correspondence)
    assert right.likelihood == pytest.approx(np.log(21))
    assert wrong.likelihood < right.likelihood - 0.3


@pytest.mark.parametrize("points", [np.zeros((4, 3), np.float32), np.zeros((4, 6))[:, ::2]])
def test_a_kernel_refuses_an_array_of_another_type(camera, points):
    with pytest.raises(TypeError, match="No matching definition"):
        share_in_image(lens_table(camera), Pose.identity().matrix, points)


@pytest.mark.parametrize("distortion", [[0, 0, 0, 0, 0], [-0.3, 0.1, 0.002, 0.001, 0], [0.02, -0.01, 0, 0]])
def test_a_crop_takes_each_pixel_from_where_the_lens_puts_it(distortion):
    camera = replace(
        Camera.pinhole(250, 200, 180), distortion=np.array(distortion, float), fisheye=len(distortion) == 4
    )
    view = View(Pose(turn_z_toward(np.array([0.4, 0.3, 1])), np.zeros(3)), 200.0, 64)
    pixels = np.indices((64, 64))[::-1].reshape(2, -1).T
    expected = camera.project(view.camera_from_view.apply(view.camera.rays(pixels)))
    for axis, ramp in enumerate(np.indices((200, 250), np.uint8)[::-1]):
        crop = Frame(ramp, camera).crop(view)
        inside = crop.in_frame.ravel()
        assert np.mean(inside == camera.contains(expected)) > 0.995
        assert crop.image.ravel()[inside] == pytest.approx(expected[inside, axis], abs=0.6)


def test_an_edge_model_of_the_wrong_shape_is_refused(bundle):
    with pytest.raises(ValueError, match="tangents"):
        replace(bundle.edges, tangents=bundle.edges.tangents[1:])


@pytest.mark.parametrize("index", range(4))
def test_a_segments_jacobian_predicts_how_it_moves(bundle, frames, camera, index):
    (image, truth), step = frames[index], np.random.default_rng(index).normal(0, 3e-4, 6)
    before, after = (
        search_edges(Frame(image, camera), bundle.edges, pose, 900.0, 8, EdgeConfig())[0]
        for pose in (truth, truth.moved(step))
    )
    _, here, there = np.intersect1d(before.sample, after.sample, return_indices=True)
    start, end, normal = before.placement[:, here].reshape(3, 2, -1)
    shift = (after.placement[:2, there] + after.placement[2:4, there] - start - end) / 2
    moved_px = (shift * normal).sum(axis=0) / (normal**2).sum(axis=0)
    assert np.quantile(np.abs(moved_px - step @ before.jacobian[:, here]), 0.9) < 0.06 * moved_px.std()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 0])
def test_a_senseless_pose_finds_no_edges(bundle, frames, camera, value):
    image, truth = frames[0]
    pose = replace(truth, position=np.array([value, value, -5.0]))
    with np.errstate(all="ignore"):
        assert search_edges(Frame(image, camera), bundle.edges, pose, 900.0, 8, EdgeConfig()) is None


def test_a_first_start_says_what_it_waits_for_and_a_second_does_not(tmp_path):
    (tmp_path / "small.py").write_text(
        "from satpose_ros.jit import kernel, load_kernels\n"
        "@kernel\ndef twice(x: float) -> float:\n    return 2 * x\n"
        "load_kernels()\nprint(twice(2))\n"
    )

    def start(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        done = subprocess.run(
            [sys.executable, tmp_path / "small.py"], env=environment, capture_output=True, text=True
        )
        return done.stdout.strip(), "compiling" in done.stderr

    assert [start(tmp_path / "cache"), start(tmp_path / "cache")] == [("4.0", True), ("4.0", False)]
    assert start(tmp_path / "small.py" / "no_such_folder") == ("4.0", True)
