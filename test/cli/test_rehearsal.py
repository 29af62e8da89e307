import csv
import json
import logging

import numpy as np
import pytest

from command_line import records
from recordings import Recorder
from satpose_ros import Camera, Pose
from satpose_ros.cli.simulate import simulate
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.evaluation.filter_inputs import FilterOptions, filter_inputs
from satpose_ros.formats import bag_messages as build
from satpose_ros.formats.bag_writing import write_bag
from satpose_ros.formats.bags import Bag
from satpose_ros.formats.filter_parameters import read_filter_settings
from satpose_ros.formats.sources import InputOptions, Recording
from satpose_ros.navigation.settings import FilterSettings

# Every sensor is mounted askew, and the chaser turns faster than the filter's errors: a slip of frames shows.
FLIGHT = """
duration_s: 7
rate_hz: 2
earth: false
eclipses: [[6.5, 7]]
target: {tumble_deg_s: 4}
chaser: {start_distance_m: 4, fly_around_deg_s: 3, sway_deg: 2}
cameras:
  - {name: left, width: 400, height: 300, mounting: [0, 0, 0, 0, 0, 1, 0]}
  - {name: right, width: 400, height: 300, mounting: [0.3, 0, 0, 0, 0, 0.6, 0.8]}
imu: {rate_hz: 20, mounting: [0.2, -0.1, -0.5, 0.5, 0.5, 0.5, 0.5]}
"""
TINY = "duration_s: 0.2\nearth: false\ncameras: [{width: 64, height: 64}]\n"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    (folder / "flight.yaml").write_text(FLIGHT)
    simulate(str(folder / "flight.yaml"), folder / "flight")
    return folder / "flight"


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    return tmp_path / "tiny.yaml"


def test_a_simulated_bag_is_scored_with_no_further_option(run, bag):
    done = run("evaluate", bag, "--json")
    figures = json.loads(done.stdout)
    assert (figures["frames"], figures["frames_without_truth"], figures["wrong"]) == (15, 0, 0)
    assert figures["accepted"] >= 9
    assert figures["statuses"]["no_target"] >= 2
    assert ("filter" in figures, "/left/image_raw" in done.stderr) == (False, True)


def test_the_filter_fuses_every_sensor_and_is_scored_and_reported(run, bag, tmp_path):
    report = tmp_path / "a.html"
    done = run("evaluate", bag, "--filter", "--json", "--image-topic", "right/image_raw", "--report", report)
    figures = json.loads(done.stdout)["filter"]
    assert all(words in done.stderr for words in ("also fuses /left/image_raw", "uses the IMU on /imu"))
    assert (figures["solutions"], figures["scored"]) == (15, 13)
    assert figures["within_3_sigma"] > 0.9
    assert figures["attitude"]["median_deg"] < 2
    assert 0 < figures["angular_velocity"]["median_deg_s"] < 0.8
    assert 0 < figures["velocity"]["median_m_s"] < 0.05
    page = report.read_text(encoding="utf-8")
    for part in (
        "Each frame&#x27;s status",
        "The filter&#x27;s errors",
        "edges over the frames",
        " s: nothing",
    ):
        assert part in page


def test_estimate_coasts_through_an_eclipse_and_feeds_the_prior(run, bag, tmp_path, monkeypatch):
    priors, estimate = [], Estimator.estimate
    monkeypatch.setattr(Estimator, "estimate", lambda *given: priors.append(given[4]) or estimate(*given))
    files = [tmp_path / name for name in ("a.csv", "a.tum", "a.mcap")]
    alone = "--image-topic", "left/image_raw", "--no-other-cameras"
    first, *_, last = records(run("estimate", bag, "--filter", *alone, *(f"--output={one}" for one in files)))
    assert (first["filter"], last["status"], last["filter"]["frame_id"]) == (
        None,
        "no_target",
        "left_optical",
    )
    assert (len(priors), priors[0]) == (15, None)
    assert priors[-1].pose.position == pytest.approx(last["filter"]["position"])

    truth = list(Bag(bag).messages("/left/truth"))[-1][2].twist.twist
    twist = [getattr(part, axis) for part in (truth.linear, truth.angular) for axis in "xyz"]
    assert last["filter"]["velocity"] == pytest.approx(twist[:3], abs=0.04)
    assert last["filter"]["angular_velocity"] == pytest.approx(twist[3:], abs=0.015)
    assert np.linalg.norm(twist[3:]) > 0.04

    row = list(csv.DictReader(files[0].read_text().splitlines()))[-1]
    odometry = list(Bag(files[2]).messages("/odometry"))[-1][2]
    assert float(row["filter_wz"]) == odometry.twist.twist.angular.z == last["filter"]["angular_velocity"][2]
    assert np.loadtxt(files[1])[-1, :4].tolist() == [last["stamp"], *last["filter"]["position"]]


