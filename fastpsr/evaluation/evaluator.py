"""One evaluation: the costs of the LLRs as they are, beside the least that PAV can make them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from fastpsr.calibration.doubts import as_llrs, hints
from fastpsr.calibration.model import Model
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import together
from fastpsr.engine.tables import Source
from fastpsr.errors import MissingTrials
from fastpsr.evaluation.bootstrap.intervals import with_intervals
from fastpsr.evaluation.bootstrap.replicates import Replicates, Resampling
from fastpsr.evaluation.protocols import Application, Plan
from fastpsr.evaluation.results import (
    MISLEADING,
    Decomposition,
    Evaluation,
    Group,
    OperatingPoint,
    Protocol,
)
from fastpsr.roc.elub import Bounds
from fastpsr.roc.histogram import Histogram
from fastpsr.roc.pav import Pav, equal_error, rank, resolve
from fastpsr.roc.thresholds import FEW_ERRORS, Errors, errors_at
from fastpsr.rules.family import LOG
from fastpsr.rules.objective import CostSums
from fastpsr.trials import conditions
from fastpsr.trials.converted import Screen, dropped_note
from fastpsr.trials.meaning import Conversion
from fastpsr.trials.scores import Scores, source_of

_CLLR = CostSums.of_llrs(LOG, 0.0)


@dataclass(frozen=True)
class Evaluator:
    """The checked options of an evaluation."""

    model: Model | None
    conversion: Conversion
    points: tuple[Application, ...]
    protocol: str | None
    drop_invalid: bool
    executor: Executor
    objective: CostSums = _CLLR
    exact_auc: bool = False
    resampling: Resampling | None = None
    bounds: Bounds | None = None

    def group(self, scores: Scores, source: Source, plan: Callable[[Source], Plan]) -> Group:
        """A group's weights are made anew. What it lacks does not stop the others."""
        n_non, n_tar = count_trials(source)
        if not (n_non and n_tar):
            return Group(n_tar, n_non, "no non-targets" if n_tar else "no targets", None)
        try:
            result, _ = self.run(scores, plan(conditions.rebalance(source)))
        except MissingTrials as error:
            if self.resampling:  # it may still have figures
                group = replace(self, resampling=None).group(scores, source, plan)
                if own := group.result:
                    return replace(group, result=replace(own, warnings=(*own.warnings, str(error))))
            return Group(n_tar, n_non, str(error), None)
        return Group(result.n_tar, result.n_non, "ok", result)

    def run(self, scores: Scores, plan: Plan) -> tuple[Evaluation, Replicates | None]:
        if plan.source is not source_of(scores):
            scores = scores._with(plan.source)
        screen, executor = as_llrs(plan.source, self.model, self.conversion), self.executor.fresh()
        shown, replicates = (plan.primary if self.protocol else ()) + self.points, None
        with screen.watching():
            source = replace(screen, bounds=self.bounds).source(self.drop_invalid)
            result = self._measure(scores, source, plan, shown, executor)
            if self.bounds:
                result = self._with_clips(result, screen, self.bounds, executor)
            if self.resampling:
                replicates = self.resampling.run(source, plan.primary, shown, executor)
                result = with_intervals(result, replicates)
        return replace(result, passes=executor.passes), replicates

    def _measure(
        self,
        scores: Scores,
        source: Source,
        plan: Plan,
        shown: tuple[Application, ...],
        executor: Executor,
    ) -> Evaluation:
        applications = list(dict.fromkeys(shown + plan.primary))
        thresholds = np.array([*MISLEADING, *(each.threshold for each in applications)])
        rule, tau = self.objective.rule, self.objective.tau
        sums = [_CLLR] + [self.objective] * ((rule, tau) != (LOG, 0))
        passes = Histogram(source, executor)
        bins, errors, *costs = executor.reduce(
            source, together(passes.roots, errors_at(thresholds), *(s.reduction for s in sums))
        )
        ranking = resolve(passes, bins, exact=self.exact_auc)
        blocks = ranking.pav
        values = [cost.value for cost in costs]
        points = {
            each: _operating_point(each, errors, i, blocks)
            for i, each in enumerate(applications, 2)
        }

        n_tar, n_non = int(blocks.n_tar.sum()), int(blocks.n_non.sum())
        dropped = scores.n_tar + scores.n_non - n_tar - n_non
        cllr, least = values[0] / math.log(2), blocks.min_objective(rule, tau=tau)
        return Evaluation(
            n_tar=n_tar,
            n_non=n_non,
            n_dropped=dropped,
            weighted=scores.weighted,
            simulated=scores.simulated,
            cllr=cllr,
            min_cllr=blocks.min_objective() / math.log(2),
            eer=equal_error(*blocks.hull)[1],
            eer_interpolated=ranking.eer_interpolated,
            auc=ranking.auc,
            auc_bound=float(ranking.auc_bound),
            c_primary=fmean(points[each].act_dcf for each in plan.primary),
            min_c_primary=fmean(points[each].min_dcf for each in plan.primary),
            primary_few_errors=any(points[each].few_errors for each in plan.primary),
            primary_priors=tuple(each.prior for each in plan.primary),
            misleading_tar=float(errors.rates[0, 0]),
            misleading_non=float(errors.rates[1, 1]),
            operating_points=tuple(points[each] for each in shown),
            decomposition=Decomposition(
                rule.name,
                rule.alpha,
                rule.beta,
                tau,
                values[-1],
                least,
                max(values[-1] - least, 0.0),
            ),
            warnings=(*dropped_note(dropped), *hints(ranking, cllr, self.model, self.conversion)),
            passes=executor.passes,
            protocol=Protocol(self.protocol, plan.statement) if self.protocol else None,
        )

    def _with_clips(
        self, result: Evaluation, screen: Screen, bounds: Bounds, executor: Executor
    ) -> Evaluation:
        """Clipping would hide what is wrong with the LLRs, so the hints are of the unclipped."""
        source = screen.source(self.drop_invalid)
        edges = np.array([bounds.low, np.nextafter(bounds.high, np.inf)])
        errors = executor.reduce(source, errors_at(edges))
        (non_from_low, non_above), (tar_below, tar_to_high) = errors.counts
        below, above = (
            errors.trials[0, 0] - non_from_low + tar_below,
            non_above + errors.trials[1, 0] - tar_to_high,
        )
        cllr = _CLLR.over(source, executor).value / math.log(2)
        doubts = hints(rank(source, executor), cllr, self.model, self.conversion)
        notes = (*dropped_note(result.n_dropped), *doubts, *bounds.notes())
        return replace(result, elub=bounds, n_clipped=int(below + above), warnings=notes)


def _operating_point(at: Application, errors: Errors, i: int, pav: Pav) -> OperatingPoint:
    false_alarms, misses = map(int, errors.counts[:, i])
    p_miss, p_fa = map(float, errors.rates[:, i])
    hull_miss, hull_fa = pav.hull
    costs = at.dcf(hull_miss, hull_fa)
    best = int(costs.argmin())  # the first PAV block to accept
    min_misses, min_false_alarms = int(pav.n_tar[:best].sum()), int(pav.n_non[best:].sum())
    return OperatingPoint(
        **vars(at),
        act_dcf=float(at.dcf(p_miss, p_fa)),
        threshold=at.threshold,
        p_miss=p_miss,
        p_fa=p_fa,
        misses=misses,
        false_alarms=false_alarms,
        few_errors=min(misses, false_alarms) < FEW_ERRORS,
        min_dcf=float(costs[best]),
        min_threshold=float(pav.low[best]) if best < len(pav) else math.inf,
        min_p_miss=float(hull_miss[best]),
        min_p_fa=float(hull_fa[best]),
        min_misses=min_misses,
        min_false_alarms=min_false_alarms,
        min_few_errors=min(min_misses, min_false_alarms) < FEW_ERRORS,
    )
