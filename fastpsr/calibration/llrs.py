"""The one step from scores to LLRs, with the checks on a model that a user gives.

    raw scores → natural logs → the model, if any → the bounds, if any → base 10, if asked

Each stage is a computed column, so the LLRs are made afresh in every pass and never stored.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.direction import check_direction, is_distance
from fastpsr.calibration.inverse import raw_thresholds
from fastpsr.calibration.ranges import TrainingRange, far_outside
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Rows, Source, Table
from fastpsr.errors import InputError, option
from fastpsr.notes.note import Note, warn
from fastpsr.roc.elub import Bounds
from fastpsr.scores.scores import Scores, check_one_system, meanings_in, source_of
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.converted import Converted, Invalid
from fastpsr.trials.matching import Trained, match_systems
from fastpsr.trials.meaning import Meaning, conversion_for, declare
from fastpsr.trials.methods import Method
from fastpsr.trials.vector_measures import as_trained


class Calibration(ABC):
    """What this step needs of a `Model`."""

    quality: tuple[str, ...]
    elub: Bounds | None

    @property
    @abstractmethod
    def n_systems(self) -> int:
        """How many scores it takes for each trial."""

    @property
    @abstractmethod
    def _conversion(self) -> Conversion:
        """What it does to raw scores first."""

    @property
    @abstractmethod
    def _trained_on(self) -> list[Trained]:
        """What each of its training systems was."""

    @property
    @abstractmethod
    def _range(self) -> TrainingRange | None:
        """The range of its converted training scores, if that is known."""

    @property
    @abstractmethod
    def _fingerprint(self) -> str:
        """A hash of its map. Files of its LLRs record it, so that they are not calibrated twice."""

    @property
    @abstractmethod
    def _method(self) -> Method:
        """Its form and its training."""

    @abstractmethod
    def _calibrate(self, table: Table) -> Table:
        """LLRs in place of converted scores and quality measures."""

    @abstractmethod
    def _outside(self, table: Table) -> Column:
        """Which of the table's trials lie outside the training range."""

    def _line(self) -> Callable[[Array], Array] | None:
        """Its map of converted scores, if that takes one score and nothing else."""
        return None

    @property
    def _subsystems(self) -> list[Floats]:
        """The systems' weights in the speaker system and in the countermeasure, if it has those."""
        return []

    def _n_fallback(self, source: Source) -> int:
        """How many trials get the pooled calibration, for want of one for their value."""
        return 0


class Counts(NamedTuple):
    """The numbers of trials that a user should know of. The fields are keys of `apply --json`."""

    n_trials: int
    n_nan: int
    n_outside: int
    n_clipped: int
    n_fallback: int

    def notes(self) -> list[Note]:
        notes = []
        if self.n_outside and self.n_trials > 1:
            notes.append(Note("outside", n=self.n_outside, total=self.n_trials))
        elif self.n_outside:
            notes.append(Note("one_outside"))
        if self.n_clipped:
            notes.append(Note("clipped", n=self.n_clipped))
        return notes + _fallback_note(self.n_fallback)


