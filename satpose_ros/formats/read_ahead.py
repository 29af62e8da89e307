"""Reading and decoding the next frame while this one is worked on."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items and errors in the same order, made by another thread that stays one item ahead."""
    source = iter(items)

    def read() -> list[T]:
        return list(islice(source, 1))

    with ThreadPoolExecutor(1, "satpose_reader") as reader:
        coming = reader.submit(read)
        while taken := coming.result():
            coming = reader.submit(read)
            yield taken.pop()
