from dataclasses import replace

import cv2
import numpy as np
import pytest

from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import unit
from satpose_ros.geometry.pyramid import Pyramid
from satpose_ros.geometry.virtual_camera import resample, view_of_box, view_of_rays

IDEAL = Camera.pinhole(800, 600, 700)
LENSES = {
    "ideal": IDEAL,
    "plumb_bob": replace(IDEAL, distortion=np.array([-0.25, 0.08, 1e-3, -2e-3, 0])),
    "rational": replace(IDEAL, distortion=np.array([0.3, 0.1, 1e-3, 0, 0.01, 0.5, 0.1, 0.02])),
    "fisheye": replace(IDEAL, distortion=np.array([-0.01, 0.02, -0.01, 0.003]), fisheye=True),
    "wide": replace(Camera.pinhole(800, 600, 380), distortion=np.array([-0.32, 0.11, 1e-3, -1e-3, -0.013])),
    "past 90°": replace(
        Camera.pinhole(800, 600, 250), distortion=np.array([0.01, -0.002, 0, 0]), fisheye=True
    ),
}


@pytest.mark.parametrize("lens", LENSES)
def test_a_ray_projects_back_to_its_pixel(lens):
    pixels = np.random.default_rng(0).uniform(0, 1, (200, 2)) * (800, 600)
    assert LENSES[lens].project(3 * LENSES[lens].rays(pixels)) == pytest.approx(pixels, abs=1e-3)


@pytest.mark.parametrize("lens", list(LENSES)[:4])
@pytest.mark.parametrize("half_px", [20, 70, 200])
def test_a_crop_shows_a_spot_where_its_camera_says(lens, half_px):
    camera, spot = LENSES[lens], np.array([[570, 222]])
    image = cv2.circle(np.zeros((600, 800), np.uint8), (570, 222), half_px // 5, 255, -1)
    view = view_of_box(camera, np.array([560, 230, 560, 230]) + half_px * np.array([-1, -1, 1, 1]), 1.2, 128)
    moments = cv2.moments(resample(Pyramid(image), camera, view).image)
    expected = view.camera.project(view.camera_from_view.inverse().apply(camera.rays(spot)))[0]
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx(expected, abs=0.25)


@pytest.mark.parametrize("lens", ["wide", "past 90°"])
def test_a_crop_in_a_corner_is_centred_on_its_target(lens):
    camera = LENSES[lens]
    image = cv2.circle(np.zeros((600, 800), np.uint8), (40, 36), 3, 255, -1)
    rays = camera.rays(np.array([[40.0, 36]])) + 0.03 * np.vstack([np.eye(3), -np.eye(3)])
    moments = cv2.moments(
        resample(Pyramid(image), camera, view_of_rays(camera.rays_in_view(rays), 2, 64)).image
    )
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx([31.5, 31.5], abs=0.5)


def test_a_crop_knows_what_lies_outside_the_frame():
    view = view_of_box(IDEAL, np.array([-50.0, 250, 50, 350]), 1, 64)
    crop = resample(Pyramid(np.zeros((600, 800), np.uint8)), IDEAL, view)
    assert not crop.in_frame[:, :28].any()
    assert crop.in_frame[:, 36:].all()


@pytest.mark.parametrize("matrix", [np.zeros((3, 3)), IDEAL.matrix.T, IDEAL.matrix * np.nan])
def test_an_impossible_matrix_is_refused(matrix):
    with pytest.raises(ValueError, match=r"not calibrated|transposed|finite"):
        replace(IDEAL, matrix=matrix)


@pytest.mark.parametrize("lens", ["plumb_bob", "wide", "fisheye", "past 90°"])
def test_the_corners_are_in_view_and_what_lies_beyond_goes_to_the_border(lens):
    camera, rng = LENSES[lens], np.random.default_rng(0)
    corners = camera.rays(np.array([[0.0, 0], [799, 0], [0, 599], [799, 599]]))
    assert camera.rays_in_view(5 * corners) == pytest.approx(corners, abs=1e-6)
    rays = unit(rng.normal(size=(300, 3)))
    outside = ~camera.contains(camera.project(rays))
    pixels = camera.project(camera.rays_in_view(rays[outside]))
    assert np.abs(np.hstack([pixels, pixels - (799, 599)])).min(axis=1).max() < 0.51


def test_a_fisheye_agrees_with_opencv_and_sees_behind_itself():
    camera = LENSES["past 90°"]
    points = np.random.default_rng(0).uniform((-4, -4, 0.2), (4, 4, 1), (50, 3))
    theirs = cv2.fisheye.projectPoints(
        points[None], np.zeros(3), np.zeros(3), camera.matrix, camera.distortion
    )
    assert camera.project(points) == pytest.approx(theirs[0][0], abs=1e-3)
    angle = np.radians(105)
    expected = 399.5 + 250 * (angle + 0.01 * angle**3 - 0.002 * angle**5)
    assert camera.project(np.array([[np.sin(angle), 0, np.cos(angle)]]))[0] == pytest.approx(
        [expected, 299.5]
    )


def test_a_lens_that_turns_back_shows_nothing_beside_the_camera_in_the_image():
    camera = replace(IDEAL, distortion=np.array([-0.2, 0, 0, 0, 0]))
    angles = np.radians(np.arange(45, 90))
    assert not camera.contains(
        camera.project(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))
    ).any()
