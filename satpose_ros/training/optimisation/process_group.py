"""The processes that train together: one a core on a CPU, or those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """`rendezvous` is a file for processes of one machine to find each other by. torchrun needs none."""

    rank: int = 0
    size: int = 1
    rendezvous: Path | None = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> torch.device:
        if not torch.cuda.is_available():
            return torch.device("cpu")
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        if self.size > 1:
            if self.rendezvous:
                os.environ["GLOO_SOCKET_IFNAME"] = "lo"
            backend = "nccl" if self.device.type == "cuda" else "gloo"
            address = f"file://{self.rendezvous}" if self.rendezvous else "env://"
            distributed.init_process_group(backend, address, world_size=self.size, rank=self.rank)
        yield
        if self.size > 1:
            distributed.destroy_process_group()

    def average(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values.div_(self.size)

    def from_lead(self, value: T) -> T:
        box: list[Any] = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]
