import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from PIL import Image

from satpose_ros.ros.parameters import FilterParameters, PoseParameters, SimulatorParameters
from satpose_ros.ros.sandbox import isolate

ROOT = Path(__file__).parents[2]


def test_the_demo_scores_the_node_against_the_simulator(tmp_path):
    command = [sys.executable, "-m", "satpose_ros.ros.demo", "--frames", "20", "--output", tmp_path / "a.gif"]
    printed = subprocess.check_output(command, text=True, timeout=200)
    posed, frames = map(int, re.search(r"(\d+) of (\d+) frames got a pose", printed).groups())
    assert frames >= 20
    assert posed >= 0.8 * frames
    assert float(re.search(r"Attitude error: median ([\d.]+)", printed)[1]) < 2
    # The flight is in real time, so a busy machine leaves the filter few poses to learn the tumble.
    assert float(re.search(r"Filter: median attitude error ([\d.]+)", printed)[1]) < 10
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames > 3


def test_the_demo_keeps_out_of_a_robots_graph(monkeypatch):
    monkeypatch.setattr(
        os, "environ", {"ROS_DISTRO": "humble", "ROS_DOMAIN_ID": "220", "ROS_STATIC_PEERS": "robot"}
    )
    isolate()
    assert os.environ["ROS_DOMAIN_ID"] != "220"
    assert os.environ["ROS_LOCALHOST_ONLY"] == "1"
    assert "ROS_STATIC_PEERS" not in os.environ


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("pose", PoseParameters), ("simulator", SimulatorParameters), ("filter", FilterParameters)],
)
def test_config_and_docs_hold_the_nodes_own_defaults(name, parameters):
    config = yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text())["/**"]["ros__parameters"]
    # ROS cannot load an empty list.
    assert config == {key: value for key, value in parameters().model_dump().items() if value != []}
    docs = (ROOT / "docs" / "nodes.md").read_text(encoding="utf-8")
    for key, field in parameters.model_fields.items():
        default = str(field.default).lower().replace("'", "") or '""'
        assert f"| `{key}` | `{default}` | {field.description} |" in docs


def test_the_launch_file_takes_every_parameter_of_the_pose_node():
    tree = ast.parse((ROOT / "launch" / "pose.launch.py").read_text())
    lists = [ast.literal_eval(one.value) for one in tree.body if isinstance(one, ast.Assign)]
    assert {name for names in lists for name in names} == {*PoseParameters.model_fields, "use_sim_time"}


def test_the_package_declares_every_ros_package_that_it_imports_or_runs():
    declared = {one.text for one in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    code = "".join(
        path.read_text() for path in [*ROOT.glob("launch/*.py"), *ROOT.glob("satpose_ros/ros/*.py")]
    )
    imported = re.findall(r"from (\w+_(?:msgs|srvs|interfaces)|rclpy|launch\w*|ament\w+)\b", code)
    verbs = re.findall(r'"ros2", "(\w+)"', code)
    assert {*imported, *(f"ros2{verb}" for verb in verbs), "ros2launch", "rosbag2_storage_mcap"} <= declared
