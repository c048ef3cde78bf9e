"""A report's tables. None has more columns of figures than fit across A4."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from fastpsr.display import experiments
from fastpsr.display.groups import same_in
from fastpsr.display.measurements import headlines, held, label, primary_priors, shown, star
from fastpsr.display.parts import TextTable
from fastpsr.errors import listed
from fastpsr.evaluation.results import Evaluation, FixedPoint, holder_of, value_of
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.reporting.markup import Block, Cell, Table
from fastpsr.reporting.systems import System
from fastpsr.reporting.wording import Wording, cost, figure, joined, rate, sentence
from fastpsr.roc.metrics import Measurement
from fastpsr.roc.thresholds import FEW_ERRORS

Row = list[str | Cell]
T = TypeVar("T")

_MOST_COLUMNS = 5  # of figures, each of which may have an interval
_PRIMARY = ("c_primary", "min_c_primary")
_POOLED = "(all)"
_ERRORS = [Cell("Misses"), Cell("False alarms")]
_FOOTNOTES = {
    "*": f"* This rests on under {FEW_ERRORS} misses or false alarms, and could change much on "
    "other trials.",
    "†": "† This takes the scores as LLRs, which they do not seem to be. It is no measure of the "
    "system.",
}


def results(systems: list[System], words: Wording) -> list[Block]:
    """Those of all the trials."""
    blocks: list[Block] = []
    for some in evenly(systems, _MOST_COLUMNS):
        blocks.append(_metrics(some, systems, words))
    if systems[0].has_points and systems[0].result.operating_points:
        blocks.append(_operating_points(systems, words))
    if systems[0].has_points or systems[0].result.fixed_points:
        blocks.append(_thresholds(systems, words))
    return blocks


def groups(systems: list[System], words: Wording) -> list[Block]:
    """Those of --by and --against, with each group's systems together."""
    divided = [each for each in systems if each.result.groups]
    if not divided:
        return []
    first = divided[0].result
    blocks: list[Block] = []
    if first.against:
        blocks.append(
            f"The {words.non} trials of each {joined(first.against)} are set against all the "
            f"{words.tar} trials."
        )
    columns = [
        each
        for each in headlines(first)
        if (divided[0].has_points or not _is_at_a_prior(each))
        and not (each.metric.is_actual and all(system.is_raw for system in divided))
    ]
    for number, some in enumerate(_side_by_side(columns, _MOST_COLUMNS - (len(systems) > 1))):
        blocks.append(_by_group(divided, systems, some, words, is_first=number == 0))
    for number, at in enumerate(first.fixed_points):
        if at.asked != "threshold":  # which is the same for every group already
            blocks.append(_at_pooled_threshold(divided, systems, number))
    return blocks


def sweep(result: Sweep, words: Wording) -> list[Block]:
    """The terminal's table, with τ in the report's base."""
    parts = experiments.sweep(result)
    lines = [words.reworded(part) for part in parts if part and isinstance(part, str)]
    grid, *references = (part for part in parts if isinstance(part, TextTable))
    notes = [f"{name}: {value}." for table in references for name, value in table.rows]
    taus = dict.fromkeys(cell.tau for cell in result.cells)
    names = [f"Prior {words.log} odds in training", *(words.in_base(tau, 3) for tau in taus)]
    cells = [
        [Cell(text.rstrip("* "), "*" if "*" in text else "") for text in row[1:]]
        for row in grid.rows
    ]
    blocks: list[Block] = []
    for columns in evenly(range(len(cells[0])), _MOST_COLUMNS):
        rows: list[Row] = [
            [name, *(row[i] for i in columns)] for name, row in zip(names, cells, strict=True)
        ]
        blocks.append(Table(lines[0], rows, [*notes, *lines[1:]]))
    return blocks


def threshold_asked(value: float, systems: list[System], words: Wording) -> str:
    """A threshold that the user gave as a natural log, or as a plain score."""
    if any(each.has_llrs for each in systems):
        return f"{words.log} LR ≥ {words.in_base(value)}"
    return f"threshold {value:g}"


