"""The rates of some searches, as those of detection problems with one trial for each search.

So thresholds are chosen, and speakers are drawn, by the very code that `evaluate` uses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import InMemory
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field
from fastpsr.engine.tables import Origin, Source, Table
from fastpsr.evaluation.bootstrap.intervals import Percentiles, find_intervals, of_point
from fastpsr.evaluation.bootstrap.replicates import Resampling
from fastpsr.evaluation.fixed_points import fixed_notes, fixed_point
from fastpsr.evaluation.points import FixedPoint
from fastpsr.identification.probes import Speakers
from fastpsr.identification.results import Identification, OpenSetPoint, RankRate
from fastpsr.identification.searches import Searches
from fastpsr.notes.note import Note, once
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.measuring import measure
from fastpsr.roc.metrics import Metric, Questions
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.trials.speakers import SIDES

T = TypeVar("T")

_NAMES = {"p_fa": "fpir", "p_miss": "fnir"}


class _FixedPointsOnly(Questions):
    @property
    def metrics(self) -> list[Metric]:
        return []


@dataclass(frozen=True)
class Rater:
    """What was asked of the whole set, and of each group."""

    llrs: Llrs
    ranks: tuple[int, ...]
    fixed: tuple[Fixed, ...]
    fnir_rank: int
    resampling: Resampling | None
    speakers: Speakers

    def of(self, searches: Searches, pooled: Sequence[OpenSetPoint] = ()) -> Identification:
        """`pooled` has the whole set's points, if these searches are a group."""
        ranks = searches.ranks[searches.is_mated]
        n_mated, n_non_mated = len(ranks), len(searches.ranks) - len(ranks)
        found = {rank: int(np.count_nonzero(ranks <= rank)) for rank in self.ranks if n_mated}
        result = Identification(
            n_mated=n_mated,
            n_non_mated=n_non_mated,
            search_sizes=(int(searches.sizes.min()), int(searches.sizes.max())),
            ranks=tuple(
                RankRate(rank, hits / n_mated, hits, n_mated - hits < FEW_ERRORS)
                for rank, hits in found.items()
            ),
            fnir_rank=self.fnir_rank,
            _searches=searches,
        )
        if not (self.fixed and n_mated and n_non_mated):
            return result
        at_pooled = tuple(Fixed("threshold", at.threshold) for at in pooled if not at.lowest_rate)
        points = self._fixed_points(searches, self.fixed + at_pooled)
        own, measured = points[: len(self.fixed)], map(_renamed, points[len(self.fixed) :])
        notes = [
            Note("fpir_too_low", **note.fields) if note.kind == "fa_rate_too_low" else note
            for note in fixed_notes(own)
        ]
        return replace(
            result,
            open_set=tuple(map(_renamed, own)),
            at_pooled_thresholds=tuple(at if at.lowest_rate else next(measured) for at in pooled),
            warnings=tuple(notes),
        )

    def with_intervals(self, result: Identification) -> Identification:
        """The gallery stays as it is, and each search counts as often as its speaker is drawn."""
        searches, notes = result._searches, list(result.warnings)
        if result.ranks:
            # A mate beyond a rank is a miss at the negated rank. Every search also stands in as a
            # non-target, which a closed set lacks, so that the same speakers are drawn as below.
            classes = np.ones_like(searches.is_mated), searches.is_mated
            trials = self._trials(searches, -searches.ranks, classes)
            found, least = self._resampled(trials, [Fixed("threshold", -r) for r in self.ranks])
            ranks = []
            for number, at in enumerate(result.ranks):
                low, high = of_point(found.intervals, number, fixed=True)["p_miss"]
                ranks.append(replace(at, intervals={"rate": (1 - high, max(1 - low, least))}))
            result, notes = replace(result, ranks=tuple(ranks)), notes + found.notes
            result = replace(result, bootstrap=replace(found.record, widening={}))
        if points := (*result.open_set, *result.at_pooled_thresholds):
            asked = [
                Fixed("p_fa" if at.asked == "fpir" else "threshold", at.value) for at in points
            ]
            found, _ = self._resampled(self._open_set(searches), asked)
            points = tuple(
                at
                if at.lowest_rate
                else replace(at, intervals=_rates(of_point(found.intervals, number, fixed=True)))
                for number, at in enumerate(points)
            )
            result = replace(
                result,
                open_set=points[: len(self.fixed)],
                at_pooled_thresholds=points[len(self.fixed) :],
                bootstrap=replace(found.record, widening=_rates(found.record.widening)),
            )
            notes += found.notes
        return replace(result, warnings=once(*notes))

    def _fixed_points(self, searches: Searches, fixed: tuple[Fixed, ...]) -> list[FixedPoint]:
        found = measure(self._open_set(searches), _FixedPointsOnly((), fixed=fixed), Executor())
        return [fixed_point(at, found.errors, found.ranking, self.llrs) for at in fixed]

    def _resampled(self, trials: Source, fixed: Sequence[Fixed]) -> tuple[Percentiles, float]:
        """The intervals, and the least that the upper end of the first one can be."""
        assert self.resampling
        asked = _FixedPointsOnly((), fixed=tuple(fixed))
        drawn = self.resampling.run(trials, asked, "planned", Executor("resampling"))
        # Its own notes are of the made-up trials, which have one speaker on both sides.
        drawn = replace(drawn, notes=[], speakers_from=self.speakers.found)
        return find_intervals(drawn, {}), next(iter(drawn.floors.values())).high

    def _open_set(self, searches: Searches) -> Source:
        scores = searches.as_detection(self.fnir_rank)
        return self._trials(searches, scores, (~searches.is_mated, searches.is_mated))

    def _trials(self, searches: Searches, scores: Floats, classes: tuple[Array, Array]) -> Source:
        """`classes` marks the searches that are non-targets, and those that are targets."""
        tables, people = [], self.speakers.of_search
        for is_target, chosen in zip((False, True), classes, strict=True):
            table = Table(Origin("the searches"), InMemory(scores[chosen]), is_target)
            if people:
                used, codes = np.unique(people.codes[searches.numbers[chosen]], return_inverse=True)
                own = Coded(InMemory(codes), [people.values[code] for code in used.tolist()])
                table = replace(table, fields=dict.fromkeys(SIDES, Field.of_codes(own)))
            tables.append(replace(table, is_independent=not people))
        return tables


def _rates(by_key: dict[str, T]) -> dict[str, T]:
    return {name: by_key[key] for key, name in _NAMES.items() if key in by_key}


def _renamed(at: FixedPoint) -> OpenSetPoint:
    return OpenSetPoint(
        asked="threshold" if at.asked == "threshold" else "fpir",
        value=at.value,
        threshold=at.threshold,
        raw_threshold=at.raw_threshold,
        fpir=at.p_fa,
        fnir=at.p_miss,
        false_alarms=at.false_alarms,
        misses=at.misses,
        few_errors=at.few_errors,
        lowest_rate=at.lowest_rate,
    )
