"""The tables of all the trials. Each fits across A4."""

from collections.abc import Sequence

from fastpsr.display.groups import same_in
from fastpsr.display.marks import FEW_MARK, RAW_MARK
from fastpsr.display.measurements import PRIMARY, each_once, eers_first, has_own_rule, star
from fastpsr.evaluation.results import Evaluation, FixedPoint
from fastpsr.reporting.cells import (
    ERRORS,
    MOST_COLUMNS,
    Cells,
    cell_of,
    count,
    evenly,
    held_in_base,
    is_at_a_prior,
    label_of,
    system_head,
    system_name,
    with_footnotes,
)
from fastpsr.reporting.markup import CaptionedTable, Cell, Element
from fastpsr.reporting.systems import Reported, fullest
from fastpsr.reporting.wording import Wording, cost, sentence
from fastpsr.roc.metrics import Measurement
from fastpsr.scores.scores import meanings_in
from fastpsr.trials.rosters import FROM_IDS


def tables(systems: list[Reported], words: Wording) -> list[Element]:
    elements: list[Element] = []
    for some in evenly(systems, MOST_COLUMNS):
        elements.append(_metrics(some, systems, words))
    if systems[0].has_points and systems[0].result.operating_points:
        elements.append(_operating_points(systems, words))
    if systems[0].has_points or systems[0].result.fixed_points:
        elements.append(_thresholds(systems, words))
    return elements


def _metrics(some: Sequence[Reported], systems: list[Reported], words: Wording) -> CaptionedTable:
    first = fullest(systems)
    rows: list[Cells] = [
        ["Measure", *(Cell(each.name or "Value") for each in some)],
        [sentence(f"{words.tar} trials"), *(count(each.result.n_tar) for each in some)],
        [sentence(f"{words.non} trials"), *(count(each.result.n_non) for each in some)],
    ]
    for measurement in _worth_a_row(systems):
        cells = [
            cell_of(each, each.result, same_in(each.result, first, measurement)) for each in some
        ]
        rows.append([label_of(first, measurement, systems, words), *cells])
        if measurement.metric.key == "cllr" and first.elub:
            rows[-1][0] = "Cllr, clipped"
            unclipped = [Cell(cost(x.unclipped_cllr or 0), _raw_mark(x)) for x in some]
            rows.append(["Cllr, not clipped", *unclipped])
    if has_own_rule(first):
        losses = first.decomposition
        text = f"Rule {losses.rule} at prior {words.log} odds {words.in_base(losses.tau)}"
        parts = [(each.result.decomposition, _raw_mark(each)) for each in some]
        rows.append([text, *(Cell(cost(own.value), mark) for own, mark in parts)])
        rows.append([f"{text}, minimum", *(Cell(cost(own.discrimination)) for own, _ in parts)])
    notes = [_intervals(each.result, words) for each in some if each.result.bootstrap]
    if bound := max(each.result.auc_bound for each in some):
        notes.append(f"The AUC is within {bound:.1e} of its exact value.")
    return with_footnotes("Results on all the trials", rows, notes)


def _worth_a_row(systems: list[Reported]) -> list[Measurement]:
    """Of the costs at priors that nobody asked for, only a Cprimary that has enough errors."""
    found = eers_first(each_once(fullest(systems)))
    if all(each.is_raw for each in systems):
        found = [each for each in found if not each.metric.key.startswith("misleading")]
    if systems[0].has_points:
        if systems[0].result.protocol:
            return found
        return [each for each in found if each.metric.key not in PRIMARY]

    def is_sound(measurement: Measurement) -> bool:
        return not any(star(each.result, measurement) for each in systems)

    return [
        each
        for each in found
        if not is_at_a_prior(each) or (each.metric.key in PRIMARY and is_sound(each))
    ]


def _operating_points(systems: list[Reported], words: Wording) -> CaptionedTable:
    heads = map(Cell, ["Prior", "Cmiss", "Cfa", "DCF"])
    rows: list[Cells] = [[*system_head(systems), "Threshold", *heads, *ERRORS]]
    for each in systems:
        for at in each.result.operating_points:
            given = [Cell(f"{value:.4g}") for value in (at.prior, at.cost_miss, at.cost_fa)]
            if not each.is_raw:
                actual = Cell(cost(at.act_dcf), FEW_MARK if at.few_errors else "")
                errors = count(at.misses), count(at.false_alarms)
                rows.append([*system_name(each, systems), "Bayes", *given, actual, *errors])
            least = Cell(cost(at.min_dcf), FEW_MARK if at.min_few_errors else "")
            errors = count(at.min_misses), count(at.min_false_alarms)
            rows.append([*system_name(each, systems), "Best", *given, least, *errors])
    return with_footnotes("Decisions at each operating point", rows)


def _thresholds(systems: list[Reported], words: Wording) -> CaptionedTable:
    """Where each threshold lies, as an LLR and as a score, and the errors at the fixed ones."""
    as_llr = any(each.has_llrs for each in systems)
    as_score = any(_score(each, 0.0, each.result.raw_eer_threshold) is not None for each in systems)
    heads = [Cell(f"{words.log} LR")] if as_llr else []
    heads += [Cell("Score as read")] if as_score else []
    has_fixed = bool(systems[0].result.fixed_points)
    rows: list[Cells] = [[*system_head(systems), "Set for", *heads, *(ERRORS if has_fixed else [])]]

    def add(
        each: Reported, text: str, llr: float, raw: float | None, at: FixedPoint | None = None
    ) -> None:
        row: Cells = [*system_name(each, systems), text]
        if as_llr:
            row.append(Cell(words.in_base(llr, 6) if each.has_llrs else "-"))
        if as_score:
            score = _score(each, llr, raw)
            row.append(Cell("-" if score is None else f"{score:.6g}"))
        if has_fixed:
            row += [count(at.misses), count(at.false_alarms)] if at else [Cell(""), Cell("")]
        rows.append(row)

    for each in systems:
        result = each.result
        add(each, "Equal error rates", result.eer_threshold, result.raw_eer_threshold)
        for at in (at for at in result.fixed_points if not at.lowest_rate):
            text = held_in_base(at, [each], words)
            add(each, text, at.threshold, at.raw_threshold, at)
        for point in result.operating_points if each.has_points else ():
            prior = f"prior {point.prior:.4g}"
            if not each.is_raw:
                add(each, f"Bayes, {prior}", point.threshold, point.raw_threshold)
            add(each, f"Best, {prior}", point.min_threshold, point.raw_min_threshold)
    return with_footnotes("Thresholds, to six digits", rows)


def _score(system: Reported, llr: float, raw: float | None) -> float | None:
    """A threshold on the scale of the scores that were read, where it has one."""
    if system.model or system.result.raw_eer_threshold is not None:
        return raw
    # LLRs that fastpsr wrote would only repeat the threshold, perhaps in another base.
    return None if meanings_in(system.scores)[0].calibrated else llr


def _intervals(result: Evaluation, words: Wording) -> str:
    made = result.bootstrap
    assert made
    drawn = f"the trials, not the {words.sources}"
    if made.n_speakers:
        drawn = f"the {made.n_speakers:,} {words.sources}"
    if made.speakers_from == "ids":
        drawn += f", {words.reworded(FROM_IDS)}"
    return (
        f"Under a figure is its {100 * made.confidence:g}\u202f% interval, from "
        f"{made.replicates:,} resamplings of {drawn} (seed {made.seed})."
    )


def _raw_mark(system: Reported) -> str:
    return RAW_MARK if system.is_raw else ""
