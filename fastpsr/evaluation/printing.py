"""The page of an evaluation: the lines that say what was measured, and the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fastpsr.display import layouts
from fastpsr.display.figures import Figure, group_title
from fastpsr.display.grids import Cell, Grid, Page
from fastpsr.display.layouts import of_section, of_the_whole
from fastpsr.display.numbers import Style
from fastpsr.display.phrases import bounds_in_words, joined, protocol_line, trials
from fastpsr.errors import counted
from fastpsr.evaluation.figures import figures_of
from fastpsr.evaluation.points import Bootstrap
from fastpsr.notes.terms import Terms
from fastpsr.roc.metrics import METRICS

if TYPE_CHECKING:
    from fastpsr.evaluation.results import Evaluation

_GROUP_PLACES = 4


def page_of(result: "Evaluation", terms: Terms) -> Page:
    """The page of an evaluation, with the tables that were asked for first."""
    every = figures_of(result, terms)
    figures = layouts.printable(every)
    whole, style = of_the_whole(figures), style_of(result)
    curve = [each for each in of_section(whole, "whole") if each.value is not None]
    operating = of_section(whole, "operating")
    points = [layouts.at_operating_points(operating, style._replace(places=7))] if operating else []
    asked = _metric_tables([each for each in curve if each.is_asked], style)
    usual = _metric_tables([each for each in curve if not each.is_asked], style)
    grids = fixed_tables(whole, style) + asked
    grids += points + usual if any(each.is_asked for each in operating) else usual + points
    if result.groups:
        grids += group_tables(figures, result, style._replace(places=_GROUP_PLACES))
    headline = f"Evaluated {trials(result, terms)}"
    if result.on_training_trials:
        headline += ", on which the calibration was trained, so its costs are optimistic"
    about = [headline, *statements(result, terms), *left_out(every, figures)]
    return Page(about, grids, terms)


def style_of(result: "Evaluation", places: int = 6) -> Style:
    return Style(
        places, max(places - 2, 0), result.bootstrap.confidence if result.bootstrap else 0.95
    )


def fixed_tables(figures: Sequence[Figure], style: Style) -> list[Grid]:
    """The errors at each fixed point and, if there are attacks, those of the worst."""
    grids = []
    if fixed := of_section(figures, "fixed"):
        grids.append(layouts.at_fixed_points(fixed, style))
    if attacks := of_section(figures, "attacks"):
        grid = layouts.at_fixed_points(attacks, style)
        worst = {(each.measure.place, each.system): each.attack or "" for each in attacks}.values()
        rows = [[*row, Cell(name)] for row, name in zip(grid.rows, worst, strict=True)]
        grids.append(replace(grid, head=[*grid.head, "worst attack"], rows=rows))
    return grids


def group_tables(figures: Sequence[Figure], whole: "Evaluation", style: Style) -> list[Grid]:
    """The fixed points have tables of their own, so that none is too wide."""
    by = ",".join(whole.by)
    sizes = of_section(figures, "size")
    headlines = eers_first([each for each in figures if each.is_headline])
    pooled = layouts.at_pooled_thresholds(of_section(figures, "pooled"), by, style)
    parts = [of_section(headlines, "fixed"), of_section(headlines, "whole", "operating")]
    first, *rest = filter(None, parts)
    grids = [layouts.by_group(own, by, style) for own in ([*sizes, *first], *rest)]
    if parts[0] and pooled:
        grids[0] = replace(grids[0], caption="Each group by itself")
    return [*grids[:-1], *pooled, grids[-1]]


def eers_first(figures: Sequence[Figure]) -> list[Figure]:
    return sorted(figures, key=lambda each: "eer" not in each.measure.metric)


def statements(result: "Evaluation", terms: Terms) -> Iterator[str]:
    """What a reader must know of all its figures, apart from the number of trials."""
    yield from protocol_line(result.protocol)
    if result.method and result.method.held_out:
        yield f"The LLRs are from {result.method.in_words(terms)}"
    if labels := unweighted(result):
        yield f"The protocol's weights apply to every figure but the {joined(labels)}"
    if result.elub:
        yield (
            f"Clipped {counted(result.n_clipped, 'LLR')} to the ELUB: "
            f"{bounds_in_words(*result.elub)}. Every figure is of the clipped LLRs"
        )
    if result.bootstrap:
        yield f"Intervals from {replicates_in_words(result.bootstrap, terms)}"
    yield from group_statements(result, terms)


def group_statements(result: "Evaluation", terms: Terms) -> Iterator[str]:
    for value, group in result.groups.items():
        own, title = group.result, group_title(value)
        if not (group.n_tar and group.n_non):
            yield f"{title}: no {terms.words['non_targets' if group.n_tar else 'targets']}"
        elif own and own.primary_priors != result.primary_priors and not result.tandem:
            priors = ", ".join(f"{prior:g}" for prior in own.primary_priors)
            yield f"{title}: its Cprimary is at {priors}"


def left_out(every: Sequence[Figure], shown: Sequence[Figure]) -> list[str]:
    """The line that says why actual costs are hidden, if any are."""
    void = {each.measure for each in every if each.looks_uncalibrated and not each.on_request}
    if void <= {each.measure for each in shown}:
        return []
    return ["The scores do not look like LLRs, so actual costs are shown only if you ask for them"]


def unweighted(result: "Evaluation") -> list[str]:
    """The labels of the metrics to which a protocol's weights do not apply."""
    taken = (each for each in METRICS if result.weighted and each.key in result.metrics)
    weighted = ("planned",) if result.min_a_dcf is not None else ("planned", "countermeasure")
    return [metric.label for metric in taken if metric.view not in weighted]


def replicates_in_words(bootstrap: Bootstrap, terms: Terms) -> str:
    drawn = terms.say("{trials}, not {speakers}")
    if bootstrap.n_speakers:
        drawn = terms.counted(bootstrap.n_speakers, "speaker")
    if bootstrap.speakers_from == "ids":
        drawn += f", {terms.from_ids}"
    return f"{bootstrap.replicates:,} replicates of {drawn} (seed {bootstrap.seed})"


def _metric_tables(figures: Sequence[Figure], style: Style) -> list[Grid]:
    """The costs that have a minimum, each beside it, and then the other metrics."""
    minima = {each.measure.label for each in figures if each.measure.is_minimum}
    costs = [each for each in figures if each.measure.label in minima]
    others = [each for each in figures if each.measure.label not in minima]
    grids = [layouts.beside_minima(costs, style)] if costs else []
    return grids + ([layouts.by_measure(others, style)] if others else [])