def evenly(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """As few runs as have at most so many items each, and of about the same length."""
    runs = -(-len(items) // most)
    for number in range(runs):
        yield items[-(-number * len(items) // runs) : -(-(number + 1) * len(items) // runs)]


def _side_by_side(columns: list[Measurement], most: int) -> list[list[Measurement]]:
    """The columns of each table of groups. A minimum stays beside its actual cost."""
    tables: list[list[Measurement]] = [[]]
    for column in columns:
        needed = 2 if column.metric.is_actual else 1
        if len(tables[-1]) + needed > most:
            tables.append([])
        tables[-1].append(column)
    return tables


def _metrics(some: Sequence[System], systems: list[System], words: Wording) -> Table:
    first = systems[0].result
    rows: list[Row] = [
        ["Measure", *(Cell(each.name or "Value") for each in some)],
        [sentence(f"{words.tar} trials"), *(_count(each.result.n_tar) for each in some)],
        [sentence(f"{words.non} trials"), *(_count(each.result.n_non) for each in some)],
    ]
    for measurement in _worth_a_row(systems):
        cells = [
            _cell(each, each.result, same_in(each.result, first, measurement)) for each in some
        ]
        rows.append([_label(first, measurement, systems, words), *cells])
        if measurement.metric.key == "cllr" and first.elub:
            rows[-1][0] = "Cllr, clipped"
            unclipped = [Cell(cost(x.unclipped_cllr or 0), _raw_mark(x)) for x in some]
            rows.append(["Cllr, not clipped", *unclipped])
    losses = first.decomposition
    if (losses.rule, losses.tau) != ("log", 0):
        text = f"Rule {losses.rule} at prior {words.log} odds {words.in_base(losses.tau)}"
        parts = [(each.result.decomposition, _raw_mark(each)) for each in some]
        rows.append([text, *(Cell(cost(own.value), mark) for own, mark in parts)])
        rows.append([f"{text}, minimum", *(Cell(cost(own.discrimination)) for own, _ in parts)])
    notes = [_intervals(each.result, words) for each in some if each.result.bootstrap]
    if bound := max(each.result.auc_bound for each in some):
        notes.append(f"The AUC is within {bound:.1e} of its exact value.")
    return _table("Results on all the trials", rows, notes)


def _worth_a_row(systems: list[System]) -> list[Measurement]:
    """Of the costs at priors that nobody asked for, only a Cprimary that has enough errors."""
    found = sorted(shown(systems[0].result), key=lambda each: "eer" not in each.metric.key)
    if all(each.is_raw for each in systems):
        found = [each for each in found if not each.metric.key.startswith("misleading")]
    if systems[0].has_points:
        if systems[0].result.protocol:
            return found
        return [each for each in found if each.metric.key not in _PRIMARY]
    is_sound = not any(each.result.primary_few_errors for each in systems)
    return [
        each
        for each in found
        if not _is_at_a_prior(each) or (is_sound and each.metric.key in _PRIMARY)
    ]


def _is_at_a_prior(measurement: Measurement) -> bool:
    is_of_a_point = measurement.point is not None and not measurement.is_fixed
    return is_of_a_point or measurement.metric.key in _PRIMARY


def _operating_points(systems: list[System], words: Wording) -> Table:
    heads = map(Cell, ["Prior", "Cmiss", "Cfa", "DCF"])
    rows: list[Row] = [[*_system_head(systems), "Threshold", *heads, *_ERRORS]]
    for each in systems:
        for at in each.result.operating_points:
            given = [Cell(f"{value:.4g}") for value in (at.prior, at.cost_miss, at.cost_fa)]
            if not each.is_raw:
                actual = Cell(cost(at.act_dcf), "*" if at.few_errors else "")
                errors = _count(at.misses), _count(at.false_alarms)
                rows.append([*_name(each, systems), "Bayes", *given, actual, *errors])
            least = Cell(cost(at.min_dcf), "*" if at.min_few_errors else "")
            errors = _count(at.min_misses), _count(at.min_false_alarms)
            rows.append([*_name(each, systems), "Best", *given, least, *errors])
    return _table("Decisions at each operating point", rows)


def _thresholds(systems: list[System], words: Wording) -> Table:
    """Where each threshold lies, as an LLR and as a score, and the errors at the fixed ones."""
    as_llr = any(each.has_llrs for each in systems)
    as_score = any(_score(each, 0.0, each.result.raw_eer_threshold) is not None for each in systems)
    heads = [Cell(f"{words.log} LR")] if as_llr else []
    heads += [Cell("Score")] if as_score else []
    has_fixed = bool(systems[0].result.fixed_points)
    rows: list[Row] = [[*_system_head(systems), "Set for", *heads, *(_ERRORS if has_fixed else [])]]

    def add(
        each: System, text: str, llr: float, raw: float | None, at: FixedPoint | None = None
    ) -> None:
        row: Row = [*_name(each, systems), text]
        if as_llr:
            row.append(Cell(words.in_base(llr, 6) if each.has_llrs else "-"))
        if as_score:
            score = _score(each, llr, raw)
            row.append(Cell("-" if score is None else f"{score:.6g}"))
        if has_fixed:
            row += [_count(at.misses), _count(at.false_alarms)] if at else [Cell(""), Cell("")]
        rows.append(row)

    for each in systems:
        result = each.result
        add(each, "Equal error rates", result.eer_threshold, result.raw_eer_threshold)
        for at in result.fixed_points:
            text = _held(at, systems, words)
            add(each, text, at.threshold, at.raw_threshold, at)
        for point in result.operating_points if each.has_points else ():
            prior = f"prior {point.prior:.4g}"
            if not each.is_raw:
                add(each, f"Bayes, {prior}", point.threshold, point.raw_threshold)
            add(each, f"Best, {prior}", point.min_threshold, point.raw_min_threshold)
    return _table("Thresholds, to six digits", rows)


def _score(system: System, llr: float, raw: float | None) -> float | None:
    """A threshold on the scale of the scores that were read, where it has one."""
    if system.model or system.result.raw_eer_threshold is not None:
        return raw
    return llr


def _by_group(
    divided: list[System],
    systems: list[System],
    columns: Sequence[Measurement],
    words: Wording,
    *,
    is_first: bool,
) -> Table:
    first = divided[0].result
    sizes = [Cell(sentence(f"{name} trials")) for name in (words.tar, words.non) if is_first]
    heads = [Cell(_label(first, each, systems, words)) for each in columns]
    rows: list[Row] = [[", ".join(first.by), *_system_head(systems), *sizes, *heads]]
    notes, without_intervals = [], []
    for value in [*_values(divided), None]:
        heading = _POOLED if value is None else value
        for each in divided:
            group = each.result if value is None else each.result.groups.get(value)
            if group is None:
                continue
            row: Row = [heading, *_name(each, systems)]
            row += [_count(group.n_tar), _count(group.n_non)] if is_first else []
            own = group if isinstance(group, Evaluation) else group.result
            if own:
                row += [_cell(each, own, same_in(own, first, column)) for column in columns]
                if own.primary_priors != first.primary_priors and not first.tandem:
                    notes.append(f"For {value}, Cprimary is at {primary_priors(own)}.")
                if first.bootstrap and not own.intervals:
                    without_intervals.append(str(value))
            elif not isinstance(group, Evaluation):
                row += [Cell("-")] * len(columns)
                notes.append(f"For {value}: {words.reworded(group.status).rstrip('.')}.")
            rows.append(row)
            heading = ""
    if without_intervals:
        values = listed(dict.fromkeys(without_intervals))
        notes.append(f"There are too few {words.sources} for intervals in {values}.")
    caption = f"Results by {joined(first.by)}"
    return _table(caption if is_first else f"{caption}, continued", rows, notes if is_first else [])


def _at_pooled_threshold(divided: list[System], systems: list[System], number: int) -> Table:
    """One threshold for everybody, as a deployed system has."""
    first = divided[0].result
    heads = Cell("Pmiss"), Cell("Pfa"), *_ERRORS
    rows: list[Row] = [[", ".join(first.by), *_system_head(systems), *heads]]

    def add(heading: str, each: System, at: FixedPoint) -> None:
        rates = [Cell(rate(x), "*" if at.few_errors else "") for x in (at.p_miss, at.p_fa)]
        errors = _count(at.misses), _count(at.false_alarms)
        rows.append([heading, *_name(each, systems), *rates, *errors])

    for value in _values(divided):
        for each in divided:
            if (group := each.result.groups.get(value)) and group.result:
                add(value, each, group.result.at_pooled_thresholds[number])
    for each in divided:
        add(_POOLED, each, each.result.fixed_points[number])
    place = held(first.fixed_points[number])
    return _table(f"Each group at the one threshold that gives {place} on all the trials", rows)


def _values(systems: list[System]) -> list[str]:
    return list(dict.fromkeys(value for each in systems for value in each.result.groups))


def _label(
    result: Evaluation, measurement: Measurement, systems: list[System], words: Wording
) -> str:
    holder = holder_of(result, measurement)
    if isinstance(holder, FixedPoint):
        return f"{measurement.metric.label} at {_held(holder, systems, words)}"
    return words.reworded(label(result, measurement))


def _held(at: FixedPoint, systems: list[System], words: Wording) -> str:
    return threshold_asked(at.value, systems, words) if at.asked == "threshold" else held(at)


def _cell(system: System, result: Evaluation, measurement: Measurement) -> Cell:
    """A figure of the system, or of one of its groups."""
    metric = measurement.metric
    text = figure(metric, value_of(result, measurement))
    if metric.is_actual and system.is_raw:
        return Cell(text, "†")
    ends = holder_of(result, measurement).intervals.get(metric.key, ())
    interval = " to ".join(figure(metric, end) for end in ends).replace("\u202f% to", " to")
    return Cell(text, star(result, measurement), interval)


def _intervals(result: Evaluation, words: Wording) -> str:
    made = result.bootstrap
    assert made
    drawn = f"the trials, not the {words.sources}"
    if made.n_speakers:
        drawn = f"the {made.n_speakers:,} {words.sources}"
    return (
        f"Under a figure is its {100 * made.confidence:g}\u202f% interval, from "
        f"{made.replicates:,} resamplings of {drawn} (seed {made.seed})."
    )


def _table(caption: str, rows: list[Row], notes: Sequence[str] = ()) -> Table:
    """With the footnotes that its marks call for, and each note once."""
    marks = {cell.mark for row in rows for cell in row if isinstance(cell, Cell)}
    footnotes = [note for mark, note in _FOOTNOTES.items() if mark in marks]
    return Table(caption, rows, [*dict.fromkeys(notes), *footnotes])


def _raw_mark(system: System) -> str:
    return "†" if system.is_raw else ""


def _count(number: int) -> Cell:
    return Cell(f"{number:,}")


def _system_head(systems: list[System]) -> list[str]:
    return ["System"] if len(systems) > 1 else []


def _name(system: System, systems: list[System]) -> list[str]:
    return [system.name] if len(systems) > 1 else []
