import json
import signal

import cv2
import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger

from checks import assert_pose_near, with_half_turn
from ros_bench import header, values
from satpose_ros import Estimator, Pose
from satpose_ros.formats.ros_messages import message_to_pose
from satpose_ros.geometry.covariance import invert_covariance
from satpose_ros.ros.measurement_message import message_to_measurement
from satpose_ros.ros.messages import camera_to_info, covariance_to_message, image_to_message, pose_to_message
from satpose_ros.ros.parameters import PoseParameters
from satpose_ros.runtime.bundle import write_manifest
from satpose_ros.runtime.manifest import Calibration

DOCK = [0.3, -0.2, 0.5, 0.5, 0.5, 0.5, 0.5]


@pytest.fixture
def info(camera):
    return camera_to_info(header(), camera)


def test_a_frame_gives_the_librarys_numbers_on_every_topic(bench, frame, info, bundle, frames, camera):
    bench.listen("satpose/overlay", Image)
    bench.start_pose_node("-p", f"dock_frame:={DOCK}", "-p", "scale_sigma:=0.03")
    bench.send_info(info)
    assert bench.show(frame).message == "ok"
    expected = Estimator(bundle, "cpu", scale_sigma=0.03).estimate(frames[0][0], camera)

    for topic in ("pose", "pose_with_covariance", "bearing", "status", "overlay"):
        assert bench.answer(topic).header == frame.header
    assert message_to_pose(bench.answer("pose").pose).step_to(expected.pose) == pytest.approx(0, abs=1e-9)
    assert bench.answer("pose_with_covariance").pose.covariance == pytest.approx(expected.covariance.ravel())
    inverse = bench.answer("camera_pose")
    assert inverse.header.frame_id == "target"
    assert message_to_pose(inverse.pose.pose).step_to(expected.pose.inverse()) == pytest.approx(0, abs=1e-8)
    assert inverse.pose.covariance == pytest.approx(
        invert_covariance(expected.pose, expected.covariance).ravel()
    )
    assert bench.answer("bearing").vector.x == pytest.approx(expected.bearing[0])
    assert bench.answer("overlay").encoding == "rgb8"

    status = values(bench.answer("status").status[0])
    assert (float(status["confidence"]), float(status["bearing_sigma_rad"])) == pytest.approx(
        (expected.confidence, expected.bearing_sigma_rad), rel=1e-3
    )
    assert json.loads(status["bearing"]) == pytest.approx(expected.bearing, abs=1e-7)
    assert status["track_id"] == str(expected.track_id)

    measured = message_to_measurement(bench.answer("measurement"))
    assert measured.pose.step_to(expected.pose) == pytest.approx(0, abs=1e-9)
    assert measured.persistent_covariance == pytest.approx(expected.persistent_covariance)

    def dock(step):
        return expected.pose.moved(step) @ Pose.from_numbers(DOCK)

    port = bench.answer("dock_pose")
    assert message_to_pose(port).step_to(dock(np.zeros(6))) == pytest.approx(0, abs=1e-8)
    jacobian = np.array([dock(0 * step).step_to(dock(1e-6 * step)) for step in np.eye(6)]).T / 1e-6
    assert port.pose.covariance == pytest.approx(
        (jacobian @ expected.covariance @ jacobian.T).ravel(), abs=1e-8
    )

    names = list(PoseParameters.model_fields)
    described = bench.call(DescribeParameters, "satpose/describe_parameters", names=names).descriptors
    assert [one.name for one in described if one.description and one.read_only] == names


def test_bad_frames_give_reasons_and_no_pose_and_the_node_goes_on(
    bench, frame, info, frames, bundle, bundle_copy
):
    write_manifest(bundle_copy, bundle.manifest.model_copy(update={"calibration": Calibration(frames=1)}))
    process = bench.start_pose_node("-p", f"model:={bundle_copy}")
    assert "not calibrated" in bench.diagnostics().message
    assert "not calibrated" in bench.log.read_text()
    assert "no images on" in bench.diagnostics().message
    assert bench.show(frame).message == "no_calibration"
    bench.send_info(CameraInfo(width=960, height=600))
    assert bench.show(frame).message == "bad_calibration"
    # Simulators leave these empty.
    info.p, info.d, info.distortion_model = [0.0] * 12, [], ""
    bench.send_info(info)
    assert bench.show(Image()).message == "bad_image"
    assert (
        bench.show(Image(width=960, height=600, step=960, encoding="mono8")).level == DiagnosticStatus.ERROR
    )
    assert "480x300" in values(bench.show(image_to_message(header(), frames[0][0][::2, ::2])))["detail"]
    assert bench.show(image_to_message(header(), 0 * frames[0][0])).message == "no_target"
    assert bench.show(frame).message == "ok"
    assert [bench.answer("pose")] == bench.heard["pose"]

    bench.until(lambda: values(bench.diagnostics())["accepted_frames"] == "1")
    report = values(bench.diagnostics())
    assert report["last_reason"].startswith("no_target")
    assert {
        "backend",
        "backend_reason",
        "processed_hz",
        "detect_ms",
        "match_ms",
        "refine_ms",
    } <= report.keys()
    noisy = np.random.default_rng(0).normal(frames[0][0] + 8.0, 2).clip(0, 255).astype(np.uint8)
    assert (
        "frozen"
        in [values(bench.show(image_to_message(header(), noisy))).get("detail", "") for _ in range(7)][-1]
    )
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert "Traceback" not in bench.log.read_text()


