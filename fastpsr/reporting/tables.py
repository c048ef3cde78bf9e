"""The report's tables, from the same figures and layouts as the terminal's. Each fits across A4."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from fastpsr.display import layouts
from fastpsr.display.figures import Figure, Measure
from fastpsr.display.grids import Grid, footnotes
from fastpsr.display.layouts import of_section, of_the_whole
from fastpsr.display.numbers import Style, in_full
from fastpsr.display.phrases import joined
from fastpsr.evaluation.figures import figures_of, has_own_points
from fastpsr.evaluation.printing import (
    eers_first,
    fixed_tables,
    group_statements,
    group_tables,
    replicates_in_words,
    style_of,
)
from fastpsr.experiments.sweeps.printing import page_of
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.notes.terms import capital
from fastpsr.reporting.markup import Element
from fastpsr.reporting.systems import Reported, eer_key
from fastpsr.reporting.wording import Wording
from fastpsr.roc.metrics import PRIMARY
from fastpsr.scores.scores import meanings_in

_LETTERS = 104  # across the page


def figures_in(systems: Sequence[Reported], words: Wording) -> list[Figure]:
    """All that the report shows of each system, in its base."""
    threshold = partial(threshold_asked, systems=systems, words=words)
    figures = []
    for system in systems:
        own = _with_further(figures_of(system.result, words.terms, threshold), system, words)
        name = system.name if len(systems) > 1 else ""
        figures += [
            _capitalised(each)._replace(system=name) for each in _in_base(own, system, words)
        ]
    figures = layouts.printable(figures)
    # Of the costs at priors that nobody asked for, only a Cprimary that has enough errors.
    is_usual = words.terms.name == "detection" and not has_own_points(systems[0].result)
    unsound = {each.measure for each in of_the_whole(figures) if each.few_errors or not is_usual}
    return [
        each
        for each in figures
        if each.is_asked
        or not (
            each.measure.section == "operating"
            or (each.measure.key in PRIMARY and each.measure in unsound)
        )
    ]


def results(
    figures: Sequence[Figure], systems: Sequence[Reported], words: Wording
) -> list[Element]:
    """The tables of all the trials. Any fixed rates come first, unless the reader wants LRs."""
    whole, style = of_the_whole(figures), _style(systems)
    curve = [each for each in of_section(whole, "whole") if each.value is not None]
    if words.terms.name != "forensic":
        curve = eers_first(curve)
    sizes = of_section(whole, "size")
    metrics = layouts.by_measure([*sizes, *curve], style, "Measure", "Value")
    drawn = (each.result.bootstrap for each in systems)
    notes = [
        f"The intervals are from {replicates_in_words(each, words.terms)}."
        for each in drawn
        if each
    ]
    grids = [
        replace(
            metrics,
            caption=words.terms.say("Results on all the {trials}"),
            notes=[*dict.fromkeys(notes)],
        )
    ]
    captions = (
        "Errors at fixed rates and thresholds",
        "The worst attack at each of those thresholds",
    )
    fixed = [
        replace(grid, caption=text)
        for grid, text in zip(fixed_tables(whole, style), captions, strict=False)
    ]
    grids = grids + fixed if words.terms.name == "forensic" else fixed + grids
    if operating := of_section(whole, "operating"):
        grid = layouts.at_operating_points(operating, style)
        grids.append(replace(grid, caption="Decisions at each operating point"))
    return _fitted(grids, words)


def groups(figures: Sequence[Figure], systems: Sequence[Reported], words: Wording) -> list[Element]:
    divided = [each.result for each in systems if each.result.groups]
    if not divided:
        return []
    first, elements = divided[0], list[Element]()
    if first.against:
        tar, non = words.terms.words["targets"], words.terms.words["non_targets"]
        each = joined(first.against)
        text = f"The {non} of each {each} are set against all the {tar}."
        if first.min_a_dcf is not None:
            text = f"Each {each} has its own spoofs, and all the {tar} and other speakers' {non}."
        elements.append(text)
    if len(systems) > 1:  # each measure then takes a column for each system
        spare = {"eer", "eer_interpolated"} - {eer_key(first)}
        figures = [each for each in figures if each.measure.key not in spare]
    grids = group_tables(figures, first, _style(systems))
    grids = [
        replace(grid, caption=grid.caption or f"Results by {joined(first.by)}") for grid in grids
    ]
    notes = [f"{line}." for each in divided for line in group_statements(each, words.terms)]
    grids[0] = replace(grids[0], notes=[*dict.fromkeys(notes)])
    return elements + _fitted(grids, words)


def sweep(result: Sweep, words: Wording) -> list[Element]:
    corner = f"Prior log odds in training ({words.log})"
    page = page_of(result, words.terms, corner, partial(words.in_base, digits=3))
    (caption, *about), (grid,) = page.about, page.grids
    notes = [f"{line.rstrip('.')}." for line in (*grid.notes, *about)]
    return _fitted([replace(grid, caption=caption, notes=notes)], words)


def threshold_asked(value: float, systems: Sequence[Reported], words: Wording) -> str:
    """A threshold that the user gave. It is a natural log for LLRs, and else a plain score."""
    having = dict[str, list[str]]()
    for each in systems:
        text = f"score ≥ {in_full(value)}"
        if each.has_llrs:
            text = f"{words.log} LR ≥ {words.in_base(value)}"
        elif each.is_reversed:
            text = f"score ≤ {in_full(0.0 - value)}"
        having.setdefault(text, []).append(each.name)
    if len(having) == 1:
        return next(iter(having))
    return " or ".join(f"{text} (for {joined(names)})" for text, names in having.items())


def _with_further(figures: Iterable[Figure], system: Reported, words: Wording) -> Iterator[Figure]:
    """With what a report adds: the speakers, Cllr's calibration loss, and Cllr unclipped."""
    speakers = Measure("n_speakers", words.terms.say("{speakers}"), "count", "size")
    for each in figures:
        is_loss = each.measure.metric == "calibration_loss" and each.group is None
        yield each._replace(on_request=False) if is_loss else each
        if each.measure.metric == "n_non" and system.speakers:
            yield Figure(speakers, system.speakers.get(each.group), group=each.group)
        if is_loss and system.unclipped_cllr is not None:
            unclipped = Measure("cllr_unclipped", "Cllr, not clipped", is_actual=True)
            yield Figure(unclipped, system.unclipped_cllr, looks_uncalibrated=system.is_raw)


