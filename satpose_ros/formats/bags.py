"""MCAP, sqlite3 and ROS 1 bags, without ROS."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from satpose_ros.errors import SatposeError
from satpose_ros.formats.bag_files import BagFolder, StorageFile
from satpose_ros.formats.bag_names import METADATA
from satpose_ros.formats.bag_salvage import DAMAGE, MAX_RECORD_BYTES

# rosbags' store of ROS 1 types lacks it.
_TF_DEFINITION = "geometry_msgs/TransformStamped[] transforms"

_log = logging.getLogger(__name__)


class Bag:
    """`topics` gives the type of each topic that has a message. Whatever is lost is logged, once."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == METADATA else path
        folder = BagFolder(self.path) if self.path.is_dir() else None
        self._files = [StorageFile(file) for file in (folder.files if folder else [path])]
        self.topics = {topic: kind for file in self._files for topic, kind in file.types.items()}
        self._ros1 = any(file.ros1 for file in self._files)
        self._types = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_HUMBLE)
        if self._ros1:
            self._types.register(get_types_from_msg(_TF_DEFINITION, "tf2_msgs/msg/TFMessage"))
        self._reported: set[StorageFile] = set()
        if not self.topics:
            cause = next((file.fault for file in self._files if file.fault), "it holds none")
            raise SatposeError(f"{self.path}: no message of this bag can be read ({cause})")
        self._report(*(self._shortfalls(folder) if folder else ()))

    def named(self, topic: str) -> str:
        """The bag's spelling of a topic, which may or may not start with a slash."""
        for name in self.topics:
            if name.lstrip("/") == topic.lstrip("/"):
                return name
        raise SatposeError(f"{self.path}: there is no topic {topic}. It has {', '.join(sorted(self.topics))}")

    def of_type(self, *kinds: str) -> list[str]:
        return sorted(topic for topic, kind in self.topics.items() if kind in kinds)

    def messages(self, *topics: str) -> Iterator[tuple[str, int, Any]]:
        """Each message's topic, time of recording and content, which is None if it is garbled."""
        unread = set(topics)
        for file in self._files:
            for topic, kind, time_ns, data in file.entries(topics):
                unread.discard(topic)
                yield topic, time_ns, self._decoded(data, kind)
            self._report()
        if unread:
            raise SatposeError(f"{self.path}: no message on {', '.join(sorted(unread))} can be read")

    def _decoded(self, data: bytes, kind: str) -> Any:
        try:
            if self._ros1:
                return self._types.deserialize_ros1(data, kind)
            # A recorder may compress each message. CDR never starts as zstd does.
            if data[:4] == zstandard.FRAME_HEADER:
                if zstandard.frame_content_size(data) > MAX_RECORD_BYTES:
                    return None
                data = zstandard.decompress(data, MAX_RECORD_BYTES)
            return self._types.deserialize_cdr(memoryview(data), kind)
        except DAMAGE:
            return None

    def _shortfalls(self, folder: BagFolder) -> Iterator[str]:
        yield from folder.faults
        counts = sum((file.counts for file in self._files), Counter[str]())
        for topic, declared in folder.declared.items():
            if counts[topic] < declared:
                yield f"{topic} has {counts[topic]} of the {declared} messages that {METADATA} declares"

    def _report(self, *shortfalls: str) -> None:
        faults = []
        for file in (file for file in self._files if file.fault and file not in self._reported):
            self._reported.add(file)
            extent = f"it is read up to {file.last_ns / 1e9:.3f} s" if file.last_ns else "none of it is read"
            faults.append(f"{file.name} is cut off or damaged ({file.fault}): {extent}")
        if faults or shortfalls:
            _log.warning("%s: %s", self.path, "; ".join([*faults, *shortfalls]))
