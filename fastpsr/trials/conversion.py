"""How scores of any unit are put on the scale of a natural-log LLR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import as_floats
from fastpsr.errors import InputError
from fastpsr.support.checks import positive

ScoreType = Literal["llr", "log10", "lr", "probability"]

_DOMAINS = {"lr": (0.0, math.inf), "probability": (0.0, 1.0)}


@dataclass(frozen=True)
class Conversion:
    """How to convert scores. The default changes nothing, and its truth value is False."""

    score_type: ScoreType = "llr"
    reverse: bool = False  # lower scores mean target
    clip: float | None = None  # the converted scores are kept within plus and minus this

    def __post_init__(self) -> None:
        if self.score_type not in get_args(ScoreType):
            known = ", ".join(get_args(ScoreType))
            raise InputError(f"--score-type must be one of {known}, not {self.score_type!r}.")
        if not isinstance(self.reverse, bool):
            raise InputError(f"reverse must be True or False, not {self.reverse!r}.")
        if self.clip is not None:
            object.__setattr__(self, "clip", positive(self.clip, "--clip"))

    def __bool__(self) -> bool:
        return self != Conversion()

    def __str__(self) -> str:
        """The options that ask for it."""
        options = []
        if self.score_type != "llr":
            options.append(f"--score-type {self.score_type}")
        if self.reverse:
            options.append("--reverse")
        if self.clip:
            options.append(f"--clip {self.clip:g}")
        return " ".join(options) or "no option"

    @property
    def domain(self) -> tuple[float, float]:
        """The lowest and the highest score of its kind."""
        return _DOMAINS.get(self.score_type, (-math.inf, math.inf))

    def convert(self, scores: Array) -> Array:
        """The scores as natural logs, with NaN for any that is not of the declared kind."""
        scores = as_floats(scores)
        if self.score_type != "llr" or self.clip:
            scores = scores.astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            if self.score_type == "log10":
                scores = scores * math.log(10)
            elif self.score_type == "lr":
                scores = np.log(scores)
            elif self.score_type == "probability":
                scores = np.log(scores) - np.log1p(-scores)
        if self.clip:
            scores = np.clip(scores, -self.clip, self.clip)
        return -scores if self.reverse else scores

    def formula(self, name: str) -> str:
        """What `convert` does to a score of that name."""
        forms = {"log10": "ln(10) * {}", "lr": "ln({})", "probability": "logit({})"}
        text = forms.get(self.score_type, "{}").format(name)
        if self.clip:
            text = f"clip({text}, {-self.clip:g}, {self.clip:g})"
        return f"(-{text})" if self.reverse else text

    def as_given(self, converted: Sequence[float]) -> list[float]:
        """The scores that convert to these, in rising order, to show to a user."""
        scores = np.array(converted) * (-1 if self.reverse else 1)
        with np.errstate(over="ignore"):
            if self.score_type == "log10":
                scores = scores / math.log(10)
            elif self.score_type == "lr":
                scores = np.exp(scores)
            elif self.score_type == "probability":
                scores = 1 / (1 + np.exp(-scores))
        return sorted(scores.tolist())

    def fault(self, scores: Array) -> str | None:
        """What is wrong with one trial's scores, if one is outside the declared kind's range."""
        low, high = self.domain
        outside = scores[(scores < low) | (scores > high)]
        if outside.size:
            return (
                f"{outside[0]:g}, but --score-type {self.score_type} runs from {low:g} to {high:g}"
            )
        return None
