"""Telling a bag by its files' names, which needs none of the libraries that read one."""

from pathlib import Path

METADATA = "metadata.yaml"
ROS1_SUFFIXES, _ROS2_SUFFIXES = (".bag", ".active"), (".mcap", ".db3")
_ZSTD_SUFFIXES = (".zstd", ".zst")


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(storage_files(path))
    return path.name == METADATA or plain_name(path).suffix.lower() in ROS1_SUFFIXES + _ROS2_SUFFIXES


def plain_name(path: Path) -> Path:
    """The path without zstd's suffix."""
    return path.with_suffix("") if path.suffix.lower() in _ZSTD_SUFFIXES else path


def storage_files(folder: Path) -> list[Path]:
    """Those of a ROS 2 bag, by name."""
    files = (file for file in folder.glob("[!.]*") if plain_name(file).suffix.lower() in _ROS2_SUFFIXES)
    return sorted(file for file in files if not file.is_dir())
