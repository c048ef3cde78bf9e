"""`sweep`: train the grid on each group, and measure every cell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import PlainModel
from fastpsr.calibration.training.grid import Grid, solve_grid
from fastpsr.calibration.training.pav_fit import solve_pav
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.trainer import Trainer, record_of
from fastpsr.engine.cluster import Client
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FitError, InputError, SeparationError, warn
from fastpsr.evaluation import protocols
from fastpsr.experiments.sweeps.costs import count_errors, mean_min_dcf
from fastpsr.experiments.sweeps.results import Sweep, SweepCell
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import NAMED, Rule, as_grid
from fastpsr.support.threads import takes_threads
from fastpsr.trials import conditions
from fastpsr.trials.conditions import Names
from fastpsr.trials.converted import Converted, dropped_note
from fastpsr.trials.meaning import Meaning, ScoreType, check_as_trained
from fastpsr.trials.scores import Scores, provenance_of, source_of

DEFAULT_TAUS = tuple(step / 2 for step in range(-20, 1))

Key = tuple[Rule | None, float | None]  # a cell's rule and tau; both None for PAV


@takes_threads
def sweep(
    dev: Scores,
    test: Scores,
    *,
    rules: Iterable[Rule | str] = tuple(NAMED),
    taus: Iterable[float] = DEFAULT_TAUS,
    priors: Iterable[float] | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: str | None = None,
    p_known: float | None = None,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Sweep:
    """Fit each rule at each tau on `dev`, and measure each calibration on `test`.

    The measure, `c_primary`, is the mean actual DCF at `priors` (by default 0.01 and 0.001) or
    at the points of `protocol`. The other options are those of `fit` and `evaluate`.

    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> sweep(scores, scores, rules=["log", "brier"], taus=[0, -2], priors=[0.5])
    <Sweep of 4 cells: best 0.5000, by log at tau 0>
    """
    grid = as_grid(rules, taus)
    names = conditions.as_names(by)
    plan = protocols.plan(protocol, source_of(test), p_known)
    points = protocols.chosen_points(plan, priors, cost_miss, cost_fa)
    meaning = Meaning(score_type, reverse)
    measures = conditions.as_names(quality)
    runner = Executor("sweeping", executor)
    trainer = Trainer(dev, regularize, meaning, measures, drop_invalid, runner)
    devs = _groups(source_of(dev), names)
    if dev.n_systems != test.n_systems:
        raise InputError(
            f"DEV has {dev.n_systems} systems and TEST {test.n_systems}. Give the same ones."
        )
    trained = provenance_of(dev).meaning.declared(score_type, reverse)
    check_as_trained(trained, provenance_of(test).meaning)
    test = test._with(plan.source)
    systems = dev.n_systems + len(measures)
    inputs = Converted(source_of(test), meaning, measures, drop_invalid)
    tests = _matched(_groups(inputs.source, names), devs, names)

    fitted: dict[Key, dict[str, PlainModel]] = defaultdict(dict)
    cells: dict[Key, SweepCell] = {}
    notes = []
    for value in tests:
        where = f"in DEV, for {','.join(names)} = {value!r}," if names else "in DEV,"
        for key, found in _train(trainer.on(devs[value]), grid):
            if isinstance(found, FitError):
                cells[key] = SweepCell(*key, found.status)
                if names:
                    notes.append(f"{where} some cells have no fit: {found.status}.")
            else:
                fitted[key][value] = found
                notes += [f"{where} {note}" for note in record_of(found).warnings]

    whole = {key: models for key, models in fitted.items() if key not in cells}
    silent = dict.fromkeys(tests, AffineModel(np.zeros(systems), 0.0))  # to check TEST by
    with inputs.watching():
        errors = count_errors(tests, list(whole.values()) or [silent], points, runner)
    shared = trainer.shared_by_models()
    for key, own in zip(whole, errors, strict=False):
        cost = float(np.mean(list(map(Application.dcf, points, *own.rates))))
        false_alarms, misses = map(tuple, own.counts.astype(int).tolist())
        model = ConditionalModel(names, whole[key], **shared) if names else whole[key][""]
        cells[key] = SweepCell(*key, "ok", model, cost, misses, false_alarms)

    least = None
    if whole:
        if systems > 1:  # which have no order until they are fused
            best = whole[min(whole, key=lambda key: cells[key].c_primary or 0.0)]
            tests = {value: Llrs(part, model=best[value]).source for value, part in tests.items()}
        least = mean_min_dcf(tests.values(), errors[0].weight[:, 0], points, runner)

    n_non, n_tar = map(int, errors[0].trials[:, 0])
    notes += [f"in TEST, {note}" for note in dropped_note(test.n_non + test.n_tar - n_non - n_tar)]
    for note in dict.fromkeys(notes):
        warn(note)
    return Sweep(
        cells=tuple(cells[key] for key in grid),
        pav=cells.get((None, None)),
        min_c_primary=least,
        operating_points=points,
        protocol=plan.protocol,
        by=names,
        n_tar=n_tar,
        n_non=n_non,
        simulated=dev.simulated or test.simulated,
        passes=runner.passes,
        warnings=tuple(dict.fromkeys(notes)),
    )


def _groups(source: Source, by: tuple[str, ...]) -> dict[str, Source]:
    return dict(conditions.groups(source, by)) if by else {"": source}


def _matched(
    tests: dict[str, Source], devs: dict[str, Source], by: tuple[str, ...]
) -> dict[str, Source]:
    """TEST's groups under DEV's spellings of their values."""
    matched: dict[str, Source] = {}
    for value, tables in tests.items():
        if (known := conditions.same_value(value, devs)) is None:
            raise InputError(
                f"TEST has trials with {','.join(by)} = {value!r}, and DEV has none. "
                "Leave them out with --where."
            )
        matched[known] = [*matched.get(known, ()), *tables]
    if not matched:
        raise InputError("there are no trials with a usable score in TEST.")
    return matched


def _train(trainer: Trainer, grid: Grid) -> Iterator[tuple[Key, PlainModel | FitError]]:
    """Each cell's model for one group, and then for one system the PAV calibrator."""
    executor = trainer.executor
    results: dict[Key, Solution | FitError]
    with trainer.inputs.watching() as source:
        try:
            solutions = solve_grid(trainer.fitter(source, executor), grid)
            results = dict(zip(grid, solutions, strict=True))
        except SeparationError as error:
            results = dict.fromkeys(grid, error)
        if width(source[0].scores) == 1:
            results[None, None] = solve_pav(source, executor, 0.0)
    for key, found in results.items():
        yield key, found if isinstance(found, FitError) else trainer.finish(found, executor.passes)
