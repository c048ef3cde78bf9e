"""Decoded chunks, kept for as long as a pass still needs them.

A *band* is all the chunks that hold one range of a dataset's rows. A block's edges seldom match a
band's, so a band that a block uses in part is kept for the blocks that use the rest, whichever
threads read those. One store serves the process, so that many shards take no more memory than one.
"""

import math
import os
from collections.abc import Callable, Hashable
from threading import Lock, RLock
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.support.threads import allowed_threads

_BYTES_FOR_SPENT = 16 << 20  # of fully read bands: a block may be read again, as labels or a mask
_BYTES_FOR_A_THREAD = 40 << 20
_FEWEST_KEPT = 8  # bands, however large: otherwise every block would decode its band again


class Banded(NamedTuple):
    """A dataset whose bands are decoded in `parts`, by fill(band's number, part, band's rows)."""

    key: Hashable
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    height: int
    parts: int
    fill: Callable[[int, int, Array], None]

    def read(self, start: int, stop: int) -> Array:
        out = np.empty((stop - start, *self.shape[1:]), self.dtype)
        if start == stop:
            return out
        for number in range(start // self.height, math.ceil(stop / self.height)):
            top = number * self.height
            bottom = min(top + self.height, self.shape[0])
            first, last = max(start, top), min(stop, bottom)
            rows = out[first - start : last - start]
            if (first, last) == (top, bottom):
                for part in range(self.parts):
                    self.fill(number, part, rows)
            else:
                band = _store.band(self, number, bottom - top)
                band.complete(self.fill, number)
                rows[:] = band.rows[first - top : last - top]
                _store.note_read(band, first, last)
        return out


class _Band:
    def __init__(self, rows: Array, parts: int) -> None:
        self.rows = rows
        self.ranges_read: set[tuple[int, int]] = set()
        self.unread = len(rows)
        self._missing = {part: Lock() for part in range(parts)}

    def complete(self, fill: Callable[[int, int, Array], None], number: int) -> None:
        """Decode the parts that no other thread is at work on, then wait for those."""
        for wait in (False, True):
            for part, lock in self._missing.copy().items():
                if lock.acquire(wait):
                    try:
                        if part in self._missing:
                            fill(number, part, self.rows)
                            del self._missing[part]
                    finally:
                        lock.release()


class _Store:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._bands: dict[tuple[Hashable, int], _Band] = {}  # the last used is last
        self._lock = RLock()  # the garbage collector may call `forget` at any point

    def band(self, dataset: Banded, number: int, height: int) -> _Band:
        place = dataset.key, number
        with self._lock:
            band = self._bands.pop(place, None)
            if not band:
                self._make_room()
                band = _Band(np.empty((height, *dataset.shape[1:]), dataset.dtype), dataset.parts)
            self._bands[place] = band
            return band

    def note_read(self, band: _Band, first: int, last: int) -> None:
        with self._lock:
            if band.unread > 0 and (first, last) not in band.ranges_read:
                band.ranges_read.add((first, last))
                band.unread -= last - first

    def forget(self, key: Hashable) -> None:
        with self._lock:
            for place in self._bands.copy():
                if place[0] == key:
                    self._bands.pop(place, None)

    def _make_room(self) -> None:
        """Evict the oldest bands. Fully read (spent) and partly read bands each have a budget."""
        allowance = _BYTES_FOR_A_THREAD * max(allowed_threads(), 2)
        spent = awaited = count = 0
        for place, band in reversed(self._bands.copy().items()):
            if band.unread > 0:
                awaited += band.rows.nbytes
                count += 1
                keep = awaited <= allowance or count < _FEWEST_KEPT
            else:
                spent += band.rows.nbytes
                keep = spent <= _BYTES_FOR_SPENT
            if not keep:
                self._bands.pop(place, None)


_store = _Store()
forget = _store.forget

if hasattr(os, "register_at_fork"):  # a lock held at a fork would never be released in the child
    os.register_at_fork(after_in_child=_store.clear)
