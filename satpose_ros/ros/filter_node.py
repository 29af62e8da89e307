"""`filter_node`: poses, bearings and an optional IMU in, odometry out."""

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import QuaternionStamped
from nav_msgs.msg import Odometry
from nav_msgs.srv import GetPlan
from rclpy.node import Node
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from satpose_ros.formats.odometry import GUESS_TOPIC, message_to_guess
from satpose_ros.formats.ros_messages import imu_reading, stamp_to_seconds
from satpose_ros.geometry.covariance import position_sigma_m
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import Measurement
from satpose_ros.navigation.navigator import Navigator
from satpose_ros.navigation.solution import Solution
from satpose_ros.ros.filter_health import FilterHealth
from satpose_ros.ros.messages import odometry_to_message, pose_to_message, publisher, seconds_to_stamp
from satpose_ros.ros.parameters import FilterParameters, declare
from satpose_ros.ros.pose_source import PoseSource
from satpose_ros.ros.running import STEADY, forward_logging, run_node
from satpose_ros.ros.subscriptions import MatchingSubscription
from satpose_ros.runtime.bundle import Bundle

# A predicted path has a pose for each second, up to this many.
_PATH_POSES = 100


class FilterNode(Node):
    def __init__(self) -> None:
        super().__init__("filter")
        forward_logging(self)
        self._settings = settings = declare(self, FilterParameters)
        self._navigator = Navigator(Bundle.load(settings.model).scaled(settings.target_scale), settings)
        self._health = FilterHealth(self, self._navigator)
        self._solution: Solution | None = None

        self._odometry = publisher(self, Odometry, "odometry")
        self._branch_odometry = publisher(self, Odometry, "~/branch_odometry")
        self._prediction = publisher(self, Odometry, "~/prediction")
        self._diagnostics = publisher(self, DiagnosticArray, "/diagnostics")
        MatchingSubscription(self, Imu, "imu", self._on_imu, depth=2000)
        MatchingSubscription(self, Odometry, f"~/{GUESS_TOPIC}", self._on_guess)
        if settings.orbit_rate:
            MatchingSubscription(self, QuaternionStamped, "attitude", self._on_attitude, depth=50)
        self._sources = [
            PoseSource(
                self,
                name,
                settings.plain_bearing_sigma_rad,
                self._on_measurement,
                lambda: self._health.malformed("pose"),
            )
            for name in settings.sources
        ]
        self.create_service(GetPlan, "~/predict", self._on_predict)
        self.create_timer(1 / settings.rate_hz, self._publish_odometry)
        self.create_timer(1.0, self._publish_diagnostics, clock=STEADY)
        self.get_logger().info(f"ready: listening on {', '.join(one.topic for one in self._sources)}")

    def _on_measurement(self, measured: Measurement) -> None:
        self._health.measured(measured, self._navigator.add(measured))

    def _on_guess(self, message: Odometry) -> None:
        time_s = stamp_to_seconds(message.header.stamp) or self._now()[1]
        try:
            guess = message_to_guess(message, time_s, self._navigator.output_frame)
        except ValueError as error:
            self._health.malformed("guess", error)
            return
        self._on_measurement(guess)

    def _on_imu(self, message: Imu) -> None:
        reading, time_s = imu_reading(message), stamp_to_seconds(message.header.stamp)
        self._health.imu(reading is not None and self._navigator.add_imu(time_s, *reading))

    def _on_attitude(self, message: QuaternionStamped) -> None:
        turn = message.quaternion
        try:
            rotation = Pose.from_numbers([0, 0, 0, turn.x, turn.y, turn.z, turn.w]).rotation
        except ValueError:
            self._health.malformed("attitude")
            return
        self._navigator.add_attitude(stamp_to_seconds(message.header.stamp), rotation)

    def _on_predict(self, request: GetPlan.Request, response: GetPlan.Response) -> GetPlan.Response:
        """The path from the start's stamp, or from now, to the goal's. It is empty if it cannot be had."""
        (now, now_s), goal = self._now(), request.goal.header.stamp
        start_s, goal_s = max(stamp_to_seconds(request.start.header.stamp), now_s), stamp_to_seconds(goal)
        count = int(np.clip(np.ceil(goal_s - start_s), 0, _PATH_POSES - 1))
        times_s = [*np.linspace(start_s, goal_s, count, endpoint=False).tolist(), goal_s]
        response.plan.header = self._header(now)
        try:
            solutions = self._navigator.predictions(now_s, times_s)
        except ValueError as error:
            self.get_logger().warning(f"predict: {error}")
            return response
        if not solutions:
            self.get_logger().warning("predict: there is no odometry to predict from")
        elif 0 < request.tolerance < (sigma_m := position_sigma_m(solutions[-1].covariance)):
            self.get_logger().warning(
                f"predict: the position's σ would be {sigma_m:.3g} m, over the tolerance"
            )
        else:
            stamps = [*map(seconds_to_stamp, times_s[:-1]), goal]
            response.plan.poses = [
                pose_to_message(self._header(stamp), one.pose)
                for stamp, one in zip(stamps, solutions, strict=True)
            ]
            self._prediction.publish(self._message(goal, solutions[-1], solutions[-1].covariance))
        return response

    def _publish_odometry(self) -> None:
        stamp, now_s = self._now()
        if self._solution and self._solution.time_s == now_s:
            return
        self._solution = solution = self._navigator.solution_at(now_s)
        if solution is None:
            return
        self._odometry.publish(self._message(stamp, solution, solution.covariance))
        if self._branch_odometry.get_subscription_count():
            self._branch_odometry.publish(self._message(stamp, solution, solution.branch_covariance))
        for source in self._sources:
            source.publish_prior(stamp, solution, self._navigator.mounting(source.frame_id))

    def _publish_diagnostics(self) -> None:
        stamp = self.get_clock().now().to_msg()
        statuses = self._health.report(stamp_to_seconds(stamp), self._solution)
        self._diagnostics.publish(DiagnosticArray(header=Header(stamp=stamp), status=statuses))

    def _now(self) -> tuple[Time, float]:
        """The clock's time, or the last measurement's if a camera's clock runs ahead of it."""
        stamp, bank = self.get_clock().now().to_msg(), self._navigator.filter
        if bank and bank.time_s > stamp_to_seconds(stamp):
            return seconds_to_stamp(bank.time_s), bank.time_s
        return stamp, stamp_to_seconds(stamp)

    def _header(self, stamp: Time) -> Header:
        return Header(stamp=stamp, frame_id=self._navigator.output_frame or "")

    def _message(self, stamp: Time, solution: Solution, covariance: np.ndarray) -> Odometry:
        return odometry_to_message(self._header(stamp), self._settings.target_frame, solution, covariance)


def main() -> None:
    run_node(FilterNode)


if __name__ == "__main__":
    main()
