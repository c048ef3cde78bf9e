"""One evaluation: the costs of the LLRs as they are, beside the least that PAV can make them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import MissingTrials
from fastpsr.evaluation.bootstrap.intervals import with_intervals
from fastpsr.evaluation.bootstrap.replicates import Replicates, Resampling
from fastpsr.evaluation.fixed_points import fixed_notes, fixed_point
from fastpsr.evaluation.points import Decomposition, OperatingPoint
from fastpsr.evaluation.results import Evaluation, Group
from fastpsr.evaluation.score_checks import looks_uncalibrated, score_notes, tie_note, to_judge
from fastpsr.evaluation.thresholds import at_place, thresholds_of
from fastpsr.evaluation.views import Views, views_of
from fastpsr.notes.note import Note
from fastpsr.protocols.plans import Plan
from fastpsr.roc.cllr import best_objective
from fastpsr.roc.cprimary import mean_actual_dcf
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.eer import equal_error_place
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.measuring import measure
from fastpsr.roc.metrics import Questions, View
from fastpsr.roc.pav import Auc, Ranking, rank
from fastpsr.roc.tandem import operating_point
from fastpsr.roc.thresholds import FEW_ERRORS, errors_at
from fastpsr.rules.family import LOG
from fastpsr.rules.objective import Objective
from fastpsr.scores.scores import Scores
from fastpsr.trials.converted import Converted, dropped_note

CLLR = Objective.of_llrs(LOG, 0.0)


@dataclass(frozen=True)
class Evaluator:
    """The checked options of an evaluation. A `Plan` says which of the trials to run it on."""

    scores: Scores
    llrs: Llrs
    points: tuple[Application, ...]  # to show, beside a protocol's
    executor: Executor
    objective: Objective = CLLR  # to split into discrimination and calibration
    exact_auc: bool = False
    resampling: Resampling | None = None
    fixed: tuple[Fixed, ...] = ()
    are_chosen: bool = False  # those points are the user's, and not the default ones

    def group(
        self, source: Source, plan: Callable[[], Plan], whole: Evaluation
    ) -> tuple[Group, Replicates | None]:
        """One group's result, and any replicates. What it lacks does not stop the others."""
        n_non, n_tar = count_trials(source)
        if not (n_non and n_tar):
            return Group(n_tar, n_non, "no non-targets" if n_tar else "no targets", None), None
        # The whole set's thresholds go in as further fixed points, and are taken out again below.
        pooled = tuple(
            Fixed("threshold", at.threshold) for at in whole.fixed_points if not at.lowest_rate
        )
        own = replace(self, llrs=replace(self.llrs, notes=()), fixed=self.fixed + pooled)
        result = replicates = None
        try:
            planned = plan()
            result = own.run(planned)
            if self.resampling:
                result, replicates = own.resampled(result, planned)
        except MissingTrials as error:
            if result is None:
                return Group(n_tar, n_non, str(error), None), None
            result = replace(
                result, warnings=(*result.warnings, Note("no_intervals", why=str(error)))
            )
        points, count = result.fixed_points, len(self.fixed)
        measured = iter(points[count:])
        at_pooled = tuple(at if at.lowest_rate else next(measured) for at in whole.fixed_points)
        result = replace(result, fixed_points=points[:count], at_pooled_thresholds=at_pooled)
        # A hard group of good LLRs can have a high Cllr, but they are LLRs all the same.
        result = replace(result, looks_uncalibrated=whole.looks_uncalibrated)
        return Group(result.n_tar, result.n_non, "ok", result), replicates

    def run(self, plan: Plan) -> Evaluation:
        """The figures, without intervals."""
        scores = self.scores if plan.source is self.llrs.raw else self.scores._with(plan.source)
        llrs = replace(self.llrs, raw=plan.source)
        executor = self.executor.fresh()
        views = views_of(plan, llrs)
        plan, asked = views.plan, self._questions(views)
        cut_at = plan.primary if plan.cuts_ties else ()
        with llrs.watching() as source:
            ranking, errors, value = self._rank(source, asked, cut_at, executor)
        metrics, rankings, of_views = views.measure(asked, ranking, executor)

        rule, tau = self.objective.rule, self.objective.tau
        n_tar, n_non = int(ranking.pav.n_tar.sum()), int(ranking.pav.n_non.sum())
        dropped = scores.n_tar + scores.n_non - n_tar - n_non
        least = best_objective(ranking.roc.hull, rule, tau)
        points = {
            at: _operating_point(at, errors, ranking, llrs) for at in asked.shown + plan.primary
        }
        averaged = asked.own if "mean_dcf" in metrics else ()
        in_tandem = [operating_point(plan.tandem)] if plan.tandem and "min_t_dcf" in metrics else []
        bins, place = ranking.bins, equal_error_place(ranking.roc)
        eer_threshold, raw_eer_threshold = at_place(llrs, bins.low, bins.high, place)
        judged = to_judge(llrs, ranking, executor)
        fixed = tuple(fixed_point(at, errors, ranking, llrs) for at in asked.fixed)
        notes = (*plan.notes, *of_views, *tie_note(ranking, cut_at), *fixed_notes(fixed))
        result = Evaluation._of(
            metrics,
            n_tar=n_tar,
            n_non=n_non,
            n_dropped=dropped,
            weighted=scores.weighted,
            simulated=scores.simulated,
            auc_bound=ranking.auc_bound,
            eer_threshold=eer_threshold,
            raw_eer_threshold=raw_eer_threshold,
            primary_few_errors=any(points[at].few_errors for at in plan.primary),
            mean_few_errors=any(points[at].few_errors for at in averaged),
            min_primary_few_errors=_has_few_at_best(plan.primary, ranking),
            min_mean_few_errors=_has_few_at_best(averaged, ranking),
            min_t_dcf_few_errors=_has_few_at_best(
                in_tandem, rankings.get("countermeasure", ranking)
            ),
            primary_priors=tuple(at.prior for at in plan.primary),
            operating_points=tuple(points[at] for at in asked.shown),
            fixed_points=fixed,
            decomposition=Decomposition(
                rule.name, rule.alpha, rule.beta, tau, value, least, max(value - least, 0.0)
            ),
            warnings=(*dropped_note(dropped), *score_notes(*judged), *notes),
            looks_uncalibrated=looks_uncalibrated(*judged),
            passes=executor.passes,
            protocol=plan.protocol,
            tandem=plan.tandem,
        )
        return _with_clips(result, llrs, notes, executor) if llrs.bounds else result

    def resampled(self, result: Evaluation, plan: Plan) -> tuple[Evaluation, Replicates]:
        """The result of `run` with its intervals, and the replicates behind them."""
        assert self.resampling
        executor = self.executor.fresh()
        llrs = replace(self.llrs, raw=plan.source)
        views = views_of(plan, llrs, to_resample=True)
        sets: dict[View, Converted] = {"planned": llrs, **views.sets}
        each = []
        for view, trials in sets.items():
            with trials.watching() as source:
                each.append(self.resampling.run(source, self._questions(views), view, executor))
        replicates = reduce(Replicates.beside, each)
        result = replace(result, passes=result.passes + executor.passes)
        return with_intervals(result, replicates), replicates

    def _questions(self, views: Views) -> Questions:
        plan, others = views.plan, tuple(views.sets)
        shown = plan.primary + self.points if plan.protocol else self.points
        own = self.points if self.are_chosen else ()
        return Questions(plan.primary, shown, own, self.fixed, plan.tandem, plan.requested, others)

    def _rank(
        self, source: Source, asked: Questions, cut_at: Sequence[Application], executor: Executor
    ) -> tuple[Ranking, dict[float, list[int]], float]:
        """The ROC, the (false alarms, misses) at each threshold, and the rule's objective."""
        objectives = [CLLR.reduction]
        if (self.objective.rule, self.objective.tau) != (LOG, 0):
            objectives.append(self.objective.reduction)
        auc: Auc = "exact" if self.exact_auc else "close"
        ranking, counts, costs = measure(
            source, asked, executor, *objectives, auc=auc, cut_at=cut_at
        )
        roc = replace(ranking.roc, log_cost=costs[0].value)
        return ranking._replace(roc=roc), counts, costs[-1].value


