"""Draw speakers with replacement, and weigh every trial by how often its speakers were drawn.

That counts the noise of a trial with two speakers three times. To measure the excess, a few more
replicates keep every speaker, and only drop or double each pair of them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Source
from fastpsr.errors import InputError, MissingTrials, counted
from fastpsr.evaluation.bootstrap.binning import Binning, find_bins
from fastpsr.evaluation.bootstrap.floors import Floor, floors_of, floors_of_gaps, is_rare
from fastpsr.kernels.draws import add_replicates
from fastpsr.notes.note import Note
from fastpsr.roc.curve import Roc
from fastpsr.roc.metrics import Measurement, Questions, View
from fastpsr.rules.family import LOG
from fastpsr.support.checks import probability, whole
from fastpsr.trials.rosters import Roster, SpeakersFrom, roster

MOST_REPLICATES = 100_000  # minutes of work, and far past any gain in an interval's precision
_AT_ONCE = 1024  # replicates in one pass: with 2,048 bins, a class's sums take 16 MiB
_MOST_DRAWN = 1 << 25  # bytes: one for each speaker in each of those replicates
_LEAST_SPEAKERS = 5
_ROUNDING = 1e-13  # of a figure
_LEAST_USABLE = 0.9  # the share of replicates that must have both classes
_ENOUGH_OF_PAIRS = 200  # replicates. They give only a variance, which takes fewer than a percentile

# For each class: a row for each bin and a last one of its costs, with a column for each replicate.
Sides = dict[bool, Floats]


class _Scheme(NamedTuple):
    """A trial counts `base` times more than the product of its speakers' random numbers."""

    numbers: Callable[[np.random.Generator, int], Array]  # one for each of so many speakers
    base: int


_SPEAKERS = _Scheme(lambda rng, n: np.bincount(rng.integers(n, size=n), minlength=n), 0)
# With random signs, a pair counts 0 or 2 times. No two pairs are correlated, even if they share a
# speaker, and all the trials of one pair go together, though no list of the pairs is ever made.
_PAIRS = _Scheme(lambda rng, n: 2 * rng.integers(2, size=n) - 1, 1)


