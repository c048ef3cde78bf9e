"""`evaluate`: how good a set of LLRs is, as a whole and in groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

from fastpsr.calibration.llrs import Llrs, is_clipped
from fastpsr.calibration.model import Model
from fastpsr.display.phrases import terms_under
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, option
from fastpsr.evaluation.bootstrap.replicates import Replicates, Resampling
from fastpsr.evaluation.clipping import bounds_for
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.failures import with_failures, without_failures
from fastpsr.evaluation.figures import asks_actual_costs
from fastpsr.evaluation.fixed_points import with_worst_attacks
from fastpsr.evaluation.grouping import count_ungrouped, planned_groups
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.results import Evaluation, Group
from fastpsr.evaluation.score_checks import scale_note
from fastpsr.evaluation.training_trials import is_on_training_trials
from fastpsr.notes.kinds import OF_THE_WHOLE
from fastpsr.notes.note import Note, hush, of_groups, once, warn
from fastpsr.notes.terms import Terms, TermsName, terms_named
from fastpsr.protocols.plans import Plan, Planner
from fastpsr.protocols.points import shown_points
from fastpsr.roc.fixed import Values, fixed_points
from fastpsr.rules.family import Rule, as_rule
from fastpsr.rules.objective import Objective
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials import conditions
from fastpsr.trials.conditions import Names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid
from fastpsr.trials.rosters import with_links

_SHARED = "looks_uncalibrated", "method", "on_training_trials", "terms"  # by a set and its groups
_ATTACK = "attack"  # the column by which a t-DCF is broken down by default


@takes_threads
def evaluate(
    scores: Scores,
    model: Model | None = None,
    *,
    priors: Iterable[float] | float | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    at_fa: Values = None,
    at_miss: Values = None,
    thresholds: Values = None,
    rule: Rule | str = "log",
    tau: float = 0.0,
    by: Names | None = None,
    against: Names | None = None,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    exact_auc: bool = False,
    bootstrap: int = 0,
    seed: int = 0,
    confidence: float = 0.95,
    elub: bool | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    terms: TermsName | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Evaluation:
    """Measure scores as LLRs, or the LLRs that a model makes of them.

    Each actual cost stands beside its minimum: the least that a monotonic calibration could make
    it, which PAV finds (the paper's section 6.1). `Evaluation` defines the metrics.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    model : Model, optional
        Makes LLRs of the scores, which it converts as it did in training. Without one, the scores
        of the single system are taken as LLRs.
    priors : float or iterable of float, optional
        The target prior of each operating point to show, after any of the protocol's own. Without
        a protocol, by default 0.05, 0.01 and 0.001. With several, the result also has their
        `mean_dcf`. They do not change Cprimary.
    cost_miss, cost_fa : float, default 1
        The costs of a miss and of a false alarm at those priors.
    at_fa, at_miss : float or iterable of float, optional
        False-alarm and miss rates, as fractions, at which to find the other rate.
    thresholds : float or iterable of float, optional
        Natural-log LLRs at which to count the errors. With no model, they are plain scores.
    rule : Rule or str, default "log"
        The rule whose objective (equation 3) is split into discrimination and calibration loss.
    tau : float, default 0
        The prior log odds of that objective.
    by : str or sequence of str, optional
        Conditions. Each combination of their values gets a result of its own, in `groups`.
        For a column of each side, such as those of `meta`, both sides must have the value.
    against : str or sequence of str, optional
        Conditions, such as an attack, of the non-targets alone. Each value's non-targets are set
        against all the targets, in `groups`.
    protocol : str or path-like, optional
        "sre12", "sre18-cts", "sre19-cts", "voxsrc", "asvspoof2019", "asvspoof2021", "asvspoof5",
        "asvspoof5-sasv", or a TOML file of your own.
        Sets which trials count, their weights and the operating points of Cprimary.
    p_known : float, optional
        For "sre12", the share of the non-targets' weight that known ones have. By default 0.5.
    asv : Scores or path-like, optional
        For a t-DCF, the speaker system's scores of targets, non-targets and spoofs.
    exact_auc : bool, default False
        Spend more passes, on a large set, to bring `auc_bound` to 0.
    bootstrap : int, default 0
        How many times to resample the speakers, for intervals: 0, or from 20 to 100,000.
    seed : int, default 0
        Fixes the draws of speakers.
    confidence : float, default 0.95
        The level of the intervals.
    elub : bool, optional
        First clip the LLRs: to the model's bounds or, without a model, to their own. Every figure
        is then of the clipped LLRs, the minima and the AUC too.
        By default, they are clipped only if the model has bounds.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool or "reject", default False
        What to do with a trial whose score is NaN, in place of an error. True leaves it out, and
        "reject" counts it as a failure that no threshold accepts. Either way, the result counts
        them in `failed_tar` and `failed_non`.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology the printed result uses. By default, the protocol's.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Evaluation
        The metrics, the operating points, and any intervals and groups.

    Raises
    ------
    InputError
        If an option or a score cannot be used, the model does not suit the scores, or there are
        several systems and no model to fuse them.

    Warns
    -----
    FastpsrWarning
        If the scores look reversed, or the intervals are rough. Scores that look uncalibrated
        are warned of only if `priors`, `protocol` or `rule` asks for an actual cost.

    Examples
    --------
    >>> result = evaluate(Scores([-1, 2, 4], [-2, 1]), priors=[0.5])
    >>> round(result.eer, 6), round(result.operating_points[0].min_dcf, 6)
    (0.2, 0.333333)
    """
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    planner = planner_for(protocol, p_known, asv)
    evaluator = Evaluator(
        scores,
        llrs,
        shown_points(bool(protocol), priors, cost_miss, cost_fa),
        Executor("evaluating", executor),
        Objective.of_llrs(as_rule(rule), prior_log_odds(tau=tau)),
        exact_auc,
        resampling_for(bootstrap, seed, confidence),
        fixed_points(at_fa, at_miss, thresholds),
        are_chosen=priors is not None,
    )
    result, _ = measure(evaluator, planner, by, against, elub=elub, terms=terms)
    warn_of([result], result.warnings)
    return result


def resampling_for(count: int, seed: int, confidence: float, detail: int = 1) -> Resampling | None:
    if count == 0 and confidence != 0.95:
        raise InputError(f"--confidence is for intervals. Add {option('bootstrap', 1000)}.")
    return Resampling(count, seed, confidence, detail) if count != 0 else None


def measure(
    evaluator: Evaluator,
    planner: Planner,
    by: Names | None,
    against: Names | None,
    *,
    elub: bool | None,
    terms: TermsName | None = None,
    to_pair: bool = False,
) -> tuple[Evaluation, dict[str | None, Replicates]]:
    """All of `evaluate` but its checks on the options, for a table's rows too.

    Returns the result, and any replicates: the set's under None and, if `to_pair`, each group's.
    """
    if isinstance(elub, tuple | list):
        raise InputError(
            "elub must be True or False. To clip to bounds of your own, give a model that has "
            "them, such as AffineModel([1], 0, elub=bounds)."
        )
    llrs = evaluator.llrs
    words = None if terms is None else terms_named(terms)
    plan = planner.plan(llrs.raw, provenance_of(evaluator.scores).filtered_by)
    if is_clipped(llrs.model, elub):
        bounds = bounds_for(replace(llrs, raw=plan.source), evaluator.executor)
        evaluator = replace(evaluator, llrs=replace(llrs, bounds=bounds))

    result = with_context(evaluator.run(plan), evaluator, plan, words)
    replicates = dict[str | None, Replicates]()
    if evaluator.resampling:
        result, replicates[None] = evaluator.resampled(result, plan)
    names, attacks = conditions.as_names(by), conditions.as_names(against)
    if against is None and not names and planner.asv and planner.asv.has(_ATTACK):
        attacks = (_ATTACK,) if find_name(evaluator.scores.conditions, _ATTACK) else ()
    in_place = bool(evaluator.executor.client)
    trials = llrs.raw
    if evaluator.resampling and (names or attacks):
        for table, name in product(trials, names + attacks):
            table.field(conditions.columns_of(table, name)[0])  # an error lists only users' columns
        trials = with_links(trials)
    parts = {}
    for group in planned_groups(trials, planner, plan, names, attacks, in_place=in_place):
        part, own = evaluator.group(group.source, group.plan, result)
        if part.result:
            found = with_failures(part.result, llrs, group.source)
            shared = {name: getattr(result, name) for name in _SHARED}
            part = replace(part, result=replace(found, **shared))
        else:
            part = without_failures(part, llrs, group.source)
        parts[group.value] = part
        if own and to_pair:
            replicates[group.value] = own
    if names or attacks:
        pooled = replace(llrs, raw=plan.source).source
        for note in ungrouped_note(pooled, names, attacks, planner):
            result = replace(result, n_mixed=note.fields["n"], warnings=(*result.warnings, note))
    if plan.apart and not (names or attacks):
        names = (plan.apart.column,)
    notes = (
        *result.warnings,
        *scale_note(llrs, result.fixed_points),
        *_advice_on_attacks(parts, names, attacks),
        *of_groups(
            names + attacks, {value: _group_notes(own, result) for value, own in parts.items()}
        ),
    )
    if attacks and not (names or planner.has_spoofs):
        result = replace(result, fixed_points=(*with_worst_attacks(result.fixed_points, parts),))
    result = replace(result, by=names + attacks, against=attacks, groups=parts, warnings=notes)
    return result, replicates


def with_context(
    result: Evaluation, evaluator: Evaluator, plan: Plan, terms: Terms | None
) -> Evaluation:
    """Add what holds for the whole set and not for each group: how it was read and calibrated."""
    llrs = evaluator.llrs
    result = with_failures(result, llrs, plan.source)
    method, read = llrs.method, provenance_of(evaluator.scores).warnings
    told = {note.kind for note in read}
    earlier = [
        Note(note.kind, "in the cross-validation", **note.fields)
        for note in (method.warnings if method else ())
        if note.kind not in told
    ]
    return replace(
        result,
        terms=(terms or terms_under(plan.protocol)).name,
        method=method and replace(method, warnings=()),
        on_training_trials=is_on_training_trials(llrs, plan.source, evaluator.executor.fresh()),
        warnings=once(*read, *earlier, *result.warnings),
    )


def ungrouped_note(
    source: Source, by: Sequence[str], against: Sequence[str], planner: Planner
) -> list[Note]:
    """A note on any trials that are in no group, because their two sides differ."""
    if not (mixed := count_ungrouped(source, by, against, planner.in_every_group)):
        return []
    columns = conditions.mixed_columns(source, [*by, *against])
    return [Note("mixed_in_no_group", columns=columns, n=mixed)]


def _advice_on_attacks(
    groups: Mapping[str, Group], by: Sequence[str], against: Sequence[str]
) -> list[Note]:
    notes = []
    lacking = sum(not each.n_tar for each in groups.values())
    is_of_attacks = 2 * lacking > len(groups) or not any(each.result for each in groups.values())
    if lacking and is_of_attacks and not against and "label" not in by:
        notes.append(Note("groups_without_targets", by=by, option=option("against", ",".join(by))))
    return notes


def _group_notes(group: Group, whole: Evaluation) -> list[Note]:
    """A group's notes, except those that repeat one of the whole set's."""
    if not group.result:
        return [Note("not_measured", why=group.status)] if group.n_tar and group.n_non else []
    told = {(note.kind, note.fields.get("rate")) for note in whole.warnings}
    return [
        note
        for note in group.result.warnings
        if note not in whole.warnings
        and note.kind not in OF_THE_WHOLE
        and (note.kind == "few_speakers" or (note.kind, note.fields.get("rate")) not in told)
    ]


def warn_of(
    results: Iterable[Evaluation], notes: Sequence[Note], *, is_asked: bool = False
) -> None:
    """Issue the warnings, but "uncalibrated" only if an actual cost was asked for.

    Raw scores are no fault otherwise, as in a training loop.
    """
    if not (is_asked or any(map(asks_actual_costs, results))):
        hush(notes, "uncalibrated")
    warn(*notes)
