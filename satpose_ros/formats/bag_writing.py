"""A new ROS 2 bag, written whole or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from satpose_ros.errors import SatposeError
from satpose_ros.formats.atomic import DRAFT_PREFIX, replacing_folder, termination_as_interrupt, writing
from satpose_ros.formats.bag_messages import TYPES
from satpose_ros.formats.bag_names import METADATA, ROS1_SUFFIXES

# A stamp in nanoseconds, a topic and a message.
Entry = tuple[int, str, Any]
_UNSET = QosTime(0, 0)
# TF's listeners hear `/tf_static` only from a publisher that keeps its message.
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    QosLiveliness.AUTOMATIC,
    _UNSET,
    False,
)


def check_new_bag(path: Path, size_bytes: int = 0) -> None:
    """Raise if a bag of this size cannot be written there without harm."""
    with writing(path):
        if path.suffix.lower() in (*ROS1_SUFFIXES, ".db3"):
            raise SatposeError(f"{path}: the bag is ROS 2's MCAP, so name a folder or an .mcap file")
        if path.is_dir() and not _is_one_file(path):
            taken = any(not one.name.startswith(DRAFT_PREFIX) for one in path.iterdir())
        else:
            taken = os.path.lexists(path)
        if taken:
            raise SatposeError(f"{path}: it exists already, and is never written over")
        if (path.resolve().parent / METADATA).exists():
            raise SatposeError(f"{path}: that is inside another bag")
        free = shutil.disk_usage(next(one for one in (path, *path.resolve().parents) if one.exists())).free
    if size_bytes > free:
        raise SatposeError(f"{path}: it needs {size_bytes / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free")


def write_bag(path: Path, entries: Iterable[Entry]) -> None:
    """A folder with its metadata.yaml, or one file if the name ends in .mcap."""
    check_new_bag(path)
    one_file = _is_one_file(path)
    with termination_as_interrupt(), replacing_folder(path.parent if one_file else path) as draft:
        # The writer makes its own folder, and names the storage file after it.
        inner = draft / "bag" / path.resolve().name
        with writing(path), Writer(inner, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connections = {}
            for stamp_ns, topic, message in entries:
                kind = message.__msgtype__
                if topic not in connections:
                    qos = [_LATCHED] if topic == "/tf_static" else []
                    connections[topic] = writer.add_connection(
                        topic, kind, typestore=TYPES, offered_qos_profiles=qos
                    )
                writer.write(connections[topic], stamp_ns, TYPES.serialize_cdr(message, kind))
        (inner / f"{inner.name}.mcap").rename(draft / (path.name if one_file else f"{inner.name}.mcap"))
        if not one_file:
            (inner / METADATA).rename(draft / METADATA)
        shutil.rmtree(inner.parent)
        # Another run may have taken the name meanwhile.
        check_new_bag(path)


def _is_one_file(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"
