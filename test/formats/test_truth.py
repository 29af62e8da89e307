import numpy as np
import pytest

from recordings import FORMATS, START_S, Recorder
from satpose_ros import Pose, SatposeError
from satpose_ros.formats.sources import open_bag
from satpose_ros.formats.truth import read_truth
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.geometry.trajectory import Trajectory

RNG = np.random.default_rng(0)
TARGET, CAMERA, TARGET_OFFSET, CAMERA_OFFSET, ROOM = (
    Pose(random_rotation(RNG), RNG.normal(size=3)) for _ in range(5)
)
LATE_S = 0.25
TESTBED = f"""# Prüfstand
time_offset_s: {LATE_S}
world: world
target:
  KIND: target_marker
  offset: {TARGET_OFFSET.numbers}
camera:
  KIND: camera_marker
  offset: {CAMERA_OFFSET.numbers}
"""


def bodies(time_s):
    """The target's and the camera's true poses in the world."""
    return (
        TARGET.moved(time_s * np.array([0.1, 0, 0, 0, 0.2, 0])),
        CAMERA.moved(time_s * np.array([0, 0.1, 0, 0.1, 0, 0])),
    )


def record(folder, kind="mcap"):
    """Markers at 20 Hz on a late clock. The target's is hidden from 2 s to 3 s."""
    with Recorder(folder, kind) as bag:
        bag.tf(0, ROOM.numbers, "world", "room", "/tf_static")
        for time_s in np.arange(81) / 20:
            target, camera = bodies(time_s)
            target, camera = target @ TARGET_OFFSET.inverse(), camera @ CAMERA_OFFSET.inverse()
            hidden = 2 < time_s < 3
            bag.pose(time_s + LATE_S, [0, 0, 0, 0, 0, 0, 1] if hidden else target.numbers, "/target_marker")
            bag.pose(time_s + LATE_S, camera.numbers, "/camera_marker")
            bag.tf(time_s + LATE_S, camera.numbers, "world", "camera_marker")
            if not hidden:
                bag.tf(time_s + LATE_S, (ROOM.inverse() @ target).numbers, "room", "target_marker")
    return open_bag(bag.path)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("testbed"))


def read(folder, text, bag, encoding="utf-8", name="testbed.yaml"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_truth(str(folder / name), bag)


def assert_true_at(truth, time_s):
    target, camera = bodies(time_s)
    assert truth(START_S + time_s).step_to(camera.inverse() @ target) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("source", ["topic", "frame"])
def test_markers_give_the_pose_between_samples_and_none_in_a_dropout(tmp_path, kind, source):
    truth = read(tmp_path, TESTBED.replace("KIND", source), record(tmp_path, kind))
    for time_s in (0, 0.013, 1.99, 3.52, 4):
        assert_true_at(truth, time_s)
    assert [truth(START_S + time_s) for time_s in (-0.1, 2.02, 2.5, 4.1)] == [None] * 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_test_bed_file_from_windows_means_the_same(tmp_path, bag, encoding):
    assert_true_at(
        read(tmp_path, TESTBED.replace("KIND", "topic").replace("\n", "\r\n"), bag, encoding), 1.01
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("target: {topic: gone}", "no topic gone"),
        ("target: {topic: tf}", "not a stamped pose"),
        ("target: {topic: a, frame: b}", "not both"),
        ("target: {frame: target_marker}", "world must name"),
        ("target: {frame: gone}\nworld: world", "does not link world to gone"),
        ("target: {topic: target_marker, ofset: [1]}", "ofset"),
        ("target: {topic: target_marker, offset: [0, 0, 0, 0, 0, 0, 2]}", "quaternion"),
        ("target: {topic: target_marker}\ntime_offset_s: 0,5", "time_offset_s"),
    ],
)
def test_a_bad_test_bed_file_names_its_fault(tmp_path, bag, text, cause):
    with pytest.raises(SatposeError, match=cause):
        read(tmp_path, text, bag)


def test_only_a_topic_named_truth_is_taken_unasked(bag):
    assert read_truth(None, bag) is None


def test_a_tum_file_from_windows_is_interpolated(tmp_path):
    text = "# t x y z qx qy qz qw\r\n1 0 0 4 0 0 0 1\r\n\r\n2\t0 0 6 0 0 0 -1 \r\n"
    assert read(tmp_path, text, None, "utf-8-sig", "a.tum")(1.25).numbers == pytest.approx(
        [0, 0, 4.5, 0, 0, 0, 1]
    )
    with pytest.raises(SatposeError, match="8 numbers"):
        read(tmp_path, "1 0 0 4 0 0 0", None, name="a.tum")


