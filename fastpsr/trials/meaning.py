"""What a set of scores is, and how to put it on the scale of a natural-log LLR."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import as_floats
from fastpsr.errors import InputError, listed

ScoreType = Literal["llr", "log10", "lr", "probability"]

_DOMAINS = {"lr": (0, math.inf), "probability": (0, 1)}


@dataclass(frozen=True)
class Meaning:
    """What a file, a model or the user says of some scores. The defaults say nothing."""

    score_type: ScoreType = "llr"
    reverse: bool = False  # lower scores mean target
    calibrated: bool = False  # they are a model's output
    systems: tuple[str, ...] = ()  # the file or the column that each came from

    def __post_init__(self) -> None:
        if self.score_type not in get_args(ScoreType):
            known = ", ".join(get_args(ScoreType))
            raise InputError(f"--score-type must be one of {known}, not {self.score_type!r}.")
        if not isinstance(self.reverse, bool):
            raise InputError(f"reverse must be True or False, not {self.reverse!r}.")

    @property
    def conversion(self) -> str:
        """The options that declare the unit and the direction; empty for natural-log LLRs."""
        options = []
        if self.score_type != "llr":
            options.append(f"--score-type {self.score_type}")
        if self.reverse:
            options.append("--reverse")
        return " ".join(options)

    def declared(self, score_type: ScoreType, reverse: bool) -> Self:
        """The same, with what the user declares."""
        unit = self.score_type if score_type == "llr" else score_type
        return replace(self, score_type=unit, reverse=reverse)

    def convert(self, scores: Array) -> Array:
        """The scores as natural logs, with NaN for any that is not of the declared kind."""
        scores = as_floats(scores)
        if self.score_type != "llr":
            scores = scores.astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            if self.score_type == "log10":
                scores = scores * math.log(10)
            elif self.score_type == "lr":
                scores = np.log(scores)
            elif self.score_type == "probability":
                scores = np.log(scores) - np.log1p(-scores)
        return -scores if self.reverse else scores

    def fault(self, scores: Array) -> str | None:
        """What is wrong with one trial's scores, if one is outside the declared kind's range."""
        low, high = _DOMAINS.get(self.score_type, (-math.inf, math.inf))
        outside = scores[(scores < low) | (scores > high)]
        if outside.size:
            return f"{outside[0]:g}, but --score-type {self.score_type} runs from {low} to {high}"
        return None


def check_as_trained(trained: Meaning, given: Meaning) -> None:
    """Refuse the training set's own systems in another order, or LLRs in another base."""
    if given.systems != trained.systems and sorted(given.systems) == sorted(trained.systems):
        raise InputError(
            f"the training scores were {listed(trained.systems)}, and these are "
            f"{listed(given.systems)}. Give them in the same order."
        )
    if given.score_type == "log10" and trained.score_type != "log10":
        raise InputError(
            "these LLRs were stored in base 10, and the training scores were not. Write both in "
            "the same base."
        )
