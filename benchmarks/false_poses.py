"""How often frames without the target get a pose or a bearing."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import typer

from satpose_ros import Estimator
from satpose_ros.geometry.camera import speed_camera
from satpose_ros.simulation.meshes.decoys import random_decoy
from satpose_ros.simulation.scenarios.scenes import empty_frame
from satpose_ros.simulation.scenarios.sets import FrameSet


def report(title: str, estimator: Estimator, images: Iterable[np.ndarray]) -> None:
    results, times_ms = [], []
    for image in images:
        results.append(estimator.estimate(image, speed_camera()))
        times_ms.append(sum(estimator.trace.stage_ms.values()))
    statuses = dict(Counter(result.status.value for result in results))
    print(f"{title}: {statuses}, {sum(result.bearing is not None for result in results)} with a bearing")
    print(f"  median {np.median(times_ms):.0f} ms, at most {max(times_ms):.0f} ms")


def main(model: str = "tango", empty: int = 1000, others: int = 200, seed: int = 1) -> None:
    estimator, camera, rng = Estimator(model), speed_camera(), np.random.default_rng(seed)
    report("Earth, stars and glare", estimator, (empty_frame(camera, rng) for _ in range(empty)))
    spacecraft = (
        next(FrameSet(random_decoy(rng), camera, seed).frames([index]))[0] for index in range(others)
    )
    report("Other spacecraft", estimator, spacecraft)


if __name__ == "__main__":
    typer.run(main)