POSE = [0.5, -0.25, 4.0, 0.1, 0.5, -0.5, 0.7]
ROS_COLUMNS = [f"pose.position.{axis}" for axis in "xyz"] + [f"pose.orientation.{axis}" for axis in "xyzw"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,x,y,z,qx,qy,qz,qw", "{s},0.5,-0.25,4,0.1,0.5,-0.5,0.7"),
        ("Run 7\n\nTime (ms);QW;QX;QY;QZ;X (mm);Y (mm);Z (mm);", "{s}000;0,7;0,1;0,5;-0,5;500;-250;4000;"),
        ("timestamp\ttx\tty\ttz\trx\try\trz\trw\tnote", "{s}000000\t0.5\t-0.25\t4\t0.1\t0.5\t-0.5\t0.7\tok"),
        ("t,x,y,z,qx,qy,qz,qw\n[s],[cm],[cm],[cm],,,,", "{s},50,-25,400,0.1,0.5,-0.5,0.7"),
        ("# Each line has: time, x, y, z, qx, qy, qz, qw", "{s} 0.5 -0.25 4 0.1 0.5 -0.5 0.7"),
        ("# format: t x y z qw qx qy qz", "{s} 0.5 -0.25 4 0.7 0.1 0.5 -0.5"),
        (
            "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], "
            "q_RS_z [], v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]",
            "{s}000000000,0.5,-0.25,4,0.7,0.1,0.5,-0.5,9,9",
        ),
        (
            "%time,field.header.seq,field.header.stamp,field.header.frame_id,field."
            + ",field.".join(ROS_COLUMNS),
            "7,1,{s}000000000,optical,0.5,-0.25,4,0.1,0.5,-0.5,0.7",
        ),
        (
            "header.stamp.sec,header.stamp.nanosec," + ",".join(ROS_COLUMNS) + ",twist.linear.x",
            '"{s}","0","0.5","-0.25","4","0.1","0.5","-0.5","0.7","9"',
        ),
    ],
)
def test_a_table_is_read_by_its_header(tmp_path, header, row):
    text = "\r\n".join([header, row.format(s=START_S), "", row.format(s=START_S + 1)])
    assert read(tmp_path, text, None, "utf-8-sig", "a.csv")(START_S + 0.5).numbers == pytest.approx(POSE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,0,0,4,0,0,0,1", "must name the columns"),
        ('t,x,y,z,qx,qy,qz,qw\n1,0.5,0,"4,000",0,0,0,1', "thousands separators"),
        ("t,x,y,z,q0,q1,q2,q3\n1,0,0,4,1,0,0,0", "no column for qx"),
        ("t,x,y,z,pos_x,qx,qy,qz,qw\n1,0,0,4,0,0,0,0,1", "x and pos_x could each be x"),
        ("t,x,y,z,qx,qy,qz,qw\n1,0,5,0,4,0,0,0,1", "line 2: it has 9 values"),
        ("t,x,y,z,qx,qy,qz,qw\n12:00:01,0,0,4,0,0,0,1", "line 2: '12:00:01' is not a number"),
        ("t,x,y,z,qx,qy,qz,qw\n1,0,0,4,10,20,30,1", "quaternion of length 1"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(SatposeError, match=cause):
        read(tmp_path, text, None, name="a.csv")


@pytest.mark.parametrize(("size", "spacing_s"), [(2, 1e-3), (10, 1e-4), (25, 0)])
def test_truth_stamped_in_bursts_is_right_between_them_and_a_dropout_is_still_one(size, spacing_s):
    """100 Hz at 1 m/s. Each burst is stamped as it arrives, just after its last sample was measured."""
    measured_s = np.arange(1, 601).reshape(-1, size) / 100
    stamps_s = measured_s[:, -1:] + spacing_s * np.arange(size)
    rows = np.array(
        [[stamp, x, 0, 4, 0, 0, 0, 1] for stamp, x in zip(stamps_s.flat, measured_s.flat, strict=True)]
    )
    truth = Trajectory(rows[(rows[:, 1] <= 3) | (rows[:, 1] > 4.5)])
    for time_s in (0.52, 1.337, 5.11):
        assert truth.at(time_s).position[0] == pytest.approx(time_s, abs=2e-3)
    assert truth.at(3.7) is None


def test_a_marker_that_flickers_is_no_burst():
    times_s = np.array([time_s for time_s in np.arange(400) / 100 if time_s % 0.5 < 0.25])
    truth = Trajectory(np.array([[time_s, time_s, 0, 4, 0, 0, 0, 1] for time_s in times_s]))
    assert (truth.at(1.125).position[0], truth.at(1.4)) == (pytest.approx(1.125), None)
