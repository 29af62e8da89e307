import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from satpose_ros import SatposeError, read_image
from satpose_ros.formats.encodings import decode_raw
from satpose_ros.formats.images import decode_image, read_frames
from satpose_ros.formats.sources import image_files

GREY = np.add.outer(3 * np.arange(40), 2 * np.arange(64)).astype(np.uint8)
DEEP = GREY.astype(np.uint16)


def raw(pixels, encoding, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1)
    data = b"".join(row.tobytes() + b"\xff" * padding for row in rows)
    return decode_raw(data, encoding, 64, 40, len(data) // 40, big_endian)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("mono8", GREY),
        ("8UC1", GREY),
        ("mono16", DEEP * 257),
        ("16UC1", DEEP * 16),
        ("rgb8", np.dstack([GREY] * 3)),
        ("bgr16", np.dstack([DEEP * 257] * 3)),
        ("bgra8", np.dstack([GREY] * 3 + [0 * GREY])),
        ("rgba16", np.dstack([DEEP * 16] * 3 + [np.full(GREY.shape, 65535, np.uint16)])),
        ("bayer_rggb8", GREY),
        ("bayer_gbrg16", np.rint(DEEP * (1023 / 255)).astype(np.uint16)),
        ("yuv422", np.dstack([0 * GREY + 128, GREY])),
        ("yuv422_yuy2", np.dstack([GREY, 0 * GREY + 128])),
    ],
)
def test_every_encoding_gives_the_same_grey(encoding, pixels, padding, big_endian):
    assert np.abs(raw(pixels, encoding, padding, big_endian).astype(int) - GREY)[2:-2, 2:-2].max() <= 1


@pytest.mark.parametrize(
    ("pattern", "red"), [("rggb", (0, 0)), ("grbg", (0, 1)), ("gbrg", (1, 0)), ("bggr", (1, 1))]
)
def test_a_bayer_pattern_is_named_by_its_first_row(pattern, red):
    mosaic = np.zeros_like(GREY)
    mosaic[red[0] :: 2, red[1] :: 2] = 200
    assert raw(mosaic, f"bayer_{pattern}8")[10:20, 10:20].mean() == pytest.approx(0.299 * 200, abs=2)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((b"", "32FC2", 4, 4, 16), "not supported"),
        ((bytes(15), "mono8", 4, 4, 4), "cannot hold"),
        ((bytes(16), "rgb8", 4, 4, 4), "cannot hold"),
        ((b"", "mono8", 0, 0, 0), "0x0"),
        ((b"", "mono8", 10**5, 10**5, 10**5), "64,000,000"),
    ],
)
def test_a_bad_message_names_its_fault(fields, cause):
    with pytest.raises(ValueError, match=cause):
        decode_raw(*fields, False)


@pytest.mark.parametrize("name", ["a.png", "ü b.tiff", "a.pgm"])
@pytest.mark.parametrize("pixels", [GREY, DEEP * 257, DEEP * 16])
def test_files_of_any_depth_give_the_same_grey(tmp_path, name, pixels):
    (tmp_path / name).write_bytes(cv2.imencode(name[name.index(".") :], pixels)[1].tobytes())
    assert np.abs(read_image(tmp_path / name).astype(int) - GREY).max() <= 1


def test_twelve_bit_colour_in_a_sixteen_bit_file_is_not_black():
    data = cv2.imencode(".png", np.dstack([DEEP * 16] * 3))[1].tobytes()
    assert np.abs(decode_image(data).astype(int) - GREY).max() <= 1


def test_an_exif_rotation_does_not_turn_the_sensors_pixels():
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(file, "JPEG", exif=exif)
    assert decode_image(file.getvalue()).shape == GREY.shape


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_off_file_is_an_error_that_names_it(tmp_path, suffix):
    rng = np.random.default_rng(0)
    data = cv2.imencode(suffix, rng.integers(0, 256, (64, 64), np.uint8))[1].tobytes()
    for length in [0, *rng.integers(1, len(data) - 40, 30)]:
        (tmp_path / "cut").write_bytes(data[:length])
        with pytest.raises(SatposeError, match=r"cut: .*(damaged|empty|not an image)"):
            read_image(tmp_path / "cut")


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(ValueError, match="more than 64,000,000"):
        decode_image(b"P5 9000 9000 255\n")


