"""The pose node on a camera's topic: `ros2 launch satpose_ros pose.launch.py image:=/camera/image_raw`."""

from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

# Each of these, when given, overrides the parameter file.
_TEXTS = ("model", "backend", "camera_file", "stereo_frame", "image_transport", "target_frame", "base_frame")
_NUMBERS = ("target_scale", "min_confidence", "focal_sigma", "scale_sigma", "readout_time_s")
_POSES = ("camera_mounting", "dock_frame")
_FLAGS = (
    "rectified",
    "tracking",
    "publish_tf",
    "allow_repeats",
    "allow_off_centre",
    "autostart",
    "use_sim_time",
)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{name}: '{text}' is not a number") from None


def _pose_node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    # launch_ros would only warn, and start the node with its defaults.
    if not (params_file := Path(given["params_file"]).expanduser()).is_file():
        raise FileNotFoundError(f"params_file: there is no file {params_file}")
    overrides: dict[str, str | bool | float | list[float]] = {
        name: given[name] for name in _TEXTS if given[name]
    }
    overrides |= {name: given[name].lower() == "true" for name in _FLAGS if given[name]}
    overrides |= {name: _number(name, given[name]) for name in _NUMBERS if given[name]}
    for name in (name for name in _POSES if given[name]):
        overrides[name] = [_number(name, one) for one in given[name].strip("[] ").replace(",", " ").split()]
    node = Node(
        package="satpose_ros",
        executable="pose_node",
        namespace=given["namespace"],
        parameters=[params_file, overrides],
        remappings=[("image", given["image"])],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    config = get_package_share_path("satpose_ros") / "config" / "pose.yaml"
    note = "Overrides the parameter file."
    truth_values = ["", "true", "false", "True", "False"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("image", default_value="image", description="The camera's image topic."),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument("params_file", default_value=str(config), description="The parameters."),
            *(
                DeclareLaunchArgument(name, default_value="", description=note)
                for name in _TEXTS + _NUMBERS + _POSES
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=note, choices=truth_values)
                for name in _FLAGS
            ),
            OpaqueFunction(function=_pose_node),
        ]
    )
