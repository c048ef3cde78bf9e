"""The rows of a table or a report: each system on each test set, and its gap from a baseline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Self

from fastpsr.calibration.llrs import Llrs, check_model
from fastpsr.display.figures import Figure
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.bootstrap.replicates import Replicates
from fastpsr.evaluation.compare import PAIRED_DETAIL, paired
from fastpsr.evaluation.comparison import Comparison
from fastpsr.evaluation.evaluate import measure, resampling_for
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.failures import without_lost_trials
from fastpsr.evaluation.figures import figures_of, plain_threshold
from fastpsr.evaluation.pairing import difference_in_trials, usable_by_all
from fastpsr.evaluation.results import Evaluation
from fastpsr.evaluation.systems import System
from fastpsr.notes.note import Note, merged
from fastpsr.notes.terms import Terms, TermsName
from fastpsr.protocols.plans import Planner
from fastpsr.protocols.points import Priors, shown_points
from fastpsr.roc.fixed import Values, fixed_points
from fastpsr.rules.family import Rule, as_rule
from fastpsr.rules.objective import Objective
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores, source_of
from fastpsr.support.documents import Record
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid

Sets = dict[str | None, dict[str, System]]  # None is the only set, where it has no name


@dataclass(frozen=True)
class TabulationRow(Record):
    """One system on one test set, in `Tabulation.rows`.

    Attributes
    ----------
    system : str
        The system's name.
    set : str or None
        The test set's name, if the sets have names.
    result : Evaluation
        What `evaluate` gives for it.
    paired : Comparison or None
        The comparison of the baseline (first) with this system (second). None if there is no
        baseline, or this is the baseline.
    paired_groups : mapping of str to Comparison
        The same for each group that has intervals.

    Examples
    --------
    >>> from fastpsr import table
    >>> (row,) = table({"a": Scores([-1, 2, 4], [-2, 1])}).rows
    >>> row.system, round(row.result.eer, 4)
    ('a', 0.2)
    """

    system: str
    set: str | None
    result: Evaluation
    paired: Comparison | None
    paired_groups: Mapping[str, Comparison]

    def to_dict(self) -> dict[str, Any]:
        """One of the `rows` that `table --json` prints.

        Returns
        -------
        dict
            `system`, `set`, the keys of `evaluate`, and `paired`.

        Examples
        --------
        >>> from fastpsr import table
        >>> table({"a": Scores([-1, 2, 4], [-2, 1])}).rows[0].to_dict()["n_tar"]
        3
        """
        gaps = None
        if self.paired:
            groups = {value: _gaps(each) for value, each in self.paired_groups.items()}
            gaps = _gaps(self.paired) | {"groups": groups}
        return {"system": self.system, "set": self.set} | self.result.to_dict() | {"paired": gaps}

    def _figures(
        self, terms: Terms, threshold: Callable[[float], str] = plain_threshold
    ) -> list[Figure]:
        """Its tidy rows, with any gaps from the baseline."""
        figures: list[Figure] = []
        for value, own in groupby(figures_of(self.result, terms, threshold), lambda x: x.group):
            pair, found = self.paired if value is None else self.paired_groups.get(value), list(own)
            figures += pair._with_differences(found, terms) if pair else found
        return [each._replace(system=self.system, set=self.set) for each in figures]


def sets_in(systems: Mapping[str, Any]) -> Sets:
    """The argument of `table` or `report`, checked, and by test set."""
    if not isinstance(systems, Mapping) or not systems:
        raise InputError("give a non-empty mapping from each system's name to its scores.")
    if len({isinstance(value, Mapping) for value in systems.values()}) > 1:
        raise InputError("give every system a mapping from test sets to its scores, or none.")
    sets: Sets = {}
    for name, value in systems.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"a system's name must be a text that is not blank, not {name!r}.")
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
    by: tuple[str, ...]
    against: tuple[str, ...] | None  # None leaves it to the protocol
    elub: bool | None
    score_type: ScoreType
    reverse: bool
    drop_invalid: Invalid
    client: Client
    baseline: str | None  # None for no paired intervals
    terms: TermsName | None

    @classmethod
    def of(
        cls,
        has_protocol: bool,
        baseline: str | None,
        /,
        *,
        priors: Priors = None,
        cost_miss: float = 1.0,
        cost_fa: float = 1.0,
        at_fa: Values = None,
        at_miss: Values = None,
        thresholds: Values = None,
        rule: Rule | str = "log",
        tau: float = 0.0,
        by: Names | None = None,
        against: Names | None = None,
        exact_auc: bool = False,
        bootstrap: int = 0,
        seed: int = 0,
        confidence: float = 0.95,
        elub: bool | None = None,
        score_type: ScoreType = "llr",
        reverse: bool = False,
        drop_invalid: Invalid = False,
        terms: TermsName | None = None,
        executor: Client = None,
    ) -> Self:
        """From the keywords of `evaluate`, but for those of a `Planner`."""
        detail = 1 if baseline is None else PAIRED_DETAIL
        evaluator_for = partial(
            Evaluator,
            points=shown_points(has_protocol, priors, cost_miss, cost_fa),
            executor=Executor("evaluating", executor),
            objective=Objective.of_llrs(as_rule(rule), prior_log_odds(tau=tau)),
            exact_auc=exact_auc,
            resampling=resampling_for(bootstrap, seed, confidence, detail),
            fixed=fixed_points(at_fa, at_miss, thresholds),
            are_chosen=priors is not None,
        )
        return cls(
            evaluator_for,
            by=as_names(by),
            against=None if against is None else as_names(against),
            elub=elub,
            score_type=score_type,
            reverse=reverse,
            drop_invalid=drop_invalid,
            client=executor,
            baseline=baseline,
            terms=terms,
        )

    def rows(
        self,
        systems: Mapping[str, System],
        test_set: str | None,
        planner: Planner,
        check: Callable[[Evaluation], object] = lambda _: None,
    ) -> list[TabulationRow]:
        """A row for each system. `check` sees each result at once, so that it can stop the work."""
        given = systems
        if self.baseline is not None:
            self._check_pairs(systems, test_set, self.baseline)
            if self._drops_from_all:
                kept = usable_by_all([*systems.values()], self.score_type, self.reverse)
                systems = dict(zip(systems, kept, strict=True))
        found = {}
        for name, system in systems.items():
            with _naming(name, test_set):
                result, replicates = self._measure(system, planner)
            check(result)
            if systems is not given:
                result = without_lost_trials(result, given[name].scores, system.scores)
            found[name] = result, replicates
        rows = []
        for name, (result, replicates) in found.items():
            gaps: dict[str | None, Comparison] = {}
            if self.baseline is not None and name != self.baseline:
                with _naming(name, test_set):
                    gaps = _paired(*found[self.baseline], result, replicates)
            groups = {value: each for value, each in gaps.items() if value is not None}
            rows.append(TabulationRow(name, test_set, result, gaps.get(None), groups))
        return rows

    @property
    def _drops_from_all(self) -> bool:
        """Rows that are paired must keep the same trials."""
        return self.baseline is not None and self.drop_invalid not in (False, "reject")

    def _measure(
        self, system: System, planner: Planner
    ) -> tuple[Evaluation, dict[str | None, Replicates]]:
        drop = not self._drops_from_all and self.drop_invalid
        llrs = Llrs.to_measure(*system, self.score_type, self.reverse, drop)
        evaluator = self.evaluator_for(system.scores, llrs)
        to_pair = self.baseline is not None
        return measure(
            evaluator,
            planner,
            self.by,
            self.against,
            elub=self.elub,
            terms=self.terms,
            to_pair=to_pair,
        )

    def _check_pairs(self, systems: Mapping[str, System], test_set: str | None, base: str) -> None:
        if base not in systems:
            raise InputError(
                f"the baseline {_title(base, test_set)} has no scores. Choose another --baseline."
            )
        conditions = self.by + (self.against or ())
        for name, (scores, _) in systems.items():
            if what := difference_in_trials(systems[base].scores, scores, conditions):
                with _naming(name, test_set):
                    raise _unpaired(what)


def warnings_of(rows: Sequence[TabulationRow]) -> list[Note]:
    """The warnings of the rows, of their paired comparisons, and of setting them side by side."""
    notes = said_once([(row, row.result.warnings) for row in rows])
    said = {note for row in rows for note in row.result.warnings}
    notes += said_once(
        [
            (row, [note for note in row.paired.warnings if note not in said])
            for row in rows
            if row.paired
        ]
    )
    for test_set in dict.fromkeys(row.set for row in rows):
        own = [row for row in rows if row.set == test_set]
        if len({(row.result.n_tar, row.result.n_non) for row in own}) > 1:
            where = "" if test_set is None else f"on {listed([test_set])}"
            notes.append(Note("unlike_trials", where))
    raw = [row for row in rows if row.result.looks_uncalibrated]
    has_threshold = any(at.asked == "threshold" for at in rows[0].result.fixed_points)
    if has_threshold and 0 < len(raw) < len(rows):
        titles = ", ".join(_title(row.system, row.set) for row in raw)
        notes.append(Note("threshold_on_two_scales", raw=titles))
    return notes


def said_once(notes: Sequence[tuple[TabulationRow, Iterable[Note]]]) -> list[Note]:
    """Each note once, with the rows that have it unless all do."""
    rows = [row for row, _ in notes]
    return merged(
        {number: own for number, (_, own) in enumerate(notes)},
        lambda some: "" if len(some) == len(rows) else _titles([rows[i] for i in some], rows),
    )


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


def _titles(some: Sequence[TabulationRow], rows: Sequence[TabulationRow]) -> str:
    sets = {row.set for row in some}
    if len(sets) == 1 and len(some) == sum(row.set in sets for row in rows) > 1:
        return f"on {listed([some[0].set or ''])}"
    return "for " + ", ".join(_title(row.system, row.set) for row in some)


@contextmanager
def _naming(system: str, test_set: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not system:  # the only one of a report
            raise
        raise InputError(f"{_title(system, test_set)}: {error}") from error
