"""`simulator_node`: the sensors of a chaser that flies a scenario, an orbit, or as a simulator says."""

from functools import partial

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from satpose_ros.errors import SatposeError, missing_extra
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.ros.messages import camera_to_info, image_to_message, pose_to_message, publisher
from satpose_ros.ros.parameters import SimulatorParameters, declare
from satpose_ros.ros.running import forward_logging, run_node
from satpose_ros.ros.subscriptions import MatchingSubscription
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.scenarios.rendezvous_config import CameraConfig, Scenario
from satpose_ros.simulation.scenarios.rendezvous_file import load_scenario


class SimulatorNode(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        forward_logging(self)
        self._settings = declare(self, SimulatorParameters)
        with missing_extra("sim"):
            if self._settings.scenario:
                self._start_scenario()
            else:
                self._start_camera()

    def _start_scenario(self) -> None:
        from satpose_ros.ros.scenario_player import ScenarioPlayer
        from satpose_ros.simulation.scenarios.rendezvous import Rendezvous

        # A parameter file often lists every default, and those say nothing of the scenario.
        given = self._settings.model_dump(exclude_defaults=True)
        scenario = load_scenario(given["scenario"], model=given.get("model"), seed=given.get("seed"))
        self._player = ScenarioPlayer(self, Rendezvous.of(scenario, Bundle.load(scenario.model)))
        topics = " or ".join(one.topic_name for one in self._player.images.values())
        self.get_logger().info(f"ready: the scenario starts when {topics} has a subscriber")

    def _start_camera(self) -> None:
        from satpose_ros.simulation.meshes.files import read_mesh
        from satpose_ros.simulation.scenarios.flight import Flight
        from satpose_ros.simulation.scenarios.orbit import FlyAround

        settings = self._settings
        mesh = read_mesh(Bundle.load(settings.model).folder / MESH)[0]
        if not settings.pose_topic and settings.range_m <= mesh.radius_m:
            raise SatposeError(
                f"parameter range_m: the camera would be inside the target's radius, {mesh.radius_m:.2f} m"
            )
        self._camera = CameraConfig(
            width=settings.width, height=settings.height, field_of_view_deg=settings.field_of_view_deg
        ).camera
        start = random_rotation(np.random.default_rng(settings.seed))
        self._path = FlyAround(
            settings.range_m, settings.orbit_period_s, np.radians(settings.spin_deg_s), start
        )
        self._flight = Flight(mesh, self._camera, settings.mesh_error_m, settings.earth, settings.seed)

        self._image = publisher(self, Image, "image", 5)
        self._info = publisher(self, CameraInfo, "camera_info", 5)
        self._truth = publisher(self, PoseStamped, "truth")
        self._started_ns: int | None = None
        # Until it is told otherwise, the sun is over the camera's shoulder.
        self._directions = {"sun": np.array(Scenario().sun)}
        if settings.pose_topic:
            for name in ("sun", "nadir"):
                MatchingSubscription(self, Vector3Stamped, name, partial(self._on_direction, name), depth=1)
            MatchingSubscription(self, PoseStamped, settings.pose_topic, self._on_pose, depth=1)
        else:
            self.create_timer(1 / settings.rate_hz, self._on_timer)
        self.get_logger().info(
            f"ready: publishing {settings.width}x{settings.height} images on {self._image.topic_name}"
        )

    def _on_timer(self) -> None:
        now = self.get_clock().now()
        if self._started_ns is None:
            self._started_ns = now.nanoseconds
        self._publish(
            now.to_msg(), *self._flight.frame(self._path, 1e-9 * (now.nanoseconds - self._started_ns))
        )

    def _on_direction(self, name: str, message: Vector3Stamped) -> None:
        vector = np.array([message.vector.x, message.vector.y, message.vector.z])
        if np.isfinite(vector).all() and vector.any():
            self._directions[name] = vector

    def _on_pose(self, message: PoseStamped) -> None:
        try:
            pose, stamp = message_to_pose(message), message.header.stamp
        except ValueError as error:
            self.get_logger().warning(f"{self._settings.pose_topic}: {error}", throttle_duration_sec=10)
            return
        sun, nadir = self._directions["sun"], self._directions.get("nadir")
        self._publish(stamp, self._flight.frame_at(pose, sun, nadir, stamp_to_seconds(stamp)), pose)

    def _publish(self, stamp: Time, image: np.ndarray, pose: Pose) -> None:
        header = Header(stamp=stamp, frame_id=self._settings.frame_id)
        self._info.publish(camera_to_info(header, self._camera))
        self._truth.publish(pose_to_message(header, pose))
        self._image.publish(image_to_message(header, image))


def main() -> None:
    run_node(SimulatorNode)


if __name__ == "__main__":
    main()
