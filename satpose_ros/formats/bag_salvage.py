"""Reading a bag's file from front to back, for when a recorder died before it wrote the index."""

import bz2
import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

import lz4.frame
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk

# A topic, its type, the time of recording in nanoseconds, and the message's bytes.
Entry = tuple[str, str, int, bytes]
# The parsers of three formats and three compressors each fail in ways of their own.
DAMAGE = Exception
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
MAX_RECORD_BYTES = 2**30


def scan(path: Path) -> Iterator[Entry]:
    """Every message up to the damage. There it raises whatever the format's parser does."""
    if not path.stat().st_size:
        raise ValueError("the file is empty")
    if path.suffix.lower() == ".db3":
        yield from _sqlite(path)
        return
    with path.open("rb") as file:
        if path.suffix.lower() == ".mcap":
            yield from _mcap(file)
        elif file.read(len(_ROS1_MAGIC)) == _ROS1_MAGIC:
            yield from _ros1(file, {})
        else:
            raise ValueError("it does not start as a ROS 1 bag does")


def _mcap(file: IO[bytes]) -> Iterator[Entry]:
    schemas, channels = {}, {}
    for record in _mcap_records(file):
        if isinstance(record, records.Schema):
            schemas[record.id] = record.name
        elif isinstance(record, records.Channel):
            channels[record.id] = record.topic, schemas.get(record.schema_id, "")
        elif isinstance(record, records.Message) and record.channel_id in channels:
            yield *channels[record.channel_id], record.log_time, record.data


def _mcap_records(file: IO[bytes]) -> Iterator[records.McapRecord]:
    """A damaged chunk is passed over, since those after it do not depend on it."""
    damaged = 0
    for record in StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
        try:
            yield from (
                breakup_chunk(record, validate_crc=True) if isinstance(record, records.Chunk) else [record]
            )
        except DAMAGE:
            damaged += 1
    if damaged:
        raise ValueError(f"{damaged} of its chunks cannot be read")


def _sqlite(path: Path) -> Iterator[Entry]:
    # A write-ahead log holds the last messages, and an immutable database would ignore it.
    mode = "mode=ro" if path.with_name(path.name + "-wal").exists() else "immutable=1"
    address = f"{path.resolve().as_uri()}?{mode}"
    # The thread that reads ahead need not be the one that closes.
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        # Without this, SQLite will not open a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {
            key: (name, kind) for key, name, kind in database.execute("SELECT id, name, type FROM topics")
        }
        # One row a query: a cursor reads ahead, and would lose the last good row with the first bad one.
        key = -1
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        while row := database.execute(query, (key,)).fetchone():
            key, topic, time_ns, data = row
            yield *topics[topic], time_ns, data


def _ros1(file: IO[bytes], connections: dict[bytes, tuple[str, str]]) -> Iterator[Entry]:
    while length := file.read(4):
        header, size = _fields(_exactly(file, _number(length))), _number(_exactly(file, 4))
        if header[b"op"] == _ROS1_CHUNK:
            # A plain chunk's records simply follow, even in the last one, whose size was never filled in.
            if header[b"compression"] != b"none":
                expand = bz2.decompress if header[b"compression"] == b"bz2" else lz4.frame.decompress
                yield from _ros1(io.BytesIO(expand(_exactly(file, size))), connections)
            continue
        data = _exactly(file, size)
        if header[b"op"] == _ROS1_CONNECTION:
            kind = _fields(data)[b"type"].decode().replace("/", "/msg/")
            connections[header[b"conn"]] = header[b"topic"].decode(), kind
        elif header[b"op"] == _ROS1_MESSAGE:
            time_ns = _number(header[b"time"][:4]) * 10**9 + _number(header[b"time"][4:])
            yield *connections[header[b"conn"]], time_ns, data


def _fields(data: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(data), {}
    while length := file.read(4):
        name, _, value = _exactly(file, _number(length)).partition(b"=")
        fields[name] = value
    return fields


def _exactly(file: IO[bytes], size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(data := file.read(size)) < size:
        raise EOFError("the file ends inside a record")
    return data


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")
