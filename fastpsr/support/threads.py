"""How many threads a call may use. It is set once, where the user gives it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from fastpsr.support.checks import whole

P = ParamSpec("P")
T = TypeVar("T")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def thread_limit(threads: object) -> Iterator[None]:
    """Use that many threads inside. None leaves the number as it is."""
    token = _limit.set(_limit.get() if threads is None else whole(threads, "--threads", 1))
    try:
        yield
    finally:
        _limit.reset(token)


def takes_threads(function: Callable[P, T]) -> Callable[P, T]:
    """Make a public function's keyword `threads` the limit for all that the function does."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> T:
        with thread_limit(keywords.get("threads")):
            return function(*arguments, **keywords)

    return limited


def allowed_threads() -> int:
    return _limit.get() or usable_cores()


@cache
def usable_cores() -> int:
    """The cores that this process may use, given its CPU affinity and any container's quota."""
    from loky import cpu_count

    return int(cpu_count())
