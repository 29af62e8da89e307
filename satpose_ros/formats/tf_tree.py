"""A bag's transforms."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from satpose_ros.formats.ros_messages import pose_numbers, stamp_to_ns
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.trajectory import Trajectory

if TYPE_CHECKING:
    from satpose_ros.formats.bags import Bag

Link = Callable[[float], Pose | None]
_TF_TYPE = "tf2_msgs/msg/TFMessage"


class TfTree:
    def __init__(self, bag: Bag, max_gap_s: float | None = None, static_only: bool = False) -> None:
        self._parents: dict[str, str] = {}
        self._links: dict[str, Link] = {}
        moving: dict[str, array[float]] = defaultdict(lambda: array("d"))
        topics = [name for name in bag.of_type(_TF_TYPE) if name.endswith("tf_static") or not static_only]
        for topic, time_ns, message in bag.messages(*topics):
            for link in message.transforms if message else ():
                child, parent = link.child_frame_id.lstrip("/"), link.header.frame_id.lstrip("/")
                # A frame with two parents cannot be followed. It matters only if the truth needs it.
                self._parents[child] = parent if self._parents.get(child, parent) == parent else child
                if topic.endswith("tf_static"):
                    self._links[child] = _fixed(pose_numbers(link))
                else:
                    moving[child].extend(
                        [(stamp_to_ns(link.header.stamp) or time_ns) / 1e9, *pose_numbers(link)]
                    )
        self._links |= {
            name: Trajectory(np.reshape(rows, (-1, 8)), max_gap_s).at for name, rows in moving.items()
        }

    def track(self, parent: str, child: str) -> Link:
        up, down = self._ancestry(parent.lstrip("/")), self._ancestry(child.lstrip("/"))
        if up[-1] != down[-1]:
            frames = ", ".join(sorted({*self._parents, *self._parents.values()})) or "none"
            raise ValueError(f"the bag's TF does not link {parent} to {child}. Its frames are: {frames}")
        chains = [[name for name in one if name not in other] for one, other in ((up, down), (down, up))]

        def at(time_s: float) -> Pose | None:
            above, below = (self._composed(chain, time_s) for chain in chains)
            return above and below and above.inverse() @ below

        return at

    def _ancestry(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._parents:
            if (parent := self._parents[chain[-1]]) in chain:
                raise ValueError(f"the TF frame {chain[-1]} has two parents, or is its own ancestor")
            chain.append(parent)
        return chain

    def _composed(self, chain: list[str], time_s: float) -> Pose | None:
        pose = Pose.identity()
        for frame in chain:
            if (link := self._links[frame](time_s)) is None:
                return None
            pose = link @ pose
        return pose


def _fixed(numbers: list[float]) -> Link:
    pose = Trajectory(np.array([[0, *numbers]])).at(0)
    return lambda _: pose
