"""`select`: fit every candidate to every fold, test their gains, and refit the winner."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import Part, groups_of
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.trainer import Trainer, record_of
from fastpsr.engine.cluster import Client
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import CollapseError, FitError, InputError, MissingTrials, warn
from fastpsr.evaluation.planning import planner_for
from fastpsr.experiments.selection import significance
from fastpsr.experiments.selection.fold_summaries import FoldHistograms, summarise_folds
from fastpsr.experiments.selection.results import Candidate, Selection, explain
from fastpsr.protocols.points import chosen_points, mean_log_odds
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import LOG, NAMED, Rule, as_grid, as_rule
from fastpsr.support.checks import whole
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.folds import Folds
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.scores import Scores, source_of
from fastpsr.trials.speakers import FEW_SPEAKERS, roster
from fastpsr.trials.weighting import rebalance

_MOST_FOLDS = 20
_LEAST_FOLDS = 4  # with fewer, a pair of folds leaves next to nothing to train on


@takes_threads
def select(
    dev: Scores,
    *,
    priors: Iterable[float] | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    rules: Iterable[Rule | str] | None = None,
    taus: Iterable[float] | None = None,
    folds: int = 6,
    seed: int = 0,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    elub: bool = False,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    clip: float | None = None,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Selection:
    """Choose a rule and a τ, or the PAV calibrator, for some operating points, and fit it.

    Candidates are cross-validated on speaker-disjoint folds, by their mean actual DCF. The log
    rule at the operating prior is kept unless another gains more than the best of them could by
    luck, at a risk of 5 %. That prior's log odds are minus the mean of the points' thresholds.

    Parameters
    ----------
    dev : Scores
        The labelled trials, with their speakers.
    priors : iterable of float, optional
        The target prior of each operating point. By default Cprimary's, 0.01 and 0.001.
    cost_miss, cost_fa : float, default 1
        The costs of a miss and of a false alarm at those priors.
    protocol : str or path-like, optional
        "sre12", "sre18-cts", "sre19-cts", "voxsrc", "asvspoof2019", "asvspoof2021", "asvspoof5",
        "asvspoof5-sasv", or a TOML file of your own.
        Sets which trials count, their weights and the operating points of Cprimary.
    p_known : float, optional
        For "sre12", the share of the non-targets' weight that known ones have. By default 0.5.
    asv : Scores or path-like, optional
        For a t-DCF, the speaker system's scores of targets, non-targets and spoofs.
    rules : iterable of Rule or str, optional
        The rules to try. By default the paper's four, with the asymmetric one mirrored if the
        operating prior is above 0.5. For one system, PAV is tried as well.
    taus : iterable of float, optional
        The prior log odds to try. By default the operating prior's, 2 to either side, and 0.
    folds : int, default 6
        How many folds to deal the speakers into, from 4 to 20.
    seed : int, default 0
        Fixes the deal.
    regularize : float, default 0
        The strength λ of the penalty on the weights that `fit` defines. Try 1e-4.
    by : str or sequence of str, optional
        Conditions, such as gender. Each candidate is then a calibration for each combination of
        their values, all by one rule and τ, and its cost is that of all their LLRs together.
    quality : str or sequence of str, optional
        Numeric conditions, such as duration, to fuse with the scores.
    elub : bool, default False
        Store in the model the bounds that `fastpsr.elub` finds for its training LLRs.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    clip : float, optional
        Keep the converted scores within ±clip, here and wherever the model is used: for
        probabilities of 0 and 1, whose log odds are infinite. Try 20.
    drop_invalid : bool, default False
        Leave out the trials whose score is NaN or infinite, with a warning, in place of an error.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Selection
        The chosen model, fitted to all the trials, with every candidate's cost and the reason.

    Raises
    ------
    FitError
        If the log rule at the operating prior has no fit, as when the classes are separable.
    InputError
        If an option or a score cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> enrol, test = np.divmod(np.arange(3600), 60)
    >>> raw = (enrol == test) + np.random.default_rng(0).normal(0, 0.5, 3600)
    >>> dev = Scores.from_labels(raw, enrol == test, speakers=(enrol, test))
    >>> select(dev, priors=[0.05]).explanation[0]
    'Chose the log rule at tau -2.94: prior-weighted logistic regression.'
    """
    plan = planner_for(protocol, p_known, asv).plan(source_of(dev))
    points = chosen_points(plan, priors, cost_miss, cost_fa)
    if whole(folds, "--folds", _LEAST_FOLDS) > _MOST_FOLDS:
        raise InputError(f"--folds must be at most {_MOST_FOLDS}, not {folds}.")
    if plan.protocol:
        dev = dev._with(plan.source, Step(Action.PROTOCOL, plan.protocol.name))
    candidates = _candidates(points, rules, taus)
    runner = Executor("selecting", executor)
    asked = Conversion(score_type, reverse, clip)
    trainer = Trainer.of(dev, regularize, asked, quality, drop_invalid, runner)
    names = as_names(by)
    base = trainer.train_by(LOG, candidates[0].tau or 0.0, names)
    critical = None

    with trainer.inputs.watching() as source:
        speakers = roster(source, "if they are not, luck may pass for a gain")
        dealt = Folds.dealt(speakers.size, folds, whole(seed, "--seed", 0))
        parts = groups_of(base, speakers.source)
        trained_on = [rebalance(part.source) if names else part.source for part in parts]
        fitters = [Fitter(own, runner, count_trials(own), trainer.regularize) for own in trained_on]
        if dealt.count >= _LEAST_FOLDS and all(fitter.used.any() for fitter in fitters):
            if len(fitters[0].used) == 1:
                candidates.append(Candidate(None, None, "untried"))
            candidates, critical = _measured(candidates, parts, fitters, dealt, points)

    chosen, model = _refit(trainer, names, base, candidates, critical)
    model = trainer.bounded(model) if elub else model
    notes = [*speakers.notes, *record_of(model).warnings]
    if speakers.names and speakers.size < FEW_SPEAKERS:
        notes.append(f"costs from only {speakers.size} speakers are rough.")
    if (chosen.c_primary or 0) >= 1:
        notes.append("at these operating points, the scores do no better than ignoring them would.")
    warn(*notes)
    return Selection(
        model=model,
        chosen=chosen,
        candidates=tuple(candidates),
        critical_value=critical,
        explanation=tuple(explain(chosen, candidates, critical)),
        operating_points=points,
        protocol=plan.protocol,
        folds=dealt.count,
        n_speakers=speakers.size if speakers.names else None,
        seed=int(seed),
        warnings=tuple(notes),
    )


def _candidates(
    points: Sequence[Application], rules: Iterable[Rule | str] | None, taus: Iterable[float] | None
) -> list[Candidate]:
    tau = mean_log_odds(points)
    if rules is None:  # the asymmetric rule should lean towards the rarer error
        rules = [Rule(1, 2) if name == "asymmetric" and tau > 0 else name for name in NAMED]
    grid = as_grid(rules, [tau, tau - 2, tau + 2, 0.0] if taus is None else taus)
    boosting = as_rule("boosting")  # whose fit is the same at every tau
    grid = [(r, 0.0 if r == boosting else tau if abs(t - tau) < 1e-9 else t) for r, t in grid]
    pairs = dict.fromkeys([(LOG, tau), *grid])
    return [Candidate(*pair, "untried") for pair in pairs]


def _measured(
    candidates: list[Candidate],
    parts: list[Part],
    fitters: list[Fitter],
    folds: Folds,
    points: Sequence[Application],
) -> tuple[list[Candidate], float | None]:
    """The candidates with their costs or their faults, and the critical value if there is one."""
    fits = []
    for part, fitter in zip(parts, fitters, strict=True):
        try:
            fits.append(_fold_models(candidates, fitter, part.model, folds))
        except MissingTrials:
            return candidates, None
        if 0 not in fits[-1]:
            return candidates, None
    fitted = [i for i in fits[0] if all(i in own for own in fits)]
    held_out = []
    for part, fitter, own in zip(parts, fitters, fits, strict=True):
        used = np.flatnonzero(fitter.used).tolist()
        models = {pair: [own[i][pair] for i in fitted] for pair in own[0]}
        held_out.append(([table.with_systems(used) for table in part.source], models))
    found = significance.measure(held_out, fitters[0].executor, folds, points)
    costs = found.costs.tolist()
    for i, cost, noise in zip(fitted, costs, found.standard_errors.tolist(), strict=True):
        each = candidates[i]
        candidates[i] = Candidate(each.rule, each.tau, "ok", cost, costs[0] - cost, noise)
    return candidates, found.critical_value


def _fold_models(
    candidates: list[Candidate], fitter: Fitter, base: PlainModel, folds: Folds
) -> dict[int, dict[int, PlainModel]]:
    """By each candidate's number, its model for each pair of folds. One that fails is marked so."""
    summaries = summarise_folds(fitter, folds, AffineModel(base.weights[fitter.used], base.offset))
    pairs = summaries.pairs.tolist()
    masks = [folds.apart(pair, summaries.pairs) for pair in pairs]
    sets = [summaries.summary(mask) for mask in [np.ones(len(masks), bool), *masks]]
    fitted: dict[int, Sequence[PlainModel]] = {}
    for i, each in enumerate(candidates):
        try:
            if each.rule and each.status == "untried":
                fitted[i] = _fit_all(fitter, each.rule, each.tau or 0.0, sets)
            elif not each.rule and isinstance(summaries, FoldHistograms):
                fitted[i] = [summaries.pav(mask) for mask in masks]
        except FitError as error:
            candidates[i] = replace(each, status=error.status)
            if not i:
                break
    return {i: dict(zip(pairs, models, strict=True)) for i, models in fitted.items()}


