import json

import numpy as np
import pytest

from command_line import satpose
from satpose_ros import Pose
from satpose_ros.experiments.bench import agreement


def test_bench_gets_poses_at_every_size_and_derives_its_speed_ups():
    run = satpose("bench", "--frames", 3, "--json")
    assert run.returncode == 0, run.stderr
    figures = json.loads(run.stdout)
    sizes, baseline = figures["backends"]["cpu"], figures["baseline"]
    assert list(sizes) == ["640x480", "1920x1200", "4096x3000"]
    for mode in ("acquisition", "tracking"):
        assert [one[mode]["pose_share"] for one in sizes.values()] == [1, 1, 1]
        stages = sizes["1920x1200"][mode]["stages"]
        assert (stages["detect"]["median_ms"] > 0) == (mode == "acquisition")
        # A Jetson has no torch, and so no baseline.
        speed_up = baseline and pytest.approx(baseline["median_ms"] / stages["total"]["median_ms"])
        assert figures[f"speedup_{mode}"] == speed_up
    by_mean = baseline and pytest.approx(baseline["median_ms"] / stages["total"]["mean_ms"])
    assert figures["speedup_tracking_mean"] == by_mean


def test_a_pose_that_only_one_backend_gives_is_a_disagreement():
    pose = Pose(np.eye(3), np.array([0, 0, 10.0]))
    same, near, turned, far = (
        pose.moved(np.array([0, 0, z, 0, 0, turn])).numbers
        for z, turn in ((0, 0), (0.05, 0.01), (0, 0.03), (0.2, 0))
    )
    assert agreement([same, same, same, same, None], [near, turned, far, None, None]) == 0.25
