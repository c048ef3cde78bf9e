"""Simulated speakers, for the studies of intervals and of `select`.

A trial's standard normal is the sum of its speakers' effects and its own noise. Each speaker has
one effect on their target trials, and another on every non-target trial that they are in.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np


class Trials(NamedTuple):
    normals: np.ndarray
    labels: np.ndarray
    speakers: tuple[np.ndarray, np.ndarray]


def draw(rng: np.random.Generator, speakers: int, n_tar: int, n_non: int, effect: float) -> Trials:
    """`effect` is the share of each class's variance that is due to the speakers."""
    labels = np.arange(n_tar + n_non) < n_tar
    enrol = rng.integers(speakers, size=len(labels), dtype=np.int32)
    test = (enrol + ~labels * rng.integers(1, speakers, len(labels), np.int32)) % speakers
    own, others = rng.standard_normal((2, speakers), np.float32)
    shared = np.where(labels, own[enrol], (others[enrol] + others[test]) * np.float32(0.5**0.5))
    noise = rng.standard_normal(len(labels), np.float32)
    return Trials(effect**0.5 * shared + (1 - effect) ** 0.5 * noise, labels, (enrol, test))


def on_all_cores(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(work, items, chunksize=2))