def test_a_best_effort_camera_is_heard(bench, frame, calibrated):
    bench.start_pose_node(*calibrated, qos=qos_profile_sensor_data)

    def send():
        bench.images.publish(frame)
        rclpy.spin_once(bench.node, timeout_sec=0.1)
        return bench.heard["pose"]

    bench.until(send)
    bench.until(lambda: values(bench.diagnostics())["image_reliability"] == "best_effort")


def test_the_newest_frame_wins_and_a_reset_or_time_going_back_drops_the_track(bench, frame, calibrated):
    bench.start_pose_node(*calibrated, qos=50)
    for seconds in range(1, 30):
        frame.header = header(10 * seconds)
        bench.images.publish(frame)
    assert bench.show(frame, seconds=1000).message == "ok"
    processed = len(bench.heard["status"])
    bench.until(lambda: values(bench.diagnostics())["processed_frames"] == str(processed))
    report = values(bench.diagnostics())
    assert int(report["dropped_frames"]) == int(report["received_frames"]) - processed > 0

    assert values(bench.show(frame))["tracked"] == "True"
    assert bench.call(Trigger, "satpose/reset").success
    assert [values(bench.show(frame))["tracked"] for _ in range(2)] == ["False", "True"]
    looped = bench.show(frame, seconds=3)
    assert (looped.message, values(looped)["tracked"]) == ("ok", "False")


def test_remapping_the_image_brings_compression_latched_info_and_rectification(bench, frames, info):
    image, truth = frames[0]
    info.k[[0, 4]], info.d = 900.0, [-0.4, 0.1, 0.0, 0.0, 0.0]
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    bench.node.create_publisher(CameraInfo, "left/camera_info", latched).publish(info)
    arguments = "-r", "image:=left/image_rect", "-p", "image_transport:=compressed"
    bench.start_pose_node(*arguments, topic="left/image_rect/compressed", kind=CompressedImage)
    bench.until(lambda: values(bench.diagnostics())["calibration"] == "ok")
    message = CompressedImage(format="jpeg")
    message.data.frombytes(cv2.imencode(".jpg", image)[1].tobytes())
    assert bench.show(message).message == "ok"
    assert_pose_near(message_to_pose(bench.answer("pose").pose), truth)

    # A frame may be dropped before it is decoded or after, and is counted either way.
    cut_off = CompressedImage(format="jpeg", data=message.data[:2000])
    for seconds in range(1, 9):
        message.header = header(10 * seconds)
        bench.images.publish(message)
    assert bench.show(cut_off).message == "bad_image"
    processed = len(bench.heard["status"])
    bench.until(lambda: values(bench.diagnostics())["processed_frames"] == str(processed))
    report = values(bench.diagnostics())
    assert int(report["dropped_frames"]) == int(report["received_frames"]) - processed


def test_a_binned_region_of_a_right_camera_gives_the_pose_in_the_left_ones_frame(bench, frames, info):
    image, truth = frames[0]
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 40, 20, 900, 560
    info.p[3] = -0.4 * info.p[0]
    part = cv2.resize(image[20:580, 40:940], (450, 280), interpolation=cv2.INTER_AREA)
    bench.start_pose_node("-p", "stereo_frame:=left")
    bench.send_info(info)
    assert bench.show(image_to_message(header(), np.dstack([part] * 3))).message == "ok"
    assert_pose_near(message_to_pose(bench.answer("pose").pose), truth.moved(0.4 * np.eye(6)[0]))


