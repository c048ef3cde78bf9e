"""Embeddings for tests, and their scores by the definitions, in plain NumPy."""

from pathlib import Path

import numpy as np


def voices(seed=0, n=60, dimensions=12, speakers=6, dtype=np.float32):
    """(vectors, ids, speakers), whose classes overlap."""
    rng = np.random.default_rng(seed)
    who = rng.integers(speakers, size=n)
    means = np.random.default_rng(99).normal(size=(speakers, dimensions))
    x = 0.5 + means[who] + rng.normal(0, 1.3, (n, dimensions))
    return x.astype(dtype), [f"s{s}/{seed}u{i}" for i, s in enumerate(who)], [f"s{s}" for s in who]


def unit(x, centre=None):
    x = np.asarray(x, float) - (0 if centre is None else np.atleast_2d(centre).mean(0, dtype=float))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def cohort_moments(x, cohort, centre=None, top=None):
    nearest = np.sort(unit(x, centre) @ unit(cohort, centre).T, axis=1)[:, -(top or 0) :]
    return nearest.mean(1), nearest.std(1)


def matrix(x, test=None, centre=None, cohort=None, top=None):
    test = x if test is None else test
    s = unit(x, centre) @ unit(test, centre).T
    if cohort is None:
        return s
    (me, se), (mt, st) = (cohort_moments(each, cohort, centre, top) for each in (x, test))
    return ((s - me[:, None]) / se[:, None] + (s - mt) / st) / 2


def write_lines(path, *columns):
    rows = (" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    Path(path).write_text("".join(rows))
