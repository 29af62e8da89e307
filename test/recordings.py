"""Real bags, written by rosbags in each of the three formats."""

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

FORMATS = ["mcap", "sqlite3", "ros1"]
START_S = 1_700_000_000


class Recorder:
    """Times are in seconds after `START_S`."""

    def __init__(self, folder, kind="mcap", pack=bytes):
        self.ros1, self.pack = kind == "ros1", pack
        self.path = folder / ("flight.bag" if self.ros1 else "flight")
        self.types = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        if self.ros1:
            tf = "geometry_msgs/TransformStamped[] transforms"
            self.types.register(get_types_from_msg(tf, "tf2_msgs/msg/TFMessage"))
            self.writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin[kind.upper()]
            self.writer = rosbag2.Writer(self.path, version=8, storage_plugin=plugin)
        self.connections = {}

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *_):
        self.writer.close()

    def image(self, time_s, pixels, topic="/camera/image_raw"):
        height, width = pixels.shape
        if topic.endswith("/compressed"):
            fields = "CompressedImage", "png", cv2.imencode(".png", pixels)[1].ravel()
        else:
            fields = "Image", height, width, "mono8", 0, width, pixels.ravel()
        self.write(topic, time_s, self.new(f"sensor_msgs/{fields[0]}", self.header(time_s), *fields[1:]))

    def info(self, time_s, camera, topic="/camera/camera_info", p=(0.0,) * 12):
        matrices = camera.matrix.ravel(), np.eye(3).ravel(), np.ravel(p)
        region = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = camera.height, camera.width, "plumb_bob", camera.distortion, *matrices, 0, 0, region
        self.write(topic, time_s, self.new("sensor_msgs/CameraInfo", self.header(time_s), *fields))

    def pose(self, time_s, numbers, topic="/truth"):
        parts = self.new("geometry_msgs/Point", *numbers[:3]), self.turn(numbers)
        pose = self.new("geometry_msgs/Pose", *parts)
        self.write(topic, time_s, self.new("geometry_msgs/PoseStamped", self.header(time_s), pose))

    def tf(self, time_s, numbers, parent, child, topic="/tf"):
        parts = self.new("geometry_msgs/Vector3", *numbers[:3]), self.turn(numbers)
        fields = self.header(time_s, parent), child, self.new("geometry_msgs/Transform", *parts)
        link = self.new("geometry_msgs/TransformStamped", *fields)
        self.write(topic, time_s, self.new("tf2_msgs/TFMessage", [link]))

    def turn(self, numbers):
        return self.new("geometry_msgs/Quaternion", *numbers[3:])

    def header(self, time_s, frame="optical"):
        stamp = self.new("builtin_interfaces/Time", *divmod(nanoseconds(time_s), 10**9))
        return self.new("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def new(self, kind, *fields):
        return self.types.types[kind.replace("/", "/msg/")](*fields)

    def write(self, topic, time_s, message, spoil=bytes):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.types)
        data = (self.types.serialize_ros1 if self.ros1 else self.types.serialize_cdr)(message, kind)
        # A recorder hears each message a little after its stamp.
        self.writer.write(self.connections[topic], nanoseconds(time_s + 0.03), self.pack(spoil(data)))


def nanoseconds(time_s):
    return START_S * 10**9 + round(time_s * 1e9)


def record_flight(folder, camera, frames, kind="mcap", with_truth=True):
    """One frame every half second, with the camera's info only after the first."""
    with Recorder(folder, kind) as bag:
        for index, (image, truth) in enumerate(frames):
            bag.image(index / 2, image)
            if index == 0:
                bag.info(0.1, camera)
            if with_truth:
                bag.pose(index / 2, truth.numbers)
    return bag.path
