"""What each of several sheets gives to one table."""

from collections.abc import Callable
from typing import NamedTuple

from fastpsr.engine.columns import Column
from fastpsr.engine.fields import Field
from fastpsr.io.roles import Assignment


class Part(NamedTuple):
    """A sheet's contents, in the order of the first sheet, which is called the base."""

    assignment: Assignment
    trials: int  # how many the sheet has
    scores: Column | None
    labels: Field | Column | None
    weights: Column | None
    fields: dict[str, Field]
    ids: dict[str, Field]  # as it writes them, in the order in which they are joined
    present: Column | None  # which of the base's rows are its trials; None if all are
    extra: int  # its trials that the base lacks
    by_id: bool  # it was joined so, and not paired by position
    locate: Callable[[int], str]  # where it has one of the base's rows
    examples: Callable[[list[int]], str]  # some of its own rows, by their ids and places
