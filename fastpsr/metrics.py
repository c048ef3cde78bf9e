"""`evaluate`: the costs of the LLRs as they are, beside the least that PAV can make them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from fastpsr import conditions, protocols
from fastpsr._types import Floats
from fastpsr.conditions import Names
from fastpsr.conversions import Conversion, ScoreType
from fastpsr.errors import InputError, option, warn
from fastpsr.executor import Executor
from fastpsr.histogram import Histogram
from fastpsr.isotonic import Pav, Ranking, check_one_system, equal_error, resolve
from fastpsr.kernels import rows
from fastpsr.models.base import Model
from fastpsr.objectives import CostSums
from fastpsr.protocols import Application, Plan
from fastpsr.results import FEW_ERRORS, Decomposition, Evaluation, Group, OperatingPoint, Protocol
from fastpsr.rules import LOG, Rule, as_rule, prior_log_odds
from fastpsr.scores import Scores, source_of
from fastpsr.screening import Screen, dropped_note
from fastpsr.sources.tables import Block, Source, count_trials

DEFAULT_PRIORS = (0.05, 0.01, 0.001)


def evaluate(
    scores: Scores,
    model: Model | None = None,
    *,
    priors: Iterable[float] | float | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    rule: Rule | str = "log",
    tau: float = 0.0,
    by: Names | None = None,
    protocol: str | None = None,
    p_known: float | None = None,
    exact_auc: bool = False,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
) -> Evaluation:
    """Measure scores as LLRs, or the LLRs that `model` makes of them.

    There is an operating point for each of `priors`, at the given costs. `rule` and `tau` choose
    the objective to split into discrimination and calibration loss. `by` adds a result for each
    value of some conditions. `protocol` is "sre12" (with `p_known`), "sre18-cts", "voxsrc" or
    "asvspoof5". `exact_auc` spends more passes, on a large set, to bring `auc_bound` to 0.

    `score_type` says what the scores are: "llr" (natural log), "log10", "lr" or "probability".
    `reverse` says that lower ones mean target. `drop_invalid` leaves out NaN scores.

    >>> result = evaluate(Scores([-1, 2, 4], [-2, 1]), priors=[0.5])
    >>> round(result.eer, 6), round(result.operating_points[0].min_dcf, 6)
    (0.2, 0.333333)
    """
    source, conversion = source_of(scores), Conversion(score_type, reverse)
    check_llrs(scores, model, conversion)
    plan = protocols.plan(protocol, source, p_known)
    if protocol and priors is None and (cost_miss, cost_fa) != (1, 1):
        raise InputError("a protocol fixes its own costs. Add --prior for points of your own.")
    if priors is None:
        priors = () if protocol else DEFAULT_PRIORS
    job = _Job(
        model,
        conversion,
        protocols.applications(priors, cost_miss, cost_fa),
        CostSums.of_llrs(as_rule(rule), prior_log_odds(tau=tau)),
        protocol,
        exact_auc,
        drop_invalid,
        threads,
    )

    result = job.run(scores, plan)
    names, parts = conditions.as_names(by), {}
    if names:
        for value, tables in conditions.groups(source, names):
            parts[value] = job.group(
                scores, tables, partial(protocols.plan, protocol, p_known=p_known)
            )
    elif plan.apart:
        name, value, part = plan.apart
        names, parts = (name,), {value: job.group(scores, part.source, lambda _: part)}
    for note in result.warnings:
        warn(note)
    return replace(result, by=names, groups=parts)


def check_llrs(scores: Scores, model: Model | None, conversion: Conversion) -> None:
    """Refuse what does not come to one LLR for each trial."""
    if model is None:
        check_one_system(scores, "an evaluation")
    elif not isinstance(model, Model):
        raise InputError(f"model must be a Model from fit or load_model, not {model!r}.")
    elif conversion and conversion != (own := Conversion(model.score_type, model.reverse)):
        raise InputError(
            f"the model converts scores as it was fitted to: with {own or 'no option'}, not "
            f"{conversion}. Leave that out here, or fit with it."
        )
    else:
        model._check_order(scores._provenance.systems)


def as_llrs(source: Source, model: Model | None, conversion: Conversion) -> Screen:
    """The model's LLRs or, without one, the converted scores."""
    return model._screen(source) if model else Screen(source, conversion)


