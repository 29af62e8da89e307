import threading
from itertools import count

import pytest

from satpose_ros.formats.read_ahead import read_ahead


def test_the_items_before_an_error_all_come_first():
    def source():
        yield from (0, None, [])
        raise OSError("cut off")

    got = []
    with pytest.raises(OSError, match="cut off"):
        for item in read_ahead(source()):
            got.append(item)
    assert got == [0, None, []]


def test_it_reads_one_item_ahead_and_its_thread_ends_with_it():
    source, threads = count(), threading.active_count()
    items = read_ahead(source)
    assert [next(items), next(items)] == [0, 1]
    items.close()
    assert next(source) == 3
    assert threading.active_count() == threads
