"""A back end is a function of two sides that have vectors."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from fastpsr._types import Floats
from fastpsr.engine.columns import Column
from fastpsr.notes.note import Note
from fastpsr.trials.scoring import Scoring
from fastpsr.trials.sides import Side

Scorer = Callable[[Column, Column], Column]  # each trial's score, from its code into each side


class Scored(NamedTuple):
    """What a back end makes of two sides. A vector that is NaN gives scores that are NaN."""

    scorer: Scorer
    measures: tuple[Mapping[str, Floats], ...]  # for each side: its vectors' quality measures
    scoring: Scoring  # the record by which a model knows such scores
    notes: list[Note]


# One set against itself is the same side twice. The back end may overwrite the vectors.
Backend = Callable[[Side, Side], Scored]
