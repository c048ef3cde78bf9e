"""`cross_validate`: each trial's LLR from a model that was trained without its speakers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import groups_of, llrs_by_code, refuse_ungrouped
from fastpsr.calibration.fit import under_protocol
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import PlainModel, Training
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.trainer import Shape, Trainer, in_group, record_of, rule_or_pav
from fastpsr.engine.codes import look_up
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FitError, InputError, MissingTrials, listed, option
from fastpsr.notes.note import once, warn
from fastpsr.protocols.plans import Planner
from fastpsr.roc.elub import Bounds, find_bounds
from fastpsr.rules.family import Rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores, meanings_in, provenance_of, source_of
from fastpsr.support import progress
from fastpsr.support.checks import whole
from fastpsr.support.paths import checksums, without_folders
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.folds import Folds
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.rosters import FROM_IDS, Roster, roster, without_speakers
from fastpsr.trials.training_sets import TrainingSets
from fastpsr.trials.weighting import rebalance

_MOST_HASHED = 1e8  # bytes
_MOST_FITS = 50_000
_MOST_WORK = 1e10  # fits times trials: a few minutes
_SPLINE_WORK = 10  # in affine fits, which can start from the whole set's


@takes_threads
def cross_validate(
    scores: Scores,
    rule: Rule | str = "log",
    *,
    prior: float | None = None,
    tau: float | None = None,
    shape: Shape = "affine",
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | None = None,
    folds: int | None = None,
    seed: int = 0,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    elub: bool = False,
    log10: bool = False,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    clip: float | None = None,
    drop_invalid: bool = False,
    threads: int | None = None,
) -> Scores:
    """The same trials with LLRs for scores, each from a fit that leaves out its speakers.

    This takes a fit for each speaker, and for each pair of speakers who meet in a trial. If no
    speakers are given, ids that are linked by target trials count as one speaker. If no id repeats,
    the trials are taken to be independent, with a warning.

    Parameters
    ----------
    scores : Scores
        The labelled trials, with their speakers.
    rule : Rule or str, default "log"
        A `Rule`, "log", "brier", "asymmetric", "boosting" or "ALPHA,BETA"; or "pav" for the
        non-parametric calibrator of one system.
    prior : float, optional
        The target prior π that weights the two classes, between 0 and 1. By default 0.5.
    tau : float, optional
        Its log odds, τ = ln(π / (1 - π)) (equation 5), within ±700. Give this or `prior`.
    shape : {"affine", "spline", "tandem"}, default "affine"
        A straight line, or a strictly rising piecewise-linear map that is fitted to the trials, or
        the tandem fusion of a speaker system and countermeasures, as in `fit`.
    protocol, p_known, asv : optional
        As in `fit`: train on a protocol's trials and weights, and by default at its prior.
    folds : int, optional
        For a large set: split the speakers into this many folds, at least 3, and leave out whole
        folds in place of single speakers.
    seed : int, default 0
        The seed of the random split into folds.
    regularize : float, default 0
        The strength λ of the penalty on the weights that `fit` defines. Try 1e-4.
    by : str or sequence of str, optional
        Conditions, such as gender. Each trial's fit then has only the trials with its own values.
    quality : str or sequence of str, optional
        Numeric conditions, such as duration, to fuse with the scores.
    elub : bool, default False
        Clip each trial's LLR to the bounds that `fit` would find on the trials that its own model
        was trained on. That validates the bounded method itself.
    log10 : bool, default False
        Give the LLRs in base 10, in place of natural logs.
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

    Returns
    -------
    Scores
        One system of LLRs. Give it to `evaluate`, `report` or `save`, or take its `arrays()`.

    Raises
    ------
    FitError
        If the whole set, or what is left without some speakers, has no fit.
    InputError
        If an option or a score cannot be used, what is left lacks a class, or without `folds`
        there would be too many fits.

    Examples
    --------
    >>> enrol, test = np.divmod(np.arange(400), 20)
    >>> raw = (enrol == test) + np.random.default_rng(0).normal(0, 0.7, 400)
    >>> cross_validate(Scores.from_labels(raw, enrol == test, speakers=(enrol, test)))
    <Scores: 20 targets, 380 non-targets, 1 system>
    """
    given = scores
    scores, plan, tau = under_protocol(given, Planner.of(protocol, p_known, asv), prior, tau)
    asked = Conversion(score_type, reverse, clip)
    trainer = Trainer.of(scores, regularize, asked, quality, drop_invalid, Executor(), shape)
    trainer = trainer.for_rule(rule_or_pav(rule))
    names = as_names(by)
    refuse_ungrouped(source_of(scores), names)
    whole_set = trainer.train_by(rule_or_pav(rule), prior_log_odds(prior, tau), names)
    record = record_of(whole_set)
    speakers = roster(trainer.inputs.source, "if they are not, these LLRs look too good")
    count = speakers.size if folds is None else whole(folds, "--folds", 3)
    dealt = Folds.dealt(speakers.size, count, whole(seed, "--seed", 0))
    parts = groups_of(whole_set, speakers.source)
    cells = TrainingSets(
        speakers.source, dealt, names, [(part.value, part.source) for part in parts]
    )
    # Each cell gets a fit. Bounds are of all the groups' LLRs together, and so need every group's.
    of_cells = fits = list(zip(cells.group.tolist(), cells.pair.tolist(), strict=True))
    bounded = np.unique(cells.pair).tolist() if elub else []
    if elub:
        fits = list(product(range(len(parts)), bounded))
    if folds is None:
        _check_affordable(len(fits), shape, sum(count_trials(speakers.source)))

    models: dict[tuple[int, int], PlainModel] = {}
    for group, own in groupby(fits, itemgetter(0)):
        part = parts[group]
        train = _fitter_of_parts(trainer, without_speakers(part.source), part.model)
        for _, pair in own:
            with in_group(names, part.value), _without(speakers, dealt, pair):
                models[group, pair] = train(cells.training(group, pair))
            progress.report("cross-validating", len(models) / len(fits))
    bounds = {
        pair: _bounds([(models[g, pair], cells.training(g, pair)) for g in range(len(parts))])
        for pair in bounded
    }
    limits = np.array([bounds[pair] for _, pair in of_cells]).T.copy() if elub else None
    own_llrs = partial(_own_llrs, llrs_by_code([models[cell] for cell in of_cells]), limits)
    tables: Source = [
        replace(table, scores=Computed(own_llrs, (table.scores, cell)))
        for table, cell in zip(without_speakers(speakers.source), cells.columns, strict=True)
    ]

    if plan.protocol:  # its weights are for training, and a result under it applies them itself
        pairs = zip(tables, source_of(given), strict=True)
        tables = rebalance(
            [replace(t, weights=own.weights, balance=own.balance) for t, own in pairs]
        )

    unit = "speakers" if speakers.names else "trial"
    if dealt.count != speakers.size:
        unit += f", in {dealt.count} folds"
    step = _in_words(record, shape, names, unit)
    if plan.protocol:
        step += f", under the protocol {plan.protocol.name}"
    if speakers.found == "ids":
        step += f" ({FROM_IDS})"
    method = replace(
        whole_set._method,
        elub=bool(elub),
        held_out=speakers.found,
        units=speakers.size,
        folds=dealt.count if dealt.count != speakers.size else 0,
        seed=seed,
    )
    of_bounds = once(*(note for each in bounds.values() for note in each.notes()))
    notes = (*speakers.notes, *record.warnings, *(n._within("in some folds") for n in of_bounds))
    steps = [Step(Action.OTHER, step), *[Step(Action.CLIP)] * bool(elub)]
    old = provenance_of(given)
    warn(*notes)
    # A validation set is small, and its report should show which files it came from.
    files = [path for path in old.paths if Path(path).is_file()]
    inputs = (
        checksums(files) if sum(Path(path).stat().st_size for path in files) < _MOST_HASHED else []
    )
    shareable = replace(old, warnings=old.warnings + notes).shareable_warnings
    method = replace(
        method, inputs=tuple(map(without_folders(files), inputs)), warnings=tuple(shareable)
    )
    provenance = replace(
        old.of_llrs(meanings_in(scores), log10=log10, method=method).after(*steps),
        description="; ".join([old.description or "Arrays given in Python", step]),
        warnings=old.warnings + notes,
    )
    return Scores._of(Llrs(tables, log10=log10).source, provenance)


def _check_affordable(fits: int, shape: Shape, trials: int) -> None:
    work = fits * (1 if shape == "affine" else _SPLINE_WORK)
    if work > min(_MOST_FITS, _MOST_WORK / trials):
        raise InputError(
            f"cross-validation would take {fits:,} fits or more. "
            f"To leave out groups of speakers in place of single ones, use {option('folds', 10)}."
        )


@contextmanager
def _without(speakers: Roster, folds: Folds, pair: int) -> Iterator[None]:
    """Add the speakers who were left out to any error of training that is raised inside."""
    try:
        yield
    except (FitError, MissingTrials) as error:
        who = "some trials"
        if speakers.names:
            numbers = np.flatnonzero(np.isin(folds.of_speaker, divmod(pair, folds.count)))
            who = listed((speakers.names[i] for i in numbers), 4)
        way = f" {speakers.way_on}" if speakers.found == "ids" else ""
        raise type(error)(f"without {who}, {error}{way}") from None


def _in_words(record: Training, shape: Shape, by: tuple[str, ...], unit: str) -> str:
    """For the list of steps that `describe` shows."""
    method = f"rule {record.rule.name} at tau {record.tau:.3g}" if record.rule else "PAV"
    if shape != "affine":
        method = f"a {shape} under {method}"
    if record.regularize:
        method += f" with a penalty of {record.regularize:g}"
    if by:
        method += f" for each {','.join(by)}"
    return f"LLRs cross-validated by {method}, each without its own {unit}"


def _fitter_of_parts(
    trainer: Trainer, source: Source, model: PlainModel
) -> Callable[[Source], PlainModel]:
    """How to fit a part of `source`, whose scores are converted already."""
    rule, tau = record_of(model).rule, record_of(model).tau
    bare = replace(trainer, conversion=Conversion(), quality=(), drop_invalid=False)
    bare = replace(bare, n_measures=len(trainer.quality))

    def afresh(part: Source) -> PlainModel:
        return bare.on(part).train(rule, tau)

    # A part has its own redundant systems, and its own spreads by which to scale a penalty.
    is_full_line = isinstance(model, AffineModel) and model.weights.all()
    if not (rule and rule.is_convex and is_full_line) or trainer.regularize:
        return afresh
    # There is one minimum, and it is near the whole set's: a few Newton steps find it.
    fitter = Fitter(rebalance(source), trainer.executor, count_trials(source), 0.0)
    problem = fitter.problem(rule, tau)
    start = fitter.warm_start(rule, tau).theta

    def from_the_whole(part: Source) -> PlainModel:
        point, converged = replace(problem, source=rebalance(part)).descend(start, patience=2)
        return AffineModel(*fitter.frame.affine(point.theta)) if converged else afresh(part)

    return from_the_whole


def _bounds(parts: list[tuple[PlainModel, Source]]) -> Bounds:
    """The ELUB of each group's training trials under its model, as `fit` finds it."""
    tables = rebalance([table for _, source in parts for table in source])
    models = (model for model, source in parts for _ in source)
    llrs = [table.mapped(model._llrs) for table, model in zip(tables, models, strict=True)]
    return find_bounds(llrs, Executor())


def _own_llrs(
    llrs_of: Callable[[Array, Array], Array], bounds: Floats | None, scores: Array, cells: Array
) -> Array:
    """`bounds` has a row of each cell's lowest LLR, and one of its highest."""
    llrs = llrs_of(scores, cells)
    return llrs if bounds is None else llrs.clip(*(look_up(row, cells) for row in bounds))
