"""Records of one size in files on disk, each file holding one kind."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from satpose_ros.formats.atomic import writing


def write_shard(
    folder: Path, name: str, kind: int, records: Iterable[tuple[object, ...]], dtype: np.dtype
) -> None:
    """Write one file whole or not at all. If it is there already, `records` is not even read."""
    path = folder / f"{name}.{kind}"
    if not path.exists():
        array = np.array(list(records), dtype)
        # A name with another suffix, since readers take every file with this one.
        with writing(path):
            folder.mkdir(parents=True, exist_ok=True)
            array.tofile(path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)


class Shards:
    """A record has `pixels`, and may have a small `view` that describes them. All views are in memory.

    On a CPU the pixels stay on disk, in the page cache that all processes share. A GPU gets them all once.
    """

    def __init__(self, folder: Path, dtype: np.dtype, kinds: Collection[int]) -> None:
        self._dtype = dtype
        self._resident: Tensor | None = None
        self._files = sorted(path for kind in kinds for path in folder.glob(f"*.{kind}"))
        self._starts = np.cumsum([0, *(path.stat().st_size // dtype.itemsize for path in self._files)])
        if "view" in (dtype.names or ()):
            views = [np.array(np.memmap(path, dtype, "r")["view"]) for path in self._files]
            self.views = np.concatenate([np.empty(0, dtype["view"]), *views])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def keep_on(self, device: torch.device) -> None:
        empty = torch.from_numpy(np.empty(0, self._dtype)["pixels"].copy())
        self._resident = empty.new_empty((len(self), *empty.shape[1:]), device=device)
        for path, start, end in zip(self._files, self._starts, self._starts[1:], strict=False):
            self._resident[start:end] = torch.from_numpy(np.fromfile(path, self._dtype)["pixels"].copy())

    def pixels(self, indices: np.ndarray) -> Tensor:
        if self._resident is not None:
            return self._resident[torch.from_numpy(indices).to(self._resident.device, non_blocking=True)]
        files = np.searchsorted(self._starts, indices, "right") - 1
        offsets = (indices - self._starts[files]) * self._dtype.itemsize
        records = (
            np.fromfile(self._files[file], self._dtype, 1, offset=offset)["pixels"]
            for file, offset in zip(files, offsets, strict=True)
        )
        return torch.from_numpy(np.concatenate(list(records)))
