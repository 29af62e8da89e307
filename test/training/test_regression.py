import re

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from satpose_ros.cli.protocol import views
from satpose_ros.cli.train import train
from satpose_ros.errors import SatposeError
from satpose_ros.estimation.config import RegressionConfig
from satpose_ros.estimation.regression import RegressionPrediction, centre_from_box
from satpose_ros.experiments.closed_set import Entrant, trained
from satpose_ros.experiments.view_grid import nine_metrics, split_grid
from satpose_ros.formats.dataset import read_dataset
from satpose_ros.geometry.boxes import box_around, box_centre, box_side
from satpose_ros.geometry.pose import Pose, random_rotation
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.view_angles import angle_errors, angles_to_rotation, rotation_to_angles
from satpose_ros.networks.mixture import mixture_layer, mixture_loss, spread_attitudes
from satpose_ros.networks.regression_losses import attitude_loss, pose_loss
from satpose_ros.runtime.bundle import CARD, DETECTOR, Bundle
from satpose_ros.runtime.features import CROP_MARGIN
from satpose_ros.simulation.meshes.tango import tango


def test_a_papers_network_trains_on_a_fixed_set_of_images_alone(
    bundle, data_folder, tmp_path, inline_jobs, monkeypatch
):
    monkeypatch.setattr("satpose_ros.training.pipeline._MIN_RENDERING_S", 0)
    monkeypatch.setattr("satpose_ros.training.pipeline.calibrate", lambda *_: None)
    images, entrant = read_dataset(data_folder), Entrant("image-only", 0.1, detector=bundle.folder)
    made = Bundle.load(trained(tmp_path, tango(), entrant, images, images, entrant.options(30)))
    (run,) = made.manifest.training
    assert (run.sprites, run.photos, run.networks["detector"].samples, made.manifest.crop_px) == (
        0,
        4,
        0,
        112,
    )
    assert run.networks["image-only"].samples > 0
    assert run.command == "satpose protocol --network image-only --minutes 0.1 --within 30"


def test_a_protocol_refuses_the_detector_of_another_target(tmp_path):
    with pytest.raises(SatposeError, match="knows only tango"):
        views(tmp_path, target=["cobe"], detector="tango")


def test_an_attitude_network_borrows_the_encoder_of_its_targets_bundle_and_stops_at_its_samples(
    bundle, tmp_path, inline_jobs, monkeypatch
):
    monkeypatch.setattr("satpose_ros.training.pipeline._MIN_RENDERING_S", 0)
    monkeypatch.setattr("satpose_ros.training.pipeline._RENDERING_SHARE", 0)
    monkeypatch.setattr("satpose_ros.training.pipeline.calibrate", lambda folder, *_: (folder / CARD).touch())
    train("tango", tmp_path / "made", network="s1", base=str(bundle.folder), samples=12)
    made = Bundle.load(tmp_path / "made")
    weights, dense = made.pose.weights(), bundle.pose.weights()
    assert made.manifest.training[-1].networks["s1"].samples == 12
    assert made.manifest.sha256[DETECTOR] == bundle.manifest.sha256[DETECTOR]
    borrowed = [name for name in dense if re.match(r"down\.[012]\.", name)]
    assert len(borrowed) == 60
    assert all(np.array_equal(weights[f"features.{name}"], dense[name]) for name in borrowed)


def test_a_mixture_keeps_both_of_two_attitudes_that_look_alike():
    truths = torch.tensor(
        Rotation.from_euler("z", [[10], [190]], degrees=True).as_quat(), dtype=torch.float32
    )
    layer, place = mixture_layer(1, spread_attitudes(24).as_quat()), torch.ones(3)
    optimiser = torch.optim.Adam(layer.parameters(), 0.02)
    for _ in range(200):
        answers, logits = layer(torch.zeros(1, 1, 1, 1)).flatten(1).tensor_split([4 * 24], dim=1)
        losses = pose_loss(place, answers.view(1, 24, 4), place, truths[:, None])
        optimiser.zero_grad()
        mixture_loss(losses, logits, 0.1).mean().backward()
        optimiser.step()
    assert (logits.softmax(1) * (losses < 0.05)).sum(1).tolist() == pytest.approx([0.5, 0.5], abs=0.05)


def test_answers_gather_into_modes_with_their_weights():
    turns = Rotation.from_euler("x", [[-4], [4], [180]], degrees=True).as_matrix()
    answers, config = [Pose(one, np.zeros(3)) for one in turns], RegressionConfig(min_score=0)
    prediction = RegressionPrediction([], answers, np.array([0.3, 0.3, 0.4]), Symmetry(), config)
    modes = [Pose(rotation, np.zeros(3)) for rotation, _ in prediction.modes()]
    assert [np.degrees(one.angle_to(Pose.identity())) for one in modes] == pytest.approx([0, 180], abs=0.5)
    assert [prediction.score(one).correspondence for one in modes] == pytest.approx([0.6, 0.4], abs=0.03)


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
