"""Memory that goes back to the system once it is freed."""

import ctypes
import mmap
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_MANY_COUNTERS = 1 << 20


def release_freed() -> None:
    """Return freed memory to the system. glibc keeps it where a large new array cannot use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def wait_for_heaps(native_ids: list[int]) -> None:
    """Give threads that have been joined a moment to end, so that the next ones reuse their heaps.

    Before Python 3.13 `join` returns just before the end. A thread that starts in between gets a
    new heap from glibc, and each heap keeps up to 62 MiB that `release_freed` cannot reach.
    """
    deadline = time.monotonic() + 0.05
    for each in native_ids:
        while Path(f"/proc/self/task/{each}").exists() and time.monotonic() < deadline:
            time.sleep(1e-5)


def counters(size: int) -> NDArray[np.uint32]:
    """Zeroed counters. A large array is mapped, so untouched or freed pages take no memory."""
    if size < _MANY_COUNTERS:
        return np.zeros(size, np.uint32)
    return np.frombuffer(mmap.mmap(-1, 4 * size, access=mmap.ACCESS_COPY), np.uint32)