@pytest.mark.parametrize(
    ("node", "arguments", "cause"),
    [
        ("pose", "-p backend:=gpu", "parameter backend: Input should be 'auto', 'tensorrt'"),
        ("pose", "-p model:=gone", "gone: neither a bundle"),
        ("pose", "-p camera_file:=gone.yaml", "gone.yaml: No such file"),
        ("pose", "--params-file mixed.yaml", "mixed.yaml'. Error: Sequence should be of same type"),
        ("filter", "-p use_sim_time:=3", "use_sim_time"),
        ("filter", "-p camera_frames:=[left]", "camera_mountings needs seven numbers"),
        ("filter", "--params-file latin.yaml", "latin.yaml"),
    ],
)
def test_a_bad_parameter_stops_a_node_with_one_line(bench, node, arguments, cause, tmp_path):
    for name, line in (("mixed", "camera_mounting: [0.4, 0, 0]"), ("latin", "target_frame: sätellit")):
        (tmp_path / f"{name}.yaml").write_text(f"/**:\n  ros__parameters:\n    {line}\n", "latin-1")
    flag, value = arguments.split()
    assert bench.start(f"{node}_node", flag, value if flag == "-p" else str(tmp_path / value)).wait(60) == 1
    (line,) = bench.log.read_text().splitlines()
    assert cause in line


def test_a_symmetric_mock_up_and_its_filter_follow_the_initial_pose(
    bench, frame, frames, calibrated, bundle_copy
):
    model, truth = with_half_turn(bundle_copy, "exact"), frames[0][1]
    starts = bench.node.create_publisher(PoseStamped, "satpose/initial_pose", 1)
    clock, odometry = (
        bench.node.create_publisher(Clock, "/clock", 1),
        bench.listen("filter/branch_odometry", Odometry),
    )
    shared = "-p", f"model:={model}", "-p", "target_scale:=0.5"
    bench.start("filter_node", *shared, "-p", "use_sim_time:=true")
    bench.start_pose_node(*calibrated, *shared)
    bench.until(lambda: starts.get_subscription_count() and odometry.get_publisher_count())
    bench.until(lambda: bench.node.count_subscribers(f"{bench.namespace}/satpose/measurement") == 2)
    for count, turn in enumerate((np.eye(3), np.diag([-1, -1, 1])), 1):
        wanted = Pose(truth.rotation @ turn, truth.position / 2)
        starts.publish(pose_to_message(header(), wanted))
        bench.until(lambda count=count: bench.log.read_text().count("nearest to the initial") == count)
        for _ in range(3):
            assert values(bench.show(frame))["ambiguous"] == "True"
            assert_pose_near(message_to_pose(bench.answer("pose").pose), wanted)
        assert max(bench.answer("pose_with_covariance").pose.covariance) > 1
        bench.until(
            lambda n=str(count): (one := bench.diagnostics("filter")) and values(one).get("used_poses") == n
        )
        clock.publish(Clock(clock=header(bench.seconds).stamp))
        assert_pose_near(message_to_pose(bench.answer("branch_odometry")), wanted)
        assert max(bench.answer("branch_odometry").pose.covariance) < 0.01


def test_a_prior_picks_the_branch_but_is_not_fused(bench, frame, frames, calibrated, bundle_copy):
    priors, truth = bench.node.create_publisher(PoseWithCovarianceStamped, "satpose/prior", 5), frames[0][1]
    bench.start_pose_node(*calibrated, "-p", f"model:={with_half_turn(bundle_copy, 'exact')}")
    bench.until(priors.get_subscription_count)

    def pose_with(pose, frame_id="optical"):
        """The prior is 3° and 5 cm off, and claims to be exact."""
        prior = covariance_to_message(
            header(bench.seconds + 1), pose.moved(np.full(6, 0.03)), 1e-10 * np.eye(6)
        )
        prior.header.frame_id = frame_id
        priors.publish(prior)
        assert priors.wait_for_all_acked()
        bench.call(GetState, "satpose/get_state")
        bench.show(frame)
        return message_to_pose(bench.answer("pose"))

    turned = Pose(truth.rotation @ np.diag([-1, -1, 1]), truth.position)
    assert_pose_near(pose_with(truth), truth, 1.5, 1.5)
    assert_pose_near(pose_with(turned, "base_link"), truth)
    assert_pose_near(pose_with(turned), turned, 1.5, 1.5)
    assert "the prior is ignored: it is in frame 'base_link'" in bench.log.read_text()


@pytest.mark.parametrize("model", ["tango_s6", "tango_lhrnet"])
def test_each_papers_network_runs_in_the_same_node(bench, frames, calibrated, model):
    bench.start_pose_node(*calibrated, "-p", f"model:={model}", "-p", "tracking:=false")
    posed = 0
    for image, truth in frames:
        if bench.show(image_to_message(header(), image)).message == "ok":
            assert_pose_near(message_to_pose(bench.answer("pose")), truth)
            posed += 1
    assert posed >= 3
