"""What a report needs of each system, beyond its row of a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.display.measurements import has_derived_point
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.evaluation.curves import Curves, find_curves
from fastpsr.evaluation.evaluator import CLLR
from fastpsr.evaluation.grouping import planned_groups
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.rows import RowMaker, TabulationRow
from fastpsr.protocols.plans import Planner
from fastpsr.roc.dcf import Application
from fastpsr.scores.scores import Scores, provenance_of

MOST_GROUPS = 42  # that are drawn. The tables have them all


@dataclass(frozen=True)
class Reported:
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

    @property
    def is_raw(self) -> bool:
        """Whether its actual costs mean nothing."""
        return self.result.looks_uncalibrated

    @property
    def has_llrs(self) -> bool:
        """Whether its scale is one of logarithms, and so has a base."""
        return not self.curves._raw


def reported(
    row: TabulationRow, scores: Scores, model: Model | None, maker: RowMaker, planner: Planner
) -> Reported:
    """The last four are those that the row was made with."""
    result = row.result
    llrs = Llrs.to_measure(scores, model, maker.score_type, maker.reverse, maker.drop_invalid)
    executor = Executor("finding the curves", maker.client)
    has_points = maker.has_own_points or (bool(result.protocol) and not has_derived_point(result))

    def curves_of(source: Source, own: Evaluation) -> Curves:
        shown = own.operating_points if has_points else ()
        points = [Application(at.prior, at.cost_miss, at.cost_fa) for at in shown]
        return find_curves(replace(llrs, raw=source, bounds=result.elub), points, executor)[0]

    plan = planner.plan(llrs.raw, provenance_of(scores).filtered_by)
    curves = curves_of(plan.source, result)
    group_curves = {}
    if 0 < sum(bool(group.result) for group in result.groups.values()) <= MOST_GROUPS:
        by, against, in_place = maker.by, result.against, bool(maker.client)
        for group in planned_groups(llrs.raw, planner, plan, by, against, in_place=in_place):
            if own := result.groups[group.value].result:
                found = curves_of(group.plan().source, own)
                group_curves[group.value] = replace(found, _raw=curves._raw)
    unclipped = None
    if result.elub:
        with replace(llrs, raw=plan.source).watching() as source:
            unclipped = CLLR.over(source, executor).value / math.log(2)
    n_outside = 0
    if model and not maker.client:  # counting would read the scores here
        n_outside = replace(llrs, raw=plan.source).count(Executor()).n_outside
    return Reported(
        row.system, scores, model, result, has_points, curves, group_curves, unclipped, n_outside
    )


def eer_key(result: Evaluation) -> str:
    """A protocol's own, or else the one that the DET plot marks."""
    return next(k for k in ("sasv_eer", "asvspoof_eer", "eer_interpolated") if k in result.metrics)


def fullest(systems: list[Reported]) -> Evaluation:
    """The first result that has the most metrics: one system's trials may give no t-DCF."""
    return max((each.result for each in systems), key=lambda result: len(result.metrics))
