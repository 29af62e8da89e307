import numpy as np
import pytest
import torch

from satpose_ros.estimation.regression import centre_from_box
from satpose_ros.experiments.closed_set import Entrant, trained
from satpose_ros.experiments.view_grid import nine_metrics, split_grid
from satpose_ros.formats.dataset import read_dataset
from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.geometry.view_angles import angle_errors, angles_to_rotation, rotation_to_angles
from satpose_ros.networks.regression_losses import attitude_loss, pose_loss
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.features import CROP_MARGIN
from satpose_ros.simulation.meshes.tango import tango


def test_a_papers_network_trains_on_a_fixed_set_of_images_alone(
    data_folder, tmp_path, inline_jobs, monkeypatch
):
    monkeypatch.setattr("satpose_ros.training.pipeline._MIN_RENDERING_S", 0)
    monkeypatch.setattr("satpose_ros.training.pipeline.calibrate", lambda *_: None)
    images, entrant = read_dataset(data_folder), Entrant("image-only", 0.1, shipped_detector=True)
    made = Bundle.load(trained(tmp_path, tango(), entrant, images, images, "protocol"))
    (run,) = made.manifest.training
    assert (run.sprites, run.photos, run.networks["detector"].samples, made.manifest.crop_px) == (
        0,
        4,
        0,
        112,
    )
    assert run.networks["image-only"].samples > 0


def test_an_attitude_and_a_box_give_the_position(bundle):
    rng = np.random.default_rng(0)
    for side in np.geomspace(0.01, 0.6, 30) / CROP_MARGIN:
        offsets = (bundle.main_body - bundle.centre) @ random_rotation(rng).T
        seen = offsets + centre_from_box(offsets, side)
        box = box_around(seen[:, :2] / seen[:, 2:])
        assert [box_side(box), *box_centre(box)] == pytest.approx([side, 0, 0], abs=2e-3 * side)


@pytest.mark.parametrize(("name", "loss"), [("L1", 0.375), ("L2", 1), ("L3", 2.1699), ("L4", 1.9209)])
def test_the_first_papers_losses_go_the_short_way_round(name, loss):
    guess, truth = torch.tensor([[-160.0, 45, 10]]), torch.tensor([[155.0, 0, 280]])
    assert attitude_loss(guess, truth, name).item() == pytest.approx(loss, abs=1e-3)


def test_the_second_papers_loss_weighs_attitude_and_position_six_to_four():
    place, still, turned = (
        torch.tensor([[0.0, 0, 10]]),
        torch.tensor([[0.0, 0, 0, 1]]),
        torch.tensor([[0, 0, 2.0, -2]]),
    )
    assert pose_loss(1.1 * place, turned, place, still).item() == pytest.approx(0.6 * np.pi / 2 + 0.04)


def test_the_grid_splits_as_published_and_its_angles_survive_a_rotation():
    parts = split_grid()
    assert [len(part) for part in parts] == [2832, 2832, 50992]
    assert len(split_grid(60)[2]) == pytest.approx(0.25 * 50992, rel=0.15)
    assert len(np.unique(np.vstack(parts), axis=0)) == 56656
    views = [*parts[0][:200], np.array([0, 90.0, 45])]
    errors = np.array([angle_errors(rotation_to_angles(angles_to_rotation(one)), one) for one in views])
    assert np.isnan(errors[-1]).tolist() == [True, False, True]
    assert nine_metrics(errors + np.array([0, 3, 7]))["under_5_deg"] == [1, 1, 0]
