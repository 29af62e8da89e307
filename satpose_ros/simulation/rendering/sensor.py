"""From radiance to a camera's 8-bit image."""

from dataclasses import dataclass

import cv2
import numpy as np

from satpose_ros.simulation.rendering.appearance import log_uniform


@dataclass(frozen=True)
class Sensor:
    """Radiance 1 is full scale. `noise` and `black` are grey levels. The defaults are linear."""

    blur_px: float = 1.0
    noise: float = 3.0
    gamma: float = 1.0
    black: float = 0.0
    bloom: float = 0.0

    def capture(self, radiance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        light = cv2.GaussianBlur(radiance, (0, 0), self.blur_px)
        if self.bloom:
            reach = (2 * round(4 * self.blur_px) + 3,) * 2
            light += self.bloom * cv2.blur(cv2.blur(light, reach), reach)
        light = np.clip(light, 0, 1, out=light)
        if self.gamma != 1:
            light = cv2.pow(light, 1 / self.gamma)
        grain = rng.standard_normal(radiance.shape, np.float32)
        # An overexposed pixel stays at white, whatever the noise.
        grain[light >= 1] = 0
        return cv2.addWeighted(light, 255 - self.black, grain, self.noise, self.black, dtype=cv2.CV_8U)


def random_sensor(rng: np.random.Generator, blur_px: float, noise: float) -> Sensor:
    return Sensor(
        blur_px=blur_px,
        noise=noise,
        gamma=1.0 if rng.random() < 0.5 else rng.uniform(0.8, 2.4),
        black=0.0 if rng.random() < 0.4 else rng.uniform(0, 45),
        bloom=0.0 if rng.random() < 0.5 else log_uniform(rng, 0.005, 0.1),
    )
