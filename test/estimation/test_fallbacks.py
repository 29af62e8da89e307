"""Each fallback, on an input that fails without it."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from checks import assert_pose_near, with_half_turn
from satpose_ros import Pose
from satpose_ros.estimation.budget import Budget
from satpose_ros.estimation.config import Config, NetworkConfig, RefinementConfig
from satpose_ros.estimation.correspondences import Correspondences
from satpose_ros.estimation.covariance import mode_spread
from satpose_ros.estimation.dense import DenseNetwork
from satpose_ros.estimation.flips import flips_of
from satpose_ros.estimation.hypotheses import HypothesisFitter
from satpose_ros.estimation.pnp import PnP
from satpose_ros.estimation.pose_network import Hypothesis, Prediction, Score
from satpose_ros.estimation.refinement import Refiner
from satpose_ros.estimation.regions import Region
from satpose_ros.estimation.results import Frame
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.geometry.virtual_camera import Crop, View
from satpose_ros.runtime.bundle import Bundle
from satpose_ros.runtime.cpu import CpuEngine

VIEW = View(Pose.identity(), 3000.0, 128)


def correspondences(cloud, index, poses):
    """Exact ones, of the cloud's points of that index: an equal share of them under each pose."""
    pixels = np.vstack(
        [
            VIEW.camera.project(pose.apply(cloud.points[part]))
            for pose, part in zip(poses, np.array_split(index, len(poses)), strict=True)
        ]
    )
    crop = Crop(VIEW, np.zeros((128, 128), np.uint8), np.ones((128, 128), bool))
    probability, points = (
        np.eye(len(cloud.points), dtype=np.float32)[index],
        np.repeat(cloud.points[index, None], 2, axis=1),
    )
    return Correspondences(
        crop,
        np.ones((32, 32)),
        pixels,
        probability,
        points,
        np.tile([1.0, 0], (len(index), 1)),
        np.full(len(index), 0.01),
        cloud,
    )


def at_30_m(*degrees):
    return Pose(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), np.array([0, 0, 30.0]))


def attitudes_found(found, wanted, **config):
    hypotheses = PnP(found, Symmetry(), NetworkConfig(**config)).search()
    return sum(any(one.pose.angle_to(pose) < 0.1 for one in hypotheses) for pose in wanted)


def test_a_far_flat_view_gives_both_of_its_tilts(bundle):
    panel, both = (
        np.flatnonzero(np.abs(bundle.cloud.points[:, 2] - 0.3215) < 0.004),
        [at_30_m(25, 0, 0), at_30_m(-25, 0, 0)],
    )
    found = correspondences(bundle.cloud, panel, both[:1])
    assert [attitudes_found(found, both), attitudes_found(found, both, planar_flip_share=1.0)] == [2, 1]


def test_a_network_that_is_torn_gives_both_of_its_poses(bundle):
    both = [at_30_m(40, 20, 0), at_30_m(40, 20, 180)]
    found = correspondences(bundle.cloud, np.arange(0, 512, 2), both)
    assert [attitudes_found(found, both), attitudes_found(found, both, ransac_poses=1)] == [2, 1]


def test_a_second_crop_mends_a_first_that_cut_the_target(bundle, frames, camera):
    def mean_error(config):
        network, errors = DenseNetwork(CpuEngine(bundle.pose, (1, 2, 128, 128), "uint8"), bundle, config), []
        for image, truth in frames:
            region = Region("prior", replace(truth, position=1.5 * truth.position + [0.35, 0.2, 0]))
            errors.append(
                network.predict(Frame(image, camera), region, Budget(12, 3))
                .hypotheses[0]
                .pose.angle_to(truth)
            )
        return np.mean(errors)

    assert mean_error(Config()) < 0.7 * mean_error(Config(network=NetworkConfig(second_crop_below=0.0)))


class Undecided(Prediction):
    def score(self, pose):
        return Score(0.45, 1.0)


