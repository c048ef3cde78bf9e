"""The choice of a back end's dimension and length normalisation, on held-out training speakers."""

import math
from itertools import product

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.backends.base import Backend, Points
from fastpsr.backends.record import Shape, Tried
from fastpsr.backends.statistics import Sample
from fastpsr.errors import InputError, counted
from fastpsr.roc.pav import pav
from fastpsr.scores.scores import Scores
from fastpsr.support import progress

_FOLDS = 5
_MOST_SPEAKERS, _MOST_VECTORS = 4000, 40_000  # that the candidates are trained on
_MOST_HELD_OUT = 200, 600  # the speakers and the vectors of a fold, whose pairs are all scored
_ENOUGH_SPEAKERS = 500  # once so many have been held out, no more folds are tried
_STEP, _MOST_STEPS = 0.8, 12  # from one candidate's dimension to the next


def tried(kind: type[Backend], sample: Sample, given: Shape) -> tuple[Tried, ...]:
    """The held-out minCllr of each shape that agrees with `given`. Empty if only one does.

    They are in order of preference, so that the first of equally good ones is taken.
    """
    dimensions = [given.dimensions]
    if given.dimensions is None and "dimensions" in kind._tuned:
        most = min(kind._most_dimensions(sample), sample.safe_dimensions)
        dimensions = list(dict.fromkeys(math.ceil(most * _STEP**i) for i in range(_MOST_STEPS)))
    is_open = given.length_norm is None and "length_norm" in kind._tuned
    shapes = list(product(dimensions, [False, True] if is_open else [given.length_norm]))
    if len(shapes) == 1:
        return ()
    folds = _folds(_thinned(sample, _MOST_SPEAKERS, _MOST_VECTORS))
    costs = np.zeros(len(shapes))
    for number, (training, held_out) in enumerate(folds):
        most = kind._most_dimensions(training)
        for at, (size, length_norm) in enumerate(shapes):
            backend = kind._trained(training, Shape(min(size or most, most), length_norm))
            costs[at] += _min_cllr(backend, held_out) / len(folds)
            done = (number * len(shapes) + at + 1) / (len(folds) * len(shapes))
            progress.report("choosing on held-out speakers", done)
    return tuple(Tried(*shape, cost) for shape, cost in zip(shapes, costs.tolist(), strict=True))


def _folds(sample: Sample) -> list[tuple[Sample, Sample]]:
    """What to train on, and what is held out. A speaker with one vector is never held out."""
    repeated = np.flatnonzero(sample.sizes > 1)
    count = min(_FOLDS, len(repeated) // 2)
    if count < 2:
        raise InputError(
            f"only {counted(len(repeated), 'speaker')} have several vectors, which is too few to "
            "hold some out and choose by them. Give more, or set --dimensions and, for PLDA, "
            "--length-norm or --no-length-norm."
        )
    parts = np.array_split(np.random.default_rng(0).permutation(repeated), count)
    folds = []
    for speakers in parts:
        held_out = _thinned(sample.only(np.isin(sample.speakers, speakers)), *_MOST_HELD_OUT)
        folds.append((sample.only(~np.isin(sample.speakers, held_out.speakers)), held_out))
        if sum(each.n_speakers for _, each in folds) >= _ENOUGH_SPEAKERS:
            break
    return folds


def _thinned(sample: Sample, speakers: int, vectors: int) -> Sample:
    """At most so many of each, at random. The speakers that have most lose vectors first."""
    rng = np.random.default_rng(0)
    everyone = rng.permutation(np.flatnonzero(sample.sizes))
    chosen = everyone[np.argsort(sample.sizes[everyone] == 1, kind="stable")[:speakers]]
    places = rng.permutation(np.flatnonzero(np.isin(sample.speakers, chosen)))
    turns = _turns(sample.speakers[places])
    return sample.only(np.sort(places[np.argsort(turns, kind="stable")[:vectors]]))


def _turns(speakers: Ints) -> Ints:
    """For each entry, how many of its speaker's come before it."""
    order = np.argsort(speakers, kind="stable")
    turns = np.empty(len(speakers), np.int64)
    turns[order] = np.arange(len(speakers)) - speakers[order].searchsorted(speakers[order])
    return turns


def _min_cllr(backend: Backend, held_out: Sample) -> float:
    centred: Floats = held_out.vectors[held_out.rows] - backend.mean
    values = np.nan_to_num(backend._pooled(backend._projected(centred)))
    points = Points.of(values, np.ones(len(centred), np.int64))
    factors = backend._factors(points, points)
    scores = factors.enrol @ factors.test.T
    is_same = held_out.speakers[:, None] == held_out.speakers
    blocks = pav(Scores(scores[np.triu(is_same, 1)], scores[np.triu(~is_same)]), threads=1)
    return blocks.min_objective() / math.log(2)