@dataclass(frozen=True)
class _Job:
    model: Model | None
    conversion: Conversion
    points: tuple[Application, ...]
    objective: CostSums
    protocol: str | None
    exact_auc: bool
    drop_invalid: bool
    threads: int | None

    def group(self, scores: Scores, source: Source, plan: Callable[[Source], Plan]) -> Group:
        """A group's weights are made anew. What it lacks does not stop the others."""
        n_non, n_tar = count_trials(source)
        if not (n_non and n_tar):
            return Group(n_tar, n_non, "no non-targets" if n_tar else "no targets", None)
        try:
            result = self.run(scores, plan(conditions.rebalance(source)))
        except InputError as error:
            return Group(n_tar, n_non, str(error), None)
        return Group(result.n_tar, result.n_non, "ok", result)

    def run(self, scores: Scores, plan: Plan) -> Evaluation:
        if plan.source is not source_of(scores):
            scores = scores._with(plan.source)
        model = self.model
        screen = as_llrs(plan.source, model, self.conversion)
        source, executor = screen.source(self.drop_invalid), Executor(self.threads, "evaluating")
        shown = (plan.primary if self.protocol else ()) + self.points
        applications = list(dict.fromkeys(shown + plan.primary))
        rule, tau = self.objective.rule, self.objective.tau
        sums = [CostSums.of_llrs(LOG, 0.0)] + [self.objective] * ((rule, tau) != (LOG, 0))
        passes, actual = Histogram(source, executor), np.array([a.threshold for a in applications])
        with screen.watching(), np.errstate(over="ignore", invalid="ignore"):
            cells = passes.survey(partial(_actual, sums, actual))
        with screen.watching():
            ranking = resolve(passes, cells, exact=self.exact_auc)
        blocks = ranking.pav
        *costs, errors = np.split(passes.ridden, 4 * np.arange(1, len(sums) + 1), axis=1)
        values = [each.finish(cost).value for each, cost in zip(sums, costs, strict=True)]
        points = {
            each: _operating_point(each, tally, costs[0][:, 0, 1], blocks)
            for each, tally in zip(applications, errors.swapaxes(0, 1), strict=True)
        }

        n_tar, n_non = int(blocks.n_tar.sum()), int(blocks.n_non.sum())
        dropped = scores.n_tar + scores.n_non - n_tar - n_non
        cllr, min_cllr = values[0] / math.log(2), blocks.min_objective() / math.log(2)
        least = blocks.min_objective(rule, tau=tau)
        return Evaluation(
            n_tar=n_tar,
            n_non=n_non,
            n_dropped=dropped,
            weighted=scores.weighted,
            simulated=scores.simulated,
            cllr=cllr,
            min_cllr=min_cllr,
            eer=equal_error(*blocks.hull)[1],
            eer_interpolated=ranking.eer_interpolated,
            auc=ranking.auc,
            auc_bound=float(ranking.auc_bound),
            c_primary=fmean(points[each].act_dcf for each in plan.primary),
            min_c_primary=fmean(points[each].min_dcf for each in plan.primary),
            primary_priors=tuple(each.prior for each in plan.primary),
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
            warnings=(*dropped_note(dropped), *hints(ranking, cllr, model, self.conversion)),
            passes=executor.passes,
            protocol=Protocol(self.protocol, plan.statement) if self.protocol else None,
        )


def hints(ranking: Ranking, cllr: float, model: Model | None, conversion: Conversion) -> list[str]:
    """Warnings that the scores are not the LLRs that they were taken for."""
    min_cllr = ranking.pav.min_objective() / math.log(2)
    if ranking.auc + ranking.auc_bound < 0.5 - 1e-9:
        way = "Check the labels, and that the model is for these scores"
        if conversion.reverse:
            way = "Check the labels, and whether --reverse is right"
        elif not model:
            way = f"If lower scores mean target, use {option('reverse')}"
        return [f"targets score lower than non-targets (AUC {ranking.auc:.3f}). {way}."]
    low, high = ranking.pav.low[0], ranking.pav.high[-1]
    odd = low >= 0 or high <= 0 or (low > -1 and high <= 1) or cllr > 1
    if model or not odd or cllr - min_cllr < 0.05:
        return []
    declare = f", or declare them with {option('score_type', 'probability')}"
    return [
        f"these scores look uncalibrated: as LLRs they run from {low:.4g} to {high:.4g}. The "
        "EER and the minima hold, but for Cllr and actual DCF, calibrate with `fit`"
        + declare * bool(low >= 0 and high <= 1 and not conversion)
        + "."
    ]


def _actual(sums: Sequence[CostSums], thresholds: Floats, block: Block) -> Floats:
    """For each class, each objective's sums, then each threshold's number and weight of errors."""
    errors = np.zeros((2, len(thresholds), 2))
    errors[int(block.target)] = rows.count_errors(
        block.flat, block.weights, thresholds, block.target
    )
    return np.concatenate([*(each([block]) for each in sums), errors], axis=1)


def _operating_point(at: Application, errors: Floats, totals: Floats, pav: Pav) -> OperatingPoint:
    false_alarms, misses = map(int, errors[:, 0])
    p_fa, p_miss = map(float, errors[:, 1] / totals)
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
