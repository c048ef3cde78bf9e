"""What fastpsr raises and warns of. Each message names the cause and the way out."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class FastpsrError(Exception):
    """The base of every error that a user can act on."""


class InputError(FastpsrError, ValueError):
    """A file, an array or an option that cannot be used as it is."""


class MissingTrials(InputError):
    """A set lacks a class, or other trials that a measure needs. In one group that is no fault."""


class OutputError(FastpsrError):
    """An output could not be written. Whatever was at its path is untouched."""


class ClusterError(FastpsrError):
    """A Dask cluster could not be reached, or could not finish."""


class FitError(FastpsrError):
    """The fit found no minimum. `status` is the word for that in a sweep or a selection."""

    status = "failed"


class SeparationError(FitError):
    """The classes do not overlap, so no finite calibration is best."""

    status = "separable"


class CollapseError(FitError):
    """A non-convex rule drove the calibration to a step."""

    status = "collapsed"


class FastpsrWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant."""


def warn(message: str) -> None:
    """Issue a FastpsrWarning that points at the first caller outside the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(message, FastpsrWarning, stacklevel=level)


def option(name: str, value: object = True) -> str:
    """Spell an option for a message, for both the command line and Python."""
    flag = "--" + name.replace("_", "-") + ("" if value is True else f" {value}")
    return f"{flag} (in Python, {name}={value!r})"


def counted(n: int, noun: str) -> str:
    """A count with its noun: '1 trial', '1,200 trials'."""
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def listed(texts: Iterable[str], most: int = 12) -> str:
    """The first few of some users' texts, quoted, so that none can pass for our own words."""
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    shown = [text if len(text) <= 100 else text[:99] + "…" for text in texts[:most]]
    return ", ".join(map(repr, shown)) + more
