import numpy as np
import pytest
import torch

from satpose_ros import Pose, SatposeError
from satpose_ros.formats.dataset import Dataset, Sample, read_dataset
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.networks.dense_loss import DenseLearner
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.training import photos
from satpose_ros.training.crops import DenseSamples
from satpose_ros.training.loop import Lesson, fit
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.sprites import WHOLE, render_sprites, sprite_shelf
from satpose_ros.training.team import Team


@pytest.fixture(scope="module")
def crops(tmp_path_factory, bundle, data_folder):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("sprites", "photos")}
    render_sprites(tango(), 0.005, folders["sprites"], 0, lambda count: False)
    own = photos.labelled([read_dataset(data_folder)])
    photos.store_photos(tango(), own, folders["photos"], 0, lambda share: True)
    return {
        name: DenseSamples(
            Pictures(sprite_shelf(folder, [WHOLE]), photos.photo_shelf(folder, photos.TIGHT)),
            tango(),
            bundle.cloud,
            Symmetry(),
        )
        for name, folder in folders.items()
    }


@pytest.mark.parametrize("source", ["sprites", "photos"])
def test_labels_are_the_points_that_the_shipped_network_sees(crops, bundle, source):
    rng, network, gaps = np.random.default_rng(0), CpuEngine(bundle.pose, (1, 2, 128, 128)).run, []
    for image, _, cells, points, _ in (crops[source](rng) for _ in range(20)):
        descriptors = network(image[None])[0][0, 5:].reshape(27, -1).T[cells[cells >= 0]]
        seen = bundle.cloud.points[(descriptors @ bundle.keys.T).argmax(axis=1)]
        gaps += list(np.linalg.norm(seen - points[cells >= 0], axis=1))
    assert np.median(gaps) < bundle.cloud.spacing_m


@pytest.mark.parametrize("helpers", [0, 1])
def test_learning_lowers_the_loss_and_resumes_where_it_was_stopped(
    crops, bundle, tmp_path, monkeypatch, helpers
):
    ticks = iter(range(10_000))
    monkeypatch.setattr("satpose_ros.training.loop.monotonic", lambda: 32 * next(ticks))
    torch.manual_seed(0)
    losses = []

    def run(report):
        lesson = Lesson(DenseLearner(bundle.cloud), crops["sprites"], batch=12)
        return fit(lesson, 32 * 16, tmp_path / "a.pt", 0, report, Team(), helpers)

    def stop_midway(progress):
        losses.append(progress.loss)
        if len(losses) == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(stop_midway)
    done = run(lambda progress: losses.append(progress.loss))
    assert (len(losses), done.samples) == (9 + 8, 16 * 12)
    assert losses[-1] < losses[0] - 0.3


def test_labels_in_another_unit_are_refused(data_folder):
    data = read_dataset(data_folder)
    in_mm = [
        Sample(one.image, Pose(np.eye(3), 1000 * one.camera_from_target.position)) for one in data.samples
    ]
    photos.check_labels(tango(), photos.labelled([data]))
    with pytest.raises(SatposeError, match="only 0 of 4 labels"):
        photos.check_labels(tango(), photos.labelled([Dataset(data.camera, in_mm)]))


def test_calibration_gets_the_end_of_a_set_and_learning_never_sees_it(camera):
    learnt, held = photos.split([Dataset(camera, list(range(50)))])
    assert ([one for one, _ in learnt], [one for one, _ in held]) == (list(range(40)), list(range(40, 50)))
