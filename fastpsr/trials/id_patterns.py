"""Parts of ids: that which `--id-pattern` joins on, and the two halves of 'enrol*test'."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from fastpsr.engine.codes import Coded
from fastpsr.errors import InputError, listed

ADVICE = (
    "If only a part of each id is the same in both, "
    "as when one has a folder or an ending such as .wav, find that part with --id-pattern"
)


@dataclass(frozen=True)
class IdPattern:
    """An id stands for the pattern's first group in it or, without one, for the match."""

    regex: re.Pattern[str]

    @classmethod
    def of(cls, pattern: Any) -> Self:
        try:
            regex = re.compile(pattern)
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"--id-pattern is not a regular expression: {error}.") from None
        if not isinstance(regex.pattern, str):
            raise InputError("id_pattern must be a str, not bytes.")
        return cls(regex)

    def find(self, id_: str) -> str:
        """An id's part, or an empty text."""
        found = self.regex.search(id_)
        if not found:
            return ""
        return found[1 if self.regex.groups else 0] or ""  # an optional group may be None

    def parts(self, ids: Sequence[str], file: str) -> list[str]:
        """The part of each. Every id must have one, and different ids different ones."""
        parts = list(map(self.find, ids))
        if "" in parts:
            raise InputError(
                f"--id-pattern '{self.regex.pattern}' finds nothing in the id "
                f"{listed([ids[parts.index('')]])} of {file}. "
                "It must match every id of every file. "
                "Make any part that only some ids have optional, as in '(.+?)(?:\\.wav)?$'."
            )
        if len(set(parts)) < len(parts):
            first: dict[str, str] = {}
            for id_, part in zip(ids, parts, strict=True):
                if first.setdefault(part, id_) != id_:
                    raise self.merges(first[part], id_, file)
        return parts

    def merges(self, one: str, other: str, file: str) -> InputError:
        return InputError(
            f"--id-pattern '{self.regex.pattern}' makes the ids {listed([one])} and "
            f"{listed([other])} of {file} equal: both are {listed([self.find(one)])}. "
            "Give a pattern that keeps what tells them apart."
        )


def joined_on(pattern: IdPattern | None, ids: Sequence[str], file: str) -> Sequence[str]:
    """The part of each id that a join compares: all of it, without a pattern."""
    return pattern.parts(ids, file) if pattern else ids


def in_halves(ids: list[Coded]) -> list[Coded]:
    """One id like 'enrol*test' as two. Any others stay as they are."""
    if len(ids) != 1 or not all("*" in value for value in ids[0].values):
        return ids
    return [ids[0].recoded(value.split("*", 1)[half] for value in ids[0].values) for half in (0, 1)]
