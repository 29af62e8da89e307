import re
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetAvailableTransitions, GetState
from rclpy.qos import ReliabilityPolicy

from checks import assert_pose_near
from ros_bench import header, values
from satpose_ros import Pose
from satpose_ros.formats.ros_messages import message_to_pose
from satpose_ros.ros.messages import image_to_message

CONFIG = Path(__file__).parents[2] / "config"
MOUNTING = [0.4, 0.0, 0.2, -0.5, 0.5, -0.5, 0.5]


def test_a_mounted_camera_gives_tf_and_the_chasers_body(bench, frame, calibrated):
    tf = bench.listen("/tf", pytest.importorskip("tf2_msgs.msg").TFMessage)
    settings = (
        "publish_tf:=true",
        "target_frame:=tango",
        "base_frame:=base_link",
        f"camera_mounting:={MOUNTING}",
    )
    bench.start_pose_node(*calibrated, *(word for one in settings for word in ("-p", one)))
    bench.until(tf.get_publisher_count)
    bench.show(frame)
    measured, body = bench.answer("pose_with_covariance"), bench.answer("camera_pose")
    (link,) = bench.until(lambda: bench.heard["tf"])[0].transforms
    assert (link.header, link.child_frame_id, body.header.frame_id) == (frame.header, "tango", "tango")
    assert_pose_near(message_to_pose(link), pose := message_to_pose(measured), 1e-4, 1e-6)

    def base(step):
        return (Pose.from_numbers(MOUNTING) @ pose.moved(step)).inverse()

    assert_pose_near(message_to_pose(body), base(np.zeros(6)), 1e-4, 1e-6)
    slope = np.array([base(0 * step).step_to(base(1e-6 * step)) for step in np.eye(6)]).T / 1e-6
    carried = slope @ np.reshape(measured.pose.covariance, (6, 6)) @ slope.T
    assert body.pose.covariance == pytest.approx(carried.ravel(), abs=1e-4 * carried.max())


def test_a_manager_can_drive_the_lifecycle_and_no_wrong_request_harms_it(bench, frame, calibrated):
    def change(**transition):
        return bench.call(ChangeState, "satpose/change_state", transition=Transition(**transition)).success

    def enter(state, label=None):
        assert label is None or change(label=label)
        offered = bench.call(
            GetAvailableTransitions, "satpose/get_available_transitions"
        ).available_transitions
        ids = {getattr(Transition, name) for name in vars(type(Transition)) if name.startswith("TRANSITION_")}
        labels = {"configure", "cleanup", "activate", "deactivate", "shutdown", "transition_success", "fly"}
        assert len(ids) > 20
        assert not any(change(id=one) for one in {*ids, 255} - {one.transition.id for one in offered})
        assert not any(change(label=one) for one in labels - {one.transition.label for one in offered})
        assert bench.call(GetState, "satpose/get_state").current_state.label == state

    process = bench.start_pose_node(*calibrated, "-p", "autostart:=false")
    enter("unconfigured")
    for _ in range(2):
        enter("inactive", "configure")
        enter("active", "activate")
        assert bench.show(frame).message == "ok"
        assert change(id=Transition.TRANSITION_DEACTIVATE)
        frame.header = header(7)
        bench.images.publish(frame)
        bench.until(lambda: values(bench.diagnostics())["state"] == "inactive")
        assert change(id=Transition.TRANSITION_CLEANUP)
    enter("finalized", "shutdown")
    assert [one.header.stamp.sec for one in bench.heard["pose"]] == [101, 102]
    assert process.poll() is None


def test_two_nodes_serve_two_cameras_while_simulated_time_stands_still(bench, frames, calibrated):
    second = bench.beside("right")
    for side in (bench, second):
        side.start_pose_node(*calibrated, "-p", "use_sim_time:=true")
    assert bench.call(GetState, "satpose/get_state").current_state.label == "active"
    for side, (image, truth) in zip((bench, second), frames, strict=False):
        side.show(image_to_message(header(), image))
        assert_pose_near(message_to_pose(side.answer("pose")), truth)
    assert len(bench.heard["pose"]) == len(second.heard["pose"]) == 1


def test_a_parameter_file_from_windows_overrides_the_quality_of_service(bench, tmp_path, monkeypatch):
    # The same process shows that Fast DDS takes the shipped profile, under one of its two names.
    for name in ("FASTRTPS", "FASTDDS"):
        monkeypatch.setenv(f"{name}_DEFAULT_PROFILES_FILE", str(CONFIG / "large_images.xml"))
    lines = [
        "/**:",
        "  ros__parameters:",
        "    target_frame: sätellit",
        "    target_scale: 1",
        "    qos_overrides:",
    ]
    lines += [f"      {bench.namespace}/image: {{subscription: {{reliability: best_effort}}}}"]
    lines += [f"      {bench.namespace}/satpose/overlay: {{publisher: {{reliability: best_effort}}}}"]
    (tmp_path / "pose.yaml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    process = bench.start_pose_node("--params-file", str(tmp_path / "pose.yaml"))
    shared = re.findall(r"^(\w+)-(\w+) .* /dev/shm/fast", Path(f"/proc/{process.pid}/maps").read_text(), re.M)
    assert max(int(end, 16) - int(start, 16) for start, end in shared) >= 2**25
    assert values(bench.diagnostics())["image_reliability"] == "best_effort"
    (offer,) = bench.until(
        lambda: bench.node.get_publishers_info_by_topic(f"{bench.namespace}/satpose/overlay")
    )
    assert offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT


def test_a_first_start_logs_its_compiling_and_stops_when_told(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    process = bench.start("pose_node")
    bench.until(lambda: re.search(r"\[WARN\] .*\.satpose\]: first start: compiling", bench.log.read_text()))
    process.terminate()
    assert process.wait(60) == 0
    assert not re.search("Traceback|ready:", bench.log.read_text())
