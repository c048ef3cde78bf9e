"""What `table` returns, and how its figures are chosen and laid out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fastpsr.display import layouts
from fastpsr.display.figures import POOLED, Figure, wide_record
from fastpsr.display.grids import Page
from fastpsr.display.phrases import trials
from fastpsr.display.shown import Shown, for_a_reader, rows_of
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.figures import figures_of
from fastpsr.evaluation.printing import eers_first, left_out, statements, style_of
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.tables.rows import TabulationRow
from fastpsr.experiments.tables.two_way import two_way
from fastpsr.notes.note import Note
from fastpsr.notes.terms import DETECTION, TERMS, Terms, capital
from fastpsr.support.documents import entries_of

_THRESHOLDS = "threshold", "raw_threshold"  # which CSV has without asking


@dataclass(frozen=True, repr=False)
class Tabulation(Shown):
    """What `table` returns, and `report` for a mapping of systems. It prints as Markdown.

    `to_csv` and `to_frame` give a row for each system, test set and group, with a column for each
    figure and for the flags that qualify it.

    Attributes
    ----------
    rows : tuple of TabulationRow
        One for each test set and system.
    baseline : str or None
        With paired intervals, the system from which the others' differences are taken.
    warnings : tuple of Note
        What was warned of.

    Examples
    --------
    >>> from fastpsr import Scores, table
    >>> [row.system for row in table({"a": Scores([-1, 2, 4], [-2, 1])}).rows]
    ['a']
    """

    rows: tuple[TabulationRow, ...]
    baseline: str | None
    warnings: tuple[Note, ...]
    _systems: tuple[str, ...]  # in the user's order, which a set that lacks one does not show
    _metrics: tuple[str, ...] = ()
    _digits: int = 4
    _down: str = ""  # the condition whose values are the rows

    def to_dict(self) -> dict[str, Any]:
        """The document that `table --json` prints.

        Returns
        -------
        dict
            `baseline`, `warnings` and `rows`. A row has `system`, `set`, `paired` and the keys of
            `evaluate`, whatever the columns.

        Examples
        --------
        >>> from fastpsr import Scores, table
        >>> table({"a": Scores([-1, 2, 4], [-2, 1])}).to_dict()["rows"][0]["n_tar"]
        3
        """
        return entries_of(self)

    def _rows(self) -> list[list[Any]]:
        has_groups = any(row.result.groups for row in self.rows)
        records = []
        for row in self.rows:
            groups: dict[str | None, list[Figure]] = {}
            for each in chosen(row._figures(DETECTION), self._metrics, with_thresholds=True):
                groups.setdefault(each.group, []).append(each)
            records += [(row, value, wide_record(own)) for value, own in groups.items()]
        names, *figures = rows_of([record for _, _, record in records])
        whose = rows_of([_identity(row, value, has_groups) for row, value, _ in records])
        flags = rows_of([_flags(row, value) for row, value, _ in records])
        return [a + b + c for a, b, c in zip(whose, [names, *figures], flags, strict=True)]

    def _page(self, terms: Terms | None = None) -> Page:
        first = self.rows[0].result
        terms = terms or TERMS[first.terms]
        every = [x for row in self.rows for x in chosen(row._figures(terms), self._metrics)]
        figures = every if self._metrics else layouts.printable(every)
        if any(note.kind == "threshold_on_two_scales" for note in self.warnings):
            figures = list(map(_with_no_best_at_thresholds, figures))
        style = style_of(first, self._digits)._replace(baseline=self.baseline or "")
        if self._down:
            grid = two_way(figures, first, self._down, self._systems, style)
        else:
            grid = layouts.by_system(figures, self._systems, style)
        return Page([*_about(self.rows, terms), *left_out(every, figures)], [grid], terms)

    def __repr__(self) -> str:
        return self.to_markdown().rstrip()


def chosen(
    figures: Sequence[Figure], keys: Sequence[str], *, with_thresholds: bool = False
) -> list[Figure]:
    """The figures that `keys` (--metrics) names, in that order, or else the default ones."""
    if keys:
        found = [each for key in keys for each in figures if each.measure.key == key]
    else:
        usual = _THRESHOLDS if with_thresholds else ()
        found = eers_first([x for x in figures if x.is_headline or x.measure.key in usual])
    groups = {value: place for place, value in enumerate(dict.fromkeys(x.group for x in figures))}
    return sorted(found, key=lambda each: groups[each.group])


def check_metrics(keys: Sequence[str], result: Evaluation) -> None:
    if not keys:
        return
    taken = dict.fromkeys(each.measure.key for each in figures_of(result, DETECTION))
    if "min_t_dcf" in keys and result.tandem and result.min_t_dcf is None:
        raise InputError(
            "these trials have no t-DCF, as the speaker system accepts none of the spoofs. Take "
            "min_t_dcf out of --metrics."
        )
    if absent := [key for key in keys if key not in taken]:
        raise InputError(
            f"--metrics has {listed(absent)}, for which these options give no figure. Choose from "
            f"{', '.join(taken)}. Others come with --protocol, --prior, --at-fa, --at-miss, "
            "--threshold, --by or --against."
        )


def _with_no_best_at_thresholds(figure: Figure) -> Figure:
    is_at_one = figure.measure.point.startswith("threshold=")
    return figure._replace(measure=figure.measure._replace(best=None)) if is_at_one else figure


def _identity(row: TabulationRow, value: str | None, has_groups: bool) -> dict[str, Any]:
    group = None if value is None else row.result.groups[value]
    record: dict[str, Any] = {"system": row.system}
    if row.set is not None:
        record["set"] = row.set
    if has_groups:
        record["group"] = value if group else POOLED
        record["pooled"] = group is None
        record["status"] = group.status if group else "ok"
    own = group or row.result
    return record | {"n_tar": own.n_tar, "n_non": own.n_non}


def _flags(row: TabulationRow, value: str | None) -> dict[str, Any]:
    """What a reader must know of all the figures in a row of data."""
    whole = row.result
    own = whole if value is None else whole.groups[value].result
    notes = for_a_reader(own.warnings if own else (), DETECTION)
    return {
        "protocol": whole.protocol.name if whole.protocol else None,
        "weighted": (own or whole).weighted,
        "simulated": whole.simulated,
        "clipped": whole.elub is not None,
        "looks_uncalibrated": whole.looks_uncalibrated,
        "on_training_trials": whole.on_training_trials,
        "warnings": " ".join(map(capital, notes)),
    }


def _about(rows: Sequence[TabulationRow], terms: Terms) -> list[str]:
    """Each statement once, with its test set and its systems unless it is of them all."""
    having = dict[str, list[TabulationRow]]()
    for row in rows:
        for line in dict.fromkeys(_statements(row.result, terms)):
            having.setdefault(line, []).append(row)
    lines = []
    for line, own in having.items():
        if len(own) == len(rows):
            lines.append(line)
            continue
        for test_set in dict.fromkeys(row.set for row in own):
            whose = [row.system for row in own if row.set == test_set]
            if len(whose) == sum(row.set == test_set for row in rows):
                whose = []
            place = [", ".join(whose), test_set]
            lines.append(f"{' on '.join(filter(None, place))}: {line}")
    return lines


def _statements(whole: Evaluation, terms: Terms) -> Iterator[str]:
    yield trials(whole, terms)
    if whole.on_training_trials:
        yield terms.say("Calibrated on these same {trials}, so the actual costs are optimistic")
    yield from statements(whole, terms)
    if whole.groups and any(at.asked != "threshold" for at in whole.fixed_points):
        yield 'At a fixed rate each group has its own threshold; at a "pooled" one all share one'
