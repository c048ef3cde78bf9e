"""`compare`: two systems or models on the same trials, with an interval for each difference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpsr.calibration.llrs import Llrs, check_model
from fastpsr.calibration.model import Model
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, warn
from fastpsr.evaluation import protocols
from fastpsr.evaluation.bootstrap.intervals import find_intervals, of_point
from fastpsr.evaluation.bootstrap.replicates import Resampling
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.results import Bootstrap, Evaluation, Intervals, value_of
from fastpsr.roc.metrics import Figure
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.documents import Record, entries_of
from fastpsr.support.threads import takes_threads
from fastpsr.trials.converted import dropped_note
from fastpsr.trials.meaning import Meaning, ScoreType, check_as_trained
from fastpsr.trials.scores import Scores, provenance_of, source_of


@dataclass(frozen=True)
class Differences(Record):
    """The second's metrics less the first's, and the paired interval of each.

    A difference between two infinite values is None.
    """

    differences: dict[str, float | None]
    intervals: Intervals


@dataclass(frozen=True, repr=False)
class Comparison(Differences):
    """The differences between two evaluations, and between their DCFs at each operating point."""

    operating_points: tuple[Differences, ...]
    first: Evaluation
    second: Evaluation
    bootstrap: Bootstrap
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The document that `compare --json` prints."""
        document = entries_of(self)
        for at, gaps in zip(self.first.operating_points, document["operating_points"], strict=True):
            gaps |= {"prior": at.prior, "cost_miss": at.cost_miss, "cost_fa": at.cost_fa}
        return document

    def __repr__(self) -> str:
        lines = ["The second less the first"]
        for key in ("cllr", "c_primary", "eer"):
            value = self.differences[key]
            low, high = self.intervals[key]
            value = math.nan if value is None else value
            lines.append(f"  {key:10} {value:+.4f}  ({low:+.4f} to {high:+.4f})")
        return "\n".join(lines)


@takes_threads
def compare(
    scores: Scores,
    models: Sequence[Model | None] = (None, None),
    *,
    priors: Iterable[float] | float | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: str | None = None,
    p_known: float | None = None,
    bootstrap: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Comparison:
    """Evaluate two sets of LLRs on the same trials, and on the same resampled speakers.

    `scores` has two systems, each with its own entry of `models`; or both models take all of
    its systems. A model of None takes scores as LLRs. `drop_invalid` leaves out a trial that
    either lacks. The other options are those of `evaluate`.

    >>> import numpy as np
    >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
    >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
    >>> both = Scores.from_labels(np.c_[llrs, llrs / 4], enrol == test, speakers=(enrol, test))
    >>> compare(both, priors=[0.5]).intervals["cllr"][0] > 0  # the second is surely worse
    True
    """
    plan = protocols.plan(protocol, source_of(scores), p_known)
    scores = scores._with(plan.source)
    declared = Meaning(score_type, reverse)
    if not isinstance(models, Sequence) or len(models) != 2:
        raise InputError("give --model twice or not at all (in Python, a pair of models or None).")
    if scores.n_systems == 1 and not any(models):
        raise InputError("there is nothing to compare. Give two systems, or two models.")
    notes = []
    if drop_invalid:
        trials = scores.n_tar + scores.n_non
        scores = _usable_by_both(scores, models, declared)
        notes = dropped_note(trials - scores.n_tar - scores.n_non)

    points = protocols.shown_points(protocol, priors, cost_miss, cost_fa)
    # A difference is far smaller than the metrics' own spread, so it takes finer bins.
    resampling = Resampling(bootstrap, seed, confidence, detail=4)
    runner = Executor("comparing", executor)
    sides = []
    for part, model in zip(systems_for(scores, models), models, strict=True):
        llrs = Llrs.to_measure(part, model, declared)
        evaluator = Evaluator(part, llrs, points, runner, resampling=resampling)
        own = plan._replace(source=llrs.raw)
        sides.append(evaluator.resampled(evaluator.run(own), own))
    (first, a), (second, b) = sides

    gaps = {}
    differences = dict[Figure, float | None]()
    for figure in a.ends:
        with np.errstate(invalid="ignore"):
            gap = b.ends[figure] - a.ends[figure][::-1]
        gaps[figure] = np.where(np.isnan(gap), [[-np.inf], [np.inf]], gap)
        value = value_of(second, figure) - value_of(first, figure)
        differences[figure] = None if math.isnan(value) else value
    found = find_intervals(replace(a, ends=gaps), {})

    for name, one, other in (("first", first, second), ("second", second, first)):
        notes += [
            note if note in other.warnings else f"of the {name}, {note}" for note in one.warnings
        ]
    notes += found.notes
    if any(at.few_errors for each in (first, second) for at in each.operating_points):
        notes.append(
            f"where a DCF rests on under {FEW_ERRORS} errors of one kind (`few_errors`), an error "
            "that neither side happened to make could undo the difference."
        )
    for note in dict.fromkeys(notes):
        warn(note)
    return Comparison(
        differences=of_point(differences, None),
        intervals=of_point(found.intervals, None),
        operating_points=tuple(
            Differences(of_point(differences, point), of_point(found.intervals, point))
            for point in range(len(first.operating_points))
        ),
        bootstrap=found.record,
        first=first,
        second=second,
        warnings=tuple(dict.fromkeys(notes)),
    )


def systems_for(scores: Scores, models: Sequence[Model | None]) -> list[Scores]:
    """Each model's scores: a system each if that fits, and otherwise all the systems."""
    for model in filter(None, models):
        check_model(model)
    if len(models) == scores.n_systems and all(not m or m.n_systems == 1 for m in models):
        trained = tuple(name for m in models if m and m.training for name in m.training.systems)
        check_as_trained(
            Meaning(systems=trained), Meaning(systems=provenance_of(scores).meaning.systems)
        )
        return [scores.system(i) for i in range(len(models))]
    if scores.n_systems > 1 and not all(models):
        raise InputError(
            f"there are {counted(scores.n_systems, 'system')}. Give two, or two models of them all."
        )
    return [scores] * len(models)


def _usable_by_both(scores: Scores, models: Sequence[Model | None], declared: Meaning) -> Scores:
    source = source_of(scores)
    for part, model in zip(systems_for(scores, models), models, strict=True):
        usable = Llrs.to_measure(part, model, declared, drop=True).source
        source = [table.filtered(each.keep) for table, each in zip(source, usable, strict=True)]
    return scores._with(source)
