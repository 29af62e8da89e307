"""Images, folders, videos and bags, each as a stream of frames."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from satpose_ros.errors import SatposeError, reading
from satpose_ros.estimation.results import Frame, Rejection, Status
from satpose_ros.formats.bag_names import METADATA, is_bag
from satpose_ros.formats.calibration import read_camera
from satpose_ros.formats.dataset import IMAGES, camera_beside
from satpose_ros.formats.images import FITS_REFUSAL, IMAGE_SUFFIXES, MAX_PIXELS, read_frames, read_image
from satpose_ros.formats.ros_messages import (
    info_to_camera,
    info_topic_beside,
    is_rectified,
    message_to_frame,
    stamp_to_ns,
)
from satpose_ros.formats.stereo import StereoFrame, in_named_frame
from satpose_ros.geometry.camera import Camera

if TYPE_CHECKING:
    from satpose_ros.formats.bags import Bag

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
_FITS_SUFFIXES = (".fits", ".fit", ".fts")
_OTHER_IMAGE_SUFFIXES = (
    *_FITS_SUFFIXES,
    ".gif",
    ".jp2",
    ".tga",
    ".avif",
    ".exr",
    ".dng",
    ".heic",
    ".pnm",
    ".pfm",
)
_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFO_TYPE = "sensor_msgs/msg/CameraInfo"


@dataclass(frozen=True, eq=False)
class FrameRecord:
    """One frame of a source, or why it cannot be used. A still has no stamp, and may be a file's `page`."""

    file: Path
    frame: Frame | Rejection
    stamp_ns: int | None = None
    frame_id: str = "camera"
    page: int | None = None


@dataclass(frozen=True)
class InputOptions:
    """What the user has said of the input. The rest is found in the source."""

    camera_file: Path | None = None
    rectified: bool = False
    image_topic: str | None = None
    info_topic: str | None = None
    stereo_frame: StereoFrame = "auto"
    truth_unit_m: float = 1.0

    def named_camera(self) -> Camera | None:
        """For stills and videos, which have no camera info to take P from."""
        if self.rectified and not self.camera_file:
            raise SatposeError("--rectified needs the calibration to be named with --camera")
        if not self.camera_file:
            return None
        return in_named_frame(read_camera(self.camera_file, self.rectified, self.stereo_frame), None)


@dataclass(frozen=True, eq=False)
class Recording:
    """One camera's frames in a bag, or a video's, which has no `bag` and no topic."""

    records: Iterator[FrameRecord]
    bag: Bag | None = None
    image_topic: str | None = None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def open_bag(path: Path) -> Bag:
    # Its libraries take a moment to import, and stills need none of them.
    from satpose_ros.formats.bags import Bag

    with reading(path):
        path.stat()
    return Bag(path)


def open_source(path: Path, input_options: InputOptions) -> Iterator[FrameRecord]:
    """Faults in the choice of topics or of a camera are raised now, before the first frame."""
    with reading(path):
        path.stat()
    if is_bag(path):
        return bag_records(open_bag(path), input_options)
    named, files = input_options.named_camera(), image_files(path)
    camera = named or camera_beside(files[0])
    if camera is None:
        raise SatposeError(
            f"{files[0]}: there is no camera.json beside it, so name a calibration with --camera"
        )
    if is_video(path):
        return _video_records(path, camera)
    return (record for file in files for record in _page_records(file, camera))


def open_recording(
    path: Path, input_options: InputOptions, may_lead: Callable[[Bag, str], bool]
) -> Recording:
    """Of several cameras with none named, the first by name that `may_lead` is taken."""
    if not is_bag(path):
        return Recording(open_source(path, input_options))
    bag = open_bag(path)
    cameras, topic = camera_topics(bag), input_options.image_topic
    named = topic or input_options.camera_file or input_options.info_topic
    if (
        len(cameras) > 1
        and not named
        and (topic := next((one for one in cameras if may_lead(bag, one)), None))
    ):
        logging.getLogger(__name__).info("the frames are those of %s: --image-topic names another", topic)
    topic = _chosen(bag, topic, cameras, _IMAGE_TYPES, "--image-topic")
    return Recording(bag_records(bag, replace(input_options, image_topic=topic)), bag, topic)


def image_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folder = path / IMAGES if (path / IMAGES).is_dir() else path
    with reading(path):
        # macOS leaves a hidden twin beside each file that it copies.
        entries = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
        files = [file for file in entries if file.suffix.lower() in IMAGE_SUFFIXES]
        others = [file for file in entries if file.suffix.lower() in _OTHER_IMAGE_SUFFIXES]
        if not files and any(file.suffix.lower() in _FITS_SUFFIXES for file in others):
            raise ValueError(FITS_REFUSAL)
        if not files and (folder / METADATA).exists():
            raise ValueError("this bag has lost its .mcap or .db3 files")
        if not files:
            raise ValueError(f"this folder holds no images ({', '.join(IMAGE_SUFFIXES)}) and is no ROS 2 bag")
    if others:
        logging.getLogger(__name__).warning(
            "%s: %d images of other formats are left out, such as %s", folder, len(others), others[0].name
        )
    return files


