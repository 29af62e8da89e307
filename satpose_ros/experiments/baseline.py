"""The second paper's pipeline as published, in eager fp32 PyTorch on two threads."""

import time
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from satpose_ros.networks.catalogue import regression_network
from satpose_ros.networks.detector import Detector

_DETECTOR_SIZE, _CROP_PX = (640, 416), 256
_THREADS, _WARM_FRAMES = 2, 3


def baseline_times_ms(images: Sequence[np.ndarray]) -> list[float]:
    """Full YOLOv5s, then scSE-LHRNet. The weights are random, and no box is decoded."""
    torch.set_num_threads(_THREADS)
    detector, pose = Detector(1).eval(), regression_network("scse-lhrnet", True, np.empty((0, 3))).eval()
    times_ms = []
    with torch.inference_mode():
        for image in [*images[:_WARM_FRAMES], *images]:
            started = time.perf_counter()
            detector(_tensor(image, _DETECTOR_SIZE))
            pose(_tensor(image[: 2 * _CROP_PX, : 2 * _CROP_PX], (_CROP_PX, _CROP_PX)))
            times_ms.append(1000 * (time.perf_counter() - started))
    return times_ms[-len(images) :]


def _tensor(image: np.ndarray, size: tuple[int, int]) -> torch.Tensor:
    return (torch.from_numpy(cv2.resize(image, size)) / 255).repeat(1, 2, 1, 1)
