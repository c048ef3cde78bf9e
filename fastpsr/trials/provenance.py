"""Where a set of scores came from, and what has been done to it since."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

from fastpsr.notes.note import Note
from fastpsr.support.paths import without_folders
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.methods import Method

BASE_10 = "--log10"  # among the steps of an older file, it says that the LLRs are in base 10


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
    """The history of some scores. It is kept in every model and store that is made of them."""

    systems: tuple[Meaning, ...] = ()  # empty where nothing is known, as of arrays
    steps: tuple[Step, ...] = ()
    simulated: bool = False
    description: str = ""  # how the files were read
    paths: tuple[str, ...] = ()  # the files, which no output may replace
    warnings: tuple[Note, ...] = ()
    by_row: tuple[tuple[str, str], ...] = ()  # each table of ids, and any array whose rows it took

    @property
    def recorded_steps(self) -> tuple[str, ...]:
        """The steps as a store or a model file keeps them."""
        return tuple(map(str, self.steps))

    @property
    def filtered_by(self) -> list[str]:
        """The columns that its filters tested."""
        clauses = (step.argument for step in self.steps if step.action is Action.WHERE)
        return [re.split("!=|[=<>]", clause)[0] for clause in clauses]

    @property
    def shareable_warnings(self) -> list[Note]:
        """For a file that may be sent to others, which must not name the user's folders."""
        rewrite = without_folders(self.paths) if self.warnings else str
        return [note._rewritten(rewrite) for note in self.warnings]

    def after(self, *steps: Step) -> Self:
        return replace(self, steps=self.steps + steps)

    def of_llrs(
        self, used: Sequence[Meaning], *, log10: bool, method: Method, made_by: str = ""
    ) -> Self:
        """The provenance of a model's LLRs of some of these systems. A fusion has no name."""
        source = used[0] if len(used) == 1 else Meaning()
        return replace(self, systems=(source.of_llrs(log10=log10, method=method, made_by=made_by),))


def steps_in(recorded: Sequence[str]) -> tuple[Step, ...]:
    """The reverse of `recorded_steps`."""
    return tuple(Step.parse(text) for text in recorded if text != BASE_10)
