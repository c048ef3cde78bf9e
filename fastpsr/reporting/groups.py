"""The tables of the groups of --by and --against. Each fits across A4."""

from typing import NamedTuple

from fastpsr.display.groups import same_in
from fastpsr.display.marks import FEW_MARK, POOLED, group_title
from fastpsr.display.measurements import NO_T_DCF, headlines, held, lacks_t_dcf, primary_priors
from fastpsr.errors import listed
from fastpsr.evaluation.results import Evaluation, FixedPoint
from fastpsr.reporting.cells import (
    ERRORS,
    MOST_COLUMNS,
    Cells,
    cell_of,
    count,
    evenly,
    is_at_a_prior,
    label_of,
    system_head,
    system_name,
    with_footnotes,
)
from fastpsr.reporting.markup import CaptionedTable, Cell, Element
from fastpsr.reporting.systems import Reported, eer_key, fullest
from fastpsr.reporting.wording import Wording, joined, rate, sentence
from fastpsr.roc.metrics import Measurement


class _Column(NamedTuple):
    head: str
    system: Reported
    measurement: Measurement


def tables(systems: list[Reported], words: Wording) -> list[Element]:
    """One system's measures stand side by side. Several systems do, in a table for each measure."""
    divided = [each for each in systems if each.result.groups]
    if not divided:
        return []
    first = fullest(divided)
    elements: list[Element] = []
    if first.against:
        elements.append(
            f"The {words.non} trials of each {joined(first.against)} are set against all the "
            f"{words.tar} trials."
        )
    measurements = [
        each
        for each in headlines(first)
        if (divided[0].has_points or not is_at_a_prior(each))
        and not (each.metric.is_actual and all(system.is_raw for system in divided))
    ]
    names = {each: label_of(first, each, systems, words) for each in measurements}
    by = f"by {joined(first.by)}"
    if len(systems) == 1:
        for number, some in enumerate(_side_by_side(measurements, MOST_COLUMNS)):
            columns = [_Column(names[each], divided[0], each) for each in some]
            caption = f"Results {by}, continued" if number else f"Results {by}"
            elements.append(_by_group(caption, columns, words, is_first=number == 0))
    else:
        spare = {"eer", "eer_interpolated"} - {eer_key(first)}
        kept = [each for each in measurements if each.metric.key not in spare]
        for number, measurement in enumerate(kept):
            for beside in evenly(divided, MOST_COLUMNS):
                columns = [_Column(each.name, each, measurement) for each in beside]
                caption = f"{names[measurement]}, {by}"
                elements.append(_by_group(caption, columns, words, is_first=number == 0))
    for number, at in enumerate(first.fixed_points):
        # A given threshold is the same for every group already.
        if at.asked != "threshold" and not at.lowest_rate:
            elements.append(_at_pooled_threshold(divided, systems, number))
    return elements


def _by_group(
    caption: str, columns: list[_Column], words: Wording, *, is_first: bool
) -> CaptionedTable:
    """The first table also has the groups' sizes, if its systems agree on them, and the notes."""
    systems = [column.system for column in columns]
    first, sizes = systems[0].result, _sizes(systems[0].result)
    has_sizes = is_first and all(_sizes(each.result) == sizes for each in systems)
    heads = [column.head for column in columns]
    if has_sizes:
        heads = [sentence(f"{words.tar} trials"), sentence(f"{words.non} trials"), *heads]
    rows: list[Cells] = [[", ".join(first.by), *map(Cell, heads)]]
    for value in [*_values(systems), None]:
        row: Cells = [group_title(value)]
        if has_sizes:
            row += map(count, sizes[value])
        for _, system, measurement in columns:
            own = _result_of(system.result, value)
            row.append(cell_of(system, own, same_in(own, first, measurement)) if own else Cell("-"))
        rows.append(row)
    notes = []
    if is_first:
        notes = [note for each in systems for note in _notes(each.result, words)]
    return with_footnotes(caption, rows, notes)


def _result_of(whole: Evaluation, value: str | None) -> Evaluation | None:
    """That of a group or, for None, of all the trials."""
    if value is None:
        return whole
    return whole.groups[value].result if value in whole.groups else None


def _sizes(whole: Evaluation) -> dict[str | None, tuple[int, int]]:
    sizes: dict[str | None, tuple[int, int]] = {None: (whole.n_tar, whole.n_non)}
    for value, group in whole.groups.items():
        sizes[value] = group.n_tar, group.n_non
    return sizes


def _notes(whole: Evaluation, words: Wording) -> list[str]:
    notes, without_intervals = [], []
    for value, group in whole.groups.items():
        if not (own := group.result):
            notes.append(f"For {group_title(value)}: {words.reworded(group.status).rstrip('.')}.")
            continue
        if own.primary_priors != whole.primary_priors and not whole.tandem:
            notes.append(f"For {group_title(value)}, Cprimary is at {primary_priors(own)}.")
        if lacks_t_dcf(own):
            notes.append(f"For {group_title(value)} there is {NO_T_DCF}.")
        if whole.bootstrap and not own.intervals:
            without_intervals.append(value)
    if without_intervals:
        values = listed(without_intervals)
        notes.append(f"There are too few {words.sources} for intervals in {values}.")
    return notes


def _side_by_side(columns: list[Measurement], most: int) -> list[list[Measurement]]:
    """The columns of each table of groups. A minimum stays beside its actual cost."""
    tables: list[list[Measurement]] = [[]]
    for column in columns:
        needed = 2 if column.metric.is_actual else 1
        if len(tables[-1]) + needed > most:
            tables.append([])
        tables[-1].append(column)
    return tables


def _at_pooled_threshold(
    divided: list[Reported], systems: list[Reported], number: int
) -> CaptionedTable:
    """One threshold for everybody, as a deployed system has."""
    first = divided[0].result
    heads = Cell("Pmiss"), Cell("Pfa"), *ERRORS
    rows: list[Cells] = [[", ".join(first.by), *system_head(systems), *heads]]

    def add(heading: str, each: Reported, at: FixedPoint) -> None:
        if at.lowest_rate:
            return
        rates = [Cell(rate(x), FEW_MARK if at.few_errors else "") for x in (at.p_miss, at.p_fa)]
        errors = count(at.misses), count(at.false_alarms)
        rows.append([heading, *system_name(each, systems), *rates, *errors])

    for value in _values(divided):
        for each in divided:
            if (group := each.result.groups.get(value)) and group.result:
                add(group_title(value), each, group.result.at_pooled_thresholds[number])
    for each in divided:
        add(POOLED, each, each.result.fixed_points[number])
    place = held(first.fixed_points[number])
    return with_footnotes(
        f"Each group at the one threshold that gives {place} on all the trials", rows
    )


def _values(systems: list[Reported]) -> list[str]:
    return list(dict.fromkeys(value for each in systems for value in each.result.groups))
