"""Handing freed memory back to the system."""

import ctypes
import sys


def release_freed() -> None:
    """glibc keeps what threads have freed, where a large new array cannot use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
