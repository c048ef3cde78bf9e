"""`select`: fit every candidate to every fold, test their gains, and refit the winner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import get_args

import numpy as np

from fastpsr.calibration.conditional import ConditionalModel, Part, groups_of, refuse_ungrouped
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.trainer import Shape, Trainer, record_of
from fastpsr.engine.cluster import Client
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.errors import FitError, InputError, MissingTrials
from fastpsr.evaluation.planning import planner_for
from fastpsr.experiments.selection import significance
from fastpsr.experiments.selection.candidates import (
    candidates_for,
    fallback_for,
    grid_for,
    halfway,
    in_order_of_preference,
)
from fastpsr.experiments.selection.fold_models import FoldFitter
from fastpsr.experiments.selection.results import Candidate, Criterion, Selection, explain
from fastpsr.notes.note import Note, warn
from fastpsr.protocols.points import chosen_points, mean_log_odds
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import LOG, Rule
from fastpsr.scores.scores import Scores, provenance_of, source_of
from fastpsr.support.checks import whole
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.folds import Folds
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.rosters import FEW_SPEAKERS, roster, without_speakers
from fastpsr.trials.weighting import rebalance

_MOST_FOLDS = 20
_LEAST_FOLDS = 4  # with fewer, a pair of folds leaves next to nothing to train on


@takes_threads
def select(
    dev: Scores,
    *,
    criterion: Criterion = "dcf",
    priors: Iterable[float] | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    rules: Iterable[Rule | str] | None = None,
    taus: Iterable[float] | None = None,
    shape: Shape | None = None,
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
    """Choose a shape, a rule and a τ, or the PAV calibrator, for some operating points, and fit it.

    Candidates are cross-validated on speaker-disjoint folds, by their mean actual DCF or their
    Cllr. One is chosen if its gain over the log rule at the operating prior is significant at the
    5 % level, allowing for the number of candidates. That prior's log odds are minus the mean of
    the points' thresholds or, for Cllr, 0.

    If no gain is significant, the fallback is the log rule's affine map. It is trained at half
    those log odds or, if a spline fitted to the trials is not straight, at the operating prior.

    Parameters
    ----------
    dev : Scores
        The labelled trials, with their speakers.
    criterion : {"dcf", "cllr"}, default "dcf"
        Choose by the held-out DCF at the operating points, or by the held-out Cllr, which suits
        LLRs that must serve every threshold. The points then only set each `c_primary`.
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
        The prior log odds to try. By default the operating prior's, 2 to either side, and 0; and
        for the log rule, half the operating prior's.
    shape : {"affine", "spline"}, optional
        Choose only among maps of this shape. By default the rules are tried as affine maps and, for
        one system, the log rule as a spline too. Only an affine model has `weights`.
    folds : int, default 6
        How many folds to split the speakers into, from 4 to 20.
    seed : int, default 0
        The seed of the random split into folds.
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
    'Chose the log rule at tau -1.47.'
    """
    plan = planner_for(protocol, p_known, asv).plan(source_of(dev), provenance_of(dev).filtered_by)
    points = chosen_points(plan, priors, cost_miss, cost_fa)
    if whole(folds, "--folds", _LEAST_FOLDS) > _MOST_FOLDS:
        raise InputError(f"--folds must be at most {_MOST_FOLDS}, not {folds}.")
    if plan.protocol:
        dev = dev._with(plan.source, Step(Action.PROTOCOL, plan.protocol.name))
    if shape == "tandem":
        raise InputError(
            "select chooses among affine maps and splines, and not tandem fusions. "
            "Use fit --shape tandem, or sweep."
        )
    if criterion not in get_args(Criterion):
        raise InputError(f"--criterion must be dcf or cllr, not {criterion!r}.")
    operating = mean_log_odds(points) if criterion == "dcf" else 0.0
    grid = grid_for(operating, rules, taus)
    runner = Executor("selecting", executor)
    asked = Conversion(score_type, reverse, clip)
    trainer = Trainer.of(dev, regularize, asked, quality, drop_invalid, runner, shape or "affine")
    trainer = trainer.for_rule(LOG)
    names = as_names(by)
    refuse_ungrouped(source_of(dev), names)
    base = replace(trainer, shape="affine").train_by(LOG, operating, names)
    refit = cache(partial(_refit, trainer, operating, names))
    try:
        bends = _bends(refit("spline", LOG, halfway(grid)))
    except FitError:
        if shape == "spline":  # then that is the fallback, which must have a fit
            raise
        bends = False

    with trainer.inputs.watching() as source:
        speakers = roster(source, "if they are not, a candidate may look better by chance")
        dealt = Folds.dealt(speakers.size, folds, whole(seed, "--seed", 0))
        parts = groups_of(base, speakers.source)
        bare = [without_speakers(part.source) for part in parts]
        trained_on = list(map(rebalance, bare)) if names else bare
        fitters = [Fitter(own, runner, count_trials(own), trainer.regularize) for own in trained_on]
        can_measure = dealt.count >= _LEAST_FOLDS and all(fitter.used.any() for fitter in fitters)
        one_system = can_measure and len(fitters[0].used) == 1
        candidates = candidates_for(grid, shape, bends=bends, one_system=one_system)
        place = candidates.index(fallback_for(grid, shape, bends=bends))
        critical = None
        if can_measure:
            critical = _measure(
                candidates, parts, fitters, dealt, points, criterion, trainer.regularize
            )

    preferred = in_order_of_preference(candidates, candidates[place], critical, shape)
    chosen, model = _first_with_a_fit(preferred, candidates, base, refit)
    if elub:
        model = trainer.bounded(model)
    notes = [
        *provenance_of(trainer.scores).warnings,
        *plan.notes,
        *speakers.notes,
        *record_of(model).warnings,
    ]
    if speakers.names and speakers.size < FEW_SPEAKERS:
        notes.append(Note("few_speakers_to_select", n=speakers.size))
    if (chosen.cost or 0) >= 1:
        notes.append(Note("no_gain"))
    warn(*notes)
    return Selection(
        model=model,
        chosen=chosen,
        candidates=tuple(candidates),
        critical_value=critical,
        explanation=(
            *explain(chosen, candidates[place], candidates, critical, criterion),
            *["Those costs are without the model's bounds."] * bool(elub and critical),
        ),
        operating_points=points,
        protocol=plan.protocol,
        folds=dealt.count,
        n_speakers=speakers.size if speakers.names else None,
        seed=int(seed),
        warnings=tuple(notes),
        fallback=candidates[place],
        speakers_from=speakers.found,
        criterion=criterion,
    )


def _bends(model: Model) -> bool:
    """Whether a spline, or that of any group, differs from a line."""
    parts = model.models.values() if isinstance(model, ConditionalModel) else [model]
    return any(isinstance(part, SplineModel) and len(part.knots) > 2 for part in parts)


def _measure(
    candidates: list[Candidate],
    parts: list[Part],
    fitters: list[Fitter],
    folds: Folds,
    points: Sequence[Application],
    criterion: Criterion,
    regularize: float,
) -> float | None:
    """Fill in each candidate's cost, or why it has no fit. Returns the critical value, if any."""
    fits = []
    for part, fitter in zip(parts, fitters, strict=True):
        try:
            fold_fitter = FoldFitter(fitter, part, folds, regularize)
        except MissingTrials:
            return None
        models = _fit_folds(fold_fitter, candidates)
        if not models:
            return None
        fits.append((fold_fitter.pairs, fold_fitter.landmarks, models))

    fitted = [i for i, each in enumerate(candidates) if each.status == "untried"]
    held_out = []
    for part, fitter, (pairs, landmarks, models) in zip(parts, fitters, fits, strict=True):
        used = np.flatnonzero(fitter.used).tolist()
        source = [table.with_systems(used) for table in part.source]
        held_out.append(significance.Group(source, pairs, [models[i] for i in fitted], landmarks))
    found = significance.measure(held_out, fitters[0].executor, folds, points, criterion)
    figures = np.c_[found.dcfs, found.costs, found.costs[0] - found.costs, found.standard_errors]
    for i, (dcf, cost, gain, noise) in zip(fitted, figures.tolist(), strict=True):
        candidates[i] = replace(
            candidates[i], status="ok", c_primary=dcf, cost=cost, gain=gain, standard_error=noise
        )
    return found.critical_value


