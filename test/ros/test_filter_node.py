from types import SimpleNamespace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, QuaternionStamped, Vector3Stamped
from nav_msgs.msg import Odometry
from nav_msgs.srv import GetPlan
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from checks import assert_pose_near
from ros_bench import header, values
from satpose_ros import Pose
from satpose_ros.formats.odometry import pose_twist_sigmas
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.geometry.pose import unit
from satpose_ros.navigation.measurements import BearingMeasurement, PoseMeasurement
from satpose_ros.ros.measurement_message import measurement_to_message
from satpose_ros.ros.messages import covariance_to_message, seconds_to_stamp, vector_to_message

START, COVARIANCE = Pose.identity().moved(np.array([0.2, -0.1, 6, 0.4, 0.3, -0.2])), 1e-4 * np.eye(6)
PLAIN = {"satpose/pose_with_covariance": PoseWithCovarianceStamped}
# The parameter file of release 0.1.0.
RELEASED = """/**:
  ros__parameters: {model: tango, target_frame: target, target_scale: 1.0, rate_hz: 20.0, max_coast_s: 15.0,
    gate: 27.9, acceleration_noise: 0.002, spin_noise: 0.005, unmeasured_noise: 0.02, persistent_share: 0.8,
    persistence_deg: 180.0, camera_from_imu: [0.0, 0.0, 0.0, 1.0], use_acceleration: true,
    centre_of_mass_offset: [0.0, 0.0, 0.0]}
"""


def start_filter(bench, inputs, outputs, *parameters, arguments=()):
    """Publishers by the last word of each input's topic, and the process."""
    inputs = {"/clock": Clock, "imu": Imu, **inputs}
    writers = {
        topic.rpartition("/")[2]: bench.node.create_publisher(kind, topic, 500)
        for topic, kind in inputs.items()
    }
    outputs = {"odometry": Odometry, "/diagnostics": DiagnosticArray, **outputs}
    readers = [bench.listen(topic, kind) for topic, kind in outputs.items()]
    words = (word for one in ("use_sim_time:=true", *parameters) for word in ("-p", one))
    process = bench.start("filter_node", *arguments, *words)
    bench.until(lambda: all(one.get_subscription_count() for one in writers.values()))
    bench.until(lambda: all(one.get_publisher_count() for one in readers) and bench.diagnostics("filter"))
    return SimpleNamespace(**writers, process=process)


def until_counted(bench, total):
    bench.until(lambda: sum(map(int, values(bench.diagnostics("filter")).values())) == total)
    return bench.diagnostics("filter")


def odometry_at(bench, rig, seconds):
    bench.seconds = seconds
    rig.clock.publish(Clock(clock=header(seconds).stamp))
    return bench.answer("odometry")


def at(seconds, frame_id="optical"):
    return Header(stamp=seconds_to_stamp(seconds), frame_id=frame_id)


