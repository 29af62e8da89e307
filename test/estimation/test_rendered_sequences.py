"""Sequences that a stored frame cannot stand in for: a second spacecraft, and a rolling shutter."""

import numpy as np
import pytest

from satpose_ros import Camera, Estimate, Estimator, Pose
from satpose_ros.geometry.covariance import REGION_95, squared_distance
from satpose_ros.geometry.pose import random_rotation, unit
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.rendering.appearance import nominal_appearance
from satpose_ros.simulation.rendering.renderer import Renderer
from satpose_ros.simulation.rendering.sensor import Sensor
from satpose_ros.simulation.scenarios.scenes import Scene, radiance_of

CAMERA = Camera.pinhole(640, 400, 1000)


@pytest.fixture(scope="module")
def renderer():
    return Renderer(tango(), shadow_px=512)


def radiance(renderer, poses, camera=CAMERA):
    """The farthest first."""
    light, look = (
        np.zeros((camera.height, camera.width), np.float32),
        nominal_appearance(renderer.mesh, unit(np.array([0.4, -0.3, -1]))),
    )
    for pose in poses:
        light = radiance_of(renderer, camera, Scene(pose, look, light, fill=0.08), samples=2)
    return light


def crossing(estimator, renderer, seed):
    """For each frame, which of two spacecraft got the pose, and its track's number."""
    rng, found = np.random.default_rng(seed), []
    far, near = (
        Pose(random_rotation(rng), np.array([0, 0, 8.0])),
        Pose(random_rotation(rng), np.array([-2.3, 0, 5.5])),
    )
    for time_s in np.arange(0, 4.6, 0.1):
        poses = (
            far.moved(time_s * np.array([0, 0, 0, 0.05, 0.08, 0])),
            near.moved(time_s * np.array([1, 0, 0, 0, 0, 0.1])),
        )
        result = estimator.estimate(Sensor().capture(radiance(renderer, poses), rng), CAMERA, time_s)
        if isinstance(result, Estimate):
            found.append(
                (
                    int(np.argmin([np.linalg.norm(result.pose.position - one.position) for one in poses])),
                    result.track_id,
                )
            )
    return found


@pytest.mark.parametrize("seed", [0, 1])
def test_the_track_waits_for_its_own_spacecraft_while_a_second_crosses_in_front(estimator, renderer, seed):
    found = crossing(estimator, renderer, seed)
    assert {which for which, _ in found} == {0}
    assert len(found) > 25


def test_a_rolling_shutter_is_undone_by_the_tracks_rates(bundle, renderer):
    rng, readout_s, rates = np.random.default_rng(2), 0.08, np.array([1.0, 0, 0, 0, 0.4, 0.4])
    start, sequence = Pose(random_rotation(rng), np.array([-0.3, 0.15, 4.0])), []
    for time_s in np.arange(0, 0.6, 0.1):
        strips = [
            radiance(
                renderer,
                [start.moved(rates * (time_s + readout_s * ((top + 5) / 400 - 0.5)))],
                CAMERA.window(0, top, 640, 10),
            )
            for top in range(0, 400, 10)
        ]
        sequence.append((time_s, Sensor().capture(np.vstack(strips), rng), start.moved(rates * time_s)))

    def errors(**settings):
        estimator = Estimator(bundle, "cpu", **settings)
        results = [(estimator.estimate(image, CAMERA, time_s), truth) for time_s, image, truth in sequence]
        steps = [(one.pose.step_to(truth), one.covariance) for one, truth in results]
        return np.array(
            [[np.degrees(np.linalg.norm(step[3:])), squared_distance(step, spread)] for step, spread in steps]
        ).T

    (plain_deg, _), (undone_deg, distances) = errors(), errors(readout_time_s=readout_s)
    assert undone_deg[-2:].mean() < min(0.5, plain_deg[-2:].mean() / 2)
    assert distances.max() < REGION_95