@pytest.mark.parametrize(("encoding", "planes"), [("nv12", 1.5), ("NV21", 1.5), ("nv24", 3)])
@pytest.mark.parametrize(("row", "step_counts_chroma"), [(64, False), (72, False), (64, True)])
def test_planar_yuv_gives_its_luma(encoding, planes, row, step_counts_chroma):
    data = np.pad(GREY, ((0, int(40 * (planes - 1))), (0, row - 64)), constant_values=128).tobytes()
    step = int(row * planes) if step_counts_chroma else row
    assert np.array_equal(decode_raw(data, encoding, 64, 40, step, False), GREY)
    with pytest.raises(ValueError, match="cannot hold"):
        decode_raw(data[: 40 * row], encoding, 64, 40, step, False)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "pixels", "options"),
    [
        ("a.tif", GREY, {}),
        ("a.tif", DEEP * 16, {"compression": "tiff_lzw"}),
        ("a.tif", np.dstack([GREY] * 3), {"compression": "tiff_adobe_deflate"}),
        ("a.tif", GREY.astype(np.float32) / 255, {}),
        ("a.png", np.dstack([GREY] * 3), {}),
        ("a.webp", GREY, {"lossless": True}),
    ],
)
def test_no_orientation_tag_turns_the_sensors_pixels(tmp_path, name, pixels, options, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(tmp_path / name, exif=exif, **options)
    assert np.abs(read_image(tmp_path / name).astype(int) - GREY).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_nor_does_it_turn_sixteen_bit_colour(orientation):
    """Neither library writes such a file, so its tags are laid out here."""
    pixels = np.dstack([DEEP * 16] * 3).astype("<u2").tobytes()
    tags = {
        256: 64,
        257: 40,
        258: 16,
        259: 1,
        262: 2,
        273: 8,
        274: orientation,
        277: 3,
        278: 40,
        279: len(pixels),
    }
    directory = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    data = struct.pack("<4sI", b"II*", 8 + len(pixels)) + pixels + struct.pack("<H", len(tags)) + directory
    assert np.abs(decode_image(data + bytes(4)).astype(int) - GREY).max() <= 1


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.gif", "deep colour.tif"])
def test_every_frame_of_a_file_is_read(tmp_path, name, caplog):
    pages = [np.roll(GREY, 5 * page, axis=1) for page in range(5)]
    if "deep" in name:
        cv2.imwritemulti(
            str(tmp_path / name), [np.dstack([page.astype(np.uint16) * 16] * 3) for page in pages]
        )
    else:
        first, *others = map(Image.fromarray, pages)
        first.save(tmp_path / name, save_all=True, append_images=others, lossless=True, duration=50)
    numbers, frames = zip(*read_frames(tmp_path / name), strict=True)
    assert numbers == (1, 2, 3, 4, 5)
    assert np.abs(np.array(frames, int) - pages).max() <= 1
    assert np.array_equal(read_image(tmp_path / name), frames[0])
    assert "several frames" in caplog.text


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_cut_off_stack_gives_its_whole_pages_and_then_an_error(tmp_path, name):
    rng = np.random.default_rng(0)
    first, *others = (Image.fromarray(rng.integers(256, size=(40, 64), dtype=np.uint8)) for _ in range(5))
    first.save(tmp_path / name, save_all=True, append_images=others)
    whole = (tmp_path / name).read_bytes()
    for length in rng.integers(len(whole) * 0.42, len(whole) * 0.95, 20):
        (tmp_path / name).write_bytes(whole[:length])
        frames = [frame for _, frame in read_frames(tmp_path / name)]
        assert np.array_equal(frames[1], others[0])
        assert isinstance(frames[-1], ValueError)


def test_fits_is_refused_by_name(tmp_path):
    cards = ("SIMPLE  = T", "BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 64", "NAXIS2  = 40", "END")
    (tmp_path / "a.fits").write_bytes(
        "".join(card.ljust(80) for card in cards).ljust(2880).encode() + GREY.tobytes()
    )
    for read in (lambda: read_image(tmp_path / "a.fits"), lambda: image_files(tmp_path)):
        with pytest.raises(SatposeError, match=r"FITS .* row order"):
            read()
