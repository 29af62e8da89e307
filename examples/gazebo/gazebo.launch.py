"""Gazebo, its bridge, the pose node and the filter: `ros2 launch examples/gazebo/gazebo.launch.py`."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from satpose_ros.runtime.bundle import DEFAULT_MODEL, Bundle

_HERE = Path(__file__).resolve().parent


def _processes(context: LaunchContext) -> list[ExecuteProcess]:
    given = context.launch_configurations
    folder = str(Bundle.load(given["model"]).folder.resolve())
    headless = [] if given["gui"] == "true" else ["-s", "--headless-rendering"]
    common = {"output": "screen", "on_exit": Shutdown()}
    shared = {"model": folder, "use_sim_time": True}
    return [
        ExecuteProcess(
            cmd=["gz", "sim", "-r", *headless, str(_HERE / "world.sdf")],
            additional_env={"GZ_SIM_RESOURCE_PATH": folder},
            **common,
        ),
        Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            parameters=[{"config_file": str(_HERE / "bridge.yaml")}],
            **common,
        ),
        Node(
            package="satpose_ros",
            executable="pose_node",
            parameters=[shared],
            remappings=[("image", "camera/image_raw")],
            **common,
        ),
        Node(package="satpose_ros", executable="filter_node", parameters=[shared], **common),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("model", default_value=DEFAULT_MODEL, description="The bundle to fly."),
            DeclareLaunchArgument(
                "gui", default_value="false", choices=["true", "false"], description="Open Gazebo's window."
            ),
            OpaqueFunction(function=_processes),
        ]
    )
