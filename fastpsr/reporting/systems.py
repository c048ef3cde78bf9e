"""All that a report measures of each system."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FastpsrWarning, InputError, listed
from fastpsr.evaluation.curves import Curves, find_curves
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.evaluation.evaluator import CLLR
from fastpsr.evaluation.grouping import grouped
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.results import Evaluation
from fastpsr.protocols.plans import Planner
from fastpsr.roc.dcf import Application
from fastpsr.trials.scores import Scores, provenance_of, source_of
from fastpsr.trials.weighting import rebalance

MOST_GROUPS = 42  # that are drawn. The tables have them all

Named = Mapping[str, Scores | tuple[Scores, Model | None]]


@dataclass(frozen=True)
class System:
    """One column of the tables, and one curve of the plots."""

    name: str  # empty for the only system of a report that names none
    scores: Scores
    model: Model | None
    result: Evaluation
    has_points: bool  # the user asked for operating points, or for a protocol that has them
    curves: Curves
    group_curves: Mapping[str, Curves]
    unclipped_cllr: float | None  # if the LLRs were clipped here
    n_outside: int  # trials beyond the model's training range
    warnings: tuple[str, ...]  # those that `evaluate` gave

    @property
    def is_raw(self) -> bool:
        """Whether its actual costs mean nothing."""
        return self.result.looks_uncalibrated

    @property
    def has_llrs(self) -> bool:
        """Whether its scale is one of logarithms, and so has a base."""
        return not self.curves._raw


def named(scores: Scores | Named, model: Model | None) -> dict[str, tuple[Scores, Model | None]]:
    """The scores and the model of each system, by its name."""
    if not isinstance(scores, Mapping):
        source_of(scores)
        return {"": (scores, model)}
    if not scores:
        raise InputError("the mapping of systems is empty. Give at least one.")
    systems = {}
    for name, given in scores.items():
        pair = given if isinstance(given, tuple) else (given, model)
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"each system's name must be a text that is not blank, not {name!r}.")
        if len(pair) != 2 or not isinstance(pair[0], Scores):
            raise InputError(f"the system {listed([name])} must be Scores, or (Scores, model).")
        systems[name] = pair
    return systems


def measure(name: str, scores: Scores, model: Model | None, options: Mapping[str, Any]) -> System:
    """`options` are the keywords of `evaluate`, whose warnings are kept and not issued."""
    with _collecting_warnings() as notes:
        result = evaluate(scores, model, **options)
    declared = options.get("score_type", "llr"), options.get("reverse", False)
    llrs = Llrs.to_measure(scores, model, *declared, result.n_dropped > 0)
    planner = planner_for(options.get("protocol"), options.get("p_known"), options.get("asv"))
    executor = Executor("finding the curves", options.get("executor"))
    costs = options.get("cost_miss", 1), options.get("cost_fa", 1)
    # The point that a t-DCF derives from the ASV scores is nobody's choice.
    is_derived = bool(result.tandem and result.tandem.threshold is not None)
    has_points = bool(result.protocol) and not is_derived
    has_points |= options.get("priors") is not None or costs != (1, 1)

    def curves_of(source: Source, own: Evaluation) -> Curves:
        shown = own.operating_points if has_points else ()
        points = [Application(at.prior, at.cost_miss, at.cost_fa) for at in shown]
        return find_curves(replace(llrs, raw=source, bounds=result.elub), points, executor)[0]

    planned = planner.plan(llrs.raw).source
    curves = curves_of(planned, result)
    group_curves = {}
    if sum(bool(group.result) for group in result.groups.values()) <= MOST_GROUPS:
        for value, source, own in _groups(llrs.raw, planner, result, options):
            group_curves[value] = replace(curves_of(source, own), _raw=curves._raw)
    unclipped = None
    if result.elub:
        with replace(llrs, raw=planned).watching() as source:
            unclipped = CLLR.over(source, executor).value / math.log(2)
    n_outside = 0
    if model and not options.get("executor"):  # counting would read the scores here
        n_outside = replace(llrs, raw=planned).count(Executor()).n_outside
    return System(
        name,
        scores,
        model,
        result,
        has_points,
        curves,
        group_curves,
        unclipped,
        n_outside,
        tuple(notes),
    )


def eer_key(result: Evaluation) -> str:
    """A protocol's own, or else the one that the DET plot marks."""
    return next(k for k in ("sasv_eer", "asvspoof_eer", "eer_interpolated") if k in result.metrics)


def said_once(systems: list[System], *, with_reading: bool) -> list[str]:
    """Each warning, with the names of its systems unless it is of them all."""
    names: dict[str, list[str]] = {}
    for each in systems:
        read = provenance_of(each.scores).warnings if with_reading else ()
        for note in dict.fromkeys([*read, *each.warnings]):
            names.setdefault(note, []).append(each.name)
    return [
        note if len(whose) == len(systems) else f"for {listed(whose)}: {note}"
        for note, whose in names.items()
    ]


def _groups(
    source: Source, planner: Planner, result: Evaluation, options: Mapping[str, Any]
) -> Iterator[tuple[str, Source, Evaluation]]:
    """Each group that has a result, with its trials as `evaluate` weighed them."""
    if not result.groups:
        return
    apart = planner.plan(source).apart
    if apart and not (options.get("by") or result.against):
        _, value, plan = apart
        if own := result.groups[value].result:
            yield value, plan.source, own
        return
    by = result.by[: len(result.by) - len(result.against)]
    in_place = bool(options.get("executor"))
    groups = grouped(source, by, result.against, planner.in_every_group, in_place=in_place)
    for value, tables in groups:
        if own := result.groups[value].result:
            yield value, planner.for_group(rebalance(tables)).source, own


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """Ours are in the list once the block ends. Any other is passed on."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FastpsrWarning)
        yield notes
    for each in caught:
        if each.category is FastpsrWarning:
            notes.append(str(each.message))
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
