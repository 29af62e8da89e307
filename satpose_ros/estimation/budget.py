"""The bound on a frame's cost."""

from dataclasses import dataclass


@dataclass
class Budget:
    """What a frame may still spend. A `thorough` search hops from unsure poses, and tries their flips."""

    forward_passes: int
    fits: int
    thorough: bool = True

    def spend(self, forward_passes: int, keeping: int = 0) -> bool:
        """Take that many forward passes, if `keeping` more would be left."""
        affordable = self.forward_passes >= forward_passes + keeping
        self.forward_passes -= forward_passes * affordable
        return affordable
