from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import SatposeError
from satpose_ros.geometry.pose import random_rotation
from satpose_ros.geometry.symmetry import Symmetry
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.meshes.primitives import box, rectangle, rod
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.targets.symmetry_search import declared_symmetries, find_symmetries
from satpose_ros.simulation.targets.visibility import analyse_visibility

BRICK = box((-1, 1), (-0.6, 0.6), (-0.3, 0.3))


def moved(*groups):
    """Turned and shifted, so that no axis of the file is an axis of the spacecraft."""
    mesh = Mesh.assemble(groups)
    return replace(mesh, vertices=mesh.vertices @ random_rotation(np.random.default_rng(1)).T + (3, -1, 2))


@pytest.mark.parametrize(
    ("shape", "branches", "spins"),
    [
        (BRICK, 4, False),
        (rod((0, 0, 0), (0, 0, 2), 1.0, 0.4, sides=6), 6, False),
        (rod((0, 0, 0), (0, 0, 2), 1.0, 0.4, sides=48), 36, True),
        (rod((0, 0, 0), (0, 0, 2), 1.0, sides=48), 72, True),
    ],
)
def test_exact_symmetries_are_found_wherever_they_lie(shape, branches, spins):
    mesh = moved((0.5, [shape]))
    symmetry = Symmetry(find_symmetries(analyse_visibility(mesh)))
    assert (len(symmetry.branches), symmetry.spin is not None) == (branches, spins)
    middle = mesh.vertices.mean(axis=0)
    assert max(np.linalg.norm(motion.apply(middle) - middle) for motion in symmetry.branches) < 0.01


@pytest.mark.parametrize(
    "difference",
    [
        (0.5, [rod((0.7, 0.3, 0.3), (0.7, 0.3, 0.45), 0.04)]),
        (0.1, [rectangle((0.5, 0.7), (0.2, 0.4), 0.301)]),
    ],
    ids=["a small fitting", "paint alone"],
)
def test_a_small_difference_makes_a_symmetry_only_near(difference):
    symmetry = Symmetry(find_symmetries(analyse_visibility(moved((0.5, [BRICK]), difference))))
    assert (bool(symmetry), len(symmetry.near)) == (False, 3)


def test_tango_has_no_exact_symmetry():
    assert not Symmetry(find_symmetries(analyse_visibility(tango())))


def test_a_declared_axis_is_placed_through_the_craft():
    mesh = Mesh.assemble([(0.5, [box((1, 3), (4, 5), (0, 0.5)), rod((1.2, 4.2, 0.5), (1.2, 4.2, 1), 0.1)])])
    (turn,) = declared_symmetries(analyse_visibility(mesh), ["Z:2"])
    assert turn.point_m[:2] == pytest.approx((2, 4.5), abs=0.005)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [(["z"], "such as z:4"), (["q:2"], "such as"), (["z:1"], "such as"), (["1,1,1:3"], "lays only")],
)
def test_a_bad_declaration_is_refused(texts, cause):
    with pytest.raises(SatposeError, match=cause):
        declared_symmetries(analyse_visibility(Mesh.assemble([(0.5, [BRICK])])), texts)
