"""The layouts of calibration files, as mappings with ROS's keys."""

import logging
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from satpose_ros.formats.documents import read_content, read_json, read_yaml, without_repeats

_MAX_BYTES = 2**20
# What OpenCV's samples, SPEED+, ROS's .ini and a printed CameraInfo call each key: in lower case, unspaced.
_SPELLINGS = {
    "image_width": ("width", "nu"),
    "image_height": ("height", "nv"),
    "resolution": ("imagesize", "cameraresolution"),
    "camera_matrix": ("k",),
    "distortion_coefficients": ("d", "distortion", "distcoeffs", "distortioncoeffs"),
    "rectification_matrix": ("r", "rectification"),
    "projection_matrix": ("p", "projection"),
    "distortion_model": (),
    "fisheye_model": (),
}
_INI_NUMBERS = re.compile(r"[-+.\d]")

_log = logging.getLogger(__name__)


def read_fields(path: Path, camera: str | None) -> dict[str, Any]:
    """`camera`, such as cam1, picks one of a Kalibr or an .ini file's several."""
    suffix = path.suffix.lower()
    if suffix in (".ini", ".txt") and b"[image]" in (content := read_content(path, _MAX_BYTES)):
        document = _ini(content.decode("utf-8-sig", errors="replace"))
    elif suffix == ".xml":
        document = _xml(read_content(path, _MAX_BYTES))
    else:
        document = (read_json if suffix == ".json" else read_yaml)(path, _MAX_BYTES)
    document = document if isinstance(document, dict) else {}
    if camera is None and "cam0" in document:
        camera = "cam0"
        if "cam1" in document:
            _log.warning("%s holds several cameras: cam0 is used. FILE:cam1 picks another", path)
    if camera is not None:
        if not isinstance(document.get(camera), dict):
            raise ValueError(f"it has no camera {camera}")
        document = document[camera]
    return _with_ros_keys(document)


def _with_ros_keys(document: dict[str, Any]) -> dict[str, Any]:
    spelt = {re.sub("[ _]", "", str(key)).lower(): value for key, value in document.items()}
    renamed = {}
    for key, others in _SPELLINGS.items():
        if name := next((name for name in (key.replace("_", ""), *others) if name in spelt), None):
            renamed[key] = spelt[name]
    # Beside OpenCV's own keys, R is the rotation between two cameras, not a rectification.
    if "rectificationmatrix" not in spelt and "projection_matrix" not in renamed:
        renamed.pop("rectification_matrix", None)
    return document | renamed


def _xml(content: bytes) -> dict[str, Any]:
    """OpenCV's FileStorage."""
    try:
        root = ElementTree.fromstring(content.lstrip(), ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"not valid XML: {error}") from error
    texts = ((node.tag, node.findtext("data", node.text or "").split()) for node in root)
    return without_repeats([(tag, words[0].strip('"') if len(words) == 1 else words) for tag, words in texts])


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: str | None) -> None:
        # A few entities can stand for billions of numbers.
        raise ValueError("an XML DOCTYPE is not supported")


def _ini(text: str) -> dict[str, Any]:
    """camera_calibration's ost.txt: each name has a line, and its numbers follow. [image] starts a camera."""
    cameras: list[list[tuple[str, list[str]]]] = []
    for line in filter(None, (re.split("[#;]", line)[0].strip() for line in text.splitlines())):
        if line == "[image]":
            cameras.append([(line, [])])
        elif cameras and _INI_NUMBERS.match(line):
            cameras[-1][-1][1].extend(line.split())
        elif cameras:
            cameras[-1].append((line, []))
    fields = [without_repeats(pairs) for pairs in cameras]
    if any(len(one.get("distortion", ())) == 4 for one in fields):
        raise ValueError("4 coefficients may be a fisheye's, and an .ini names no lens model: use the .yaml")
    return {f"cam{index}": one for index, one in enumerate(fields)}
