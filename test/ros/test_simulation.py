import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image, Imu

from checks import assert_found
from ros_bench import header
from satpose_ros.formats.ros_messages import (
    imu_reading,
    info_to_camera,
    message_to_frame,
    message_to_pose,
    stamp_to_seconds,
)
from satpose_ros.ros.messages import pose_to_message
from satpose_ros.ros.parameters import SimulatorParameters
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_file import load_scenario


def test_the_simulator_is_a_camera_for_any_pose_that_it_is_sent(bench, frames, estimator):
    poses, truth = bench.node.create_publisher(PoseStamped, "flown", 1), frames[0][1]
    bench.listen("image", Image)
    bench.listen("camera_info", CameraInfo)
    bench.start("simulator_node", "-p", "pose_topic:=flown")

    def drawn():
        poses.publish(pose_to_message(header(bench.seconds), truth))
        return bench.heard["image"] and bench.heard["camera_info"]

    bench.until(drawn)
    frame = message_to_frame(bench.answer("image"), info_to_camera(bench.answer("camera_info"), False))
    assert_found(estimator.estimate(frame.image, frame.camera), truth)


def test_the_simulator_plays_a_scenario_that_is_faster_than_it_can_render(bench, bundle, tmp_path):
    (path := tmp_path / "flight.yaml").write_text(
        "{base: two_cameras, duration_s: 1.5, rate_hz: 240, chaser: {start_distance_m: 6, end_distance_m: 5},"
        " cameras: [{name: a}, {name: b, width: 320, height: 200, mounting: [0.2, 0, 0, 0, 0, 0, 1]}]}"
    )
    readers = [bench.listen("imu", Imu), bench.listen("b/truth", Odometry)]
    bench.start("simulator_node", "-p", f"scenario:={path}", "-p", "seed:=3")
    bench.until(lambda: all(one.get_publisher_count() for one in readers))
    bench.listen("b/image_raw", Image)
    bench.until(lambda: "the scenario has ended" in bench.log.read_text() and len(bench.heard["imu"]) == 75)

    flight = Rendezvous.of(load_scenario(str(path), seed=3), bundle)
    start_s = stamp_to_seconds(bench.heard["imu"][0].header.stamp) - 0.02
    readings = [np.append(*imu_reading(one)[:2]) for one in bench.heard["imu"]]
    assert np.array(readings) == pytest.approx(flight.imu(0, 1.5)[:, 1:])
    truth, image = bench.heard["truth"][-1], bench.until(lambda: bench.heard["image_raw"])[-1]
    truth_s, image_s = (stamp_to_seconds(one.header.stamp) - start_s for one in (truth, image))
    assert message_to_pose(truth).step_to(flight.cameras[1].truth(truth_s)) == pytest.approx(0, abs=1e-5)
    seen, drawn = np.reshape(image.data, (200, 320)), flight.cameras[1].image(image_s)
    assert np.abs(seen.astype(int) - drawn).max() < 30 < drawn.max() / 2
    assert image.header.frame_id == "b_optical"
    assert len(bench.heard["image_raw"]) < 360


def test_a_parameter_that_a_scenario_would_ignore_is_refused():
    assert SimulatorParameters(scenario="tumble", width=960, seed=2).scenario
    with pytest.raises(ValueError, match="width: not used with a scenario"):
        SimulatorParameters(scenario="tumble", width=640)


def test_a_short_soak_names_every_fault_and_does_no_harm():
    script = Path(__file__).parents[2] / "benchmarks" / "soak.py"
    run = subprocess.run(
        [sys.executable, script, "--minutes", "0.6"], capture_output=True, text=True, timeout=300
    )
    figures = json.loads(run.stdout)
    assert (figures["alive"], figures["exit_code"], figures["unnamed_faults"]) == (True, 0, [])
    assert 0 < figures["poses"] < figures["processed"] < figures["sent"]
    first_mb, last_mb = figures["memory_mb_first_and_last_third"]
    assert last_mb < 1.15 * first_mb