def _in_base(figures: Iterable[Figure], system: Reported, words: Wording) -> Iterator[Figure]:
    """Convert to the report's base. A threshold is shown as an LLR, a raw score, or both."""
    has_raw = bool(system.model) or system.result.raw_eer_threshold is not None
    # LLRs that fastpsr wrote would only repeat the threshold, perhaps in another base.
    is_as_read = not (has_raw or meanings_in(system.scores)[0].calibrated)
    as_read = Figure(Measure("", ""), None)
    for each in figures:
        measure, value = each.measure, each.value
        if measure.key in ("decomposition", "objective_loss"):
            losses = system.result.decomposition
            label = f"Rule {losses.rule} at prior {words.log} odds {words.in_base(losses.tau)}"
            yield each._replace(measure=measure._replace(label=label))
        elif measure.unit != "threshold":
            yield each
        elif measure.metric.startswith("raw_"):  # which follows that of the LLRs
            measure = measure._replace(label="Threshold (score)")
            yield (as_read if is_as_read else each)._replace(measure=measure)
        else:
            as_read, measure = each, measure._replace(label=f"Threshold ({words.log} LR)")
            value = value / words.unit if system.has_llrs and value is not None else None
            yield each._replace(measure=measure, value=value, text="")


def _capitalised(figure: Figure) -> Figure:
    if figure.measure.unit != "count":  # such as the t-DCF
        return figure
    return figure._replace(measure=figure.measure._replace(label=capital(figure.measure.label)))


def _style(systems: Sequence[Reported]) -> Style:
    return style_of(systems[0].result, 4)


def _fitted(grids: Iterable[Grid], words: Wording) -> list[Element]:
    """Cut to the page's width, and each with the footnotes that its marks call for."""
    elements: list[Element] = []
    for band in (band for grid in grids for band in grid.cut_to_fit(_fits)):
        marks = [f"{mark} {note}" for mark, note in footnotes([band], words.terms).items()]
        elements.append(replace(band, notes=[*band.notes, *marks]))
    return elements


def _fits(grid: Grid) -> bool:
    """Headings and labels can wrap, and figures cannot."""
    letters = 0
    for number, cells in enumerate(zip(*grid.rows, strict=True)):
        longest = max(len(cell.text) for cell in cells)
        heading = max(map(len, grid.head[number].split()), default=0)
        letters += 2 + max(min(longest, 16) if number < grid.left else longest, min(heading, 13))
    return letters <= _LETTERS
