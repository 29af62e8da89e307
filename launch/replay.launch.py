"""The pose node and the filter on a ROS 2 bag's own time.

ros2 launch satpose_ros replay.launch.py bag:=run_12 image:=/camera/image_raw

It also takes every argument of pose.launch.py, and ends when the bag does or a node dies.
"""

import re
import subprocess
from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_path
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription


def _has_clock(bag: Path) -> bool:
    """A simulator's bag has a clock of its own, which its stamps follow and the recorder's times do not."""
    if (metadata := bag / "metadata.yaml").is_file():
        topics = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"][
            "topics_with_message_count"
        ]
        return any(one["topic_metadata"]["name"] == "/clock" and one["message_count"] for one in topics)
    if not bag.exists():
        raise FileNotFoundError(f"bag: there is no {bag}")
    listing = subprocess.check_output(["ros2", "bag", "info", bag], text=True)
    return bool(re.search(r"Topic: /clock \|.*Count: [1-9]", listing))


def _choose_clock(context: LaunchContext) -> None:
    """Before any node starts, since launch leaves a starting process running when a later action fails."""
    given = context.launch_configurations
    given["clock_options"] = "" if _has_clock(Path(given["bag"]).expanduser()) else "--clock 100"


def _end(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        # This is what makes `ros2 launch` itself exit with 1.
        raise RuntimeError(f"{event.process_name} ended with code {event.returncode}")
    return Shutdown(reason=f"{event.process_name} has ended")


def _filter_and_player(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    shared: dict[str, str | float] = {name: given[name] for name in ("model", "target_frame") if given[name]}
    shared |= {"target_scale": float(given["target_scale"])} if given["target_scale"] else {}
    shared |= {"allow_repeats": given["allow_repeats"].lower() == "true"} if given["allow_repeats"] else {}
    node = Node(
        package="satpose_ros",
        executable="filter_node",
        namespace=given["namespace"],
        parameters=[Path(given["params_file"]).expanduser(), {"use_sim_time": True, **shared}],
        remappings=[(name, given[name]) for name in ("imu", "attitude")],
        output="screen",
    )
    bag, clock = str(Path(given["bag"]).expanduser()), given["clock_options"].split()
    # The delay lets the player's topics connect before the first frame.
    command = ["ros2", "bag", "play", bag, *clock, "--rate", given["rate"], "--delay", "2"]
    waiting = [ExecuteProcess(cmd=command, output="screen")]

    def play_when_ready(event: ProcessIO) -> Action | None:
        """A first start compiles for minutes, and the bag must not play meanwhile."""
        return waiting.pop() if waiting and b"ready:" in event.text and b"backend" in event.text else None

    return [node, RegisterEventHandler(OnProcessIO(on_stdout=play_when_ready, on_stderr=play_when_ready))]


def generate_launch_description() -> LaunchDescription:
    pose = get_package_share_path("satpose_ros") / "launch" / "pose.launch.py"
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 2 bag."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Under 1, fewer frames drop."),
            DeclareLaunchArgument("imu", default_value="imu", description="The IMU's topic."),
            DeclareLaunchArgument("attitude", default_value="attitude", description="For orbit_rate."),
            OpaqueFunction(function=_choose_clock),
            RegisterEventHandler(OnProcessExit(on_exit=_end)),
            IncludeLaunchDescription(str(pose), launch_arguments=[("use_sim_time", "true")]),
            OpaqueFunction(function=_filter_and_player),
        ]
    )