def test_it_follows_simulated_time_coasts_on_a_turned_imu_and_predicts(bench, tmp_path):
    (tmp_path / "filter.yaml").write_text(RELEASED)
    outputs = {"satpose/prior": PoseWithCovarianceStamped, "filter/prediction": Odometry}
    # The IMU's x axis is the camera's z.
    turned, arguments = (
        "camera_from_imu:=[0.5, -0.5, 0.5, 0.5]",
        ("--params-file", str(tmp_path / "filter.yaml")),
    )
    rig = start_filter(bench, PLAIN, outputs, turned, arguments=arguments)

    def predict(seconds, tolerance=0.0):
        return bench.call(
            GetPlan, "filter/predict", goal=PoseStamped(header=header(seconds)), tolerance=tolerance
        ).plan

    def truth(seconds, rolled_s):
        roll = Pose.identity().moved(np.array([0, 0, 0, 0, 0, -0.05 * max(rolled_s - 110, 0)]))
        return roll @ START.moved(np.array([0.01 * (seconds - 100), 0, 0, 0, 0, 0]))

    assert not predict(120).poses
    for seconds in range(100, 116):
        reading = Imu(header=header(seconds))
        reading.angular_velocity.x = 0.05 * (seconds > 110)
        rig.imu.publish(reading)
    until_counted(bench, 16)
    for seconds in range(100, 111):
        rig.pose_with_covariance.publish(
            covariance_to_message(header(seconds), truth(seconds, 0), COVARIANCE)
        )
    until_counted(bench, 27)
    message = odometry_at(bench, rig, 115)
    assert (message.header.frame_id, message.child_frame_id) == ("optical", "target")
    assert_pose_near(message_to_pose(message), truth(115, 115), 0.1, 0.1)
    spin = message.twist.twist.angular
    assert truth(115, 115).rotation @ [spin.x, spin.y, spin.z] == pytest.approx([0, 0, -0.05], abs=1e-3)
    assert message_to_pose(bench.answer("prior")).step_to(message_to_pose(message)) == pytest.approx(
        0, abs=1e-9
    )

    path, bench.seconds = predict(135), 135
    assert [one.header.stamp.sec for one in path.poses] == list(range(115, 136))
    assert_pose_near(message_to_pose(path.poses[-1]), truth(135, 115), 0.3, 0.5)
    assert (bench.answer("prediction").pose.covariance[::7] > message.pose.covariance[::7]).all()
    assert not any(plan.poses for plan in (predict(135, tolerance=0.001), predict(114), predict(10**9)))

    rig.clock.publish(Clock(clock=header(140).stamp))
    bench.until(lambda: "no odometry" in bench.diagnostics("filter").message)
    assert bench.heard["odometry"][-1].header.stamp.sec == 115