def still_record(file: Path, camera: Camera) -> FrameRecord:
    try:
        return FrameRecord(file, Frame(read_image(file), camera))
    except SatposeError as error:
        return FrameRecord(file, _bad_image(file, error))


def _page_records(file: Path, camera: Camera) -> Iterator[FrameRecord]:
    try:
        for page, image in read_frames(file):
            frame = _bad_image(file, image) if isinstance(image, ValueError) else Frame(image, camera)
            yield FrameRecord(file, frame, page=page)
    except SatposeError as error:
        yield FrameRecord(file, _bad_image(file, error))


def _bad_image(file: Path, error: Exception) -> Rejection:
    return Rejection(Status.BAD_IMAGE, str(error).removeprefix(f"{file}: "))


def camera_topics(bag: Bag) -> list[str]:
    # A bag recorded beside the pose node also has its overlay, which is no camera.
    cameras = [name for name in bag.of_type(*_IMAGE_TYPES) if "/overlay" not in name]
    return [name for name in cameras if not name.endswith("/compressed") or name[:-11] not in cameras]


def bag_records(bag: Bag, input_options: InputOptions) -> Iterator[FrameRecord]:
    cameras = camera_topics(bag)
    topic = _chosen(bag, input_options.image_topic, cameras, _IMAGE_TYPES, "--image-topic")
    rectified, info_topics = input_options.rectified or is_rectified(topic), []
    calibrated = partial(info_to_camera, rectified=rectified, stereo_frame=input_options.stereo_frame)
    camera: Camera | Rejection = Rejection(Status.NO_CALIBRATION, "no camera info can be read")
    if input_options.camera_file:
        camera = read_camera(input_options.camera_file, rectified, input_options.stereo_frame)
    else:
        infos, beside = bag.of_type(_INFO_TYPE), info_topic_beside(topic)
        # A lone calibration beside another camera's images is that camera's.
        others = {info_topic_beside(name) for name in cameras}
        infos = [beside] if beside in infos else [name for name in infos if name not in others]
        info_topics = [
            _chosen(bag, input_options.info_topic, infos, (_INFO_TYPE,), "--info-topic or --camera")
        ]
        # The first one also serves the frames that were recorded before it.
        camera = next((calibrated(one) for _, _, one in bag.messages(*info_topics) if one), camera)

    def records(camera: Camera | Rejection) -> Iterator[FrameRecord]:
        for name, time_ns, message in bag.messages(topic, *info_topics):
            if name != topic:
                camera = calibrated(message) if message else camera
            elif message is None:
                yield FrameRecord(bag.path, Rejection(Status.BAD_IMAGE, "the message is garbled"), time_ns)
            else:
                stamp_ns = stamp_to_ns(message.header.stamp) or time_ns
                yield FrameRecord(
                    bag.path, message_to_frame(message, camera), stamp_ns, message.header.frame_id
                )

    return records(camera)


def _chosen(bag: Bag, asked: str | None, found: list[str], kinds: tuple[str, ...], option: str) -> str:
    kind = kinds[0].rpartition("/")[2]
    if asked and bag.topics[bag.named(asked)] not in kinds:
        raise SatposeError(f"{bag.path}: {asked} holds {bag.topics[bag.named(asked)]}, not {kind}")
    if not asked and len(found) != 1:
        choices = (
            f"several {kind} topics: {', '.join(found)}" if found else f"no {kind} topic for this camera"
        )
        raise SatposeError(f"{bag.path}: it has {choices}. Name one with {option}")
    return bag.named(asked or found[0])


def _video_records(path: Path, camera: Camera) -> Iterator[FrameRecord]:
    # OpenCV crashes on a name that is not UTF-8, and takes one with a % for a pattern.
    with reading(path), path.open("rb") as file:
        video = cv2.VideoCapture(f"/dev/fd/{file.fileno()}")
    # A rotation would undo the calibration.
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
    if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise SatposeError(f"{path}: its frames have more than {MAX_PIXELS:,} pixels")
    if not video.grab():
        raise SatposeError(f"{path}: not a video that can be read. It may have been cut off before its index")

    def records() -> Iterator[FrameRecord]:
        count, stamp_ns, period_ns = 0, -1, round(1e9 / (video.get(cv2.CAP_PROP_FPS) or 30))
        while (not count or video.grab()) and (image := video.retrieve()[1]) is not None:
            stated_ns = round(1e6 * video.get(cv2.CAP_PROP_POS_MSEC))
            # Older OpenCVs give a time of zero for the last few frames.
            count, stamp_ns = count + 1, stated_ns if stated_ns > stamp_ns else stamp_ns + period_ns
            yield FrameRecord(
                path, Frame(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), camera, stamp_ns / 1e9), stamp_ns
            )
        if count < (stated := video.get(cv2.CAP_PROP_FRAME_COUNT)) - 1:
            logging.getLogger(__name__).warning(
                "%s is cut off: it stops at frame %d of %d", path, count, stated
            )

    return records()