def _operating_point(
    at: Application, errors: dict[float, list[int]], ranking: Ranking, llrs: Llrs
) -> OperatingPoint:
    roc, pav = ranking.roc, ranking.pav
    p_miss, p_fa = roc.errors[at.threshold]
    false_alarms, misses = errors[at.threshold]
    best = best_point(at, *roc.hull.rates)
    min_misses, min_false_alarms = _errors_at_best(at, ranking)
    threshold, raw_threshold = thresholds_of(llrs, at.threshold)
    min_threshold, raw_min_threshold = at_place(llrs, pav.low, pav.high, best.place)
    return OperatingPoint(
        prior=at.prior,
        cost_miss=at.cost_miss,
        cost_fa=at.cost_fa,
        act_dcf=mean_actual_dcf(roc, [at]),
        threshold=threshold,
        p_miss=p_miss,
        p_fa=p_fa,
        misses=misses,
        false_alarms=false_alarms,
        few_errors=min(misses, false_alarms) < FEW_ERRORS,
        min_dcf=best.dcf,
        min_threshold=min_threshold,
        min_p_miss=best.p_miss,
        min_p_fa=best.p_fa,
        min_misses=min_misses,
        min_false_alarms=min_false_alarms,
        min_few_errors=_has_few_at_best([at], ranking),
        raw_threshold=raw_threshold,
        raw_min_threshold=raw_min_threshold,
    )


def _errors_at_best(at: Application, ranking: Ranking) -> tuple[int, int]:
    """The numbers of (misses, false alarms) behind a minimum DCF."""
    place = best_point(at, *ranking.roc.hull.rates).place
    return int(ranking.pav.n_tar[:place].sum()), int(ranking.pav.n_non[place:].sum())


def _has_few_at_best(points: Iterable[Application], ranking: Ranking) -> bool:
    return any(min(_errors_at_best(at, ranking)) < FEW_ERRORS for at in points)


def _with_clips(
    result: Evaluation, llrs: Llrs, notes: tuple[Note, ...], executor: Executor
) -> Evaluation:
    """Count the clipped LLRs, and check the unclipped ones, since clipping would hide faults."""
    bounds = llrs.bounds
    assert bounds
    edges = np.array([bounds.low, np.nextafter(bounds.high, np.inf)])
    with replace(llrs, bounds=None).watching() as source:
        errors = executor.reduce(source, errors_at(edges))
        log_cost = CLLR.over(source, executor).value
        ranking = rank(source, executor, "close").with_log_cost(log_cost)
    (non_from_low, non_above), (tar_below, tar_up_to_high) = errors.counts
    within = (non_from_low - non_above) + (tar_up_to_high - tar_below)
    return replace(
        result,
        elub=bounds,
        n_clipped=int(errors.trials.sum() - within),
        warnings=(
            *dropped_note(result.n_dropped),
            *score_notes(llrs, ranking),
            *notes,
            *bounds.notes(),
        ),
        looks_uncalibrated=looks_uncalibrated(llrs, ranking),
        passes=executor.passes,
    )
