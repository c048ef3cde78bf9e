"""Draw speakers with replacement, and weigh every trial by how often its speakers were drawn.

That counts the noise of a trial with two speakers three times. To measure the excess, a few more
replicates keep every speaker, and only drop or double each pair of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, MissingTrials, counted
from fastpsr.evaluation.bootstrap.binning import find_bins
from fastpsr.evaluation.bootstrap.floors import Floor, floors_of, floors_of_gaps, is_rare
from fastpsr.evaluation.bootstrap.sums import Draws, ReplicateSums, Totals
from fastpsr.notes.note import Note
from fastpsr.roc.curve import Roc
from fastpsr.roc.metrics import Measurement, Questions, View
from fastpsr.support import progress
from fastpsr.support.checks import probability, whole
from fastpsr.support.memory import release_freed
from fastpsr.trials.rosters import SpeakersFrom, roster

MOST_REPLICATES = 100_000  # minutes of work, and far past any gain in an interval's precision
_LEAST_SPEAKERS = 5
_ROUNDING = 1e-13  # of a figure
_LEAST_USABLE = 0.9  # the share of replicates that must have both classes
_ENOUGH_OF_PAIRS = 200  # replicates. They give only a variance, which takes fewer than a percentile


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
        speakers = roster(llrs, "if they are not, these intervals are too narrow")
        size = speakers.size
        unit = "speaker" if speakers.names else "trial"
        if size < _LEAST_SPEAKERS:
            raise MissingTrials(f"{counted(size, unit)} cannot give an interval. {speakers.way_on}")
        thresholds = questions.thresholds
        asked = questions.measurements(view)
        release_freed()
        binning = find_bins(llrs, executor, np.array(thresholds), self.detail)
        summer = ReplicateSums(speakers, binning.edges, executor)
        places = np.searchsorted(binning.edges, thresholds) + 1
        cuts = dict(zip(thresholds, places.tolist(), strict=True))
        rng = np.random.default_rng(self.seed)

        def measured(scheme: _Scheme, count: int) -> Floats:
            """An array indexed by replicate, then (least, greatest), then figure."""
            rows = []
            widths = np.diff(np.r_[0 : count : summer.batch, count]).tolist()
            batches = (_draw(scheme, rng, width, size) for width in widths)
            for done, totals in enumerate(summer.totals(batches), 1):
                if roc := _roc(totals, cuts):
                    orders = binning.orders(roc)
                    values = [[questions.answer(each, one) for each in asked] for one in orders]
                    rows.append((values[0], values[-1]))
                if executor.activity and done % summer.batch == 0:
                    progress.report("resampling", done / count)
            return np.sort(np.reshape(rows, (-1, 2, len(asked))), axis=1)

        rows = measured(_SPEAKERS, self.count)
        if len(rows) < _LEAST_USABLE * self.count:
            raise MissingTrials(
                f"one class has so few {unit}s that {self.count - len(rows):,} of "
                f"{self.count:,} replicates lack it, which gives no interval. {speakers.way_on}"
            )
        fewer = min(max(self.count // 4, _ENOUGH_OF_PAIRS), self.count)
        pairs = measured(_PAIRS, fewer if speakers.names else 0)
        ends, of_pairs = (dict(zip(asked, each.T, strict=True)) for each in (rows, pairs))
        release_freed()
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
    size: int  # how many speakers (or trials) each replicate draws
    speakers_from: SpeakersFrom
    notes: list[Note]
    floors: dict[Measurement, Floor]

    def beside(self, other: "Replicates") -> "Replicates":
        """Merge with the replicates of another view of the same set, which may have fewer."""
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


def _draw(scheme: _Scheme, rng: np.random.Generator, count: int, size: int) -> Draws:
    # The last row makes a trial of one speaker count as often as drawn, or once beside the pairs.
    numbers = np.full((size + 1, count), 1 - scheme.base, np.int8)
    for column in numbers[:-1].T:
        column[:] = scheme.numbers(rng, size)
    return Draws(numbers, scheme.base)


def _roc(totals: Totals, cuts: dict[float, int]) -> Roc | None:
    """One replicate with its exact actual costs, if it has both classes.

    `cuts` has the first bin that reaches each threshold.
    """
    non, tar, (non_cost, tar_cost) = totals
    non_mass, tar_mass = non.sum(), tar.sum()
    if not (non_mass and tar_mass):
        return None
    errors: dict[float, tuple[float, float]] = {}  # from the rates that its metrics will use too
    roc = Roc(non, tar, errors, (non_cost / non_mass + tar_cost / tar_mass) / 2)
    p_miss, p_fa = roc.rates
    errors.update({at: (p_miss.item(cut), p_fa.item(cut)) for at, cut in cuts.items()})
    return roc
