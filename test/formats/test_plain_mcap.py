import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from satpose_ros.formats.bag_files import StorageFile
from satpose_ros.formats.plain_mcap import PlainMcap

KIND = "std_msgs/msg/String"


def write(path, times_ns, compression=CompressionType.NONE, crcs=False):
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=600, compression=compression, enable_crcs=crcs)
        writer.start(profile="ros2")
        schema = writer.register_schema(KIND, "ros2msg", b"string data")
        channels = [writer.register_channel(topic, "cdr", schema) for topic in ("/a", "/b", "/c")]
        for time_ns in times_ns:
            writer.add_message(channels[rng.integers(3)], time_ns, rng.bytes(rng.integers(20, 300)), 0)
        writer.finish()
    with path.open("rb") as file:
        found = make_reader(file).iter_messages(["/a", "/c"])
        return [(channel.topic, KIND, one.log_time, one.data) for _, channel, one in found]


def test_chunks_that_overlap_in_time_are_read_as_the_library_reads_them(tmp_path):
    times_ns = np.argsort(np.arange(200) + np.random.default_rng(1).normal(0, 8, 200)).tolist()
    expected = write(path := tmp_path / "run.mcap", times_ns)
    assert len(expected) > 100
    assert list(PlainMcap(path).entries(["/a", "/c"])) == expected


@pytest.mark.parametrize("kind", [{"compression": CompressionType.ZSTD}, {"crcs": True}])
def test_compression_and_checksums_are_left_to_the_library(tmp_path, kind):
    expected = write(path := tmp_path / "run.mcap", range(1, 50), **kind)
    with pytest.raises(ValueError, match=r"compressed|checksum"):
        PlainMcap(path)
    assert list(StorageFile(path).entries(["/a", "/c"])) == expected


def test_an_index_that_points_astray_loses_no_message(tmp_path):
    expected = write(path := tmp_path / "run.mcap", range(1, 50))
    with path.open("r+b") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[5]
        for offset in chunk.message_index_offsets.values():
            file.seek(offset + 23)
            file.write((7).to_bytes(8, "little"))
    with pytest.raises(ValueError, match="not where the index says"):
        list(PlainMcap(path).entries(["/a", "/c"]))
    assert list(StorageFile(path).entries(["/a", "/c"])) == expected
