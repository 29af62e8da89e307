"""The simulator, the pose node and the filter: `ros2 launch satpose_ros demo.launch.py`."""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    config = get_package_share_path("satpose_ros") / "config"
    nodes = [
        Node(
            package="satpose_ros",
            executable=f"{name}_node",
            parameters=[str(config / f"{name}.yaml"), {"model": LaunchConfiguration("model")}],
            output="screen",
            on_exit=Shutdown(),
        )
        for name in ("simulator", "pose", "filter")
    ]
    model = DeclareLaunchArgument("model", default_value="tango", description="The bundle, for every node.")
    return LaunchDescription([model, *nodes])
