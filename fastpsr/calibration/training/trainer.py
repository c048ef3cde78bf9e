"""The checked options of a fit, and the training and the record that follow from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.direction import check_direction
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model, PlainModel, Training
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.training.fitter import Fitter, input_names
from fastpsr.calibration.training.misfit import misfit_notes
from fastpsr.calibration.training.pav_fit import solve_pav
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.spline_fit import FusedSplineFitter, SplineFitter, reaching
from fastpsr.calibration.training.tandem_fit import TandemFitter
from fastpsr.calibration.training.tandem_order import check_order
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FastpsrError, InputError, MissingTrials, option
from fastpsr.notes.note import Note, of_groups, once, warn
from fastpsr.roc.elub import find_bounds
from fastpsr.rules.family import LOG, Rule, as_rule
from fastpsr.rules.objective import Objective
from fastpsr.scores.scores import Scores, check_one_system, meanings_in, provenance_of, source_of
from fastpsr.support.checks import number
from fastpsr.trials.conditions import (
    Names,
    as_names,
    count_mixed,
    groups,
    mixed_in_words,
    refuse_mixed,
    unmixed,
)
from fastpsr.trials.conversion import Conversion
from fastpsr.trials.converted import Converted, dropped_note
from fastpsr.trials.matching import Trained
from fastpsr.trials.meaning import conversion_for, declare
from fastpsr.trials.weighting import rebalance

Shape = Literal["affine", "spline", "tandem"]

_BEYOND_ANY_LOG = 750.0  # the log of a positive float is within ±745


def rule_or_pav(rule: Rule | str) -> Rule | None:
    return None if isinstance(rule, str) and rule.strip().lower() == "pav" else as_rule(rule)


@dataclass(frozen=True)
class Trainer:
    """A score set, and the options that hold for any rule. Each fit counts its own passes."""

    scores: Scores
    regularize: float
    conversion: Conversion
    quality: tuple[str, ...]
    drop_invalid: bool
    executor: Executor
    shape: Shape = "affine"
    tells_misfit: bool = False  # whether to warn where an affine map fits poorly
    n_measures: int = 0  # how many of the scores' last columns are quality measures already
    has_ends: bool = False  # whether probabilities of 0 and 1 stand at ±_BEYOND_ANY_LOG

    @classmethod
    def of(
        cls,
        scores: Scores,
        regularize: float,
        asked: Conversion,
        quality: Names | None,
        drop_invalid: bool,
        executor: Executor,
        shape: Shape = "affine",
    ) -> Self:
        """From the keywords of a public function, which are checked against what the scores are."""
        systems = tuple(declare(meanings_in(scores), asked.score_type, asked.reverse))
        conversion, notes = conversion_for(systems, to_fit=True)
        if number(regularize, "--regularize") < 0:
            raise InputError(f"--regularize must be 0 or more, not {regularize:g}.")
        if shape not in get_args(Shape):
            raise InputError(f"--shape must be affine, spline or tandem, not {shape!r}.")
        warn(*notes)
        scores = copy(scores)
        scores._provenance = replace(provenance_of(scores), systems=systems)
        conversion = replace(conversion, clip=asked.clip)
        measures = as_names(quality)
        return cls(scores, float(regularize), conversion, measures, drop_invalid, executor, shape)

    @cached_property
    def inputs(self) -> Converted:
        raw = source_of(self.scores)
        return Converted(
            raw, self.conversion, self.quality, self.drop_invalid, finite=True, can_clip=True
        )

    def on(self, part: Source) -> "Trainer":
        """The same options for some of the trials."""
        return replace(self, scores=self.scores._with(part))

    def by_group(self, by: tuple[str, ...]) -> Iterator[tuple[str, Source]]:
        """Each value of some conditions and its raw trials or, with none, all the trials."""
        if not by:
            return iter([("", self.inputs.raw)])
        return groups(self.inputs.raw, by, in_place=bool(self.executor.client))

    def for_rule(self, rule: Rule | None) -> "Trainer":
        """The trainer for a rule, or with None for PAV.

        LRs and probabilities may have infinite logs. A spline or PAV can take those as scores just
        beyond all the others, so they are clipped to ±_BEYOND_ANY_LOG.
        """
        is_alone = self.scores.n_systems == 1 and not self.quality
        if rule is None and is_alone:  # PAV can only rise
            check_direction(replace(self.inputs, finite=False), meanings_in(self.scores))
        bends = rule is None or (self.shape == "spline" and is_alone)
        is_bounded = self.conversion.score_type in ("lr", "probability")
        if self.conversion.clip or not (bends and is_bounded):
            return self
        conversion = replace(self.conversion, clip=_BEYOND_ANY_LOG)
        return replace(self, conversion=conversion, has_ends=True)

    def fitter(
        self, source: Source, executor: Executor
    ) -> Fitter | SplineFitter | FusedSplineFitter | TandemFitter:
        counts = self.scores.n_non, self.scores.n_tar
        names = input_names(self.scores.n_systems, self.quality)
        if self.shape == "affine":
            return Fitter(source, executor, counts, self.regularize, names)
        if self.shape == "tandem":
            systems = self.scores.n_systems - self.n_measures
            check_order(source, executor, meanings_in(self.scores)[:systems])
            return TandemFitter(source, executor, counts, self.regularize, names, systems)
        if len(names) > 1:
            return FusedSplineFitter(source, executor, counts, self.regularize, names)
        return SplineFitter(source, executor, counts, self.regularize)

    def train(self, rule: Rule | None, tau: float) -> PlainModel:
        """The model of this shape for a rule, or with None the PAV calibrator."""
        return self.finish(*self.solve(rule, tau))

    def solve(self, rule: Rule | None, tau: float) -> tuple[Solution, int]:
        """As `train`, but the solution without its record, and the number of passes it took."""
        if rule is None:
            check_one_system(self.scores, "the PAV calibrator")
            if self.regularize or self.quality:
                raise InputError("--rule pav takes no --regularize or --quality. Leave them out.")
            if self.shape != "affine":
                raise InputError("--rule pav has a shape of its own. Leave out --shape.")
        executor = self.executor.fresh()
        with self.inputs.watching() as source:
            if rule is None:
                return solve_pav(source, executor, tau), executor.passes
            fitter = self.fitter(source, executor)
            found = fitter.solve(rule, tau)
        if self.tells_misfit and isinstance(fitter, Fitter):
            found = found._replace(notes=[*found.notes, *misfit_notes(fitter, found)])
        return found, executor.passes

    def finish(self, found: Solution, passes: int) -> PlainModel:
        """A bare solution as a model of raw scores, with its record."""
        scores = self.scores
        dropped = scores.n_non + scores.n_tar - int(found.counts.sum())
        systems = list(map(Trained.of, meanings_in(scores)))
        names = tuple(each.name for each in systems)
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
            systems=names if all(names) else (),
            steps=provenance_of(scores).recorded_steps,
            score_low=tuple(found.extent[0].tolist()),
            score_high=tuple(found.extent[1].tolist()),
            named=all(each.is_named for each in systems),
            score_types=tuple(each.score_type for each in systems),
            headers=tuple(each.header for each in systems),
            files=tuple(each.file for each in systems),
            scorings=tuple(each.scoring for each in systems),
            calibrated=any(each.calibrated for each in systems),
        )
        model = found.model
        if self.has_ends and isinstance(model, SplineModel):  # new scores may include a 0 or a 1
            model = reaching(model, _BEYOND_ANY_LOG)
        return replace(model, training=training, **self.shared_by_models())

    def shared_by_models(self) -> dict[str, Any]:
        """The fields that every kind of model has, apart from its record and its bounds."""
        return {
            **vars(self.conversion),
            "quality": self.quality,
            "_inputs": provenance_of(self.scores).paths,
        }

    def train_by(
        self, rule: Rule | None, tau: float, by: tuple[str, ...], *, fallback: bool = False
    ) -> Model:
        """A model for each value of some conditions or, with none, one for all the trials."""
        if not by:
            return self.train(rule, tau)
        models, solutions, lacking = self._train_groups(rule, tau, by, fallback)
        pooled = self.train(rule, tau) if fallback else None
        model = ConditionalModel(by, models, pooled, **self.shared_by_models())

        records = [record_of(part) for part in models.values()]
        passes = sum(record.passes for record in records)
        notes = of_groups(by, {value: record_of(part).warnings for value, part in models.items()})
        if pooled:
            records = [record_of(pooled)]  # which counts the trials that no other has
            passes += records[0].passes
            notes += [note._within("for the pooled calibration") for note in records[0].warnings]
        if lacking:
            notes.append(Note("class_lacking", by=",".join(by), values=lacking))

        if mixed := count_mixed(self.inputs.source, by):
            kind = "mixed_get_pooled" if fallback else "mixed_not_trained"
            notes.append(Note(kind, mixed=mixed_in_words(mixed, self.inputs.source, by)))

        # Weights that are equalised afresh in each group differ from those of the whole set.
        is_sum = not (lacking or (mixed and fallback) or self.inputs.raw[0].balance)
        objective = _pooled_objective(solutions) if is_sum else None
        if objective is None:
            llrs = self._llrs(model)
            objective = Objective.of_llrs(rule or LOG, tau).over(llrs, self.executor.fresh()).value
            passes += 1
        training = replace(
            _merged(records), objective=objective, passes=passes, warnings=tuple(notes)
        )
        return replace(model, training=training)

    def _train_groups(
        self, rule: Rule | None, tau: float, by: tuple[str, ...], fallback: bool
    ) -> tuple[dict[str, PlainModel], list[Solution], list[str]]:
        """Each value's model, their bare solutions, and the values left to the fallback."""
        models, solutions, lacking = {}, [], []
        for value, source in self.by_group(by):
            try:
                with in_group(by, value):
                    trainer = self.on(source)
                    found, passes = trainer.solve(rule, tau)
            except MissingTrials as error:
                if not fallback:
                    raise MissingTrials(
                        f"{error} Leave those trials out with --where, or let `fit` give them the "
                        f"pooled calibration with {option('fallback')}."
                    ) from None
                lacking.append(value)
                continue
            models[value] = trainer.finish(found, passes)
            solutions.append(found)
        if not (models or lacking):
            refuse_mixed(self.inputs.raw, by, "so there is no group to train on")
        if not models:
            raise MissingTrials(f"no value of {','.join(by)} has both classes. Leave out --by.")
        return models, solutions, lacking

    def _llrs(self, model: Model) -> Source:
        """The LLRs of the trials that the model was trained on."""
        source = self.inputs.source
        if (
            isinstance(model, ConditionalModel)
            and not model.fallback
            and count_mixed(source, model.by)
        ):
            source = rebalance(unmixed(source, model.by))
        return Llrs(source, model=model).source

    def bounded(self, model: Model) -> Model:
        """The model with the ELUB of the LLRs that it makes of its training scores."""
        executor = self.executor.fresh()
        record = record_of(model)
        llrs = self._llrs(model)
        bounds = find_bounds(llrs, executor)
        objective = Objective.of_llrs(record.rule or LOG, record.tau)
        clipped = objective.over(Llrs(llrs, bounds=bounds).source, executor).value
        passes = record.passes + executor.passes
        notes = (*record.warnings, *bounds.notes())
        record = replace(record, passes=passes, warnings=notes, clipped_objective=clipped)
        return replace(model, elub=bounds, training=record)


