from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from satpose_ros.geometry.cloud import Cloud
from satpose_ros.networks.dense_loss import DenseLoss
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.training.optimisation.loop import Task, fit
from satpose_ros.training.optimisation.optimiser import ConvMuon
from satpose_ros.training.optimisation.process_group import ProcessGroup
from satpose_ros.training.optimisation.tasks import Initialisation, dense_task, regression_task
from satpose_ros.training.optimisation.weights import Weights, canonical_axes
from satpose_ros.training.synthesis.pose_batches import DenseBatches
from satpose_ros.training.synthesis.sources import RENDERS, Shape, Sources
from satpose_ros.training.synthesis.views import Kind

QUARTER_TURNS = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])


@pytest.fixture(scope="module")
def batches(caches):
    return DenseBatches(Sources(caches[RENDERS], [Kind.WHOLE], [Shape.of(tango())], torch.device("cpu")))


def test_training_lowers_the_loss_and_resumes_where_it_was_stopped(batches, bundle, tmp_path, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr("satpose_ros.training.optimisation.loop.monotonic", lambda: 32 * next(ticks))
    torch.manual_seed(0)
    losses = []

    def run(report):
        task = Task(DenseLoss([bundle.cloud]), batches, batch=8)
        return fit(task, 32 * 16, tmp_path / "a.pt", 0, report, ProcessGroup())

    def stop_midway(progress):
        losses.append(progress.loss)
        if len(losses) == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(stop_midway)
    done = run(lambda progress: losses.append(progress.loss))
    assert (len(losses), done.samples) == (9 + 8, 16 * 8)
    assert losses[-1] < losses[0] - 0.3


def test_a_pretrained_stem_stays_as_it_is_at_first_and_then_learns(batches, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("satpose_ros.training.optimisation.loop._FROZEN_STEM_SAMPLES", 4)
    shipped = Weights.load(bundle.folder)
    task = dense_task(Initialisation(shipped, shipped, False, 0), [bundle.cloud], batches.sources)
    kernel, moved = task.module.network.down[0][1][0].weight, []
    first, task = kernel.detach().clone(), replace(task, batch=2, max_samples=8)
    fit(task, 1e6, tmp_path / "a.pt", 0, lambda _: moved.append(not kernel.equal(first)), ProcessGroup())
    assert moved == [False, False, True, True]


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("shape", [(24, 216), (96, 32)])
def test_muons_step_keeps_the_gradients_directions_and_evens_out_their_sizes(shape, half):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    kernel = torch.zeros(*shape, 1, 1)
    kernel.grad = (left * torch.logspace(0, -1.5, len(right)) @ right)[..., None, None]
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        ConvMuon([kernel], lr=1, weight_decay=0).step()
    step = -left.T @ kernel.flatten(1) @ right.T
    assert (step - torch.eye(len(right))).abs().max() < 0.35
    assert (step - step.diag().diag()).abs().max() < (0.05 if half else 0.01)


def test_weights_serve_the_same_spacecraft_in_another_body_frame_unchanged(batches, bundle):
    images, masks, cells, points, targets = batches(np.random.default_rng(0), 6, 0)
    shipped, losses = Weights.load(bundle.folder), []
    for turn in (np.eye(3), QUARTER_TURNS):
        module = DenseLoss([cloud := Cloud(bundle.cloud.points @ turn.T)]).eval()
        shipped.load_dense(module, canonical_axes(cloud.points))
        losses.append(module(images, masks, cells, points @ torch.tensor(turn.T).float(), targets).item())
    assert losses[1] == pytest.approx(losses[0], abs=1e-3)
    assert losses[0] < 3


def test_each_sample_is_scored_against_its_own_targets_cloud(batches, bundle):
    *batch, targets = batches(np.random.default_rng(0), 4, 0)
    shipped, other = Weights.load(bundle.folder), Cloud(2 * bundle.cloud.points @ QUARTER_TURNS)
    alone, second = DenseLoss([bundle.cloud]).eval(), DenseLoss([other, bundle.cloud]).eval()
    for module in (alone, second):
        shipped.load_dense(module, shipped.axes)
    assert second(*batch, targets + 1).item() == pytest.approx(alone(*batch, targets).item(), abs=1e-3)
    assert second(*batch, targets).item() > alone(*batch, targets).item() + 1


@pytest.mark.parametrize(("device", "processes"), [("cpu", 1), ("cpu", 2), ("cuda", 1), ("cuda", 4)])
def test_the_papers_schedule_keeps_the_papers_batch_on_any_hardware(device, processes):
    manifest = SimpleNamespace(network="image-only", full_size=False)
    config = SimpleNamespace(manifest=manifest, mesh=tango(), loss="L4", paper_schedule=True)
    task = regression_task(Initialisation(None, None, False, 0), config, None)
    assert processes * task.process_batch(SimpleNamespace(device=torch.device(device), size=processes)) == 64
