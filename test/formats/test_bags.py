import re
import shutil
import tracemalloc

import cv2
import numpy as np
import pytest
import yaml
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer

from recordings import FORMATS, Recorder, nanoseconds, record_flight
from satpose_ros import Camera, SatposeError
from satpose_ros.formats.calibration import write_camera
from satpose_ros.formats.sources import InputOptions, open_source

CAMERA = Camera.pinhole(640, 480, 500)
QOS = """- {history: 1, depth: 5, reliability: 2, durability: 2, liveliness: 1, deadline: {sec: 0, nsec: 0},
  lifespan: {sec: 0, nsec: 0}, liveliness_lease_duration: {sec: 0, nsec: 0},
  avoid_ros_namespace_conventions: false}"""


def noise(count):
    """It cannot be compressed, so a few frames fill several of a bag's chunks."""
    rng = np.random.default_rng(0)
    return [(rng.integers(256, size=(480, 640), dtype=np.uint8), None) for _ in range(count)]


def flight(folder, count, kind="mcap"):
    return record_flight(folder, CAMERA, noise(count), kind, with_truth=False)


def data_file(bag):
    return bag if bag.is_file() else next(one for one in bag.iterdir() if one.suffix != ".yaml")


def records(path, **input_options):
    return list(open_source(path, InputOptions(**input_options)))


@pytest.mark.parametrize("kind", FORMATS)
def test_every_frame_comes_with_its_stamp_and_even_a_late_calibration(tmp_path, kind):
    bag = flight(tmp_path, 3, kind)
    for path in (bag, data_file(bag)):
        for index, (record, (image, _)) in enumerate(zip(records(path), noise(3), strict=True)):
            assert (record.stamp_ns, record.frame_id) == (nanoseconds(index / 2), "optical")
            assert record.frame.camera.same_as(CAMERA)
            assert np.array_equal(record.frame.image, image)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_off_bag_gives_its_readable_frames_and_says_where_it_stopped(tmp_path, kind, caplog):
    bag, sent = flight(tmp_path, 20, kind), noise(20)
    whole, before = data_file(bag).read_bytes(), 20
    # SQLite moves the first rows' page to the file's end as the table grows, so a deep cut loses them all.
    for share in (0.9, 0.6) if kind == "sqlite3" else (0.9, 0.6, 0.35):
        caplog.clear()
        data_file(bag).write_bytes(whole[: int(share * len(whole))])
        found = records(bag)
        assert 20 * share - 5 <= len(found) < before
        assert all(np.array_equal(one.frame.image, sent[k][0]) for k, one in enumerate(found))
        (warning,) = caplog.messages
        assert "is cut off" in warning
        assert f"{found[-1].stamp_ns / 1e9 + 0.03:.3f} s" in warning
        before = len(found)
        if bag.is_dir():
            (bag / "metadata.yaml").unlink(missing_ok=True)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_mangled_bag_never_raises_anything_else(tmp_path, kind):
    with Recorder(tmp_path, kind) as bag:
        bag.info(0, CAMERA)
        for index in range(3):
            bag.image(index, np.zeros((4, 4), np.uint8))
    file, rng, counts = data_file(bag.path), np.random.default_rng(0), set()
    whole = np.frombuffer(file.read_bytes(), np.uint8)
    for _ in range(25):
        spoilt = whole[: rng.choice([len(whole), rng.integers(len(whole))])].copy()
        spoilt[rng.integers(len(spoilt), size=3)] = rng.integers(256, size=3)
        file.write_bytes(spoilt.tobytes())
        try:
            counts.add(len(records(bag.path)))
        except SatposeError as error:
            counts.add(str(error).count("\n") - 1)
    assert {-1, 3} <= counts <= {-1, 0, 1, 2, 3}


def test_a_garbled_message_is_one_bad_frame(tmp_path):
    with Recorder(tmp_path) as bag:
        bag.info(0, CAMERA)
        message = bag.new("sensor_msgs/CompressedImage", bag.header(0), "png", np.zeros(99, np.uint8))
        bag.write("/camera/image_raw/compressed", 0, message, lambda data: bytes(data[:40]))
        bag.image(1, noise(1)[0][0], "/camera/image_raw/compressed")
    bad, good = records(bag.path)
    assert (bad.frame.status, good.frame.image.shape) == ("bad_image", (480, 640))


def test_several_cameras_are_listed_and_each_takes_its_own_calibration(tmp_path):
    right = Camera.pinhole(640, 480, 900)
    with Recorder(tmp_path) as bag:
        for topic in (
            "/left/image",
            "/left/image/compressed",
            "/right/image",
            "/satpose/overlay",
            "/ir/image",
        ):
            bag.image(0, noise(1)[0][0], topic)
        bag.info(0, CAMERA, "/left/camera_info")
        bag.info(0, right, "/right/camera_info")
    with pytest.raises(SatposeError, match=r": /ir/image, /left/image, /right/image\. .*--image-topic"):
        records(bag.path)
    with pytest.raises(SatposeError, match="no CameraInfo topic for this camera"):
        records(bag.path, image_topic="/ir/image")
    with pytest.raises(SatposeError, match="holds sensor_msgs/msg/CameraInfo"):
        records(bag.path, image_topic="/left/camera_info")
    assert records(bag.path, image_topic="right/image")[0].frame.camera.same_as(right)


