import json

import cv2
import numpy as np
import pytest

from satpose_ros import Camera, SatposeError, read_camera
from satpose_ros.formats.calibration import binned
from satpose_ros.geometry.pose import unit

K, D = [500.0, 0, 320, 0, 510, 240, 0, 0, 1], [-0.2, 0.05, 1e-05, 0.002, 0]
ROS = f"""image_width: 640
image_height: 480
camera_name: Küche
camera_matrix: {{rows: 3, cols: 3, data: {K}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {D}}}
projection_matrix: {{rows: 3, cols: 4, data: [450, 0, 330, 0, 0, 450, 250, 0, 0, 0, 1, 0]}}
"""
OPENCV = f"""%YAML:1.0
---
image_width: 640
image_height: 480
camera_matrix: !!opencv-matrix
   dt: d
   data: {K}
distortion_coefficients: !!opencv-matrix
   dt: d
   data: {D + [0] * 9}
"""
KALIBR = f"""cam0:
  camera_model: pinhole
  intrinsics: [500, 510, 320, 240]
  distortion_model: radtan
  distortion_coeffs: {D[:4]}
  resolution: [640, 480]
"""
SPEED = json.dumps({"Nu": 640, "Nv": 480, "cameraMatrix": np.reshape(K, (3, 3)).tolist(), "distCoeffs": D})
XML = f"""<?xml version="1.0"?>
<opencv_storage><image_width>640</image_width><image_height>480</image_height>
<camera_matrix type_id="opencv-matrix"><dt>d</dt><data>{" ".join(map(str, K))}</data></camera_matrix>
<distortion_coefficients><data>{" ".join(map(str, D))}</data></distortion_coefficients></opencv_storage>
"""
INI = """# oST version 5.0 parameters
[image]
width
640
height
480

[narrow_stereo/left]
camera matrix
500.0 0 320
0 510 240
0 0 1

distortion
-0.2 0.05 1e-05 0.002 0
"""
ECHO = f"""height: 480
width: 640
distortion_model: plumb_bob
d: {D}
k: {K}
binning_x: 0
binning_y: 0
roi: {{x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}}
---
"""
FILES = [
    ("opencv.xml", XML),
    ("ros.ini", INI),
    ("echo.yaml", ECHO),
    ("ros.yaml", ROS),
    ("opencv.yml", OPENCV),
    ("kalibr.yaml", KALIBR),
    ("camera.json", SPEED),
]


def read(folder, text, name="camera.yaml", encoding="utf-8", rectified=False):
    (folder / name).write_bytes(text.encode(encoding))
    return read_camera(folder / name, rectified)


@pytest.mark.parametrize(("name", "text"), FILES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_format_gives_the_same_camera(tmp_path, name, text, encoding, newline):
    camera = read(tmp_path, text.replace("\n", newline), name, encoding)
    assert (camera.width, camera.height, camera.fisheye) == (640, 480, False)
    assert camera.matrix.ravel().tolist() == K
    assert camera.distortion[:4].tolist() == D[:4]


def test_rectified_images_take_p_and_no_lens(tmp_path):
    camera = read(tmp_path, ROS, rectified=True)
    assert camera.project(np.array([[0.5, 0, 1]]))[0] == pytest.approx([330 + 225, 250])


def test_an_equidistant_lens_is_a_fisheye(tmp_path):
    text = KALIBR.replace("radtan", "equidistant").replace(str(D[:4]), "[0, 0, 0, 0]")
    assert read(tmp_path, text).project(np.array([[1.0, 0, 1]]))[0] == pytest.approx(
        [320 + 500 * np.pi / 4, 240]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a: [1", "not valid YAML"),
        ("name: mine", "no camera matrix"),
        (ROS.replace("image_height: 480", ""), "image_height is missing"),
        (ROS + "image_width: 1280", "given twice"),
        (ROS.replace(str(K), str([0] * 9)), "not calibrated"),
        (ROS.replace("500.0", "500,5"), "needs 9 numbers"),
        (ROS.replace("plumb_bob", "omni"), "'omni' is not supported"),
        (ROS.replace("640", "wide"), "plain numbers"),
        pytest.param(ROS + "#" * 2**20, "limit of 1 MiB", id="huge"),
    ],
)
def test_a_bad_file_gives_one_line_with_its_name_and_the_cause(tmp_path, text, cause):
    with pytest.raises(SatposeError, match=rf"^\S*camera.yaml: .*{cause}.*$"):
        read(tmp_path, text)


@pytest.mark.parametrize(("name", "text"), FILES)
def test_a_mangled_file_never_raises_anything_else(tmp_path, name, text):
    rng, refused = np.random.default_rng(0), 0
    for start in rng.integers(len(text), size=150):
        try:
            read(
                tmp_path,
                text[:start] + rng.choice(list("[]{}:,-x\n ")) + text[start + rng.integers(9) :],
                name,
            )
        except SatposeError:
            refused += 1
    assert refused > 50


def test_binning_and_a_region_move_pixel_centres_as_ros_says():
    whole = Camera.pinhole(640, 480, 500)
    part = binned(whole, (2, 4), (100, 40, 200, 80))
    # The first binned pixel covers columns 100 and 101, and rows 40 to 43.
    assert part.project(whole.rays(np.array([[100.5, 41.5]])))[0] == pytest.approx([0, 0], abs=1e-9)
    assert (part.width, part.height) == (100, 20)


@pytest.mark.parametrize("count", [12, 14])
def test_thin_prism_and_tilt_coefficients_bend_rays_as_opencv_does(tmp_path, count):
    lens = [0.3, -0.04, 1e-4, -2e-4, 0, 0.6, -0.01, 0, 2e-3, -1e-3, 3e-3, 1e-3, 0.02, -0.01][:count]
    camera = read(tmp_path, ROS.replace(str(D), str(lens)).replace("plumb_bob", "rational_polynomial"))
    points = np.random.default_rng(0).uniform((-0.6, -0.45, 1), (0.6, 0.45, 1), (50, 3))
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.matrix, np.array(lens))[0][:, 0]
    assert camera.project(points) == pytest.approx(pixels)
    assert camera.rays(pixels) == pytest.approx(unit(points), abs=1e-7)


