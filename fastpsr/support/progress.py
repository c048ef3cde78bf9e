"""A hook through which long work reports how far it is. Nothing below the CLI prints."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, float], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(activity: str, fraction: float) -> None:
    """Tell the listener, if there is one, what is being done and how much of it is done."""
    if tell := listener.get():
        tell(activity, fraction)
