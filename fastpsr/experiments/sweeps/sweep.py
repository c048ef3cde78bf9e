"""`sweep`: train the grid on each group, and measure every cell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel, refuse_ungrouped
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import PlainModel
from fastpsr.calibration.ranges import TrainingRange, far_outside
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.grid import Grid, solve_grid
from fastpsr.calibration.training.pav_fit import solve_pav
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.trainer import Shape, Trainer, in_group, record_of
from fastpsr.engine.cluster import Client
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FitError, InputError, SeparationError
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.training_trials import is_on_training_trials
from fastpsr.experiments.sweeps.costs import count_errors, mean_min_dcf
from fastpsr.experiments.sweeps.results import Sweep, SweepCell
from fastpsr.notes.note import Note, merged, of_groups, once, warn
from fastpsr.protocols.points import chosen_points
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import LOG, NAMED, Rule, as_grid
from fastpsr.scores.scores import Scores, meanings_in, provenance_of, source_of
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials import conditions, filters
from fastpsr.trials.conditions import Names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.converted import Converted, dropped_note
from fastpsr.trials.matching import Trained, match_systems
from fastpsr.trials.meaning import declare

DEFAULT_TAUS = tuple(step / 2 for step in range(-20, 1))

Key = tuple[Rule | None, float | None]  # a cell's rule and tau; both None for PAV


@takes_threads
def sweep(
    dev: Scores,
    test: Scores,
    *,
    rules: Iterable[Rule | str] = tuple(NAMED),
    taus: Iterable[float] = DEFAULT_TAUS,
    shape: Shape = "affine",
    priors: Iterable[float] | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    clip: float | None = None,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Sweep:
    """Fit each rule at each τ on one set, and measure each calibration on another.

    This is the experiment of the paper's section 5. The measure, `c_primary`, is the mean actual
    DCF at the operating points: by default Cprimary (equation 17).

    Parameters
    ----------
    dev : Scores
        The trials to train on.
    test : Scores
        The trials to measure on, with the same systems. A protocol applies to these alone.
    rules : iterable of Rule or str, optional
        By default the paper's four: "log", "brier", "asymmetric" and "boosting".
    taus : iterable of float, optional
        The prior log odds to train at. By default from -10 to 0, in steps of 0.5.
    shape : {"affine", "spline", "tandem"}, default "affine"
        A straight line, or a strictly rising piecewise-linear map that is fitted to the trials, or
        the tandem fusion of a speaker system and countermeasures, as in `fit`.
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
    regularize : float, default 0
        The strength λ of the penalty on the weights that `fit` defines. Try 1e-4.
    by : str or sequence of str, optional
        Conditions. Each combination of their values gets its own calibration in every cell, and
        their errors are pooled.
    quality : str or sequence of str, optional
        Numeric conditions, such as duration, to fuse with the scores.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    clip : float, optional
        Keep the converted scores within ±clip, here and wherever the model is used: for
        probabilities of 0 and 1, whose log odds are infinite. Try 20.
    drop_invalid : bool, default False
        Leave out NaN scores, and in `dev` infinite ones, with a warning in place of an error.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Sweep
        A cell for each rule and τ. One that has no fit says so in its `status`, and is no error.

    Raises
    ------
    InputError
        If an option or a score cannot be used, the two sets' systems differ, or `test` has a
        value of `by` that `dev` lacks.

    Examples
    --------
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> result = sweep(scores, scores, rules=["log", "brier"], taus=[0, -2], priors=[0.5])
    >>> len(result.cells), result.best.rule.name, result.best.c_primary
    (4, 'log', 0.5)
    """
    grid = as_grid(rules, taus)
    names = conditions.as_names(by)
    planner = planner_for(protocol, p_known, asv)
    plan = planner.plan(source_of(test), provenance_of(test).filtered_by)
    points = chosen_points(plan, priors, cost_miss, cost_fa)
    asked = Conversion(score_type, reverse, clip)
    measures = conditions.as_names(quality)
    runner = Executor("sweeping", executor)
    trainer = Trainer.of(dev, regularize, asked, quality, drop_invalid, runner, shape)
    trainer = trainer.for_rule(LOG)
    refuse_ungrouped(source_of(dev), names)
    devs = dict(trainer.by_group(names))
    if dev.n_systems > test.n_systems:
        raise InputError(
            f"DEV has {dev.n_systems} systems and TEST {test.n_systems}. Give the same ones."
        )
    trained = list(map(Trained.of, meanings_in(trainer.scores)))
    places, notes = match_systems(trained, declare(meanings_in(test), score_type, reverse))
    notes += [note._within("in TEST") for note in plan.notes]
    test = test._with(plan.source)._with_systems(places)
    systems = dev.n_systems + len(measures)
    inputs = Converted(source_of(test), trainer.conversion, measures, drop_invalid)
    tests = _matched(_groups(inputs.source, names, runner), devs, names)
    devs = {value: devs[value] for value in tests}

    fitted, faults, of_dev = _fill_grid(trainer, devs, grid, names)
    notes += [note._within("in DEV") for note in of_dev]
    if ranges := [m._range for models in fitted.values() for m in models.values() if m._range]:
        notes += far_outside(inputs, TrainingRange.of_all(ranges), meanings_in(test))

    # A cell has a cost only if every group has a fit.
    cells = {key: SweepCell(*key, status) for key, status in faults.items()}
    complete = {key: models for key, models in fitted.items() if key not in faults}
    # If none has, TEST is still checked and counted, through a model whose LLRs are all 0.
    flat = dict.fromkeys(tests, AffineModel(np.zeros(systems), 0.0))
    with inputs.watching():
        errors = count_errors(tests, list(complete.values()) or [flat], points, runner)
    shared = trainer.shared_by_models()
    for key, own in zip(complete, errors, strict=False):
        cost = float(np.mean(list(map(Application.dcf, points, *own.rates))))
        false_alarms, misses = map(tuple, own.counts.astype(int).tolist())
        model = ConditionalModel(names, complete[key], **shared) if names else complete[key][""]
        cells[key] = SweepCell(*key, "ok", model, cost, misses, false_alarms)

    least = None
    if complete:
        parts = list(tests.values())
        if systems > 1:  # which have no order until they are fused
            best = complete[min(complete, key=lambda key: cells[key].c_primary or 0.0)]
            parts = [Llrs(part, model=best[value]).source for value, part in tests.items()]
        least = mean_min_dcf(parts, errors[0].weight[:, 0], points, runner)

    n_non, n_tar = map(int, errors[0].trials[:, 0])
    notes += [
        note._within("in TEST") for note in dropped_note(test.n_non + test.n_tar - n_non - n_tar)
    ]
    is_seen = bool(complete) and all(
        is_on_training_trials(Llrs(tests[value], model=model), tests[value], runner)
        for value, model in next(iter(complete.values())).items()
    )
    read = {"in DEV": provenance_of(dev).warnings, "in TEST": provenance_of(test).warnings}
    notes[:0] = merged(read, " and ".join)
    warn(*notes)
    return Sweep(
        cells=tuple(cells[key] for key in grid),
        pav=cells.get((None, None)),
        min_c_primary=least,
        operating_points=points,
        protocol=plan.protocol,
        by=names,
        shape=shape,
        n_tar=n_tar,
        n_non=n_non,
        simulated=dev.simulated or test.simulated,
        passes=runner.passes,
        warnings=once(*notes),
        on_training_trials=is_seen,
    )


def _groups(source: Source, by: tuple[str, ...], executor: Executor) -> dict[str, Source]:
    if not by:
        return {"": source}
    refuse_ungrouped(source, by)
    return dict(conditions.groups(source, by, in_place=bool(executor.client)))


def _matched(
    tests: dict[str, Source], devs: dict[str, Source], by: tuple[str, ...]
) -> dict[str, Source]:
    """TEST's groups under DEV's spellings of their values."""
    matched: dict[str, Source] = {}
    for value, tables in tests.items():
        (known,) = filters.same_values([value], devs, conditions.key_for(tables[0], by))
        if known is None:
            raise InputError(
                f"TEST has trials with {','.join(by)} = {value!r}, and DEV has none. "
                "Leave them out with --where."
            )
        matched[known] = [*matched.get(known, ()), *tables]
    if not matched:
        raise InputError("there are no trials with a usable score in TEST.")
    return matched


def _fill_grid(
    trainer: Trainer, groups: dict[str, Source], grid: Grid, by: tuple[str, ...]
) -> tuple[dict[Key, dict[str, PlainModel]], dict[Key, str], list[Note]]:
    """Each cell's models by group, the status of the cells where a fit failed, and the notes."""
    fitted: dict[Key, dict[str, PlainModel]] = defaultdict(dict)
    faults: dict[Key, str] = {}
    warned: dict[str, list[Note]] = defaultdict(list)
    for value, source in groups.items():
        with in_group(by, value):
            cells = list(_train(trainer.on(source), grid))
        for key, found in cells:
            if isinstance(found, FitError):
                faults[key] = found.status
                if by:
                    warned[value].append(Note("cells_without_fit", status=found.status))
            else:
                fitted[key][value] = found
                warned[value] += record_of(found).warnings
    return fitted, faults, of_groups(by, warned)


def _train(trainer: Trainer, grid: Grid) -> Iterator[tuple[Key, PlainModel | FitError]]:
    """Each cell's model for one group, and then for one system the PAV calibrator."""
    executor = trainer.executor
    results: dict[Key, Solution | FitError]
    with trainer.inputs.watching() as source:
        try:
            fitter = trainer.fitter(source, executor)
            if isinstance(fitter, Fitter):
                solutions = solve_grid(fitter, grid)
            else:
                solutions = fitter.solve_grid(grid)
            results = dict(zip(grid, solutions, strict=True))
        except SeparationError as error:
            results = dict.fromkeys(grid, error)
        if width(source[0].scores) == 1:
            results[None, None] = solve_pav(source, executor, 0.0)
    for key, found in results.items():
        yield key, found if isinstance(found, FitError) else trainer.finish(found, executor.passes)
