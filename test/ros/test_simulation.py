import json
import subprocess
import sys
from pathlib import Path

from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CameraInfo, Image

from checks import assert_found
from ros_bench import header
from satpose_ros.formats.ros_messages import info_to_camera, message_to_frame
from satpose_ros.ros.messages import pose_to_message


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
