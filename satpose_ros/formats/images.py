"""Image files, to 8-bit grey.

Pixels stay as the sensor laid them out. An orientation tag would undo the calibration, and is ignored.
Pillow decodes them, because OpenCV fills the rest of a cut-off JPEG with grey and says nothing.
"""

import io
import logging
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from satpose_ros.errors import reading
from satpose_ros.formats.atomic import writing
from satpose_ros.formats.levels import to_8_bits

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")
MAX_PIXELS = 64_000_000
FITS_REFUSAL = "FITS is not supported, since its writers disagree on the row order: save it as TIFF or PNG"

_STILL_FORMATS = ("JPEG", "MPO", "BMP", "PPM", "JPEG2000", "TGA", "QOI")
# A JPEG's further pictures are previews, so MPO is not among these.
_SEQUENCE_FORMATS = ("TIFF", "PNG", "WEBP", "GIF", "AVIF")
_SUBFILE_TYPE, _BITS_PER_SAMPLE, _PHOTOMETRIC, _DESCRIPTION, _ORIENTATION = 254, 258, 262, 270, 274
_THUMBNAIL_OR_MASK, _WHITE_IS_ZERO = 0b101, 0
_JPEG_BLOCK_BYTES = 2**22
# For each orientation, from the displayed image back to the stored one: a transpose, then the two strides.
_TO_STORED = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, -1, 1),
    7: (1, -1, -1),
    8: (1, 1, -1),
}


def read_image(path: str | Path) -> np.ndarray:
    """Of a file with several frames, the first. `read_frames` gives them all."""
    with reading(Path(path)), Path(path).open("rb") as file, _decoding():
        image = _open(file)
        if _page_count(image) > 1:
            logging.getLogger(__name__).warning("%s holds several frames, and only the first is read", path)
        return _grey(image, file)


def read_frames(path: Path) -> Iterator[tuple[int | None, np.ndarray | ValueError]]:
    """Each frame, or why it cannot be read, with its page number from 1. A lone frame has no number."""
    with reading(path), path.open("rb") as file:
        with _decoding():
            image = _open(file)
        pages = _page_count(image)
        for page in range(pages):
            frame: np.ndarray | ValueError
            try:
                with _decoding():
                    image.seek(page)
                    if page and _tags(image).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                        continue
                    frame = _grey(image, file)
            except ValueError as error:
                frame = error
            yield page + 1 if pages > 1 else None, frame


def write_image(path: Path, image: np.ndarray) -> None:
    with writing(path):
        path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def decode_image(data: bytes) -> np.ndarray:
    """The content of a sensor_msgs/CompressedImage."""
    with _decoding():
        file = io.BytesIO(data)
        return _grey(_open(file), file)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Image.DecompressionBombError:
        raise ValueError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, EOFError, TypeError, LookupError, OverflowError, struct.error) as error:
        raise ValueError(f"the image is damaged: {error}") from error


def _open(file: IO[bytes]) -> Image.Image:
    start = file.read(9)
    if start == b"SIMPLE  =":
        raise ValueError(FITS_REFUSAL)
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        if start.startswith((b"II*", b"MM\0*")):
            raise ValueError("the TIFF is damaged, or its samples are of an unsupported kind") from None
        raise ValueError("not an image in a known format" if start else "the image is empty") from None
    if image.format not in _STILL_FORMATS + _SEQUENCE_FORMATS:
        raise ValueError(f"the {image.format} format is not supported: save it as TIFF or PNG")
    return image


def _page_count(image: Image.Image) -> int:
    """Pages that are promised but cut off are counted, so that reading them gives an error."""
    if image.format != "TIFF":
        try:
            with _decoding():
                return getattr(image, "n_frames", 1) if image.format in _SEQUENCE_FORMATS else 1
        except ValueError:
            return 2
    # ImageJ indexes only the first page of a very large stack.
    stated = re.search(
        r"^ImageJ=.*^images=(\d+)", str(_tags(image).get(_DESCRIPTION)), re.DOTALL | re.MULTILINE
    )
    for pages in count(1):
        try:
            with _decoding():
                image.seek(pages)
        except ValueError as error:
            is_whole = isinstance(error.__cause__, EOFError) and not (stated and int(stated[1]) > pages)
            break
    with _decoding():
        image.seek(0)
    return pages if is_whole else pages + 1


def _tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


def _grey(image: Image.Image, file: IO[bytes]) -> np.ndarray:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    # Both libraries turn a TIFF as its tag says, and neither can be told not to. Pillow also follows XMP.
    tagged = _tags(image).get(_ORIENTATION)
    orientation = image.getexif().get(_ORIENTATION) if image.format == "TIFF" else None
    is_deep_colour = image.mode.startswith("RGB") and _is_deep(image)
    if isinstance(image, JpegImageFile):
        # The luma alone, and in one call: after each, the decoder would have to wait for the GIL again.
        image.draft("L", None)
        image.decodermaxblock = _JPEG_BLOCK_BYTES
    image.load()
    if is_deep_colour:
        samples, orientation = _deep_colour_as_grey(file, image.tell()), tagged
    elif image.mode.startswith(("I", "F")):
        samples = np.asarray(image)
        samples = samples.astype(np.uint16) if image.mode.startswith("I;16") else samples
        if _tags(image).get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
            samples = -samples.astype(np.float64)
    else:
        samples = np.asarray(image if image.mode == "L" else image.convert("L"))
    transposed, down, across = _TO_STORED.get(orientation or 1, (0, 1, 1))
    return to_8_bits(np.ascontiguousarray((samples.T if transposed else samples)[::down, ::across]))


def _is_deep(image: Any) -> bool:
    if image.format == "TIFF":
        return bool(np.max(_tags(image).get(_BITS_PER_SAMPLE, 8)) > 8)
    if image.format == "PPM":
        return bool(image.tile[0][0] != "raw")
    return image.format == "PNG" and not image.tell() and ";16" in str(image.tile)


def _deep_colour_as_grey(file: IO[bytes], page: int) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour."""
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    if page:
        _, pages = cv2.imreadmulti(f"/dev/fd/{file.fileno()}", page, 1, flags=flags)
    else:
        file.seek(0)
        pages = [cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)]
    if not pages or pages[0] is None:
        raise ValueError("its 16-bit colour cannot be decoded")
    return np.asarray(pages[0])
