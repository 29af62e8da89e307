import numpy as np
import pytest
from typer.testing import CliRunner

from satpose_ros import SatposeError
from satpose_ros.cli.main import app
from satpose_ros.runtime.bundle import shipped_base
from satpose_ros.simulation.meshes.procedural import procedural_spacecraft
from satpose_ros.simulation.targets.loading import load_target, target_name
from satpose_ros.training.optimisation.weights import DETECTOR_NETWORK, Weights, canonical_axes


def test_a_procedural_spacecraft_depends_on_its_seed_alone():
    named = load_target("procedural:7")
    assert np.array_equal(named.vertices, procedural_spacecraft(7).vertices)
    assert target_name("procedural:7") == "procedural_7"
    assert len({len(procedural_spacecraft(seed).faces) for seed in range(6)}) == 6
    with pytest.raises(SatposeError, match="procedural:SEED"):
        load_target("procedural:seven")


@pytest.mark.parametrize("seed", range(5))
def test_canonical_axes_are_a_rotation_that_undoes_any_quarter_turns(seed):
    rng = np.random.default_rng(seed)
    points = rng.gamma([2, 5, 9], 1, (2000, 3)) * rng.permutation([1, 3, 9])
    turn = rng.permutation(np.eye(3)) * rng.choice([-1, 1], 3)
    turned = points @ (turn * np.linalg.det(turn)).T
    assert np.linalg.det(canonical_axes(turned)) == pytest.approx(1)
    assert turned @ canonical_axes(turned).T == pytest.approx(points @ canonical_axes(points).T)


def test_pretraining_writes_a_base_that_is_not_replaced_unasked(tmp_path, inline_jobs):
    command = ["pretrain", "--output", str(tmp_path / "base"), "--minutes", "0.1"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    base, shipped = Weights.load(tmp_path / "base"), Weights.load(shipped_base())
    assert base.samples("dense") > shipped.samples("dense") > 0
    for name in (f"{DETECTOR_NETWORK}heads.0.weight", "pose.context.1.weight"):
        assert 0 < np.abs(base.arrays[name] - shipped.arrays[name]).max() < 0.1
    assert [path.name for path in tmp_path.iterdir()] == ["base"]
    assert "--overwrite" in str(CliRunner().invoke(app, command).exception)
