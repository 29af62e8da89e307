import itertools
from contextlib import ExitStack
from pathlib import Path

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from ros_bench import Bench, header
from satpose_ros import Estimator
from satpose_ros.ros.messages import image_to_message
from satpose_ros.ros.sandbox import isolate

_numbers = itertools.count()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all of these, since two could pick the same ROS domain and hear each other."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("ros"))


@pytest.fixture(scope="session")
def ros(bundle):
    # It compiles the kernels once, so that no node keeps a test waiting.
    Estimator(bundle, "cpu")
    isolate()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def bench(ros, tmp_path):
    with ExitStack() as stack:
        yield Bench(f"/case_{next(_numbers)}", stack, tmp_path)


@pytest.fixture
def frame(frames):
    return image_to_message(header(), frames[0][0])


@pytest.fixture
def calibrated(data_folder):
    """These tests send one image many times."""
    return "-p", f"camera_file:={data_folder / 'camera.json'}", "-p", "allow_repeats:=true"
