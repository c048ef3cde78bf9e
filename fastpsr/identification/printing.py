"""An identification as tidy rows of figures, and as the page that is made of those."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fastpsr.display import layouts
from fastpsr.display.figures import Figure, Measure, Section, Unit
from fastpsr.display.grids import Page
from fastpsr.display.layouts import of_section, of_the_whole
from fastpsr.display.numbers import Style, asked_rate, in_full
from fastpsr.evaluation.printing import replicates_in_words
from fastpsr.evaluation.thresholds import in_few_digits
from fastpsr.notes.terms import Terms
from fastpsr.roc.thresholds import FEW_ERRORS

if TYPE_CHECKING:
    from fastpsr.identification.results import Identification, OpenSetPoint


def figures_of(whole: "Identification", terms: Terms) -> list[Figure]:
    """The figures of each group, and then of all the searches."""
    terms, figures = _for_searches(terms), []
    pooled = list(_figures(whole, whole, terms))
    for value, group in whole.groups.items():
        own = {each.measure: each for each in _figures(group, whole, terms)}
        for each in pooled:  # a figure that the group lacks gets a blank
            absent = Figure(each.measure, None, is_headline=each.is_headline)
            figures.append(own.get(each.measure, absent)._replace(group=value))
    return figures + pooled


def page_of(result: "Identification", terms: Terms) -> Page:
    figures, terms = figures_of(result, terms), _for_searches(terms)
    style = Style(confidence=result.bootstrap.confidence if result.bootstrap else 0.95)
    whole, grids = of_the_whole(figures), []
    if ranks := of_section(whole, "whole"):
        grids.append(layouts.by_measure(ranks, style, lone="Identification rate"))
    if fixed := of_section(whole, "fixed"):
        grids.append(layouts.at_fixed_points(fixed, style))
    if result.groups:
        by, style = ",".join(result.by), style._replace(rate_places=2)
        grids.append(layouts.by_group(of_section(figures, "size", "whole"), by, style))
        pooled = layouts.at_pooled_thresholds(of_section(figures, "pooled"), by, style)
        if fixed := [each for each in of_section(figures, "fixed") if each.is_headline]:
            caption = "Each group by itself" if pooled else ""
            grids += [replace(layouts.by_group(fixed, by, style), caption=caption), *pooled]
    return Page(list(_statements(result, terms)), grids, terms)


def _for_searches(terms: Terms) -> Terms:
    """Biometrics says "false positives" of searches, and "false matches" only of comparisons."""
    if terms.name != "biometrics":
        return terms
    return terms._replace(misses="false negatives", false_alarms="false positives")


def _statements(result: "Identification", terms: Terms) -> Iterator[str]:
    fewest, most = result.search_sizes
    sizes = f"{fewest:,} to " * (fewest < most) + terms.counted(most, "trial")
    searches = f"{result.n_mated:,} mated and {result.n_non_mated:,} non-mated searches"
    yield f"Measured {searches}, each of {sizes}" + " (simulated)" * result.simulated
    if result.probes == "both":
        yield "Each id is a probe, and is searched for among all the others"
    if result.open_set:
        place = f"in the top {result.fnir_rank:,}" if result.fnir_rank > 1 else "ranked first"
        yield f"FNIR counts a mate as missed if the threshold rejects it, or it is not {place}"
    if result.bootstrap:
        words = terms._replace(trial="probe")
        yield f"Intervals from {replicates_in_words(result.bootstrap, words)}"


def _figures(result: "Identification", whole: "Identification", terms: Terms) -> Iterator[Figure]:
    yield Figure(Measure("n_mated", "mated", "count", "size"), result.n_mated)
    yield Figure(Measure("n_non_mated", "non-mated", "count", "size"), result.n_non_mated)
    for rank in result.ranks:
        measure = Measure("rate", f"Rank {rank.rank:,}", "rate", point=f"rank={rank.rank}")
        yield Figure(measure, rank.rate, rank.intervals.get("rate"), rank.few_errors)
    for at in result.open_set:
        yield from _at_point(at, at, "fixed", terms)
    pooled = result.at_pooled_thresholds or result.open_set
    for asked, at in zip(whole.open_set if whole.groups else (), pooled, strict=False):
        if asked.asked == "fpir":  # a given threshold is the same for every group already
            yield from _at_point(asked, at, "pooled", terms)


def _at_point(
    asked: "OpenSetPoint", at: "OpenSetPoint", section: Section, terms: Terms
) -> Iterator[Figure]:
    is_rate, is_own = asked.asked == "fpir", section == "fixed"
    place = f"FPIR {asked_rate(asked.value)}" if is_rate else f"threshold {in_full(asked.value)}"
    point = "pooled:" * (not is_own) + f"{asked.asked}={in_full(asked.value)}"

    def figure(key: str, label: str, unit: Unit) -> Figure:
        is_detail = unit != "rate"
        measure = Measure(key, label, unit, section, point, place, f" at {place}")
        found = Figure(measure._replace(is_detail=is_detail), None)
        found = found._replace(is_headline=key == "fnir" or (key == "fpir" and not is_rate))
        if at.lowest_rate:
            return found
        few_errors = None if is_detail else at.few_errors
        if not is_detail and at.asked == "threshold":  # each rate then rests on its own errors
            few_errors = ((at.misses if key == "fnir" else at.false_alarms) or 0) < FEW_ERRORS
        return found._replace(
            value=getattr(at, key), interval=at.intervals.get(key), few_errors=few_errors
        )

    for prefix, label in (("", "Threshold"), ("raw_", "Raw threshold")) if is_own else ():
        own = figure(f"{prefix}threshold", label, "threshold")
        yield own._replace(text=in_few_digits(own.value))
    yield figure("fnir", "FNIR", "rate")
    yield figure("fpir", "FPIR", "rate")
    yield figure("misses", terms.misses, "count")
    yield figure("false_alarms", terms.false_alarms, "count")
