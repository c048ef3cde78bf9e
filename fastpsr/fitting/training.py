"""`fit`: check the options, train, and record what was done."""

from dataclasses import dataclass, replace
from typing import Any

from fastpsr.checks import number
from fastpsr.conditions import Names, as_names, groups
from fastpsr.conversions import Conversion, ScoreType
from fastpsr.errors import FastpsrError, InputError, warn
from fastpsr.executor import Executor
from fastpsr.fitting.affine import Fitter
from fastpsr.fitting.calibrator import solve_pav
from fastpsr.fitting.solution import Solution
from fastpsr.isotonic import check_one_system
from fastpsr.models.base import Model, Training
from fastpsr.models.kinds import AffineModel, ConditionalModel, PavModel
from fastpsr.objectives import CostSums
from fastpsr.rules import LOG, Rule, as_rule, prior_log_odds
from fastpsr.scores import Scores, source_of
from fastpsr.screening import Screen, dropped_note


def fit(
    scores: Scores,
    rule: Rule | str = "log",
    *,
    prior: float | None = None,
    tau: float | None = None,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
) -> Model:
    """Train a calibration, or for several systems a fusion, whose output is a natural-log LLR.

    `rule` is a Rule, a rule's name, or "pav" for the non-parametric calibrator. `prior`
    (default 0.5), or its log odds `tau`, says which thresholds matter most.

    `regularize` adds λ/2 · Σ (weight × its system's spread)² to the objective over its
    prior-only value. It gives a finite fit where there would be a SeparationError or a
    CollapseError, and does not depend on the scores' units.

    `by` trains a calibration for each value of some conditions. `quality` names numeric
    conditions to fuse with the scores. `score_type` and `reverse` convert the scores first, as
    in `evaluate`. The model remembers all four. `drop_invalid` leaves out trials whose score is
    NaN or infinite.

    >>> import numpy as np
    >>> model = fit(Scores([1, 1, 1, 0], [1, 0, 0, 0]), "brier", prior=0.01)
    >>> np.exp(model.apply([0, 1])).round(6).tolist()
    [0.333333, 3.0]
    """
    source_of(scores)
    recipe = Recipe(
        None if isinstance(rule, str) and rule.strip().lower() == "pav" else as_rule(rule),
        prior_log_odds(prior, tau),
        check_regularize(regularize),
        Conversion(score_type, reverse),
        as_names(quality),
        drop_invalid,
        threads,
    )
    if recipe.rule is None:
        check_one_system(scores, "the PAV calibrator")
        if recipe.regularize or recipe.quality:
            raise InputError("--regularize and --quality are for affine fits, not for --rule pav.")
    model = recipe.train_each(scores, names) if (names := as_names(by)) else recipe.train(scores)
    for note in _record(model).warnings:
        warn(note)
    return model


def check_regularize(regularize: float) -> float:
    if number(regularize, "--regularize") < 0:
        raise InputError(f"--regularize must be 0 or more, not {regularize:g}.")
    return float(regularize)


@dataclass(frozen=True)
class Recipe:
    """The checked options of one fit."""

    rule: Rule | None  # None for PAV
    tau: float
    regularize: float
    conversion: Conversion
    quality: tuple[str, ...]
    drop_invalid: bool
    threads: int | None

    def train(self, scores: Scores) -> AffineModel | PavModel:
        screen = Screen(source_of(scores), self.conversion, self.quality, finite=True)
        source, executor = screen.source(self.drop_invalid), Executor(self.threads, "fitting")
        counts = scores.n_non, scores.n_tar
        with screen.watching():
            if self.rule:
                found = Fitter(source, executor, counts, self.regularize).solve(self.rule, self.tau)
            else:
                found = solve_pav(source, executor, self.tau)
        return self.finish(found, scores, executor.passes)

    def finish(self, found: Solution, scores: Scores, passes: int) -> AffineModel | PavModel:
        """A bare solution as a model of raw scores, with its record."""
        dropped = scores.n_non + scores.n_tar - int(found.counts.sum())
        training = Training(
            rule=self.rule,
            tau=self.tau,
            objective=found.objective,
            n_tar=int(found.counts[1]),
            n_non=int(found.counts[0]),
            n_dropped=dropped,
            weighted=scores.weighted,
            simulated=scores.simulated,
            regularize=self.regularize,
            passes=passes,
            convergence=found.convergence,
            warnings=(*dropped_note(dropped), *found.notes),
            systems=scores._provenance.systems,
            steps=scores._provenance.steps,
        )
        return replace(
            found.model,
            **vars(self.conversion),
            quality=self.quality,
            training=training,
            _inputs=scores._provenance.paths,
        )

    def train_each(self, scores: Scores, by: tuple[str, ...]) -> Model:
        models, notes = {}, []
        for value, source in groups(source_of(scores), by):
            group = f"for {','.join(by)} = {value!r}"
            try:
                models[value] = self.train(scores._with(source))
            except FastpsrError as error:
                raise type(error)(f"{group}, {error}") from None
            notes += [f"{group}, {note}" for note in _record(models[value]).warnings]
        model = ConditionalModel(by, models, **vars(self.conversion), quality=self.quality)

        # The objective of the pooled LLRs, which is not the mean of the groups' objectives.
        screen = Screen(source_of(scores), self.conversion, self.quality, finite=True)
        llrs = [model._calibrate(table) for table in screen.source(self.drop_invalid)]
        pooled = CostSums.of_llrs(self.rule or LOG, self.tau).over(llrs, Executor(self.threads))
        records = [_record(part) for part in models.values()]
        totals: dict[str, Any] = {
            name: sum(getattr(record, name) for record in records)
            for name in ("n_tar", "n_non", "n_dropped", "passes")
        }
        totals["passes"] += 1
        training = replace(
            records[0], **totals, objective=pooled.value, convergence=None, warnings=tuple(notes)
        )
        return replace(model, training=training, _inputs=scores._provenance.paths)


def _record(model: Model) -> Training:
    assert model.training
    return model.training
