import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from satpose_ros.errors import SatposeError
from satpose_ros.geometry.pose import Pose
from satpose_ros.simulation.meshes.tango import tango
from satpose_ros.simulation.scenarios import rendezvous_config as config
from satpose_ros.simulation.scenarios.rendezvous import Rendezvous
from satpose_ros.simulation.scenarios.rendezvous_file import load_scenario
from satpose_ros.simulation.scenarios.rendezvous_motion import Motion

SMALL = {"width": 96, "height": 64, "noise": 0}
CHASER = Pose.identity()


@pytest.fixture(scope="module")
def mesh():
    return tango()


def flown(mesh, **values):
    return Rendezvous(config.Scenario(**{"cameras": [SMALL], "earth": False} | values), mesh, 0.005)


def test_a_tumble_keeps_its_angular_momentum_while_its_axis_wanders(mesh):
    target = {"tumble_deg_s": 20, "tumble_axis": [1, 1, 1], "inertia": [2, 3, 4]}
    scenario = config.Scenario(target=target, chaser={"sway_deg": 0})
    motion, times_s = Motion(scenario, mesh, np.random.default_rng(0)), range(0, 61, 5)
    rates = np.array([motion.twist(time_s)[3:] for time_s in times_s])
    attitudes = [motion.sensor_from_target(time_s, CHASER).rotation for time_s in times_s]
    momenta = [attitude @ (rate * [2, 3, 4]) for attitude, rate in zip(attitudes, rates, strict=True)]
    assert np.degrees(rates[0]) == pytest.approx([20 / 3**0.5] * 3, abs=1e-4)
    assert np.ptp(momenta, axis=0).max() < 1e-6 < 0.2 < np.ptp(rates[:, 1])


@pytest.mark.parametrize("path", [{"fly_around_deg_s": 5}, {"dock": True, "end_distance_m": 0.3}])
def test_dead_reckoning_on_a_perfect_imu_follows_the_truth(mesh, path):
    errors = ("gyro_noise", "gyro_bias_sigma", "accelerometer_noise", "accelerometer_bias_sigma")
    imu = dict.fromkeys(errors, 0) | {"mounting": [0.3, -0.2, -1, 0.5, 0.5, -0.5, 0.5]}
    flight = flown(mesh, duration_s=20, target={"tumble_deg_s": 4}, chaser=path | {"sway_deg": 5}, imu=imu)
    start, early, late, end = (
        flight.motion.world_from_sensor(time_s, flight.mountings["imu"]) for time_s in (0, -1e-4, 1e-4, 10)
    )
    attitude, position, velocity = start.rotation, start.position, (late.position - early.position) / 2e-4
    for reading in np.vstack([flight.imu(0, 3.33), flight.imu(3.33, 10)]):
        half_turn = Rotation.from_rotvec(reading[1:4] * 0.01).as_matrix()
        kick = attitude @ half_turn @ reading[4:] * 0.02
        position, velocity = position + (velocity + kick / 2) * 0.02, velocity + kick
        attitude = attitude @ half_turn @ half_turn
    assert np.abs(end.step_to(Pose(attitude, position))).max() < 1e-4
    assert np.linalg.norm(end.position - start.position) > 2


def test_the_imu_has_the_stated_noise_and_a_bias_that_the_seed_picks(mesh):
    still = {"chaser": {"sway_deg": 0}, "imu": {"rate_hz": 100}}
    first, again, other = (flown(mesh, seed=seed, **still).imu(0, 30)[:, 1:] for seed in (1, 1, 2))
    assert first.std(axis=0) == pytest.approx([1e-3] * 3 + [2e-3] * 3, rel=0.06)
    assert np.array_equal(first, again)
    apart = (first - other).mean(axis=0).reshape(2, 3)
    assert np.linalg.norm(apart, axis=1) / 6**0.5 == pytest.approx([5e-4, 5e-3], rel=0.8)