@contextmanager
def in_group(by: tuple[str, ...], value: str) -> Iterator[None]:
    """Add the group's value to any error that is raised inside, if there are groups."""
    try:
        yield
    except FastpsrError as error:
        if not by:
            raise
        raise type(error)(f"for {','.join(by)} = {value!r}, {error}") from None


def _merged(records: list[Training]) -> Training:
    """The first record, with the counts and the range of scores of them all."""
    return replace(
        records[0],
        n_tar=sum(each.n_tar for each in records),
        n_non=sum(each.n_non for each in records),
        n_dropped=sum(each.n_dropped for each in records),
        score_low=tuple(np.min([each.score_low for each in records], axis=0).tolist()),
        score_high=tuple(np.max([each.score_high for each in records], axis=0).tolist()),
        convergence=None,
    )


def _pooled_objective(groups: list[Solution]) -> float | None:
    """The objective of all the groups' LLRs: each class's mean over them, by its weight in each."""
    known = [each.by_class for each in groups if each.by_class is not None]
    if len(known) < len(groups):
        return None
    masses, parts = np.swapaxes(known, 0, 1)
    return float(np.sum(masses / masses.sum(axis=0) * parts))


def record_of(model: Model) -> Training:
    assert model.training
    return model.training


def with_notes(model: Model, *earlier: Note) -> Model:
    """With the notes of the steps before its fit, so that its file holds them too."""
    record = record_of(model)
    return replace(model, training=replace(record, warnings=once(*earlier, *record.warnings)))
