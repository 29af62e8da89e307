import cv2
import numpy as np
import pytest

from satpose_ros.formats.encodings import decode_raw
from satpose_ros.formats.levels import to_8_bits

RNG = np.random.default_rng(0)


def scene(side):
    """A textured square on a noisy black, in 8-bit levels."""
    image = np.abs(RNG.normal(0, 1.5, (240, 320)))
    texture = cv2.resize(RNG.uniform(20, 240, (5, 5)), (side, side), interpolation=cv2.INTER_NEAREST)
    image[100 : 100 + side, 150 : 150 + side] = texture
    return cv2.GaussianBlur(image, (0, 0), 0.6).round()


SCENES = {"near": scene(120), "far": scene(16)}
SCATTERED = tuple(RNG.integers((240, 320), size=(150, 2)).T)
DEFECTS = {
    "pixel": (np.s_[10, 10], 65535),
    "pixels of any level": (SCATTERED, RNG.uniform(0, 65535, 150)),
    "cluster": (np.s_[20:24, 30:34], RNG.uniform(60000, 65535, (4, 4))),
    "columns": (np.s_[:, 40:43], RNG.uniform(60000, 65535, (240, 3))),
    "row": (np.s_[50], 50000),
    "burnt-in block": (np.s_[:16, :60], 65535),
    "dead column and border": (np.s_[:, :12], 0),
}


def assert_same_scene(grey, clean, ignored=np.s_[:0]):
    difference = np.abs(grey - clean)
    difference[ignored] = 0
    assert difference.max() <= 2


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("defect", DEFECTS)
@pytest.mark.parametrize(("bits", "pedestal"), [(10, 0), (12, 0), (14, 0), (10, 3000), (12, 30000)])
def test_defects_and_a_pedestal_leave_the_scenes_levels_alone(name, defect, bits, pedestal):
    counts = SCENES[name] * (2**bits - 1) / 255 + pedestal
    where, value = DEFECTS[defect]
    counts[where] = value
    assert_same_scene(to_8_bits(counts.round().astype(np.uint16)), SCENES[name], where)


@pytest.mark.parametrize("noise", [0, 40])
@pytest.mark.parametrize("side", [5, 9, 30])
def test_a_small_bright_target_on_black_keeps_its_shading(side, noise):
    counts = np.abs(np.random.default_rng(side).normal(0, noise, (600, 800)))
    counts[300 : 300 + side, 400 : 400 + side] = np.linspace(30000, 60000, side)
    row = to_8_bits(counts.astype(np.uint16))[302, 400 : 400 + side]
    assert row == pytest.approx(np.linspace(30000, 60000, side) / 257, abs=1.5)


@pytest.mark.parametrize(
    ("dtype", "white", "black"),
    [("f4", 1, 0), ("f8", 255, 0), ("f4", 4095, 0), ("f4", 4**-9, 0), ("i2", 4095, -20000), ("i4", 4**10, 0)],
)
def test_floats_and_signed_counts_give_the_same_grey(dtype, white, black):
    samples = (SCENES["near"] * white / 255 + black).astype(dtype)
    if dtype[0] == "f":
        samples[0, :4] = np.nan, np.inf, 1e20, -9999
    assert_same_scene(to_8_bits(samples), SCENES["near"], np.s_[0, :4])


def test_a_hot_pixel_in_a_mosaic_is_not_mistaken_for_the_scene():
    mosaic = (SCENES["near"] * 4).astype(np.uint16)
    clean = decode_raw(mosaic.tobytes(), "bayer_rggb16", 320, 240, 640, False)
    mosaic[10:40:5, 10:40:5] = 65535
    grey = decode_raw(mosaic.tobytes(), "bayer_rggb16", 320, 240, 640, False)
    assert clean.max() > 200
    assert_same_scene(grey, clean.astype(int), np.s_[:45, :45])


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (40, 40)])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_blank_frame_stays_blank(shape, dtype):
    assert [np.ptp(to_8_bits(np.full(shape, level, dtype))) for level in (0, 1000)] == [0, 0]


def test_a_frame_without_a_number_is_refused():
    with pytest.raises(ValueError, match="finite"):
        to_8_bits(np.full((8, 8), np.nan))
