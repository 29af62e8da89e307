import csv
import json
import re
import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from checks import assert_pose_near
from command_line import records
from recordings import START_S, nanoseconds, record_flight
from satpose_ros import Pose
from satpose_ros.formats.labelled import as_dataset
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_ns
from satpose_ros.formats.sources import InputOptions


@pytest.fixture(scope="module")
def flown(frames):
    """The target is seen twice, leaves, and comes back elsewhere."""
    return [frames[0], frames[0], (0 * frames[0][0], frames[0][1]), frames[1]]


@pytest.fixture(scope="module")
def bag(tmp_path_factory, camera, flown):
    return record_flight(tmp_path_factory.mktemp("bag"), camera, flown)


def test_a_bag_gives_the_librarys_numbers_in_json_and_csv(run, bag, flown, camera, estimator, tmp_path):
    printed = records(run("estimate", bag, "--output", tmp_path / "a.csv"))
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["ok", "ok", "no_target", "ok"]
    assert (rows[1]["stamp"], rows[2]["x"]) == (f"{START_S}.500000000", "")
    for record, row, (image, _) in zip(printed, rows, flown, strict=True):
        result = estimator.estimate(image, camera, record["stamp"])
        if result.status == "ok":
            assert record["position"] + record["orientation"] == pytest.approx(result.pose.numbers, abs=1e-9)
            assert [float(row[key]) for key in ("z", "qw", "cov_25")] == pytest.approx(
                [result.pose.position[2], result.pose.quaternion[3], result.covariance[2, 5]]
            )
            expected = [result.confidence, result.track_id, result.bearing_sigma_rad]
            for written in (record, row):
                keys = "confidence", "track_id", "bearing_sigma_rad"
                assert [float(written[key]) for key in keys] == pytest.approx(expected)
            assert [float(row[f"bearing_{axis}"]) for axis in "xyz"] == pytest.approx(record["bearing"])


def test_a_tum_file_holds_accepted_poses_and_it_or_a_csv_can_serve_as_truth(run, bag, flown, tmp_path):
    run("estimate", bag, "--output", tmp_path / "a.tum", "--output", tmp_path / "a.csv")
    rows = np.loadtxt(tmp_path / "a.tum")
    assert (rows[:, 0] - START_S).tolist() == [0, 0.5, 1.5]
    assert_pose_near(Pose.from_numbers(rows[2, 1:]), flown[3][1])
    for truth in ("a.tum", "a.csv"):
        assert json.loads(run("evaluate", bag, "--truth", tmp_path / truth, "--json").stdout)["score"] < 1e-6


def test_an_mcap_describes_its_own_messages(run, bag, flown, tmp_path):
    assert run("estimate", bag, "--output", tmp_path / "a.mcap").returncode == 0
    with AnyReader([tmp_path / "a.mcap"]) as reader:
        counts = {one.topic: one.msgcount for one in reader.connections}
        last = {one.topic: reader.deserialize(data, one.msgtype) for one, _, data in reader.messages()}
    assert (counts["/satpose/pose"], counts["/satpose/status"], counts["/satpose/overlay/compressed"]) == (
        3,
        4,
        4,
    )
    facts = {one.key: json.loads(one.value.lower()) for one in last["/satpose/status"].status[0].values}
    assert facts.keys() == {"ambiguous", "confidence", "track_id", "bearing", "bearing_sigma_rad"}
    assert facts["bearing"][0] == last["/satpose/bearing"].vector.x
    for message in (last["/satpose/pose"], last["/satpose/pose_with_covariance"], *last["/tf"].transforms):
        assert (stamp_to_ns(message.header.stamp), message.header.frame_id) == (nanoseconds(1.5), "optical")
        assert_pose_near(message_to_pose(message), flown[3][1])


@pytest.mark.parametrize("name", ["flight.mcap", "new.mcap"])
def test_an_input_bag_is_never_written_to(run, bag, name):
    before = {one.name: one.read_bytes() for one in bag.iterdir()}
    done = run("estimate", bag, "--output", bag / name)
    assert (done.returncode, "never written over" in done.stderr) == (1, True)
    assert {one.name: one.read_bytes() for one in bag.iterdir()} == before


def test_a_run_that_fails_or_would_eat_its_truth_loses_nothing(run, bag, tmp_path):
    (truth := tmp_path / "truth.tum").write_text(line := "1 0 0 4 0 0 0 1\n")
    assert "is an input" in run("evaluate", bag, "--truth", truth, "--output", truth).stderr
    assert run("estimate", bag, "--model", "gone", "--output", truth).returncode == 1
    assert "clocks agree" in run("evaluate", bag, "--truth", truth).stderr
    assert truth.read_text() == line


def test_a_report_stands_alone_with_truth_or_without(run, bag, camera, flown, tmp_path):
    done = run("evaluate", bag, "--json", "--report", tmp_path / "a.html")
    assert [json.loads(done.stdout)[key] for key in ("frames", "accepted", "wrong")] == [4, 3, 0]
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert re.findall(r'src="([^;]*)', page) == ["data:image/png"] * 3 + ["data:image/jpeg"] * 7
    assert all(words in page for words in ("75.0%", "no_target", "off by"))

    blind = record_flight(tmp_path, camera, flown[:2], "ros1", with_truth=False)
    assert "--truth" in run("evaluate", blind).stderr
    assert run("evaluate", blind, "--report", tmp_path / "a.html").returncode == 0
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert (page.count("data:image/png"), "off by" in page) == (2, False)


def test_a_files_name_stays_text_in_a_page_and_in_a_spreadsheet(run, data_folder, tmp_path):
    image = shutil.copy(data_folder / "images" / "img000001.jpg", tmp_path / "=1+<script>.jpg")
    outputs = "--output", tmp_path / "a.csv", "--report", tmp_path / "a.html"
    run("estimate", image, "--camera", data_folder / "camera.json", *outputs)
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith("'=1+")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert ("<script>" in page, "&lt;script&gt;" in page) == (False, True)


def test_a_bag_with_truth_becomes_training_data(bag, flown, camera, tmp_path):
    data = as_dataset(bag, InputOptions(), None, tmp_path / "frames")
    assert data.camera.same_as(camera)
    for sample, (_, truth) in zip(data.samples, flown, strict=True):
        assert sample.image.is_file()
        assert_pose_near(sample.camera_from_target, truth, 1e-4, 1e-4)
