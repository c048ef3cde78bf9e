"""The paper's experiment: train under many rules and priors, and compare costs on other data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpsr import conditions, protocols
from fastpsr._types import Floats
from fastpsr.conditions import Names
from fastpsr.conversions import Conversion, ScoreType
from fastpsr.counting import errors_of
from fastpsr.errors import CollapseError, FitError, InputError, SeparationError, listed, warn
from fastpsr.executor import Executor
from fastpsr.fitting.affine import Fitter
from fastpsr.fitting.calibrator import solve_pav
from fastpsr.fitting.grids import Grid, solve_grid
from fastpsr.fitting.solution import Solution
from fastpsr.fitting.training import check_regularize
from fastpsr.isotonic import rank
from fastpsr.models.base import Model
from fastpsr.models.kinds import AffineModel, ConditionalModel, PavModel
from fastpsr.protocols import Application
from fastpsr.results import Protocol
from fastpsr.rules import NAMED, Rule, as_rule, prior_log_odds
from fastpsr.scores import Scores, check_both_classes, source_of
from fastpsr.screening import Screen, dropped_note
from fastpsr.sources.columns import width
from fastpsr.sources.tables import Source

DEFAULT_TAUS = tuple(step / 2 for step in range(-20, 1))

Plain = AffineModel | PavModel


@dataclass(frozen=True)
class Cell:
    """One calibration and its cost. `status` is ok, collapsed, separable or not converged.

    The counts of errors are for each operating point. The PAV calibrator has no `rule`.
    """

    rule: Rule | None
    tau: float | None
    status: str
    model: Model | None = None
    c_primary: float | None = None
    misses: tuple[int, ...] = ()
    false_alarms: tuple[int, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {"rule": "pav"}
        if self.rule:
            document = {"rule": self.rule.name, **vars(self.rule), "tau": self.tau}
            document |= _parameters(self.model)
        if self.rule and isinstance(self.model, ConditionalModel):
            document["models"] = {v: _parameters(m) for v, m in self.model.models.items()}
        counts = {"misses": list(self.misses), "false_alarms": list(self.false_alarms)}
        return document | {"c_primary": self.c_primary, **counts, "status": self.status}


@dataclass(frozen=True, repr=False)
class Sweep:
    """The cells of a grid, beside the PAV calibrator and the test set's own minimum.

    `min_c_primary` is the least that any rising calibration could reach on the test set, with
    its own thresholds for each group of `by`. For a fusion it is that of the best cell's LLRs,
    and there is no `pav`.
    """

    cells: tuple[Cell, ...]
    pav: Cell | None
    min_c_primary: float | None
    operating_points: tuple[Application, ...]
    protocol: Protocol | None
    by: tuple[str, ...]
    n_tar: int
    n_non: int
    simulated: bool
    passes: int
    warnings: tuple[str, ...]

    @property
    def best(self) -> Cell | None:
        """The cell of least cost. It was chosen on the test set, so that cost is optimistic."""
        fitted = [cell for cell in self.cells if cell.c_primary is not None]
        return min(fitted, key=lambda cell: cell.c_primary or 0.0, default=None)

    def to_dict(self) -> dict[str, Any]:
        """The document that `sweep --json` prints."""
        return vars(self) | {
            "cells": [cell.to_dict() for cell in self.cells],
            "pav": self.pav.to_dict() if self.pav else None,
            "operating_points": [dict(vars(point)) for point in self.operating_points],
            "protocol": self.protocol and dict(vars(self.protocol)),
            "by": list(self.by),
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        best, text = self.best, f"Sweep of {len(self.cells)} cells"
        if best and best.rule:
            text += f": best {best.c_primary:.4f}, by {best.rule.name} at tau {best.tau:g}"
        return f"<{text}{' (simulated)' * self.simulated}>"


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
) -> Sweep:
    """Fit each rule at each tau on `dev`, and measure each calibration on `test`.

    The measure, `c_primary`, is the mean actual DCF at `priors` (by default 0.01 and 0.001) or
    at the points of `protocol`. The other options are those of `fit` and `evaluate`.

    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> sweep(scores, scores, rules=["log", "brier"], taus=[0, -2], priors=[0.5])
    <Sweep of 4 cells: best 0.5000, by log at tau 0>
    """
    shapes = [as_rule(rule) for rule in ([rules] if isinstance(rules, str | Rule) else rules)]
    log_odds = [prior_log_odds(tau=tau) for tau in (taus if isinstance(taus, Iterable) else [taus])]
    grid = list(dict.fromkeys((rule, tau) for rule in shapes for tau in log_odds))
    plan = protocols.plan(protocol, source_of(test), p_known)
    points = _points(plan.primary, protocol, priors, cost_miss, cost_fa)
    if not grid or not points:
        raise InputError("a sweep needs at least one rule, one tau and one operating point.")
    if source_of(dev) and dev.n_systems != test.n_systems:
        raise InputError(
            f"DEV has {dev.n_systems} systems and TEST {test.n_systems}. Give the same ones."
        )
    job = _Job(
        Conversion(score_type, reverse),
        conditions.as_names(quality),
        conditions.as_names(by),
        drop_invalid,
        Executor(threads, "sweeping"),
        [],
    )
    trained = {
        value: job.train(dev._with(part), value, grid, check_regularize(regularize))
        for value, part in job.groups(source_of(dev)).items()
    }
    screen = Screen(source_of(test._with(plan.source)), job.conversion, job.quality)
    tests = job.groups(screen.source(drop_invalid))
    known = {value: conditions.same_value(value, trained) for value in tests}
    if unseen := [value for value in tests if known[value] is None]:
        raise InputError(
            f"TEST has trials with {','.join(job.by)} = {listed(unseen)}, and DEV has none. "
            "Leave them out with --where."
        )

    tests = {known[value] or value: tables for value, tables in tests.items()}

    # A column for each cell, and then for PAV: its result in each group.
    columns = [
        dict(zip(trained, column, strict=True)) for column in zip(*trained.values(), strict=True)
    ]
    labels = [*grid, (None, None)][: len(columns)]
    cells = [
        Cell(*label, status(column.values())) for label, column in zip(labels, columns, strict=True)
    ]
    fitted = {i: _models(column) for i, column in enumerate(columns) if cells[i].status == "ok"}
    counts, least = (test.n_non, test.n_tar), None
    if fitted:
        with screen.watching():
            errors = job.errors(tests, list(fitted.values()), points)
        check_both_classes(errors[0, -1, 0, 0], errors[0, -1, 1, 0], " with a usable score in TEST")
        for (i, models), tally in zip(fitted.items(), errors, strict=True):
            p_fa, p_miss = (tally[:-1, :, 1] / tally[-1, :, 1]).T
            cost = np.mean(
                [at.dcf(miss, fa) for at, miss, fa in zip(points, p_miss, p_fa, strict=True)]
            )
            false_alarms, misses = map(tuple, tally[:-1, :, 0].astype(int).T.tolist())
            cells[i] = replace(
                cells[i],
                model=job.model(models),
                c_primary=float(cost),
                misses=misses,
                false_alarms=false_alarms,
            )
        counts = int(errors[0, -1, 0, 0]), int(errors[0, -1, 1, 0])
        job.notes += dropped_note(sum(sum(table.count()) for table in plan.source) - sum(counts))
        best = min(
            [i for i in fitted if i < len(grid)] or fitted, key=lambda i: cells[i].c_primary or 0.0
        )
        least = job.minimum(tests, fitted[best], points, errors[0, -1, :, 1])
    for note in (notes := tuple(dict.fromkeys(job.notes))):
        warn(note)
    return Sweep(
        cells=tuple(cells[: len(grid)]),
        pav=cells[-1] if len(cells) > len(grid) else None,
        min_c_primary=least,
        operating_points=points,
        protocol=Protocol(protocol, plan.statement) if protocol else None,
        by=job.by,
        n_tar=counts[1],
        n_non=counts[0],
        simulated=dev.simulated or test.simulated,
        passes=job.executor.passes,
        warnings=notes,
    )


@dataclass
class _Job:
    conversion: Conversion
    quality: tuple[str, ...]
    by: tuple[str, ...]
    drop_invalid: bool
    executor: Executor
    notes: list[str]

    def groups(self, source: Source) -> dict[str, Source]:
        if not self.by:
            return {"": source}
        return {value: tables for value, _, tables in conditions.groups(source, self.by)}

    def train(
        self, scores: Scores, value: str, grid: Grid, regularize: float
    ) -> list[Solution | FitError]:
        screen = Screen(source_of(scores), self.conversion, self.quality, finite=True)
        source, counts = screen.source(self.drop_invalid), (scores.n_non, scores.n_tar)
        results: list[Solution | FitError]
        with screen.watching():
            try:
                results = solve_grid(Fitter(source, self.executor, counts, regularize), grid)
            except SeparationError as error:
                results = [error] * len(grid)
            if width(source[0].scores) == 1:
                results.append(solve_pav(source, self.executor, 0.0))
        group = f"for {','.join(self.by)} = {value!r}, " * bool(self.by)
        for found in results:
            if isinstance(found, Solution):
                dropped = dropped_note(sum(counts) - int(found.counts.sum()))
                self.notes += [f"in DEV, {group}{note}" for note in dropped + found.notes]
        return results

    def model(self, models: Mapping[str, Plain]) -> Model:
        inputs: dict[str, Any] = vars(self.conversion) | {"quality": self.quality}
        whole = {value: replace(model, **inputs) for value, model in models.items()}
        return ConditionalModel(self.by, whole, **inputs) if self.by else whole[""]

    def errors(
        self,
        tests: Mapping[str, Source],
        fitted: Sequence[Mapping[str, Plain]],
        points: Sequence[Application],
    ) -> Floats:
        thresholds = np.array([point.threshold for point in points])
        parts = [
            errors_of(source, self.executor, [each[value] for each in fitted], thresholds)
            for value, source in tests.items()
        ]
        return np.asarray(sum(parts))

    def minimum(
        self,
        tests: Mapping[str, Source],
        best: Mapping[str, Plain],
        points: Sequence[Application],
        totals: Floats,
    ) -> float:
        least = np.zeros(len(points))
        for value, source in tests.items():
            model = best[value]
            if isinstance(model, AffineModel) and (len(model.weights) > 1 or model.weights[0] < 0):
                source = [model._calibrate(table) for table in source]
            if np.sum([table.count() for table in source], axis=0).all():  # else it need not err
                pav = rank(source, self.executor, auc=False).pav
                p_miss, p_fa = pav.hull
                shares = pav.weight_tar.sum() / totals[1], pav.weight_non.sum() / totals[0]
                least += [at.dcf(p_miss * shares[0], p_fa * shares[1]).min() for at in points]
        return float(least.mean())


def _points(
    primary: tuple[Application, ...],
    protocol: str | None,
    priors: Iterable[float] | None,
    *costs: float,
) -> tuple[Application, ...]:
    if priors is None and costs == (1, 1):
        return primary
    if protocol:
        raise InputError("a protocol fixes the operating points. Give it, or --prior and costs.")
    return protocols.applications(protocols.PRIMARY_PRIORS if priors is None else priors, *costs)


def status(results: Iterable[Solution | FitError]) -> str:
    """One word for how some fits went."""
    failure = next((type(each) for each in results if isinstance(each, FitError)), None)
    names: dict[type | None, str] = {
        None: "ok",
        SeparationError: "separable",
        CollapseError: "collapsed",
    }
    return names.get(failure, "not converged")


def _models(column: Mapping[str, Solution | FitError]) -> dict[str, Plain]:
    return {value: found.model for value, found in column.items() if isinstance(found, Solution)}


def _parameters(model: Model | None) -> dict[str, Any]:
    if isinstance(model, AffineModel):
        return {"weights": model.weights.tolist(), "offset": model.offset}
    return {"weights": None, "offset": None}
