import shutil
import signal
from pathlib import Path

import pytest

from satpose_ros import Estimator, read_image
from satpose_ros.formats.dataset import read_dataset
from satpose_ros.runtime.bundle import Bundle


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_folder():
    """Four renders, which test/data/README.md describes."""
    return Path(__file__).parent / "data" / "tango"


@pytest.fixture(scope="session")
def camera(data_folder):
    return read_dataset(data_folder).camera


@pytest.fixture(scope="session")
def frames(data_folder):
    return [(read_image(one.image), one.camera_from_target) for one in read_dataset(data_folder).samples]


@pytest.fixture(scope="session")
def bundle():
    return Bundle.load("tango")


@pytest.fixture
def estimator(bundle):
    return Estimator(bundle, "cpu")


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return Path(shutil.copytree(bundle.folder, tmp_path / "bundle"))


@pytest.fixture(scope="session")
def winged_bundle(tmp_path_factory):
    from winged import write_winged_bundle

    return write_winged_bundle(tmp_path_factory.mktemp("winged") / "bundle")
