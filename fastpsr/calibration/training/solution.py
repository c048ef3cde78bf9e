"""What a solver hands back."""

from typing import NamedTuple

from fastpsr._types import Floats, Ints
from fastpsr.calibration.model import Convergence, PlainModel
from fastpsr.notes.note import Note
from fastpsr.rules.family import Rule


class Solution(NamedTuple):
    """A bare model, and what its training record needs."""

    model: PlainModel
    rule: Rule | None  # None for PAV
    tau: float
    objective: float
    counts: Ints  # of the (non-targets, targets) that were used
    extent: Floats  # rows of each system's lowest and highest score
    notes: list[Note]
    convergence: Convergence | None = None
    near_collapse: bool = False
    by_class: Floats | None = None  # rows of each class's weight, and its part of the objective
