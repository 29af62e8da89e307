"""Every network by name, and its size."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from satpose_ros.estimation.regression import mixture_components
from satpose_ros.geometry.pose import unit
from satpose_ros.networks import hrnet, point_prior
from satpose_ros.networks.blocks import load_weights
from satpose_ros.networks.dense import DenseNetwork
from satpose_ros.networks.detector import Detector
from satpose_ros.networks.mixture import COMPONENTS
from satpose_ros.runtime.manifest import POSE_NETWORKS


@dataclass(frozen=True)
class Size:
    """`gflops` counts a multiply and its add as one, as the papers do."""

    parameters: int
    gflops: float


def regression_network(
    name: str, full_size: bool, cloud: np.ndarray, stored: Mapping[str, np.ndarray] | None = None
) -> point_prior.PointPriorNetwork | hrnet.HrNetwork:
    """With the shape and the values of its `stored` weights, if any."""
    network: point_prior.PointPriorNetwork | hrnet.HrNetwork
    components, base = (1, 32) if full_size else (COMPONENTS, 24)
    if name in hrnet.VARIANTS:
        if stored:
            components, base = (
                mixture_components(len(stored["heads.1.1.bias"]), 4),
                len(stored["first.1.bias"]),
            )
        network = hrnet.HrNetwork(*hrnet.VARIANTS[name], full_size, base, components)
    else:
        widths: tuple[int, ...] = point_prior.FULL_WIDTHS if full_size else point_prior.REDUCED_WIDTHS
        if stored:
            components = mixture_components(len(stored["head.2.bias"]), 6)
            stages = (f"features.{block}.body.0.1.bias" for block in (2, 4, 6, 8))
            widths = tuple(len(stored[stage]) for stage in stages if stage in stored)
        network = point_prior.PointPriorNetwork(point_prior.VARIANTS[name], cloud, components, widths)
    if stored:
        load_weights(network, stored)
    return network


def network_on_dense_encoder(
    name: str, cloud: np.ndarray, dense: Mapping[str, np.ndarray]
) -> point_prior.PointPriorNetwork:
    """A reduced attitude network whose first stages are those of a trained `dense` network."""
    network = point_prior.PointPriorNetwork(point_prior.VARIANTS[name], cloud, COMPONENTS, widths=())
    load_weights(network.get_submodule("features.down"), dense, "down.")
    return network


def network_sizes(full_size: bool) -> dict[str, Size]:
    """The detector is counted on 640×416 at full size, and otherwise as the estimator runs it."""
    cloud = unit(np.random.default_rng(0).normal(size=(point_prior.cloud_points(full_size), 3)))
    sizes = {"yolov5s": _size(Detector(1), 416, 640) if full_size else _size(Detector(0.5), 320, 512)}
    for name in POSE_NETWORKS:
        network = DenseNetwork() if name == "dense" else regression_network(name, full_size, cloud)
        sizes[name] = _size(network, network.crop_px, network.crop_px)
    return sizes


def _size(network: nn.Module, height: int, width: int) -> Size:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 2, height, width))
    return Size(sum(one.numel() for one in network.parameters()), round(counter.get_total_flops() / 2e9, 3))