@pytest.mark.parametrize("name", ["a.xml", "a.yml", "a.json"])
def test_what_opencv_itself_writes_opens(tmp_path, name):
    file = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    for key, value in {
        "image_Width": 640,
        "image_Height": 480,
        "Camera_Matrix": np.reshape(K, (3, 3)),
    }.items():
        file.write(key, value)
    file.write("Distortion_Coefficients", np.array(D)[:, None])
    file.release()
    assert read_camera(tmp_path / name).same_as(read(tmp_path, ROS))


def test_a_stereo_ini_gives_either_camera(tmp_path, caplog):
    assert read(tmp_path, INI + INI.replace("500.0", "700.0"), "ost.txt").matrix[0, 0] == 500
    assert "several cameras" in caplog.text
    assert read_camera(f"{tmp_path}/ost.txt:cam1").matrix[0, 0] == 700


def test_xml_entities_are_refused(tmp_path):
    with pytest.raises(SatposeError, match="DOCTYPE"):
        read(tmp_path, '<!DOCTYPE a [<!ENTITY b "1 1 1">]><a>&b;</a>', "a.xml")


@pytest.mark.parametrize(
    ("size", "fitting"),
    [
        ((640, 480), (320, 240)),
        ((1280, 720), (320, 240)),
        ((512, 512), (320, 240)),
        ((960, 600), (1920, 1200)),
        ((800, 600), (640, 480)),
        ((1280, 720), (1280, 960)),
        ((224, 224), (1920, 1200)),
    ],
)
def test_a_matrix_of_another_resolution_names_the_size_that_it_fits(size, fitting):
    camera = Camera(*size, Camera.pinhole(*fitting, 500).matrix)
    for one in (camera, binned(camera, (2, 2), (10, 10, 100, 100))):
        assert "about {}x{}".format(*fitting) in one.off_centre()


def test_a_crop_or_a_real_sensors_offset_is_believed():
    whole, rng = Camera.pinhole(1920, 1200, 3000), np.random.default_rng(0)
    assert Camera(1280, 720, Camera.pinhole(1400, 680, 1000).matrix).off_centre() is None
    assert binned(whole, (2, 2), (1200, 0, 640, 480)).off_centre() is None
    # Some drivers state the region's size in place of the sensor's.
    assert binned(Camera(640, 480, whole.matrix), (1, 1), (1200, 700, 640, 480)).off_centre() is None
    for left, top in rng.uniform((500, 200), (1200, 800), (50, 2)):
        crop = whole.window(left, top, 224, 224, 0.4)
        assert crop.off_centre() is Camera(224, 224, crop.matrix).off_centre() is None


def test_a_region_that_is_applied_twice_is_refused():
    with pytest.raises(ValueError, match="K must describe the whole sensor"):
        binned(Camera.pinhole(640, 480, 500), (1, 1), (640, 360, 640, 480))