def test_the_approach_ends_square_to_the_port_at_a_docking_speed(mesh):
    scenario = load_scenario("approach")
    motion = Motion(scenario, mesh, np.random.default_rng(0))
    target_from_chaser = motion.sensor_from_target(scenario.duration_s, CHASER).inverse()
    assert target_from_chaser.position == pytest.approx([*mesh.centre[:2], -0.3], abs=1e-6)
    assert np.degrees(target_from_chaser.angle_to(CHASER)) < 0.4
    assert motion.twist(scenario.duration_s)[2] == pytest.approx(-0.01, abs=0.002)


def test_an_eclipse_is_dark_and_an_exposure_blurs(mesh):
    cameras = [SMALL, SMALL | {"name": "slow", "exposure_s": 0.2}]
    near = {"start_distance_m": 2.5}
    flight = flown(mesh, eclipses=[(5, 9)], target={"tumble_deg_s": 90}, chaser=near, cameras=cameras)
    sharp, blurred = (one.image(1).astype(float) for one in flight.cameras)
    assert not flight.cameras[0].image(7).any()
    assert blurred.sum() == pytest.approx(sharp.sum(), rel=0.1)
    assert cv2.Laplacian(blurred, -1).std() < 0.8 * cv2.Laplacian(sharp, -1).std()


def test_the_sun_glares_where_it_is_unless_the_target_hides_it(mesh):
    (beside,), (behind,) = (flown(mesh, sun=sun).cameras for sun in ([0.2, -0.1, 1], [0, 0, 1]))
    rows, columns = np.nonzero(beside.image(0) == 255)
    expected = beside.camera.project(np.array([[0.2, -0.1, 1]]))[0]
    assert [columns.mean(), rows.mean()] == pytest.approx(expected, abs=1.5)
    assert behind.image(0).max() < 100


def test_each_camera_sees_one_spacecraft_that_is_off_its_mesh(mesh):
    one, other = (each.image(0) for each in flown(mesh, cameras=[SMALL, SMALL | {"name": "b"}]).cameras)
    assert np.array_equal(one, other)
    assert not np.array_equal(one, flown(mesh, target={"mesh_error_m": 0}).cameras[0].image(0))


def test_a_file_changes_only_what_it_names_of_its_base(tmp_path):
    (path := tmp_path / "a.yaml").write_text("base: approach\nseed: 3\nchaser: {start_distance_m: 2e1}\n")
    scenario = load_scenario(str(path), seed=4, model=None)
    assert (scenario.chaser.start_distance_m, scenario.chaser.end_distance_m) == (20, 0.3)
    assert (scenario.seed, scenario.model, scenario.duration_s) == (4, "tango", 90)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("duration: 5", "duration: Extra inputs"),
        ("duration_s: 1e9", "less than or equal to 7200"),
        ("rate_hz: 2,5", "rate_hz: Input should be a valid number"),
        ("rate_hz: nan", "finite"),
        ("sun: [0, 0, 0]", "must have a length"),
        ("target: {inertia: [1, 1, 3]}", "target.inertia: each moment"),
        ("eclipses: [[9, 3]]", "end after it starts"),
        ("cameras: [{width: 64}, {width: 96}]", "a name of its own"),
        ("cameras: [{exposure_s: 0.5}]", "longer than the time between frames"),
        ("chaser: {port: [0, 0, 1]}", "need dock: true"),
        ("base: landing", "base: the built-in scenarios are approach"),
        ("- seed", "a mapping"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SatposeError, match=f"a.yaml: .*{cause}"):
        load_scenario(str(path))


def test_the_manual_has_every_scenario_and_key_and_its_example_loads(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "simulation.md").read_text(encoding="utf-8")
    assert all(load_scenario(name) and f"| `{name}` |" in manual for name in config.BUILT_IN)
    for section in (
        config.Scenario,
        config.TargetConfig,
        config.ChaserConfig,
        config.CameraConfig,
        config.ImuConfig,
    ):
        for name, field in section.model_fields.items():
            row = rf"{name}` \|.*\| {re.escape(field.description or '')} \|"
            assert not field.description or re.search(row, manual), name
    (tmp_path / "a.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    assert load_scenario(str(tmp_path / "a.yaml")).chaser.dock
