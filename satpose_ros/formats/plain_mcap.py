"""Single messages straight out of an MCAP file whose chunks have no compression and no checksum.

`ros2 bag record` writes such files by default. The libraries read whole chunks, so they copy each image three
times, and go through all the images to reach a small topic.
"""

import heapq
import os
import struct
from collections.abc import Collection, Iterator
from operator import attrgetter
from pathlib import Path

from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import ChunkIndex

from satpose_ros.formats.bag_salvage import MAX_RECORD_BYTES, Entry

# Each starts with its opcode and length. A chunk's has its checksum, and a message's its channel and time.
_CHUNK, _MESSAGE = struct.Struct("<B8x24xI12x"), struct.Struct("<BQH4xQ8x")
_INDEX, _INDEX_ENTRY, _PREFIX_BYTES = struct.Struct("<B8xHI"), struct.Struct("<QQ"), 9

# A message's time, its place in the file, and its channel.
_Located = tuple[int, int, int]


class PlainMcap:
    """It raises for a file of another kind, and where the index and the messages disagree."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
            if not (summary and summary.chunk_indexes) or any(
                one.compression or not one.message_index_offsets for one in summary.chunk_indexes
            ):
                raise ValueError("its chunks are compressed, or have no index")
            _check_chunk(file.fileno(), summary.chunk_indexes[0])
        self._path, self._chunks = path, sorted(summary.chunk_indexes, key=attrgetter("message_start_time"))
        self._channels = {
            key: (one.topic, summary.schemas[one.schema_id].name) for key, one in summary.channels.items()
        }

    def entries(self, topics: Collection[str]) -> Iterator[Entry]:
        """In order of time, even where chunks overlap."""
        wanted = {key for key, (topic, _) in self._channels.items() if topic in topics}
        waiting: list[_Located] = []
        with self._path.open("rb") as file:
            for chunk in self._chunks:
                while waiting and waiting[0][0] < chunk.message_start_time:
                    yield self._entry(file.fileno(), *heapq.heappop(waiting))
                for channel in wanted.intersection(chunk.message_index_offsets):
                    for located in _located(file.fileno(), chunk, channel):
                        heapq.heappush(waiting, located)
            yield from (self._entry(file.fileno(), *located) for located in sorted(waiting))

    def _entry(self, file: int, time_ns: int, offset: int, channel: int) -> Entry:
        opcode, length, *stated = _MESSAGE.unpack(_read(file, offset, _MESSAGE.size))
        if opcode != Opcode.MESSAGE or stated != [channel, time_ns]:
            raise ValueError("a message is not where the index says")
        data = _read(file, offset + _MESSAGE.size, _PREFIX_BYTES + length - _MESSAGE.size)
        return *self._channels[channel], time_ns, data


def _located(file: int, chunk: ChunkIndex, channel: int) -> Iterator[_Located]:
    _check_chunk(file, chunk)
    offset = chunk.message_index_offsets[channel]
    opcode, stated, size = _INDEX.unpack(_read(file, offset, _INDEX.size))
    if (opcode, stated) != (Opcode.MESSAGE_INDEX, channel):
        raise ValueError("a chunk's index is damaged")
    for time_ns, within in _INDEX_ENTRY.iter_unpack(_read(file, offset + _INDEX.size, size)):
        yield time_ns, chunk.chunk_start_offset + _CHUNK.size + within, channel


def _check_chunk(file: int, chunk: ChunkIndex) -> None:
    if _CHUNK.unpack(_read(file, chunk.chunk_start_offset, _CHUNK.size)) != (Opcode.CHUNK, 0):
        raise ValueError("a chunk has a checksum, or is not where the index says")


def _read(file: int, offset: int, size: int) -> bytes:
    if not 0 <= size <= MAX_RECORD_BYTES or len(data := os.pread(file, size, offset)) < size:
        raise EOFError("the file ends inside a record")
    return data
