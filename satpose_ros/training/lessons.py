"""How each network is taught, and what it starts from."""

import numpy as np
import trimesh
from torch import nn

from satpose_ros.geometry.cloud import Cloud, farthest_points
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.networks import point_prior
from satpose_ros.networks.catalogue import regression_network
from satpose_ros.networks.dense_loss import DenseLearner
from satpose_ros.networks.regression_losses import RegressionLearner
from satpose_ros.runtime.bundle import ARRAYS, Bundle
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.training.crops import DenseSamples
from satpose_ros.training.export import half_weights, load_weights
from satpose_ros.training.loop import Lesson
from satpose_ros.training.optimiser import paper_schedule
from satpose_ros.training.pictures import Pictures
from satpose_ros.training.plan import Plan
from satpose_ros.training.regression_samples import RegressionSamples

_KEY_NETWORK = "key_network."


def pose_lesson(plan: Plan, cloud: Cloud, pictures: Pictures, earlier: Bundle | None) -> Lesson:
    """`earlier` lends its weights to a dense network of any target, and to others only of their own."""
    manifest, symmetry = plan.manifest, Symmetry(plan.manifest.symmetry)
    if manifest.network == "dense":
        dense = DenseLearner(cloud)
        if earlier:
            load_weights(dense.network, earlier.pose.weights())
            with np.load(earlier.folder / ARRAYS) as arrays:
                load_weights(dense.keys, arrays, _KEY_NETWORK)
        return Lesson(dense, DenseSamples(pictures, plan.mesh, cloud, symmetry))

    prior = poisson_cloud(plan.mesh, point_prior.cloud_points(manifest.full_size))
    network = regression_network(manifest.network, manifest.full_size, prior)
    if earlier and plan.start:
        load_weights(network, earlier.pose.weights())
    samples = RegressionSamples(pictures, plan.mesh, symmetry, network.crop_px)
    learner = RegressionLearner(network, plan.loss, hints=not plan.paper_schedule)
    if plan.paper_schedule:
        return Lesson(learner, samples, paper_schedule, point_prior.VARIANTS[manifest.network].batch)
    return Lesson(learner, samples)


def pose_arrays(learner: nn.Module) -> dict[str, np.ndarray]:
    """What a bundle holds of the pose network, beside its ONNX file."""
    if not isinstance(learner, DenseLearner):
        return {"keys": np.zeros((0, 0))}
    return {"keys": learner.keys(learner.cloud).detach().numpy(), **half_weights(learner.keys, _KEY_NETWORK)}


def poisson_cloud(mesh: Mesh, count: int) -> np.ndarray:
    """The first paper's cloud: a Poisson-disk sample, cut down by farthest points, in a unit sphere."""
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    radius_m = np.sqrt(surface.area / (40 * count))
    points = trimesh.sample.sample_surface_even(surface, 4 * count, radius_m, seed=0)[0]
    return (points[farthest_points(points, count)] - mesh.centre) / mesh.radius_m
