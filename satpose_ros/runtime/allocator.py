"""The C allocator's settings, for programs that stream frames. The library leaves them alone."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
# The second is the most that glibc takes.
_KEPT_BYTES, _LARGEST_KEPT_BLOCK_BYTES = 2**27, 2**25


def keep_freed_memory() -> None:
    """glibc gives a frame's buffers back to the kernel, and faulting them in again costs milliseconds."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK_BYTES)
        mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
