import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree

from satpose_ros import Camera, Pose, SatposeError
from satpose_ros.estimation.detection import decode
from satpose_ros.formats.dataset import Dataset, Sample, read_dataset
from satpose_ros.geometry.boxes import box_iou, box_side
from satpose_ros.geometry.symmetry import Symmetry, SymmetryAxis
from satpose_ros.geometry.view_angles import angles_to_rotation
from satpose_ros.runtime.cpu import CpuEngine
from satpose_ros.runtime.features import network_input
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.training import photos
from satpose_ros.training.synthesis.crops import crop_batch
from satpose_ros.training.synthesis.draws import Draws
from satpose_ros.training.synthesis.imaging import network_inputs
from satpose_ros.training.synthesis.mosaics import MOSAIC_KINDS, MOSAIC_PX, MosaicBatches
from satpose_ros.training.synthesis.pose_batches import (
    DENSE_KINDS,
    REGRESSION_KINDS,
    DenseBatches,
    RegressionBatches,
)
from satpose_ros.training.synthesis.renders import RenderCache
from satpose_ros.training.synthesis.sources import PHOTOS, RENDERS, TEXTURES, Shape, Sources
from satpose_ros.training.synthesis.views import Kind
from winged import winged_mesh


def sources(folder, kinds, device="cpu"):
    return Sources(folder, kinds, [Shape.of(tango())], torch.device(device))


@pytest.mark.parametrize("source", [RENDERS, PHOTOS, "restaged"])
def test_labels_are_the_points_that_the_shipped_network_sees(caches, bundle, source):
    network, gaps = CpuEngine(bundle.pose, (1, 2, 128, 128)).run, []
    images, _, *labels, _ = DenseBatches(sources(caches[source], DENSE_KINDS))(
        np.random.default_rng(0), 20, 0.5
    )
    for image, cells, points in zip(
        images.contiguous().numpy(), *(one.numpy() for one in labels), strict=True
    ):
        descriptors = network(image[None])[0][0, 5:].reshape(27, -1).T[cells[cells >= 0]]
        seen = bundle.cloud.points[(descriptors @ bundle.keys.T).argmax(axis=1)]
        gaps += list(np.linalg.norm(seen - points[cells >= 0], axis=1))
    assert np.median(gaps) < bundle.cloud.spacing_m


def test_labels_lie_on_the_fixed_part_wherever_the_joints_are(caches, tmp_path):
    mesh = winged_mesh()
    RenderCache(tmp_path / RENDERS, mesh, Symmetry(), 0).add_shard(0, 1)
    (tmp_path / TEXTURES).symlink_to(caches[RENDERS] / TEXTURES)
    made = Sources(tmp_path, DENSE_KINDS, [Shape.of(mesh)], torch.device("cpu"))
    crops = crop_batch(made, made.draws(np.random.default_rng(0), 24, 0), 128, may_be_empty=False)
    # The panels start at 0.75 m, within the reach of the labels.
    assert mesh.reach_m > 0.8
    assert crops.mask.sum() > 24 * 100
    assert (crops.points[crops.mask][:, 0].abs() > 0.72).float().mean() < 0.001


@pytest.mark.parametrize("source", [RENDERS, PHOTOS])
def test_boxes_are_where_the_shipped_detector_finds_the_target(caches, bundle, source):
    network, overlaps = CpuEngine(bundle.detector, (1, 2, MOSAIC_PX, MOSAIC_PX)).run, []
    images, boxes = MosaicBatches(sources(caches[source], MOSAIC_KINDS))(np.random.default_rng(0), 16, 0.3)
    for image, labels in zip(images.contiguous().numpy(), boxes.numpy(), strict=True):
        found, _ = decode(network(image[None]), bundle.anchors_px, MOSAIC_PX, 0.3)
        overlaps += [box_iou(found - 0.5, box).max(initial=0) for box in labels if box_side(box) > 20]
    assert len(overlaps) > 5
    assert np.median(overlaps) > 0.8