def test_hopping_finds_poses_that_lie_beyond_the_reach_of_one_search(bundle, frames, camera):
    rng, sigmas = np.random.default_rng(0), np.array([0.03, 0.03, 0.3, 0.1, 0.1, 0.1])
    starts = [
        (image, truth, truth.moved(1.5 * sigmas * rng.choice([-1, 1], 6))) for image, truth in 4 * frames
    ]

    def found(may_hop):
        refiner, count = Refiner(bundle, Config()), 0
        for image, truth, start in starts:
            rough = Hypothesis(start, np.diag(sigmas**2), Score(0.4, 1.0), may_hop=may_hop)
            count += refiner.fit(Frame(image, camera), rough).pose.angle_to(truth) < np.radians(2)
        return count

    assert found(True) > found(False) + len(starts) / 3


def test_the_edges_undo_a_half_turn_that_no_symmetry_foretells(bundle, frames, camera):
    (image, truth), points = frames[0], bundle.cloud.points

    class Flipping(Undecided):
        def flips(self, pose):
            return flips_of(pose, points)

    covariance = np.diag(np.square([0.01, 0.01, 0.1, 0.03, 0.03, 0.03]))
    prediction = Flipping([Hypothesis(flips_of(truth, points)[1], covariance, Score(0.45, 1.0))])

    def best(budget):
        fits = HypothesisFitter(bundle, 0, Config()).fit(Frame(image, camera), prediction, None, budget)
        return max(fits, key=lambda fit: fit.log_odds).pose

    assert_pose_near(best(Budget(0, 4)), truth)
    assert best(Budget(0, 4, thorough=False)).angle_to(truth) > 2
    assert best(Budget(0, 1)).angle_to(truth) > 2


@pytest.mark.parametrize("seed", range(5))
def test_a_box_has_the_same_outline_from_afar_after_each_of_its_flips(seed):
    rng = np.random.default_rng(seed)
    body, pose = (Pose(random_rotation(rng), rng.normal(size=3) + np.array([0, 0, far])) for far in (0, 1e5))
    corners = body.apply(np.array(list(product((-1, 1), (-2, 2), (-3, 3))), float))
    flips = flips_of(pose, corners)
    for flip in flips:
        assert np.linalg.det(flip.rotation) == pytest.approx(1)
        assert cdist(flip.apply(corners)[:, :2], pose.apply(corners)[:, :2]).min(axis=1).max() < 1e-3
    assert min(one.angle_to(other) for one, other in combinations([pose, *flips], 2)) > 0.05


def test_the_edges_find_the_twin_of_a_flipped_hypothesis(bundle_copy, frames, camera):
    bundle, (image, truth) = Bundle.load(with_half_turn(bundle_copy, "near")), frames[0]
    flipped = Hypothesis(
        truth @ bundle.symmetry.near[0],
        np.diag(np.square([0.01, 0.01, 0.1, 0.03, 0.03, 0.03])),
        Score(0.45, 1.0),
    )

    def best(config):
        fits = HypothesisFitter(bundle, 0, config).fit(
            Frame(image, camera), Undecided([flipped]), None, Budget(0, 3)
        )
        return max(fits, key=lambda fit: fit.log_odds).pose

    assert_pose_near(best(Config()), truth)
    assert best(Config(refinement=RefinementConfig(max_twins=0))).angle_to(truth) > 3


def test_a_second_minimum_as_good_as_the_first_widens_the_covariance_toward_it():
    steps, config = np.array([np.zeros(6), [0, 0, 0, 0.1, 0, 0]]), Config().covariance
    tied, beaten = (mode_spread(steps, np.array([30.0, odds]), config) for odds in (30, 0))
    assert np.sqrt(tied[3, 3]) > 0.03
    assert tied.trace() == pytest.approx(tied[3, 3])
    assert np.sqrt(beaten.trace()) < 0.001