@dataclass(frozen=True)
class Llrs(Converted):
    """Scores as LLRs. Users' scores go through `to_measure` or `to_hand_over`, to be checked."""

    model: Calibration | None = None
    bounds: Bounds | None = None
    log10: bool = False
    systems: tuple[Meaning, ...] = ()  # of the raw scores
    notes: tuple[Note, ...] = ()  # the checks' warnings
    is_far_outside: bool = False  # whether one of them is of scores far outside the training range

    @classmethod
    def to_measure(
        cls,
        scores: Scores,
        model: Calibration | None,
        score_type: ScoreType = "llr",
        reverse: bool = False,
        drop: Invalid = False,
    ) -> Self:
        """The model's LLRs or, without one, the scores as they are declared to be."""
        systems = declare(meanings_in(scores), score_type, reverse)
        if model is not None:
            llrs = replace(cls._through(model, source_of(scores), systems), drop=drop)
        else:
            check_one_system(scores, "an evaluation")
            conversion, notes = conversion_for(systems)
            llrs = cls(
                source_of(scores), conversion, drop=drop, systems=tuple(systems), notes=tuple(notes)
            )
        # A model that was trained on distances reverses them itself, by a negative slope.
        if not (model and is_distance(model._trained_on[0].header)):
            check_direction(llrs, llrs.systems)
        return llrs

    @classmethod
    def to_hand_over(
        cls,
        source: Source,
        systems: Sequence[Meaning],
        model: Calibration,
        *,
        elub: bool | None,
        log10: bool,
    ) -> Self:
        """The model's LLRs, as the user is to get them."""
        return replace(
            cls._through(model, source, systems),
            bounds=bounds_of(model) if is_clipped(model, elub) else None,
            log10=log10,
            way_out=f"To get NaN for such trials, use {option('keep_nan')}",
        )

    @classmethod
    def _through(cls, model: Calibration, source: Source, given: Sequence[Meaning]) -> Self:
        check_model(model)
        if any(each.made_by and each.made_by == model._fingerprint for each in given):
            raise InputError(
                "these scores are the LLRs that this very model made, "
                "and it would calibrate them twice. Give the raw scores, or no model."
            )
        places, notes = match_systems(model._trained_on, given)
        systems = tuple(given[place] for place in places)
        wanted = *model.quality, *getattr(model, "by", ())
        raw = [
            as_trained(table, wanted, model._trained_on, given, places).with_systems(places)
            for table in source
        ]
        far = []
        if model._range:
            inputs = Converted(raw, model._conversion, model.quality)
            far = far_outside(inputs, model._range, systems)
        return cls(
            raw,
            model._conversion,
            model.quality,
            model=model,
            systems=systems,
            notes=(*notes, *far),
            is_far_outside=bool(far),
        )

    @property
    def method(self) -> Method | None:
        """How they were calibrated, here or before they were read, if that is known."""
        if self.model:
            return replace(self.model._method, elub=bool(self.bounds))
        return self.systems[0].method if self.systems else None

    def raw_scores_at(self, thresholds: Sequence[float]) -> list[float | None]:
        """Each threshold on the scale of the raw scores, if those differ and have one order."""
        line = self.model._line() if self.model else np.asarray
        are_llrs_already = not (self.model or self.conversion)
        if line is None or are_llrs_already:
            return [None] * len(thresholds)

        def llrs_of(scores: Floats) -> Floats:
            llrs = line(self.conversion.convert(scores))
            return _clip(self.bounds, llrs) if self.bounds else llrs

        found = raw_thresholds(llrs_of, self.conversion.domain, thresholds)
        return [
            raw if math.isfinite(at) else None for raw, at in zip(found, thresholds, strict=True)
        ]

    def fallback_note(self) -> list[Note]:
        return _fallback_note(self.model._n_fallback(self.raw) if self.model else 0)

    def count(self, executor: Executor) -> Counts:
        """One pass, on this machine, for what the user should know of a model's LLRs."""
        assert self.model
        total = np.zeros(len(Counts._fields), np.int64)
        for table in map(super()._computed, self.raw):
            add = partial(self._count, self.model._outside(table))
            reduction = Reduction[Rows, Array](add, partial(np.zeros_like, total))
            total += executor.reduce_rows([self.model._calibrate(table)], reduction)
        return Counts(*total.tolist())._replace(n_fallback=self.model._n_fallback(self.raw))

    def vet(self, executor: Executor, *, keep_nan: bool) -> Counts:
        """`count`, followed by the error or the warnings that the counts call for."""
        counts = self.count(executor)
        if counts.n_nan and not keep_nan:
            self.check()
        untold = counts
        if self.is_far_outside and counts.n_trials == 1:  # a count would add nothing
            untold = counts._replace(n_outside=0)
        warn(*self.notes, *untold.notes())
        return counts

    def _computed(self, table: Table) -> Table:
        table = super()._computed(table)
        if self.model:
            table = self.model._calibrate(table)
        if self.bounds:
            table = table.mapped(partial(_clip, self.bounds))
        return table.mapped(_to_base_10) if self.log10 else table

    def _count(self, outside: Column, total: Array, rows: Rows) -> Array:
        """Add to the first four of the `Counts`, in their order."""
        llrs = rows.counted(rows.table.scores)
        beyond = rows.counted(outside) > 0
        total[:3] += len(llrs), np.count_nonzero(np.isnan(llrs)), np.count_nonzero(beyond)
        if self.bounds:
            total[3] += np.count_nonzero((llrs < self.bounds.low) | (llrs > self.bounds.high))
        return total


def check_model(model: object) -> None:
    if not isinstance(model, Calibration):
        raise InputError(f"model must be a Model from fit or load_model, not {model!r}.")


def systems_wanted(models: Iterable[Calibration]) -> list[str]:
    """The names of the systems that some models were trained on, each once."""
    return list(dict.fromkeys(each.name for model in models for each in model._trained_on))


def columns_wanted(models: Iterable[Calibration]) -> list[str]:
    """`systems_wanted`, but a system named after its file goes by its column, if it can."""
    systems = (each for model in models for each in model._trained_on)
    return list(dict.fromkeys(each.column for each in systems))


def is_clipped(model: Calibration | None, elub: bool | Bounds | None) -> bool:
    """Whether the keyword `elub` asks for clipping. None does if the model has bounds."""
    return bool(model and model.elub) if elub is None else bool(elub)


def bounds_of(model: Calibration) -> Bounds:
    if model.elub is None:
        raise InputError(f"the model has no bounds. Fit it with {option('elub')}.")
    return Bounds(*model.elub)


def _fallback_note(trials: int) -> list[Note]:
    return [Note("fallback", n=trials)] if trials else []


def _clip(bounds: Bounds, llrs: Array) -> Array:
    return np.asarray(np.clip(llrs.astype(np.float64, copy=False), *bounds))


def _to_base_10(llrs: Array) -> Floats:
    return llrs / math.log(10)