@pytest.mark.parametrize("source", [RENDERS, PHOTOS])
def test_a_crops_pose_puts_its_labelled_points_in_their_own_cells(caches, source):
    batch = RegressionBatches(sources(caches[source], REGRESSION_KINDS), 112)(np.random.default_rng(0), 30, 1)
    for _, cells, points, angles, xyzw, centre, focal in zip(
        *(one.double().numpy() for one in batch), strict=True
    ):
        pose = Pose.from_quaternion(xyzw, centre)
        assert angles_to_rotation(angles) == pytest.approx(pose.rotation, abs=1e-4)
        pixels = Camera.pinhole(32, 32, 32 * float(focal)).project(pose.apply(points[cells >= 0]))
        assert np.abs(pixels - np.column_stack(np.divmod(cells[cells >= 0], 32)[::-1])).max() < 0.5


def test_decoys_have_no_labels_and_other_labels_lie_on_the_mesh(caches, bundle):
    cached = sources(caches[RENDERS], DENSE_KINDS)
    crops = crop_batch(cached, cached.draws(np.random.default_rng(0), 40, 1), 128, may_be_empty=False)
    assert (crops.mask.any(1).numpy() == (crops.views["kind"] != Kind.DECOY)).all()
    gaps_m = cKDTree(bundle.cloud.points).query(crops.points[crops.mask])[0]
    assert np.quantile(gaps_m, 0.95) < bundle.cloud.spacing_m


def test_photographs_are_made_to_look_far_unless_the_set_is_fixed(caches):
    def least_detail(folder):
        cached = sources(folder, DENSE_KINDS)
        draws = cached.draws(np.random.default_rng(0), 400, 0)
        grey = crop_batch(cached, draws, 128, may_be_empty=False).grey
        return (grey.diff().std((1, 2)) / grey.std((1, 2))).quantile(0.02)

    assert least_detail(caches["restaged"]) < 0.8 * least_detail(caches[PHOTOS])


def test_harsh_light_burns_out_far_more_of_the_target_than_soft_light(caches):
    cached = sources(caches[RENDERS], [Kind.WHOLE])
    draws = cached.draws(np.random.default_rng(0), 80, 1)
    crops = crop_batch(cached, draws, 128, may_be_empty=False)
    burnt = ((crops.grey[:, 2::4, 2::4].flatten(1) == 255) & crops.mask).sum(1) / crops.mask.sum(1)
    assert burnt[draws[0].harsh].median() > 0.1 > 0.03 > burnt[~draws[0].harsh].median()


def test_a_symmetric_targets_labels_all_take_one_of_the_equivalent_poses(tmp_path):
    half_turn = Symmetry([SymmetryAxis((0, 0, 1), (0, 0, 0), 2, "declared")])
    RenderCache(tmp_path / RENDERS, tango(), half_turn, 0).add_shard(0, 0)
    for view in sources(tmp_path, DENSE_KINDS).renders.views:
        pose = Pose(view["rotation"].astype(float), view["position"].astype(float))
        assert half_turn.canonical(pose).angle_to(pose) < 0.01


def test_torch_makes_the_same_features_as_the_estimator():
    rng = np.random.default_rng(0)
    grey = (rng.integers(0, 256, (3, 48, 48)) * np.linspace(0.05, 1, 48)).astype(np.uint8)
    in_frame = np.indices(grey.shape)[2] >= np.array([0, 5, 30])[:, None, None]
    batched = network_inputs(torch.tensor(grey).float(), torch.tensor(in_frame)).numpy()
    assert np.abs(batched - [network_input(*one) for one in zip(grey, in_frame, strict=True)]).max() < 1e-3


def test_records_held_in_memory_give_the_same_batch_as_those_on_disk(caches):
    on_disk, held = (sources(caches[RENDERS], DENSE_KINDS) for _ in range(2))
    held.renders.keep_on(torch.device("cpu"))
    batches = (DenseBatches(one)(np.random.default_rng(0), 6, 1) for one in (on_disk, held))
    assert all(torch.equal(*pair) for pair in zip(*batches, strict=True))


@pytest.mark.parametrize("source", [RENDERS, PHOTOS, "restaged"])
def test_batches_are_made_on_the_device_without_reading_anything_back(caches, source, monkeypatch):
    """torch's meta device holds no values, and refuses to mix with the CPU's tensors."""
    monkeypatch.setattr(Draws, "noise", lambda draws, *shape: torch.empty(len(draws), *shape, device="meta"))
    cached, rng = sources(caches[source], Kind, "meta"), np.random.default_rng(0)
    for batches in (DenseBatches(cached), RegressionBatches(cached, 112), MosaicBatches(cached)):
        assert all(one.is_meta and len(one) == 24 for one in batches(rng, 24, 1))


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
