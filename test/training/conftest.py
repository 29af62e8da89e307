import pytest

from satpose_ros.formats.dataset import read_dataset
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.training.photos import labelled
from satpose_ros.training.synthesis.photo_cache import cache_photos
from satpose_ros.training.synthesis.renders import RenderCache
from satpose_ros.training.synthesis.sources import PHOTOS, RENDERS, TEXTURES
from satpose_ros.training.synthesis.textures import add_texture_shards


@pytest.fixture(scope="session")
def caches(tmp_path_factory, data_folder):
    """One of Tango's renders (whole views, close-ups and decoys), and two of its labelled images."""
    folders = {name: tmp_path_factory.mktemp(name) for name in (RENDERS, PHOTOS, "restaged")}
    for number in (0, 2, 3):
        RenderCache(folders[RENDERS] / RENDERS, tango(), Symmetry(), 0).add_shard(0, number)
    add_texture_shards(folders[RENDERS] / TEXTURES, 0, 0)
    own = labelled([read_dataset(data_folder)])
    cache_photos(folders[PHOTOS] / PHOTOS, tango(), Symmetry(), own, 0, lambda: True)
    (folders["restaged"] / PHOTOS).symlink_to(folders[PHOTOS] / PHOTOS)
    (folders["restaged"] / TEXTURES).symlink_to(folders[RENDERS] / TEXTURES)
    return folders


@pytest.fixture
def inline_jobs(monkeypatch):
    """A run's jobs in this process, which has imported torch already."""

    def run_jobs(stage, jobs):
        return [job(lambda share: None) for job in jobs]

    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    for module in ("training.preparation", "training.pipeline", "training.pretraining", "experiments.fleet"):
        monkeypatch.setattr(f"satpose_ros.{module}.run_jobs", run_jobs)
    monkeypatch.setattr("satpose_ros.training.optimisation.loop._BATCH", {"cpu": 6, "cuda": 6})