def _fit_folds(fitter: FoldFitter, candidates: list[Candidate]) -> dict[int, Sequence[PlainModel]]:
    """One group's models, by each candidate's index. A candidate with no fit gets a status.

    If the first has no fit, there is nothing to measure a gain from, and no models are returned.
    """
    models = {}
    for place, candidate in enumerate(candidates):
        if candidate.status != "untried":  # it failed in an earlier group
            continue
        try:
            models[place] = fitter.models(candidate)
        except FitError as error:
            candidates[place] = replace(candidate, status=error.status)
            if place == 0:
                break
    return models


def _first_with_a_fit(
    preferred: list[Candidate],
    candidates: list[Candidate],
    base: Model,
    refit: Callable[[Shape | None, Rule | None, float | None], Model],
) -> tuple[Candidate, Model]:
    """The first preferred candidate that can be fitted to all the trials, and its model.

    That fit can fail where the folds' did not. The last resort is the first candidate, whose model
    is `base`.
    """
    for each in preferred:
        if each is candidates[0]:
            break
        try:
            return each, refit(each.shape, each.rule, each.tau)
        except FitError as error:
            failed = Candidate(each.rule, each.tau, error.status, shape=each.shape)
            candidates[candidates.index(each)] = failed
    return candidates[0], base


def _refit(
    trainer: Trainer,
    operating: float,
    by: tuple[str, ...],
    shape: Shape | None,
    rule: Rule | None,
    tau: float | None,
) -> Model:
    """A candidate's fit to all the trials. PAV has no τ, and takes the `operating` log odds."""
    if shape is None or tau is None:
        return replace(trainer, regularize=0.0).train_by(None, operating, by)
    return replace(trainer, shape=shape).for_rule(rule).train_by(rule, tau, by)
