"""What a report needs of each system, beyond its row of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError
from fastpsr.evaluation.curve_sets import CurveMaker
from fastpsr.evaluation.curves import Curves
from fastpsr.evaluation.evaluator import CLLR
from fastpsr.evaluation.figures import has_own_points
from fastpsr.evaluation.grouping import planned_groups
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.tables.rows import RowMaker, TabulationRow
from fastpsr.protocols.plans import Plan, Planner
from fastpsr.roc.dcf import Application
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.rosters import roster, with_links
from fastpsr.trials.speakers import SIDES

MOST_GROUPS = 42  # that are drawn. The tables have them all


@dataclass(frozen=True)
class Reported:
    """One column of the tables, and one curve of the plots."""

    name: str  # empty for the only system of a report that names none
    scores: Scores
    model: Model | None
    result: Evaluation
    curves: Curves
    group_curves: Mapping[str, Curves]
    speakers: Mapping[str | None, int]  # in each group and, under None, in all. Empty if unknown
    are_speakers_linked: bool  # they were found from the ids
    unclipped_cllr: float | None  # if the LLRs were clipped here
    score_type: ScoreType  # as they were read
    is_reversed: bool  # lower scores mean target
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
    """Find a row's curves and counts. The other arguments are those that made the row."""
    result = row.result
    llrs = Llrs.to_measure(scores, model, maker.score_type, maker.reverse, maker.drop_invalid)
    executor = Executor("finding the curves", maker.client)
    plan = planner.plan(llrs.raw, provenance_of(scores).filtered_by)
    shown = result.operating_points if has_own_points(result) else ()
    points = [Application(at.prior, at.cost_miss, at.cost_fa) for at in shown]
    drawing = CurveMaker(replace(llrs, bounds=result.elub), lambda _: points, executor)
    curves, _ = drawing.of(plan)
    group_curves = dict[str, Curves]()
    if 0 < sum(bool(group.result) for group in result.groups.values()) <= MOST_GROUPS:
        group_curves, _ = drawing.of_groups(planner, plan, maker.by, result.against, curves)
    unclipped = None
    if result.elub:
        with replace(llrs, raw=plan.source).watching() as source:
            unclipped = CLLR.over(source, executor).value / math.log(2)
    n_outside, speakers, are_linked = 0, dict[str | None, int](), False
    if not maker.client:  # counting would read the scores here
        if model:
            n_outside = replace(llrs, raw=plan.source).count(Executor()).n_outside
        speakers, are_linked = _speakers(llrs, planner, plan, maker.by, result.against)
    return Reported(
        row.system,
        scores,
        model,
        result,
        curves,
        group_curves,
        speakers,
        are_linked,
        unclipped,
        llrs.conversion.score_type,
        llrs.conversion.reverse,
        n_outside,
    )


def _speakers(
    llrs: Llrs, planner: Planner, plan: Plan, by: Sequence[str], against: Sequence[str]
) -> tuple[dict[str | None, int], bool]:
    """The number of speakers, in all and in each group, and whether they were found from ids."""

    def count(source: Source) -> int:
        return roster(replace(llrs, raw=source).source, "").size if any(count_trials(source)) else 0

    is_given = all(side in table.fields for table in llrs.raw for side in SIDES)
    try:
        trials = with_links(llrs.raw)
        if trials[0].is_independent or not (is_given or trials is not llrs.raw):
            return {}, False
        if not is_given and roster(llrs.raw, "").notes:  # the ids leave some in doubt
            return {}, False
        counts: dict[str | None, int] = {None: count(planner.chosen(trials))}
        for group in planned_groups(trials, planner, plan, by, against, in_place=False):
            counts[group.value] = count(group.source)
    except InputError:  # the ids or the names do not show them, so any number would be a guess
        return {}, False
    return counts, not is_given


def eer_key(result: Evaluation, *, of_groups: bool = False) -> str:
    """The key of the EER to quote: a protocol's own, or else the one that the DET plot marks."""
    if of_groups and result.against and "spf_eer" in result.metrics:
        return "spf_eer"
    return next(k for k in ("sasv_eer", "asvspoof_eer", "eer_interpolated") if k in result.metrics)
