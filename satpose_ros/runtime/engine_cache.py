"""Built engines on disk. Each file starts with the checksum of the rest."""

import hashlib
import platform
import tempfile
from pathlib import Path

from satpose_ros.errors import reading
from satpose_ros.jit import cache_root

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return cache_root() / "engines"


def engine_path(name: str, model: bytes, tensorrt_version: str, gpu: str, precision: str) -> Path:
    setting = "|".join([tensorrt_version, gpu, platform.machine(), precision])
    key = hashlib.sha256(model + setting.encode()).hexdigest()[:24]
    return cache_folder() / f"{name}-{precision}-{key}.engine"


def read_engine(path: Path) -> bytes | None:
    """The stored engine, or None if it is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, plan = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    return plan if hashlib.sha256(plan).digest() == checksum else None


def write_engine(path: Path, plan: bytes) -> None:
    with reading(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            draft.write_bytes(hashlib.sha256(plan).digest() + plan)
            draft.replace(path)
