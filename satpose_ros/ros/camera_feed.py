"""A camera's topics, as the pose node hears them."""

from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from satpose_ros.estimation.results import Rejection, Status
from satpose_ros.formats.calibration import read_camera
from satpose_ros.formats.ros_messages import info_to_camera, info_topic_beside, is_rectified
from satpose_ros.geometry.camera import Camera
from satpose_ros.ros.parameters import PoseParameters
from satpose_ros.ros.subscriptions import MatchingSubscription


class CameraFeed:
    """`camera` is the latest calibration, or why there is none."""

    def __init__(
        self, node: Node, settings: PoseParameters, on_image: Callable[[Image | CompressedImage], None]
    ) -> None:
        image_topic = node.resolve_topic_name("image")
        self._rectified = settings.rectified or is_rectified(image_topic)
        self._stereo_frame = settings.stereo_frame
        self.camera: Camera | Rejection
        if settings.camera_file:
            self.camera = read_camera(settings.camera_file, self._rectified, self._stereo_frame)
        else:
            # As in image_transport, the info lies beside the image unless it is remapped itself.
            topic = node.resolve_topic_name("camera_info")
            if topic == node.resolve_topic_name("camera_info", only_expand=True):
                topic = info_topic_beside(image_topic)
            self.camera = Rejection(
                Status.NO_CALIBRATION, f"nothing has come on {topic}, and no camera_file is set"
            )
            MatchingSubscription(node, CameraInfo, topic, self._on_info)
        compressed = settings.image_transport == "compressed"
        source = (CompressedImage, f"{image_topic}/compressed") if compressed else (Image, image_topic)
        self.images = MatchingSubscription(node, *source, on_image)

    def _on_info(self, info: CameraInfo) -> None:
        self.camera = info_to_camera(info, self._rectified, self._stereo_frame)
