"""New scores that lie far outside a model's training range, as those of another system do."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.engine.columns import width
from fastpsr.engine.tables import Rows, Source
from fastpsr.errors import listed
from fastpsr.notes.note import Note
from fastpsr.trials.conversion import Conversion
from fastpsr.trials.converted import Converted
from fastpsr.trials.meaning import Meaning

_RUNS, _RUN_VALUES = 8, 1 << 15  # the sample, which is spread evenly over a large set


class TrainingRange(NamedTuple):
    """Each input's lowest and highest value in training, and the number of training trials."""

    low: Sequence[float]
    high: Sequence[float]
    trials: int

    @classmethod
    def of_all(cls, ranges: "Sequence[TrainingRange]") -> "TrainingRange":
        lows, highs, trials = zip(*ranges, strict=True)
        return cls(np.min(lows, axis=0).tolist(), np.max(highs, axis=0).tolist(), max(trials))


def far_outside(
    inputs: Converted, trained: TrainingRange, systems: Sequence[Meaning]
) -> list[Note]:
    """A warning for each input that has many values outside its range, or some very far outside.

    Of scores like the n training scores, about 2 / n fall outside by chance. The warning is in the
    unit of the raw scores.
    """
    notes = []
    titles = input_titles(systems, inputs.quality)
    conversions = [inputs.conversion] * len(systems) + [Conversion()] * len(inputs.quality)
    sample = _sample(inputs.source)
    each = zip(titles, conversions, sample.T, trained.low, trained.high, strict=True)
    for name, conversion, values, low, high in each:
        values = values[np.isfinite(values)]
        reach = high - low
        outside = np.count_nonzero((values < low) | (values > high))
        far = np.count_nonzero((values < low - reach) | (values > high + reach))
        is_many = outside >= 10 + len(values) * (0.1 + 20 / max(trained.trials, 1))
        is_far = reach > 0 and trained.trials >= 30 and far > 0.01 * len(values)
        if not (is_many or is_far):
            continue
        low, high = conversion.as_given([low, high])
        least, most = conversion.as_given([values.min(), values.max()])
        trained_on = {"input": name, "low": low, "high": high}
        if len(values) == 1:
            notes.append(Note("one_far_outside", value=least, **trained_on))
        else:
            share = outside / len(values)
            notes.append(Note("far_outside", share=share, least=least, most=most, **trained_on))
    return notes


def _sample(source: Source) -> Floats:
    """A sample of shape (trials, inputs). It is filtered once drawn, so a rare group's is small."""
    inputs = width(source[0].scores)
    tables = source[:: math.ceil(len(source) / _RUNS)]
    total = sum(table.scores.shape[0] for table in tables)
    stride = max(math.ceil(total / _RUNS), 1)
    size = min(stride, max(_RUN_VALUES // inputs, 1))
    parts = [np.empty((0, inputs))]
    for table in tables:
        rows = table.scores.shape[0]
        for start in range(0, rows, stride):
            run = Rows(table, start, min(start + size, rows))
            parts.append(run.counted(table.scores).reshape(-1, inputs))
    return np.concatenate(parts, dtype=np.float64)


def input_titles(systems: Sequence[Meaning], quality: Sequence[str]) -> list[str]:
    names = [
        listed([each.name]) if each.name else f"system {number}"
        for number, each in enumerate(systems, 1)
    ]
    scores = [f"the scores of {name}" for name in names] if len(names) > 1 else ["the scores"]
    return scores + [f"the values of {listed([name])}" for name in quality]
