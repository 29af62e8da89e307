"""The storage files of a bag: finding them, and reading each as far as it can be read."""

import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import yaml
import zstandard
from rosbags import rosbag1, rosbag2

from satpose_ros.formats.atomic import writing
from satpose_ros.formats.bag_names import METADATA, ROS1_SUFFIXES, plain_name, storage_files
from satpose_ros.formats.bag_salvage import DAMAGE, Entry, scan
from satpose_ros.formats.plain_mcap import PlainMcap

_MAX_METADATA_BYTES = 16 * 2**20


class StorageFile:
    """One part of a bag. `fault` says why some of it is lost, once that is known."""

    def __init__(self, path: Path) -> None:
        self.name, self.ros1 = path.name, plain_name(path).suffix.lower() in ROS1_SUFFIXES
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.fault: str | None = None
        self.last_ns: int | None = None
        self._compressed = plain_name(path) != path
        self._path = self._expanded(path) if self._compressed else path
        self._indexed = self._read_index()
        self._plain: PlainMcap | None = None
        if self._indexed and self._path.suffix.lower() == ".mcap":
            with suppress(DAMAGE):
                self._plain = PlainMcap(self._path)
        if not self._indexed:
            for topic, kind, _, _ in self._scan():
                self.types[topic] = kind
                self.counts[topic] += 1
            if self.ros1:
                self.fault = self.fault or "it was never closed"

    def entries(self, topics: Collection[str]) -> Iterator[Entry]:
        expected, found, last_ns = sum(self.counts[topic] for topic in topics), 0, -1
        if self._indexed and expected:
            with suppress(DAMAGE):
                for entry in self._plain.entries(topics) if self._plain else self._indexed_entries(topics):
                    found, last_ns = found + 1, entry[2]
                    yield entry
        # An index may be damaged, or list the chunks but not their messages.
        if found < expected:
            for entry in self._scan():
                if entry[0] in topics and entry[2] > last_ns:
                    found += 1
                    yield entry
        if found < expected:
            self.fault = self.fault or f"only {found} of the {expected} messages in its index can be read"

    def _indexed_entries(self, topics: Collection[str]) -> Iterator[Entry]:
        with self._reader() as reader:
            wanted = [one for one in reader.connections if one.topic in topics]
            for connection, time_ns, data in reader.messages(wanted):
                yield connection.topic, connection.msgtype, time_ns, data

    def _reader(self) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(self._path) if self.ros1 else rosbag2.Reader(self._path)

    def _read_index(self) -> bool:
        # rosbags ignores SQLite's write-ahead log, which holds the last messages of a recorder that died.
        if self._path.with_name(self._path.name + "-wal").exists():
            return False
        with suppress(DAMAGE), self._reader() as reader:
            for one in (one for one in reader.connections if one.msgcount):
                self.types[one.topic] = one.msgtype
                self.counts[one.topic] += one.msgcount
        return bool(self.counts)

    def _scan(self) -> Iterator[Entry]:
        try:
            for entry in scan(self._path):
                self.last_ns = entry[2]
                yield entry
        except DAMAGE as error:
            cause = str(error).partition("\n")[0] or "it ends inside a record"
            self.fault = self.fault or (f"after zstd expanded it, {cause}" if self._compressed else cause)

    def _expanded(self, path: Path) -> Path:
        """The readers need to seek, so a zstd file is expanded into a folder that goes when this does."""
        with writing(Path(tempfile.gettempdir(), plain_name(path).name)):
            self._scratch = tempfile.TemporaryDirectory(prefix="satpose")
            plain = Path(self._scratch.name, plain_name(path).name)
            with plain.open("wb") as target:
                for block in self._blocks(path):
                    target.write(block)
        return plain

    def _blocks(self, path: Path) -> Iterator[bytes]:
        try:
            with path.open("rb") as source:
                reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
                yield from iter(lambda: reader.read1(2**16), b"")
        except (OSError, zstandard.ZstdError) as error:
            self.fault = str(error)


class BagFolder:
    """`files` are in the order of recording. `declared` is metadata.yaml's count of each topic's messages.

    The storage files describe themselves, and metadata.yaml may be absent, stale or edited. So it serves only
    to put them in order, and to show what is missing.
    """

    def __init__(self, folder: Path) -> None:
        listed, self.declared = _read_metadata(folder / METADATA)
        # `ros2 bag play` leaves an expanded copy beside each zstd file. That copy sorts first, and is used.
        found = {plain_name(file).name: file for file in reversed(storage_files(folder))}
        if not found.keys() & listed:
            listed = []
        series = {_series(name) for name in listed or found}
        # A split bag's files are numbered without leading zeros.
        unlisted = sorted(found.keys() - listed, key=lambda name: (len(name), name))
        names = listed + [name for name in unlisted if _series(name) in series]
        self.files = [found[name] for name in names if name in found]
        self.faults = [f"{name} is missing" for name in listed if name not in found]
        self.faults += [
            f"{name} is not in {METADATA}, and is left out" for name in unlisted if name not in names
        ]


def _series(name: str) -> str:
    return re.sub(r"_\d+(?=\.\w+$)", "", name)


def _read_metadata(path: Path) -> tuple[list[str], Counter[str]]:
    declared: Counter[str] = Counter()
    try:
        with path.open("rb") as file:
            about = yaml.load(file.read(_MAX_METADATA_BYTES), yaml.BaseLoader)["rosbag2_bagfile_information"]
        for topic in about["topics_with_message_count"]:
            declared[topic["topic_metadata"]["name"]] += int(topic["message_count"])
        names = (plain_name(Path(name)).name for name in about["relative_file_paths"])
        return list(dict.fromkeys(names)), declared
    except DAMAGE:
        return [], declared
