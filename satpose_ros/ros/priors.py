"""The poses that arrive on `~/prior`, and the choice of one for each image."""

import time
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from std_msgs.msg import Header

from satpose_ros.estimation.results import Prior
from satpose_ros.formats.ros_messages import message_to_pose, stamp_to_seconds
from satpose_ros.ros.running import THROTTLED
from satpose_ros.ros.subscriptions import MatchingSubscription

# A prior further than this from an image's stamp says nothing about that image.
_MAX_AGE_S = 1.0


class Priors:
    """The executor's thread adds to them while the worker's chooses."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._recent: deque[tuple[float, PoseWithCovarianceStamped]] = deque(maxlen=64)
        self._ignored_s = -np.inf
        MatchingSubscription(node, PoseWithCovarianceStamped, "~/prior", self._on_prior, depth=10)

    def ignore_around(self, time_s: float) -> None:
        """The user has just chosen a branch, and priors of the old one are still on their way."""
        self._ignored_s = time_s

    def for_image(self, header: Header) -> Prior | None:
        """The one nearest in time. One with no stamp ages from its arrival."""
        image_s, now = stamp_to_seconds(header.stamp), time.monotonic()
        aged = [
            (
                abs(stamp_s - image_s) if (stamp_s := stamp_to_seconds(one.header.stamp)) else now - arrived,
                one,
            )
            for arrived, one in reversed(self._recent.copy())
        ]
        age_s, message = min(aged, key=lambda pair: pair[0], default=(np.inf, None))
        if message is None or age_s > _MAX_AGE_S or abs(image_s - self._ignored_s) <= 2 * _MAX_AGE_S:
            return None
        try:
            return _checked(message, header.frame_id)
        except ValueError as error:
            self._logger.warning(f"the prior is ignored: {error}", **THROTTLED)
            return None

    def _on_prior(self, message: PoseWithCovarianceStamped) -> None:
        self._recent.append((time.monotonic(), message))


def _checked(message: PoseWithCovarianceStamped, frame_id: str) -> Prior:
    if message.header.frame_id not in ("", frame_id):
        raise ValueError(f"it is in frame '{message.header.frame_id}', and the image in '{frame_id}'")
    covariance = np.reshape(message.pose.covariance, (6, 6))
    if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] < -1e-9 * covariance.max():
        raise ValueError("its covariance is not positive semidefinite")
    return Prior(message_to_pose(message), covariance)