def _fit_all(fitter: Fitter, rule: Rule, tau: float, sets: list[Source]) -> list[AffineModel]:
    """A model for each set but the first, which is the whole and gives the others their start."""
    start = fitter.warm_start(rule, tau)
    models = []
    for stand_in in sets:
        problem = fitter.problem(rule, tau, stand_in)
        outcome = problem.descend(start.theta)
        found = fitter.conclude(problem, start, outcome)
        if stand_in is not sets[0]:
            models.append(AffineModel(*fitter.frame.affine(outcome.point.theta)))
        elif found.near_collapse:
            raise CollapseError
        else:
            start = start._replace(theta=outcome.point.theta)
    return models


def _refit(
    trainer: Trainer,
    by: tuple[str, ...],
    base: Model,
    candidates: list[Candidate],
    critical: float | None,
) -> tuple[Candidate, Model]:
    """The cheapest candidate that gains significantly, and that fits all the trials too."""
    needed = critical or np.inf
    winners = [c for c in candidates if (c.gain or 0) > needed * (c.standard_error or np.inf)]
    for each in sorted(winners, key=lambda each: each.c_primary or 0.0):
        own = trainer if each.rule else replace(trainer, regularize=0.0)
        tau = record_of(base).tau if each.tau is None else each.tau
        try:
            return each, own.train_by(each.rule, tau, by)
        except FitError as error:
            candidates[candidates.index(each)] = Candidate(each.rule, each.tau, error.status)
    return candidates[0], base
