"""The checked options of a fit, and the training and the record that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model, PlainModel, Training
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.pav_fit import solve_pav
from fastpsr.calibration.training.solution import Solution
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FastpsrError, InputError
from fastpsr.roc.elub import find_bounds
from fastpsr.rules.family import LOG, Rule, as_rule
from fastpsr.rules.objective import Objective
from fastpsr.support.checks import number
from fastpsr.trials.conditions import groups
from fastpsr.trials.converted import Converted, dropped_note
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.scores import Scores, check_one_system, provenance_of, source_of


def rule_or_pav(rule: Rule | str) -> Rule | None:
    return None if isinstance(rule, str) and rule.strip().lower() == "pav" else as_rule(rule)


@dataclass(frozen=True)
class Trainer:
    """A score set, and the options that hold for any rule. Each fit counts its own passes."""

    scores: Scores
    regularize: float
    meaning: Meaning
    quality: tuple[str, ...]
    drop_invalid: bool
    executor: Executor

    def __post_init__(self) -> None:
        source_of(self.scores)
        if number(self.regularize, "--regularize") < 0:
            raise InputError(f"--regularize must be 0 or more, not {self.regularize:g}.")
        object.__setattr__(self, "regularize", float(self.regularize))

    @cached_property
    def inputs(self) -> Converted:
        raw = source_of(self.scores)
        return Converted(raw, self.meaning, self.quality, self.drop_invalid, finite=True)

    def on(self, part: Source) -> "Trainer":
        """The same options for some of the trials."""
        return replace(self, scores=self.scores._with(part))

    def fitter(self, source: Source, executor: Executor) -> Fitter:
        return Fitter(source, executor, (self.scores.n_non, self.scores.n_tar), self.regularize)

    def train(self, rule: Rule | None, tau: float) -> PlainModel:
        """The affine model for a rule, or with None the PAV calibrator."""
        if rule is None:
            check_one_system(self.scores, "the PAV calibrator")
            if self.regularize or self.quality:
                raise InputError("--regularize and --quality are for affine fits, not --rule pav.")
        executor = self.executor.fresh()
        with self.inputs.watching() as source:
            if rule:
                found = self.fitter(source, executor).solve(rule, tau)
            else:
                found = solve_pav(source, executor, tau)
        return self.finish(found, executor.passes)

    def finish(self, found: Solution, passes: int) -> PlainModel:
        """A bare solution as a model of raw scores, with its record."""
        scores = self.scores
        dropped = scores.n_non + scores.n_tar - int(found.counts.sum())
        training = Training(
            rule=found.rule,
            tau=found.tau,
            objective=found.objective,
            n_tar=int(found.counts[1]),
            n_non=int(found.counts[0]),
            n_dropped=dropped,
            weighted=scores.weighted,
            simulated=scores.simulated,
            regularize=self.regularize if found.rule else 0.0,
            passes=passes,
            convergence=found.convergence,
            warnings=(*dropped_note(dropped), *found.notes),
            systems=provenance_of(scores).meaning.systems,
            steps=provenance_of(scores).recorded_steps,
            score_low=tuple(found.extent[0].tolist()),
            score_high=tuple(found.extent[1].tolist()),
        )
        return replace(found.model, training=training, **self.shared_by_models())

    def shared_by_models(self) -> dict[str, Any]:
        """The fields that every kind of model has, apart from its record and its bounds."""
        return {
            "score_type": self.meaning.score_type,
            "reverse": self.meaning.reverse,
            "quality": self.quality,
            "_inputs": provenance_of(self.scores).paths,
        }

    def train_each(self, rule: Rule | None, tau: float, by: tuple[str, ...]) -> Model:
        """A model for each value of some conditions."""
        models = {}
        notes = []
        for value, source in groups(self.inputs.raw, by):
            group = f"for {','.join(by)} = {value!r}"
            try:
                models[value] = self.on(source).train(rule, tau)
            except FastpsrError as error:
                raise type(error)(f"{group}, {error}") from None
            notes += [f"{group}, {note}" for note in record_of(models[value]).warnings]
        model = ConditionalModel(by, models, **self.shared_by_models())

        # The objective of the pooled LLRs, which is not the mean of the groups' objectives.
        cost = Objective.of_llrs(rule or LOG, tau)
        pooled = cost.over(Llrs(self.inputs.source, model=model).source, self.executor.fresh())
        records = [record_of(part) for part in models.values()]
        totals: dict[str, Any] = {
            name: sum(getattr(record, name) for record in records)
            for name in ("n_tar", "n_non", "n_dropped", "passes")
        }
        totals["passes"] += 1
        totals["score_low"] = tuple(np.min([each.score_low for each in records], 0).tolist())
        totals["score_high"] = tuple(np.max([each.score_high for each in records], 0).tolist())
        training = replace(
            records[0], **totals, objective=pooled.value, convergence=None, warnings=tuple(notes)
        )
        return replace(model, training=training)

    def bounded(self, model: Model) -> Model:
        """The model with the ELUB of the LLRs that it makes of its training scores."""
        executor = self.executor.fresh()
        record = record_of(model)
        bounds = find_bounds(Llrs(self.inputs.source, model=model).source, executor)
        passes = record.passes + executor.passes
        notes = (*record.warnings, *bounds.notes())
        return replace(model, elub=bounds, training=replace(record, passes=passes, warnings=notes))


def record_of(model: Model) -> Training:
    assert model.training
    return model.training