@pytest.mark.parametrize("kind", FORMATS)
def test_memory_is_flat_on_a_bag_ten_times_as_long(tmp_path, kind):
    peaks = []
    for count in (10, 100):
        (folder := tmp_path / str(count)).mkdir()
        bag = flight(folder, count, kind)
        source = open_source(bag, InputOptions())
        tracemalloc.start()
        assert sum(1 for _ in source) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        shutil.rmtree(folder)
    assert peaks[1] < 1.3 * peaks[0]


def test_a_video_is_stamped_by_its_own_clock_and_a_cut_is_reported(tmp_path, caplog):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (640, 480))
    for image, _ in noise(10):
        video.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    video.release()
    with pytest.raises(SatposeError, match="--camera"):
        records(tmp_path / "a.avi")
    write_camera(tmp_path / "camera.json", CAMERA)
    assert [one.frame.stamp_s for one in records(tmp_path / "a.avi")] == pytest.approx(np.arange(10) / 5)
    assert not caplog.messages

    whole = (tmp_path / "a.avi").read_bytes()
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) * 55 // 100])
    assert len(records(tmp_path / "a.avi")) in (5, 6)
    assert "is cut off" in caplog.text


def small_flight(folder, kind, times=(0, 1, 2), pack=bytes):
    folder.mkdir(exist_ok=True)
    with Recorder(folder, kind, pack) as bag:
        for time_s in times:
            bag.info(time_s, CAMERA)
            bag.image(time_s, np.full((4, 4), time_s, np.uint8))
    return bag.path


def shades(path):
    return [int(record.frame.image[0, 0]) for record in records(path)]


def edit_metadata(bag, change):
    document = yaml.safe_load((bag / "metadata.yaml").read_text())
    change(document["rosbag2_bagfile_information"])
    (bag / "metadata.yaml").write_text(yaml.safe_dump(document))


def split_flight(folder, kind, parts):
    """Two frames a part, numbered as a recorder numbers them."""
    bag = small_flight(folder, kind)
    suffix = data_file(bag).suffix
    data_file(bag).unlink()
    names = [f"flight_{part}{suffix}" for part in range(parts)]
    for part, name in enumerate(names):
        data_file(small_flight(folder / str(part), kind, (2 * part, 2 * part + 1))).rename(bag / name)
    edit_metadata(bag, lambda about: about.update(relative_file_paths=names))
    return bag, [bag / name for name in names]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_metadata_that_disagrees_with_the_storage_loses_nothing_and_a_shortfall_is_told(
    tmp_path, kind, caplog
):
    def edit(about):
        for topic in about["topics_with_message_count"]:
            topic["topic_metadata"]["offered_qos_profiles"] = QOS
            topic["message_count"] = count

    bag = small_flight(tmp_path, kind)
    for count in (0, 3, 5):
        edit_metadata(bag, edit)
        assert shades(bag) == shades(bag / "metadata.yaml") == [0, 1, 2]
        assert (
            ("/camera/image_raw has 3 of the 5 messages" in caplog.text) == bool(caplog.text) == (count == 5)
        )


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_a_split_bag_goes_on_past_an_empty_or_a_missing_part(tmp_path, kind, caplog):
    bag, parts = split_flight(tmp_path, kind, 11)
    parts[1].write_bytes(b"")
    parts[3].unlink()
    surviving = [0, 1, 4, 5, *range(8, 22)]
    assert shades(bag) == surviving
    assert re.search(r"flight_1\S+ is cut off .*empty.*flight_3\S+ is missing", caplog.text)
    (bag / "metadata.yaml").unlink()
    assert shades(bag) == surviving


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_zstd_files_open_alone_without_metadata_or_with_the_last_one_cut(tmp_path, kind, caplog):
    bag, parts = split_flight(tmp_path, kind, 3)
    packed = [part.with_name(f"{part.name}.zstd") for part in parts]
    for part, file in zip(parts, packed, strict=True):
        file.write_bytes(zstandard.compress(part.read_bytes()))
    assert shades(bag) == [0, 1, 2, 3, 4, 5]
    for file in (*parts, bag / "metadata.yaml"):
        file.unlink()
    assert (shades(bag), shades(packed[1]), caplog.text) == ([0, 1, 2, 3, 4, 5], [2, 3], "")
    packed[2].write_bytes(packed[2].read_bytes()[:200])
    assert shades(bag) == [0, 1, 2, 3]
    assert f"{packed[2].name} is cut off" in caplog.text


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_messages_compressed_one_by_one_open_without_metadata(tmp_path, kind):
    assert shades(data_file(small_flight(tmp_path, kind, pack=zstandard.compress))) == [0, 1, 2]


def test_an_mcap_without_message_indexes_or_with_a_bad_chunk_gives_the_rest(tmp_path, caplog):
    with (
        data_file(small_flight(tmp_path, "mcap")).open("rb") as source,
        (tmp_path / "a.mcap").open("wb") as file,
    ):
        writer = Writer(file, chunk_size=1, compression=CompressionType.NONE, index_types=IndexType.CHUNK)
        writer.start("ros2")
        for schema, channel, message in make_reader(source).iter_messages():
            kind = writer.register_schema(schema.name, schema.encoding, schema.data)
            topic = writer.register_channel(channel.topic, "cdr", kind)
            writer.add_message(topic, message.log_time, message.data, message.log_time)
        writer.finish()
    assert (shades(tmp_path / "a.mcap"), caplog.text) == ([0, 1, 2], "")
    (tmp_path / "a.mcap").write_bytes((tmp_path / "a.mcap").read_bytes().replace(b"\x01" * 16, b"\x07" * 16))
    assert shades(tmp_path / "a.mcap") == [0, 2]
    assert "1 of its chunks cannot be read" in caplog.text
