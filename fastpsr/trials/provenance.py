"""Where a set of scores came from, and what has been done to it since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

from fastpsr.trials.meaning import Meaning

_BASE_10 = "--log10"  # in a file's list of steps, it says that the LLRs are in base 10


class Action(StrEnum):
    """What a step did. Each value is how files and messages spell it."""

    WHERE = "--where"
    WEIGHT = "--weight"
    EQUALIZE = "--equalize"
    PROTOCOL = "--protocol"
    CLIP = "--elub"
    OTHER = ""  # the argument says what


class Step(NamedTuple):
    """One filter, weighting or other change."""

    action: Action
    argument: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        word, _, argument = text.partition(" ")
        return cls(Action(word), argument) if word in set(Action) else cls(Action.OTHER, text)

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(frozen=True)
class Provenance:
    """It travels with the scores, into every model and store that is made of them."""

    meaning: Meaning = Meaning()  # noqa: RUF009  # it is frozen
    steps: tuple[Step, ...] = ()
    simulated: bool = False
    description: str = ""  # how the files were read
    paths: tuple[str, ...] = ()  # the files, which no output may replace
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, steps: Sequence[str], systems: Sequence[str]) -> Self:
        """From the two lists that a store or a model file keeps."""
        meaning = Meaning("log10" if _BASE_10 in steps else "llr", systems=tuple(systems))
        return cls(meaning, tuple(Step.parse(text) for text in steps if text != _BASE_10))

    @property
    def recorded_steps(self) -> tuple[str, ...]:
        """The steps as a store or a model file keeps them."""
        texts = tuple(map(str, self.steps))
        return (*texts, _BASE_10) if self.meaning.score_type == "log10" else texts

    def after(self, *steps: Step) -> Self:
        return replace(self, steps=self.steps + steps)

    def of_llrs(self, *, log10: bool) -> Self:
        """That of the LLRs that a model makes of these scores."""
        return replace(self, meaning=Meaning("log10" if log10 else "llr", calibrated=True))
