"""The encodings of sensor_msgs/Image, to 8-bit grey."""

import re

import cv2
import numpy as np

from satpose_ros.formats.images import MAX_PIXELS
from satpose_ros.formats.levels import to_8_bits

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_TO_GREY = {
    "mono": (1, None),
    "rgb": (3, cv2.COLOR_RGB2GRAY),
    "bgr": (3, cv2.COLOR_BGR2GRAY),
    "rgba": (4, cv2.COLOR_RGBA2GRAY),
    "bgra": (4, cv2.COLOR_BGRA2GRAY),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2GRAY),
    "uyvy": (2, cv2.COLOR_YUV2GRAY_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2GRAY_YUY2),
}
_ALIASES = {"yuv422": "uyvy8", "uyvy": "uyvy8", "yuv422_yuy2": "yuyv8", "yuyv": "yuyv8"}
# OpenCV's types, such as 16UC1, name no colours. Its own order is assumed.
_BY_CHANNELS = {"1": "mono", "3": "bgr", "4": "bgra"}
_OPENCV_TYPE = re.compile(r"(8u|16u|16s|32s|32f|64f)c([134])")
_SAMPLE_TYPES = {"8u": "u1", "16u": "u2", "16s": "i2", "32s": "i4", "32f": "f4", "64f": "f8"}
# These start with a whole plane of luma. The number is their bytes for each pixel.
_PLANAR = {"nv12": 1.5, "nv21": 1.5, "i420": 1.5, "yv12": 1.5, "nv16": 2, "nv61": 2, "nv24": 3, "nv42": 3}


def decode_raw(
    data: bytes, encoding: str, width: int, height: int, step: int, big_endian: bool
) -> np.ndarray:
    """The fields of a sensor_msgs/Image. A mono8 image is a view of `data`, not a copy."""
    layout, sample_type = _layout(encoding)
    (channels, conversion), dtype = _TO_GREY[layout], np.dtype(f"{'>' if big_endian else '<'}{sample_type}")
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"the image is {width}x{height}, and must have 1 to {MAX_PIXELS:,} pixels")
    planes = _PLANAR.get(encoding.lower(), 1)
    # Drivers differ on whether a planar image's step counts the chroma. Unpadded data settles it.
    row = width if planes > 1 and len(data) == planes * width * height else step
    if row < width * channels * dtype.itemsize or len(data) < planes * row * height:
        raise ValueError(
            f"{len(data)} bytes in rows of {step} cannot hold a {width}x{height} {encoding} image"
        )
    strides = row, channels * dtype.itemsize, dtype.itemsize
    pixels = np.ndarray((height, width, channels), dtype, data, strides=strides)
    pixels = np.ascontiguousarray(pixels, dtype.newbyteorder("="))
    if conversion is None:
        return to_8_bits(pixels[..., 0])
    if layout.startswith("bayer_") and min(width, height) > 1:
        # Demosaicing smears a hot pixel, so the levels come first, and are measured on the green sites.
        pixels = to_8_bits(pixels[..., 0], pixels[::2, layout[6:].index("g") :: 2, 0])
    try:
        grey = cv2.cvtColor(pixels if dtype.kind == "u" else pixels.astype(np.float32), conversion)
    except cv2.error as error:
        raise ValueError(f"a {width}x{height} image cannot be {encoding}") from error
    return to_8_bits(grey)


def _layout(encoding: str) -> tuple[str, str]:
    """A key of `_TO_GREY`, and NumPy's name for a sample."""
    name = encoding.lower()
    if name in _PLANAR:
        return "mono", "u1"
    if typed := _OPENCV_TYPE.fullmatch(name):
        return _BY_CHANNELS[typed[2]], _SAMPLE_TYPES[typed[1]]
    named = re.fullmatch(r"(\D+)(8|16)", _ALIASES.get(name, name))
    if named is None or named[1] not in _TO_GREY:
        raise ValueError(f"the encoding '{encoding}' is not supported")
    return named[1], _SAMPLE_TYPES[f"{named[2]}u"]
