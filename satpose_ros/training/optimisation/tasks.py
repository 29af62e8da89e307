"""How each network is trained, and what it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import trimesh

from satpose_ros.geometry.cloud import Cloud, farthest_points
from satpose_ros.networks import point_prior
from satpose_ros.networks.blocks import load_weights
from satpose_ros.networks.catalogue import network_on_dense_encoder, regression_network
from satpose_ros.networks.dense_loss import DenseLoss
from satpose_ros.networks.detector_loss import DetectorLoss
from satpose_ros.networks.regression_losses import RegressionLoss
from satpose_ros.runtime.manifest import ATTITUDE_NETWORKS
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.training.config import TrainingConfig
from satpose_ros.training.optimisation.loop import Task
from satpose_ros.training.optimisation.optimiser import default_schedule, paper_schedule
from satpose_ros.training.optimisation.process_group import ProcessGroup
from satpose_ros.training.optimisation.weights import DETECTOR_NETWORK, Weights, canonical_axes
from satpose_ros.training.synthesis.mosaics import MosaicBatches
from satpose_ros.training.synthesis.pose_batches import DenseBatches, RegressionBatches
from satpose_ros.training.synthesis.sources import Sources

# The detector's share of the time. It needs less if it has learnt before, or has only a fixed set to learn.
DETECTOR_BRIEFLY, DETECTOR_AFRESH = 0.13, 0.3
# The papers' networks learn far more slowly than the dense one.
_REGRESSION_SPEED, _REGRESSION_CURRICULUM_SAMPLES = 2.5, 2_000_000
_LANDMARKS = 64
# On any hardware, so that the entrants of a comparison take as many steps.
_PROTOCOL_BATCH = 64


@dataclass(frozen=True, eq=False)
class Initialisation:
    """Each network's weights, or None for random ones. `continued` says that they are this target's own."""

    detector: Weights | None
    pose: Weights | None
    continued: bool
    detector_share: float

    def earlier_samples(self, network: str) -> int:
        return self.pose.samples(network) if self.pose and self.continued else 0


def initialisation(config: TrainingConfig) -> Initialisation:
    """The one place that decides what a run starts from."""
    if config.start:
        own = Weights.load(config.start)
        return Initialisation(own, own, True, DETECTOR_BRIEFLY)
    base, manifest = Weights.load(config.base) if config.base else None, config.manifest
    pose = base if base and base.network == manifest.network == "dense" else None
    if config.detector:
        if base is None or config.detector != config.base:
            return Initialisation(Weights.load(config.detector), pose, False, 0)
        borrows = manifest.network in ATTITUDE_NETWORKS and not (manifest.full_size or config.paper_schedule)
        return Initialisation(base, base if borrows and base.network == "dense" else pose, False, 0)
    if base and base.detector_width == manifest.detector_width:
        return Initialisation(base, pose, False, DETECTOR_BRIEFLY)
    return Initialisation(None, pose, False, DETECTOR_AFRESH if config.renders else DETECTOR_BRIEFLY)


def detector_task(start: Initialisation, width: float, sources: Sources, group: ProcessGroup) -> Task:
    batches = MosaicBatches(sources)
    if start.detector is None:
        return Task(DetectorLoss(width, group.from_lead(batches.fit_anchors())), batches)
    module = DetectorLoss(width, start.detector.arrays["anchors_px"])
    load_weights(module.network, start.detector.arrays, DETECTOR_NETWORK)
    return Task(module, batches, start.earlier_samples("detector"))


def dense_task(start: Initialisation, clouds: Sequence[Cloud], sources: Sources) -> Task:
    """Several clouds must each be in their canonical axes."""
    module = DenseLoss(clouds)
    if start.pose:
        start.pose.load_dense(module, canonical_axes(clouds[0].points) if len(clouds) == 1 else np.eye(3))
    stem = module.network.down[0] if start.pose and not start.continued else None
    return Task(module, DenseBatches(sources), start.earlier_samples("dense"), stem=stem)


def regression_task(start: Initialisation, config: TrainingConfig, sources: Sources) -> Task:
    name, full_size, mesh = config.manifest.network, config.manifest.full_size, config.mesh
    cloud, stored = poisson_cloud(mesh, point_prior.cloud_points(full_size)), start.pose
    network = (
        network_on_dense_encoder(name, cloud, stored.of_pose_network)
        if stored and stored.network == "dense"
        else regression_network(name, full_size, cloud, stored.of_pose_network if stored else None)
    )
    batches = RegressionBatches(sources, network.crop_px)
    if config.paper_schedule:
        module = RegressionLoss(network, config.loss, None)
        return Task(module, batches, schedule=paper_schedule, batch=point_prior.VARIANTS[name].batch)
    landmarks = (config.cloud.points - mesh.centre) / mesh.diameter_m
    return Task(
        RegressionLoss(network, config.loss, landmarks[farthest_points(landmarks, _LANDMARKS)]),
        batches,
        start.earlier_samples(name),
        partial(default_schedule, speed=_REGRESSION_SPEED),
        None if config.renders else _PROTOCOL_BATCH,
        curriculum_samples=_REGRESSION_CURRICULUM_SAMPLES,
    )


def poisson_cloud(mesh: Mesh, count: int) -> np.ndarray:
    """The first paper's cloud: a Poisson-disk sample, cut down by farthest points, in a unit sphere."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    radius_m = np.sqrt(surface.area / (40 * count))
    points = trimesh.sample.sample_surface_even(surface, 4 * count, radius_m, seed=0)[0]
    return (points[farthest_points(points, count)] - mesh.centre) / mesh.radius_m
