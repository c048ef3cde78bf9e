"""`compare`: two systems or models on the same trials, with an interval for each difference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fastpsr.calibration.doubts import as_llrs, check_llrs
from fastpsr.calibration.model import Model, check_as_trained, check_model
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, warn
from fastpsr.evaluation import protocols
from fastpsr.evaluation.bootstrap.binned_metrics import Key
from fastpsr.evaluation.bootstrap.intervals import find_intervals, value_of
from fastpsr.evaluation.bootstrap.replicates import Resampling
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.results import Bootstrap, Evaluation, Intervals, as_lists
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.threads import takes_threads
from fastpsr.trials.converted import dropped_note
from fastpsr.trials.meaning import Conversion, ScoreType
from fastpsr.trials.scores import Provenance, Scores, source_of


@dataclass(frozen=True)
class Differences:
    """The second's metrics less the first's, and the paired interval of each.

    A difference between two infinite values is None.
    """

    differences: dict[str, float | None]
    intervals: Intervals

    def to_dict(self) -> dict[str, Any]:
        return {"differences": dict(self.differences), "intervals": as_lists(self.intervals)}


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
        points = [
            {name: getattr(at, name) for name in ("prior", "cost_miss", "cost_fa")} | each.to_dict()
            for at, each in zip(self.first.operating_points, self.operating_points, strict=True)
        ]
        return super().to_dict() | {
            "operating_points": points,
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
            "bootstrap": asdict(self.bootstrap),
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        lines = [
            f"  {key:10} {math.nan if value is None else value:+.4f}  ({low:+.4f} to {high:+.4f})"
            for key in ("cllr", "c_primary", "eer")
            for value, (low, high) in [(self.differences[key], self.intervals[key])]
        ]
        return "\n".join(["The second less the first", *lines])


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
    scores, conversion = scores._with(plan.source), Conversion(score_type, reverse)
    if not isinstance(models, Sequence) or len(models) != 2:
        raise InputError("give --model twice or not at all (in Python, a pair of models or None).")
    sides = list(zip(systems_for(scores, models), models, strict=True))
    if scores.n_systems == 1 and not any(models):
        raise InputError("there is nothing to compare. Give two systems, or two models.")
    for part, model in sides:
        check_llrs(part, model, conversion)
    notes = []
    if drop_invalid:
        usable = [as_llrs(source_of(p), m, conversion).source(drop=True) for p, m in sides]
        tables, trials = zip(plan.source, *usable, strict=True), scores.n_tar + scores.n_non
        scores = scores._with([t.filtered(a.keep).filtered(b.keep) for t, a, b in tables])
        notes = dropped_note(trials - scores.n_tar - scores.n_non)

    points = protocols.shown_points(protocol, priors, cost_miss, cost_fa)
    runner = Executor("comparing", executor)
    # A difference is far smaller than the metrics' own spread, so it takes finer bins.
    resampling = Resampling(bootstrap, seed, confidence, detail=4)
    job = Evaluator(None, conversion, points, protocol, False, runner, resampling=resampling)
    (first, a), (second, b) = (
        replace(job, model=model).run(part, plan._replace(source=source_of(part)))
        for part, model in zip(systems_for(scores, models), models, strict=True)
    )
    assert a and b

    with np.errstate(invalid="ignore"):
        gaps = {key: b.ends[key] - a.ends[key][::-1] for key in a.ends}
    gaps = {key: np.where(np.isnan(x), [[-np.inf], [np.inf]], x) for key, x in gaps.items()}
    found = find_intervals(replace(a, ends=gaps), {})

    def difference(key: Key) -> float | None:
        value = value_of(second, key) - value_of(first, key)
        return None if math.isnan(value) else value

    for name, own, other in (("first", first, second), ("second", second, first)):
        notes += [f"of the {name}, " * (n not in other.warnings) + n for n in own.warnings]
    notes += found.notes
    if any(at.few_errors for each in (first, second) for at in each.operating_points):
        notes.append(
            f"where a DCF rests on under {FEW_ERRORS} errors of one kind (`few_errors`), an error "
            "that neither side happened to make could undo the difference."
        )
    for note in dict.fromkeys(notes):
        warn(note)
    return Comparison(
        differences={key: difference(key) for key in first.intervals},
        intervals=found.of_whole(first),
        operating_points=tuple(
            Differences({key: difference((key, i)) for key in point.intervals}, found.of_point(i))
            for i, point in enumerate(first.operating_points)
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
            Provenance(systems=trained), Provenance(systems=scores._provenance.systems), "llr"
        )
        return [scores.system(i) for i in range(len(models))]
    if scores.n_systems > 1 and not all(models):
        raise InputError(
            f"there are {counted(scores.n_systems, 'system')}. Give two, or two models of them all."
        )
    return [scores] * len(models)