def test_a_test_beds_faults_are_left_out_and_named(bench, bundle):
    rig = start_filter(bench, {**PLAIN, "satpose/bearing": Vector3Stamped}, {})
    elsewhere = START.moved(np.array([0.5, 0, 0, 0, 0.6, 0]))
    rig.clock.publish(Clock(clock=header(100).stamp))
    for k in range(1, 41):
        reading = Imu(header=at(100 + k / 10))
        reading.linear_acceleration.y = -9.81
        if k % 10 == 5:
            reading.angular_velocity.x = [1e200, np.nan, 3.0, 500.0][k // 10]
            reading.angular_velocity_covariance[0] = -1.0 * (k == 25)
        rig.imu.publish(reading)
        for frame_id, pose in (("optical", START), ("other", elsewhere)):
            rig.pose_with_covariance.publish(
                covariance_to_message(at(100 + k / 10, frame_id), pose, COVARIANCE)
            )
    for covariance in (0 * COVARIANCE, 1e300 * COVARIANCE):
        rig.pose_with_covariance.publish(covariance_to_message(at(104.02), START, covariance))
    report = until_counted(bench, 122)
    counted = {
        name: values(report)[name] for name in ("ignored_imu_readings", "foreign_poses", "invalid_poses")
    }
    assert counted == {"ignored_imu_readings": "4", "foreign_poses": "40", "invalid_poses": "2"}
    assert "ahead of the clock" in report.message
    said = " ".join(one.status[0].message for one in bench.heard["diagnostics"])
    for words in ("feels gravity", "frame 'other'", "IMU reading"):
        assert words in said
        assert words in bench.log.read_text()

    # The last pose is 50 ms ahead of the clock.
    bench.seconds = 104
    rig.clock.publish(Clock(clock=seconds_to_stamp(103.95)))
    message = bench.answer("odometry")
    assert (message.header.frame_id, stamp_to_seconds(message.header.stamp)) == ("optical", 104)
    assert_pose_near(message_to_pose(message), START, 0.1, 0.1)
    assert abs(message.twist.twist.linear.y) + abs(message.twist.twist.linear.z) < 0.01

    rig.bearing.publish(vector_to_message(at(105), unit(START.apply(bundle.centre))))
    assert values(until_counted(bench, 123))["used_bearings"] == "1"
    for k in range(1, 37):
        pose = (elsewhere, START)[k // 13 % 2]
        rig.pose_with_covariance.publish(
            covariance_to_message(at(105 + k / 100), pose.moved(k * np.full(6, 1e-6)), COVARIANCE)
        )
    rig.clock.publish(Clock(clock=header(106).stamp))
    until_counted(bench, 159)
    report = bench.until(lambda: "keeps restarting" in (one := bench.diagnostics("filter")).message and one)
    assert (report.level, rig.process.poll()) == (DiagnosticStatus.ERROR, None)


def test_a_guess_starts_the_odometry_and_the_prior_and_bearings_then_sharpen_them(bench):
    inputs = {"filter/initial_guess": Odometry, "satpose/measurement": DiagnosticArray}
    rig = start_filter(bench, inputs, {"satpose/prior": PoseWithCovarianceStamped})
    guess = Odometry(header=at(100))
    guess.pose.pose.position.z, guess.twist.twist.linear.z = 1000.0, -2.0
    rig.initial_guess.publish(guess)
    assert "variances over 0" in until_counted(bench, 1).message
    guess.pose.covariance[:15:7], guess.twist.covariance[:15:7] = 400.0, 1e-4
    rig.initial_guess.publish(guess)
    until_counted(bench, 2)
    for seconds in (100.5, 101):
        seen = BearingMeasurement(0, unit(np.array([10, 0, 1000.0])), 1e-4)
        rig.measurement.publish(measurement_to_message(at(seconds), seen))
    assert values(until_counted(bench, 4))["used_bearings"] == "2"
    pose, twist, sigmas = pose_twist_sigmas(odometry_at(bench, rig, 101))
    assert [*pose.position, twist[2]] == pytest.approx([10, 0, 998, -2], abs=0.3)
    assert sigmas[1] < 1 < sigmas[3] < 15 < sigmas[2]
    assert message_to_pose(bench.answer("prior")).position == pytest.approx(pose.position)


def test_two_mounted_cameras_in_orbit_follow_one_branch_of_a_four_fold_target(bench):
    mountings = {"narrow": Pose.identity().moved(np.array([0.3, 0, 0.1, 0, 0.1, 1.0]))}
    mountings["wide"] = Pose.identity().moved(np.array([-0.3, 0.2, 0, 0.2, 0, 0]))
    inputs = {"narrow/measurement": DiagnosticArray, "attitude": QuaternionStamped}
    inputs["wide/pose_with_covariance"] = PoseWithCovarianceStamped
    rig = start_filter(
        bench,
        inputs,
        {"filter/branch_odometry": Odometry, "narrow/prior": PoseWithCovarianceStamped},
        "sources:=[narrow, wide]",
        "output_frame:=base",
        "camera_frames:=[narrow, wide]",
        f"camera_mountings:={mountings['narrow'].numbers + mountings['wide'].numbers}",
        "orbit_rate:=0.001",
    )
    quarters = [Pose.identity().moved(np.array([0, 0, 0, 0, 0, k * np.pi / 2])) for k in range(4)]
    for seconds in (100, 101, 102):
        rig.imu.publish(Imu(header=at(seconds)))
        rig.attitude.publish(QuaternionStamped(header=at(seconds)))
    for k in range(2):
        pose = mountings["wide"].inverse() @ START
        rig.pose_with_covariance.publish(covariance_to_message(at(100 + k / 4, "wide"), pose, COVARIANCE))
    until_counted(bench, 5)
    for k in range(2, 8):
        pose, *others = (mountings["narrow"].inverse() @ START @ one for one in np.roll(quarters, k))
        measured = PoseMeasurement(0, pose, COVARIANCE, COVARIANCE / 2, tuple(others), track_id=k)
        rig.measurement.publish(measurement_to_message(at(100 + k / 4, "narrow"), measured))
    rig.measurement.publish(
        DiagnosticArray(status=[DiagnosticStatus(values=[KeyValue(key="pose", value="{}")])])
    )
    report = until_counted(bench, 12)
    assert (values(report)["used_poses"], values(report)["invalid_poses"]) == ("6", "1")
    assert "orbit_rate" not in report.message

    wide, narrow = odometry_at(bench, rig, 102), bench.answer("branch_odometry")
    assert wide.header.frame_id == "base"
    assert_pose_near(message_to_pose(wide), START, 0.1, 0.1)
    assert max(narrow.pose.covariance) < 1e-3 < 1 < max(wide.pose.covariance)
    prior = bench.answer("prior")
    assert prior.header.frame_id == "narrow"
    assert_pose_near(mountings["narrow"] @ message_to_pose(prior), START, 0.1, 0.1)
    bench.until(lambda: bench.heard["diagnostics"][-1].status[-1].message == "ambiguous")
