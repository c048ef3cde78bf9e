"""The rows of a results table: each system on each test set, and its gap from a baseline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fastpsr.calibration.llrs import Llrs, check_model
from fastpsr.errors import InputError, counted, listed
from fastpsr.evaluation.bootstrap.replicates import Replicates
from fastpsr.evaluation.compare import Comparison, paired
from fastpsr.evaluation.evaluate import measure
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.pairing import difference_in_trials, usable_by_all
from fastpsr.evaluation.results import Evaluation
from fastpsr.evaluation.systems import System
from fastpsr.protocols.plans import Planner
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.scores import Scores, source_of

Sets = dict[str | None, dict[str, System]]  # None is the only set, where it has no name


class Row(NamedTuple):
    """One system on one test set."""

    system: str
    set: str | None
    result: Evaluation
    paired: Comparison | None  # the baseline first, and this system second
    paired_groups: Mapping[str, Comparison]

    def to_dict(self) -> dict[str, Any]:
        gaps = None
        if self.paired:
            groups = {value: _gaps(each) for value, each in self.paired_groups.items()}
            gaps = _gaps(self.paired) | {"groups": groups}
        return {"system": self.system, "set": self.set} | self.result.to_dict() | {"paired": gaps}


def sets_in(systems: Mapping[str, Any]) -> Sets:
    """The argument of `table`, checked, and by test set."""
    if not isinstance(systems, Mapping) or not systems:
        raise InputError("table takes a mapping from each system's name to its scores.")
    if len({isinstance(value, Mapping) for value in systems.values()}) > 1:
        raise InputError("give every system a mapping from test sets to its scores, or none.")
    sets: Sets = {}
    for name, value in systems.items():
        if not isinstance(name, str):
            raise InputError(f"a system's name must be a text, not {name!r}.")
        own = {str(k): v for k, v in value.items()} if isinstance(value, Mapping) else {None: value}
        if not own:
            raise InputError(f"{listed([name])} has no test set. Give it one, or leave it out.")
        for test_set, given in own.items():
            scores, model = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
            with _naming(name, test_set):
                source_of(scores)
                if model is not None:
                    check_model(model)
            sets.setdefault(test_set, {})[name] = System(scores, model)
    return sets


@dataclass(frozen=True)
class RowMaker:
    """The checked options that all the rows share."""

    evaluator_for: Callable[[Scores, Llrs], Evaluator]
    check: Callable[[Evaluation], object]  # of each result, so that a fault stops the work early
    by: Names | None
    against: Names | None
    elub: bool
    score_type: ScoreType
    reverse: bool
    drop_invalid: bool
    baseline: str | None  # None without a bootstrap

    def rows(
        self, systems: Mapping[str, System], test_set: str | None, planner: Planner
    ) -> list[Row]:
        dropped = 0
        if self.baseline is not None:
            self._check_pairs(systems, test_set, self.baseline)
            if self.drop_invalid:
                kept, dropped = usable_by_all([*systems.values()], self.score_type, self.reverse)
                systems = dict(zip(systems, kept, strict=True))
        found = {}
        for name, system in systems.items():
            with _naming(name, test_set):
                result, replicates = self._measure(system, planner)
            self.check(result)
            if dropped:
                note = f"left out {counted(dropped, 'trial')} that some row has no score for."
                result = replace(result, n_dropped=dropped, warnings=(note, *result.warnings))
            found[name] = result, replicates
        rows = []
        for name, own in found.items():
            gaps: dict[str | None, Comparison] = {}
            if self.baseline not in (None, name):
                with _naming(name, test_set):
                    gaps = _paired(*found[self.baseline or ""], *own)
            groups = {value: each for value, each in gaps.items() if value is not None}
            rows.append(Row(name, test_set, own[0], gaps.get(None), groups))
        return rows

    def _measure(
        self, system: System, planner: Planner
    ) -> tuple[Evaluation, dict[str | None, Replicates]]:
        drop = self.drop_invalid and self.baseline is None
        llrs = Llrs.to_measure(*system, self.score_type, self.reverse, drop)
        evaluator = self.evaluator_for(system.scores, llrs)
        return measure(evaluator, planner, self.by, self.against, elub=self.elub, to_pair=True)

    def _check_pairs(self, systems: Mapping[str, System], test_set: str | None, base: str) -> None:
        if base not in systems:
            raise InputError(
                f"the baseline {_title(base, test_set)} has no scores. Choose another --baseline."
            )
        conditions = as_names(self.by) + as_names(self.against)
        for name, (scores, _) in systems.items():
            if what := difference_in_trials(systems[base].scores, scores, conditions):
                with _naming(name, test_set):
                    raise _unpaired(what)


def warnings_of(rows: Sequence[Row]) -> list[str]:
    """Each warning once, with the rows that have it unless all do."""
    having = dict[str, list[Row]]()
    for row in rows:
        for note in row.result.warnings:
            having.setdefault(note, []).append(row)
    notes = []
    for note, own in having.items():
        if len(own) == len(rows):
            notes.append(note)
        else:
            notes.append(f"{_titles(own, rows)}: {note}")
    pairs = [(row, row.paired.warnings) for row in rows if row.paired]
    for note in dict.fromkeys(note for _, own in pairs for note in own if note not in having):
        own = [row for row, said in pairs if note in said]
        notes.append(note if len(own) == len(pairs) else f"{_titles(own, rows)}: {note}")
    for test_set in dict.fromkeys(row.set for row in rows):
        if len({(row.result.n_tar, row.result.n_non) for row in rows if row.set == test_set}) > 1:
            where = "" if test_set is None else f" of {listed([test_set])}"
            notes.append(f"the rows{where} are not of the same trials: their numbers differ.")
    return notes


def _paired(
    base: Evaluation,
    base_replicates: Mapping[str | None, Replicates],
    result: Evaluation,
    replicates: Mapping[str | None, Replicates],
) -> dict[str | None, Comparison]:
    """For the whole set, under None, and for each group that has intervals."""
    found = {}
    for value, own in replicates.items():
        if value not in base_replicates:
            raise _unpaired("their groups")
        first, second = (e if value is None else e.groups[value].result for e in (base, result))
        assert first
        assert second
        if (first.n_tar, first.n_non) != (second.n_tar, second.n_non):
            raise _unpaired("which trials count")
        found[value] = paired(first, base_replicates[value], second, own)
    return found


def _unpaired(what: str) -> InputError:
    return InputError(
        "a paired interval needs the same trials and speakers in the same order, but this row and "
        f"the baseline differ in {what}. Load the files together, which joins them by id, or "
        "leave out --bootstrap."
    )


def _gaps(comparison: Comparison) -> dict[str, Any]:
    return {k: v for k, v in comparison.to_dict().items() if k not in ("first", "second")}


def _title(system: str, test_set: str | None) -> str:
    return listed([system]) + ("" if test_set is None else f" on {listed([test_set])}")


def _titles(some: Sequence[Row], rows: Sequence[Row]) -> str:
    sets = {row.set for row in some}
    if len(sets) == 1 and len(some) == sum(row.set in sets for row in rows) > 1:
        return f"on {listed([some[0].set or ''])}"
    return ", ".join(_title(row.system, row.set) for row in some)


@contextmanager
def _naming(system: str, test_set: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{_title(system, test_set)}: {error}") from error
