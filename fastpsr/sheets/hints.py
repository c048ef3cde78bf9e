"""What is known of a file before it is opened. Text needs this, as it does not describe itself."""

from dataclasses import dataclass
from typing import Literal

Holds = Literal["scores", "class", "key", "table", "matrix", "vectors"]


@dataclass(frozen=True)
class Hints:
    """`header` and `delimiter` are obeyed, except in a key that is plainly laid out otherwise."""

    holds: Holds = "table"  # "class" is the scores of one class, and "table" is any other table
    header: bool | None = None
    delimiter: str | None = None  # empty for runs of blanks
    decimal: str | None = None
    encoding: str | None = None
    names: frozenset[str] = frozenset()  # by which the options call columns, in lower case
    labels: frozenset[str] = frozenset()  # the words for the classes, in lower case
    has_columns: bool = False  # an option chooses among its columns, so it is no single row
    alone: bool = False  # a row may hold only a score
    may_be_matrix: bool = False  # of a key
    is_named_by_scp: bool = False  # so it is not read as an scp, which could loop

    @property
    def is_trials(self) -> bool:
        """Whether each row is a trial, so that a score or a label tells a row from a title."""
        return self.holds in ("scores", "class", "key")
