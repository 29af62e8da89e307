"""Run the Gazebo world, and write a bag of the bridge's topics. It needs `gz`, and no ROS.

python examples/gazebo/record.py gazebo_bag
satpose evaluate gazebo_bag --truth examples/gazebo/testbed.yaml
"""

import heapq
import json
import os
import shutil
import subprocess
import sys
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer
import yaml

from satpose_ros import Camera, Pose, SatposeError
from satpose_ros.formats import bag_messages as build
from satpose_ros.formats.bag_writing import Entry, check_new_bag, write_bag
from satpose_ros.runtime.bundle import DEFAULT_MODEL, MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh, write_mesh
from satpose_ros.simulation.meshes.perturbation import perturbed_vertices

HERE = Path(__file__).resolve().parent
# The world's steps between two frames, and the frames that may pass while its topics connect.
STEPS_PER_FRAME, SPARE_FRAMES = 20, 10


def numbers(message: dict[str, Any], name: str, axes: str = "xyz") -> list[float]:
    """Protobuf leaves out every zero."""
    return [message.get(name, {}).get(axis, 0.0) for axis in axes]


def image(header: Any, message: dict[str, Any]) -> Any:
    pixels = np.frombuffer(b64decode(message["data"]), np.uint8)
    return build.mono_image(header, pixels.reshape(message["height"], message["width"]))


def camera_info(header: Any, message: dict[str, Any]) -> Any:
    matrix = np.array(message["intrinsics"]["k"], float).reshape(3, 3)
    return build.pinhole_info(header, Camera(message["width"], message["height"], matrix))


def imu(header: Any, message: dict[str, Any]) -> Any:
    readings = numbers(message, "angularVelocity") + numbers(message, "linearAcceleration")
    return build.imu(header, np.array(readings, float), np.zeros(6))


def pose(header: Any, message: dict[str, Any]) -> Any:
    value = Pose.from_numbers(numbers(message, "position") + numbers(message, "orientation", "xyzw"))
    return build.new("geometry_msgs/PoseStamped", header, build.pose(value))


CONVERTERS = {
    "gz.msgs.Image": image,
    "gz.msgs.CameraInfo": camera_info,
    "gz.msgs.IMU": imu,
    "gz.msgs.Pose": pose,
}


def entries(path: Path, topic: str, convert: Callable[[Any, dict[str, Any]], Any]) -> Iterator[Entry]:
    with path.open() as lines:
        # The last line may have been cut off.
        for message in (json.loads(line) for line in lines if line.endswith("}\n")):
            stamp, labels = message["header"]["stamp"], message["header"]["data"]
            stamp_ns = int(stamp.get("sec", 0)) * 10**9 + stamp.get("nsec", 0)
            frame_id = next(one["value"][0] for one in labels if one["key"] == "frame_id")
            yield stamp_ns, topic, convert(build.header(stamp_ns, frame_id), message)


def run_world(folder: Path, echoes: dict[str, Path], frames: int) -> None:
    """On loopback, and apart from any other Gazebo. A camera renders only while something subscribes."""
    own = {"GZ_IP": "127.0.0.1", "GZ_PARTITION": folder.name, "GZ_SIM_RESOURCE_PATH": str(folder)}
    with ExitStack() as stack:
        for topic, path in echoes.items():
            command = ["gz", "topic", "--echo", "--json-output", "--topic", topic]
            echo = subprocess.Popen(command, stdout=stack.enter_context(path.open("w")), env=os.environ | own)
            stack.callback(stack.enter_context(echo).terminate)
        steps = str(STEPS_PER_FRAME * (frames + SPARE_FRAMES))
        command = ["gz", "sim", "-s", "-r", "--headless-rendering", "--iterations", steps]
        if subprocess.run([*command, HERE / "world.sdf"], env=os.environ | own, check=False).returncode:
            raise SatposeError("Gazebo failed: its message is above")


def record(output: Path, frames: int, model: str, seed: int) -> None:
    if not shutil.which("gz"):
        raise SatposeError("there is no `gz` command: install Gazebo Harmonic")
    check_new_bag(output)
    bundle, bridged = Bundle.load(model), yaml.safe_load((HERE / "bridge.yaml").read_text())
    kinds = {one["topic_name"]: CONVERTERS.get(one["gz_type_name"]) for one in bridged}
    converters = {topic: convert for topic, convert in kinds.items() if convert}
    mesh = read_mesh(bundle.folder / MESH)[0]
    built = perturbed_vertices(mesh, bundle.manifest.mesh_tolerance_m, np.random.default_rng(seed))
    with TemporaryDirectory() as name:
        write_mesh(Path(name) / MESH, replace(mesh, vertices=built))
        echoes = {topic: Path(name) / f"{index}.json" for index, topic in enumerate(converters)}
        run_world(Path(name), echoes, frames)
        if silent := [topic for topic, path in echoes.items() if not path.stat().st_size]:
            raise SatposeError(f"Gazebo published nothing on {', '.join(silent)}")
        streams = (
            islice(entries(echoes[topic], topic, convert), frames if convert is image else None)
            for topic, convert in converters.items()
        )
        write_bag(output, heapq.merge(*streams, key=itemgetter(0)))


def main(
    output: Annotated[Path, typer.Argument(help="The bag: a new or empty folder, or a new .mcap file.")],
    frames: Annotated[int, typer.Option(min=1, max=10_000)] = 200,
    model: Annotated[str, typer.Option(help="The bundle whose target is flown.")] = DEFAULT_MODEL,
    seed: Annotated[int, typer.Option(min=0, help="Picks how the spacecraft is off its mesh.")] = 0,
) -> None:
    try:
        record(output, frames, model, seed)
    except SatposeError as error:
        sys.exit(f"satpose: {error}")


if __name__ == "__main__":
    typer.run(main)