@dataclass(frozen=True)
class Resampling:
    """The checked options of a bootstrap. The same seed draws the same speakers for any system."""

    count: int
    seed: int
    confidence: float
    detail: int = 1  # times the usual number of bins

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", whole(self.count, "--bootstrap", 20))
        if self.count > MOST_REPLICATES:
            raise InputError(
                f"--bootstrap must be at most {MOST_REPLICATES:,}, not {self.count:,}. "
                "1000 is enough for a 95 % interval."
            )
        object.__setattr__(self, "seed", whole(self.seed, "--seed", 0))
        object.__setattr__(self, "confidence", probability(self.confidence, "--confidence"))

    def run(
        self, llrs: Source, questions: Questions, view: View, executor: Executor
    ) -> "Replicates":
        speakers = roster(llrs, "if they share speakers, these intervals are too narrow")
        size = speakers.size
        unit = "speaker" if speakers.names else "trial"
        if size < _LEAST_SPEAKERS:
            raise MissingTrials(f"{counted(size, unit)} cannot give an interval. {speakers.way_on}")
        thresholds = questions.thresholds
        asked = questions.measurements(view)
        binning = find_bins(llrs, executor, np.array(thresholds), self.detail)
        rng = np.random.default_rng(self.seed)
        at_once = min(_AT_ONCE // self.detail, max(_MOST_DRAWN // size, 1))

        def measured(scheme: _Scheme, count: int) -> Floats:
            """By replicate, least and greatest value, and figure."""
            rows = []
            for start in range(0, count, at_once):
                some = min(at_once, count - start)
                for non, tar in _draw(scheme, rng, some, speakers, binning, executor):
                    if non[:-1].any() and tar[:-1].any():  # it has both classes
                        rocs = _rocs(binning, thresholds, non, tar)
                        values = [[questions.answer(each, roc) for each in asked] for roc in rocs]
                        rows.append(np.sort(values, axis=0)[[0, -1]])
            return np.reshape(rows, (-1, 2, len(asked)))

        rows = measured(_SPEAKERS, self.count)
        if len(rows) < _LEAST_USABLE * self.count:
            raise MissingTrials(
                f"so few {unit}s hold one of the classes that {self.count - len(rows):,} of "
                f"{self.count:,} replicates lack it, which gives no interval. {speakers.way_on}"
            )
        fewer = min(max(self.count // 4, _ENOUGH_OF_PAIRS), self.count)
        pairs = measured(_PAIRS, fewer if speakers.names else 0)
        ends, of_pairs = (dict(zip(asked, each.T, strict=True)) for each in (rows, pairs))
        counts = count_trials(llrs)
        floors = floors_of(ends, questions, self.confidence, counts)
        of_pairs = {
            each: values
            for each, values in of_pairs.items()
            if not is_rare(each, ends[each], questions, counts)
        }
        return Replicates(self, ends, of_pairs, size, speakers.found, speakers.notes, floors)


@dataclass(frozen=True)
class Replicates:
    """For each figure, a row of its least and a row of its greatest value in each replicate."""

    options: Resampling
    ends: dict[Measurement, Floats]
    of_pairs: dict[Measurement, Floats]  # with pairs dropped or doubled, if that may narrow it
    size: int  # how many were drawn
    speakers_from: SpeakersFrom
    notes: list[Note]
    floors: dict[Measurement, Floor]

    def beside(self, other: "Replicates") -> "Replicates":
        """With those of the same set's other view, of which fewer may have had both classes."""
        count = min(next(iter(each.ends.values())).shape[1] for each in (self, other))
        ends = {key: rows[:, :count] for key, rows in (self.ends | other.ends).items()}
        of_pairs = self.of_pairs | other.of_pairs
        size, floors = min(self.size, other.size), self.floors | other.floors
        return replace(self, ends=ends, of_pairs=of_pairs, size=size, floors=floors)

    def gaps_to(self, other: "Replicates", figures: Iterable[Measurement]) -> "Replicates":
        """Another system's figures less these, from the same draws."""
        ends, of_pairs = {}, {}
        for each in figures:
            ends[each] = _gaps(self.ends[each], other.ends[each])
            if each in self.of_pairs and each in other.of_pairs:
                of_pairs[each] = _gaps(self.of_pairs[each], other.of_pairs[each])
        floors = floors_of_gaps(self.floors, other.floors)
        return replace(self, ends=ends, of_pairs=of_pairs, floors=floors)


def difference(first: Floats | float, second: Floats | float) -> Floats:
    """The second less the first, or 0 where only rounding tells them apart."""
    with np.errstate(invalid="ignore"):
        gap = np.subtract(second, first)
    return np.where(np.isfinite(gap) & (np.abs(gap) <= _ROUNDING * np.abs(second)), 0.0, gap)


def _gaps(first: Floats, second: Floats) -> Floats:
    """The least and the greatest difference. Between two infinite costs it could be anything."""
    gaps = difference(first[::-1], second)
    return np.where(np.isnan(gaps), [[-np.inf], [np.inf]], gaps)


def _draw(
    scheme: _Scheme,
    rng: np.random.Generator,
    count: int,
    speakers: Roster,
    binning: Binning,
    executor: Executor,
) -> Iterator[tuple[Floats, Floats]]:
    """One pass for `count` replicates, each as its column of the non-targets and of the targets."""
    size = speakers.size
    # The last row makes a trial of one speaker count as often as drawn, or once beside the pairs.
    draws = np.full((size + 1, count), 1 - scheme.base, np.int8)
    for column in draws[:-1].T:
        column[:] = scheme.numbers(rng, size)
    weigh = partial(_weigh, binning.edges, draws, scheme.base)
    sides: Sides = executor.reduce(speakers.source, Reduction(weigh, dict, span=2, at_once=8))
    for non, tar in zip(sides[False].T, sides[True].T, strict=True):
        yield non.copy(), tar.copy()


def _rocs(binning: Binning, thresholds: list[float], non: Floats, tar: Floats) -> list[Roc]:
    """One replicate, in the best and the worst order. Its actual costs are exact in both."""
    non, non_cost = non[:-1], non[-1]
    tar, tar_cost = tar[:-1], tar[-1]
    p_miss, p_fa = Roc(non, tar).rates
    cuts = np.searchsorted(binning.edges, thresholds) + 1
    errors = dict(zip(thresholds, zip(p_miss[cuts], p_fa[cuts], strict=True), strict=True))
    log_cost = (non_cost / non.sum() + tar_cost / tar.sum()) / 2
    return [Roc(*order, errors, log_cost) for order in binning.orders(non, tar)]


def _weigh(edges: Floats, draws: Array, base: int, sides: Sides, block: Block) -> Sides:
    if block.target not in sides:
        sides[block.target] = np.zeros((len(edges) + 2, draws.shape[1]))
    narrow = np.promote_types(np.min_scalar_type(len(edges)), np.uint16)  # to sort by radix
    bins = np.searchsorted(edges, block.flat, "right").astype(narrow)
    costs = (LOG.cost_tar if block.target else LOG.cost_non)(block.flat)
    order = np.argsort(bins, kind="stable")
    masses, totals = sides[block.target][:-1], sides[block.target][-1]
    add_replicates(order, bins, block.speakers, block.weights, costs, draws, base, masses, totals)
    return sides