def test_a_bags_initial_guess_gives_a_solution_with_no_pose(run, tmp_path):
    camera, far = Camera.pinhole(64, 64, 100), Pose(np.eye(3), np.array([0, 0, 500.0]))
    twist, entries = np.array([0, 0, -2.0, 0, 0, 0]), []
    for seconds in (1, 2):
        header = build.header(stamp_ns := seconds * 10**9, "optical")
        if seconds == 1:
            guess = build.odometry(header, "", far, 100 * np.eye(6), twist, np.eye(6))
            entries.append((stamp_ns, "/filter/initial_guess", guess))
        entries.append((stamp_ns, "/camera_info", build.pinhole_info(header, camera)))
        entries.append((stamp_ns, "/image", build.mono_image(header, np.zeros((64, 64), np.uint8))))
    write_bag(tmp_path / "far", entries)
    last = records(run("estimate", tmp_path / "far", "--filter"))[-1]
    assert last["status"] == "no_target"
    assert last["filter"]["position"] == pytest.approx([0, 0, 498], abs=0.3)


def test_an_imu_is_used_only_once_its_mounting_is_known(tmp_path, caplog):
    with Recorder(tmp_path) as recorder:
        recorder.image(0, np.zeros((32, 32), np.uint8), "/image")
        recorder.write("/imu", 0, build.imu(build.header(1, "body"), np.zeros(6), np.zeros(6)))
    recording = Recording(iter(()), Bag(recorder.path), "/image")
    params = tmp_path / "filter.yaml"
    params.write_text("/**:\n  ros__parameters:\n    camera_from_imu: [0, 0, 1, 0]\n    max_coast: 60\n")
    with caplog.at_level(logging.WARNING):
        unmounted, mounted = (
            filter_inputs(recording, FilterOptions(settings, True, None, True), InputOptions())
            for settings in (FilterSettings(), read_filter_settings(params))
        )
    assert (unmounted.imu, len(list(mounted.imu)), mounted.settings.camera_from_imu) == (
        None,
        1,
        [0, 0, 1, 0],
    )
    assert all(words in caplog.text for words in ("leaves out /imu", "not used offline: max_coast"))


def test_a_bag_names_its_own_bundle_and_the_seed_fixes_it(run, tiny, bundle_copy, tmp_path):
    one, again, other = (tmp_path / f"{name}.mcap" for name in "abc")
    for path, seed in ((one, 1), (again, 1), (other, 2)):
        assert run("simulate", tiny, "--output", path, "--model", bundle_copy, "--seed", seed).returncode == 0
    images = [next(Bag(path).messages("/camera/image_raw"))[2].data.tobytes() for path in (one, again, other)]
    assert images[0] == images[1] != images[2]
    bundle_copy.rename(tmp_path / "moved")
    assert f"was simulated with {bundle_copy}" in run("evaluate", one).stderr


def test_a_bag_is_written_whole_or_not_at_all_and_never_over_another(tmp_path):
    def entries(midway):
        yield 1, "/note", build.new("std_msgs/String", "first")
        midway()

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_bag(tmp_path / "a", entries(interrupt))
    assert not list(tmp_path.iterdir())
    rival = tmp_path / "a.mcap"
    with pytest.raises(SatposeError, match="exists already"):
        write_bag(rival, entries(lambda: rival.write_text("theirs")))
    assert ([*tmp_path.iterdir()], rival.read_text()) == ([rival], "theirs")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("simulate landing --output NEW", "neither a YAML file nor a built-in scenario"),
        ("simulate fly-around --output BAG", "exists already"),
        ("simulate tumble --output NEW --seed -1", "seed: Input should be greater"),
        ("simulate HUGE --output NEW", "over the limit of 100 GB"),
        ("simulate NEAR --output NEW", "the target would strike it"),
        ("estimate STILLS --filter", "stills have no times"),
        ("evaluate STILLS --filter", "stills have no times"),
        ("estimate BAG --no-imu", "need --filter"),
        ("estimate BAG --filter --imu-topic left/truth", "not Imu"),
        ("estimate BAG --filter --filter-params NEAR", "sets none of the filter's parameters"),
    ],
)
def test_a_fault_ends_in_one_line_and_writes_nothing(run, bag, data_folder, tmp_path, command, cause):
    paths = {"BAG": bag, "STILLS": data_folder} | {name: tmp_path / name for name in ("NEW", "HUGE", "NEAR")}
    paths["HUGE"].write_text("duration_s: 7200\nrate_hz: 240")
    paths["NEAR"].write_text("chaser: {end_distance_m: 0.3}")
    done = run(*(paths.get(word, word) for word in command.split()))
    assert (done.returncode, done.stdout, paths["NEW"].exists()) == (1, "", False)
    assert cause in done.stderr.splitlines()[-1]
