"""RViz on running nodes, fixed to the camera's frame: `ros2 launch satpose_ros rviz.launch.py`."""

import subprocess

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

_PATIENCE_S = 60


def _camera_frame(namespace: str) -> str:
    topic = "/" + f"{namespace}/satpose/status".strip("/")
    command = ["ros2", "topic", "echo", "--no-daemon", "--once", "--field", "header.frame_id", topic]
    try:
        printed = subprocess.check_output(
            [*command, "diagnostic_msgs/msg/DiagnosticArray"], text=True, timeout=_PATIENCE_S
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"nothing came on {topic}: start the pose node and its camera, or give frame:="
        ) from None
    return printed.removesuffix("\n---\n").rpartition("\n")[2]


def _rviz(context: LaunchContext) -> list[Node]:
    given, config = context.launch_configurations, get_package_share_path("satpose_ros") / "config"
    frame = given["frame"] or _camera_frame(given["namespace"].strip("/"))
    arguments = ["--display-config", str(config / "satpose.rviz"), "--fixed-frame", frame]
    return [Node(package="rviz2", executable="rviz2", namespace=given["namespace"], arguments=arguments)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value="", description="The nodes' namespace."),
            DeclareLaunchArgument("frame", default_value="", description="If empty, that of the next image."),
            LogInfo(msg="RViz starts once its fixed frame is known."),
            OpaqueFunction(function=_rviz),
        ]
    )
