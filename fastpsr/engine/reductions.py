"""A reduction says what one pass over the data computes. The executor runs it.

The rows are cut into runs. Each run starts a total and adds its parts to it, on whichever thread
or worker is free, and the runs' totals are then merged in order. A part is a `Block` of scores or,
in a pass that need not read any, a range of `Rows`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

Part = TypeVar("Part")
Result = TypeVar("Result")
Other = TypeVar("Other")

AT_ONCE = 4  # running totals, for a reduction whose totals are large


def added(total: Any, more: Any) -> Any:
    """The usual merge: arrays add, lists join, and tuples and dicts do so item by item."""
    if total is None or more is None:
        return more if total is None else total
    if isinstance(total, tuple):
        return tuple(map(added, total, more))
    if isinstance(total, dict):
        return total | {key: added(total.get(key), item) for key, item in more.items()}
    with np.errstate(over="ignore", invalid="ignore"):  # a cost may overflow; callers look for that
        total += more
    return total


def _nothing() -> None:
    return None


@dataclass(frozen=True)
class Reduction(Generic[Part, Result]):
    """`add` and `start` run on a cluster's workers, so they must pickle: no lambdas."""

    add: Callable[[Any, Part], Any]  # returns the total, which it may change in place
    start: Callable[[], Any] = _nothing
    merge: Callable[[Any, Any], Any] = added
    finish: Callable[[Any], Result] = lambda total: total
    span: int = 4  # the blocks in a run: more, where a total is costly to start and to merge
    at_once: int | None = None  # the most totals to hold, where they are large

    def then(self, last: Callable[[Result], Other]) -> "Reduction[Part, Other]":
        """The same pass, with a function of its result."""
        return Reduction(
            self.add,
            self.start,
            self.merge,
            lambda total: last(self.finish(total)),
            self.span,
            self.at_once,
        )


def sum_of(
    work: Callable[[Part], Result], merge: Callable[[Any, Any], Any] = added, span: int = 4
) -> Reduction[Part, Result]:
    """The simplest reduction: `work` on each part, and a merge. Without any part it gives None."""
    return Reduction(partial(_add_result, work, merge), merge=merge, span=span)


def together(first: Reduction[Part, Any], *rest: Reduction[Part, Any]) -> Reduction[Part, Any]:
    """Several reductions in one pass, in the runs of the first. It gives a list of results."""
    each = (first, *rest)
    return replace(
        first,
        add=partial(_add_to_each, [one.add for one in each]),
        start=partial(_start_each, [one.start for one in each]),
        merge=lambda totals, more: [
            one.merge(a, b) for one, a, b in zip(each, totals, more, strict=True)
        ],
        finish=lambda totals: [one.finish(total) for one, total in zip(each, totals, strict=True)],
    )


def _add_result(
    work: Callable[[Any], Any], merge: Callable[[Any, Any], Any], total: Any, part: Any
) -> Any:
    return merge(total, work(part))


def _start_each(starts: list[Callable[[], Any]]) -> list[Any]:
    return [start() for start in starts]


def _add_to_each(adds: list[Callable[[Any, Any], Any]], totals: list[Any], part: Any) -> list[Any]:
    return [add(total, part) for add, total in zip(adds, totals, strict=True)]
