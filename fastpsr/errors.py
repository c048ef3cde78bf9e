"""What fastpsr raises and warns of. Each message names the cause and the way out."""

from collections.abc import Iterable


class FastpsrError(Exception):
    """The base of every error that a user can act on. A command prints it and exits with 2.

    Examples
    --------
    >>> import fastpsr
    >>> try:
    ...     fastpsr.Rule(alpha=0, beta=1)
    ... except fastpsr.FastpsrError as error:
    ...     print(type(error).__name__)
    InputError
    """


class InputError(FastpsrError, ValueError):
    """A file, an array or an option that cannot be used as it is. It is also a ValueError.

    Examples
    --------
    >>> import fastpsr
    >>> fastpsr.fit(fastpsr.Scores(tar=[0, 2], non=[-1, 1]), prior=2)
    Traceback (most recent call last):
    fastpsr.errors.InputError: ...prior...
    """


class MissingTrials(InputError):
    """A set lacks a class or other trials that a metric needs. A single group is allowed to."""


class NoLabels(InputError):
    """A file has no labels. Commands that need only the scores catch this and go on."""


class OutputError(FastpsrError):
    """An output could not be written. Whatever was at its path is untouched.

    Examples
    --------
    >>> import fastpsr
    >>> fastpsr.AffineModel([1.0], 0.0).save(".")
    Traceback (most recent call last):
    fastpsr.errors.OutputError: cannot write .: it is not a plain file. Give a file name.
    """


class ClusterError(FastpsrError):
    """A Dask cluster could not be reached, or could not finish.

    Examples
    --------
    >>> import fastpsr
    >>> def evaluate_anywhere(scores, client):
    ...     try:
    ...         return fastpsr.evaluate(scores, executor=client)
    ...     except fastpsr.ClusterError:
    ...         return fastpsr.evaluate(scores)
    """


class FitError(FastpsrError):
    """The fit found no minimum.

    Attributes
    ----------
    status : str
        How a sweep or a selection reports it: "failed", "separable" or "collapsed".

    Examples
    --------
    >>> import fastpsr
    >>> try:
    ...     fastpsr.fit(fastpsr.Scores(tar=[2, 3], non=[0, 1]))
    ... except fastpsr.FitError as error:
    ...     print(error.status)
    separable
    """

    status = "failed"


class SeparationError(FitError):
    """The classes do not overlap, so no finite calibration is best. `regularize` gives one.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[2, 3], non=[0, 1])
    >>> fastpsr.fit(scores)
    Traceback (most recent call last):
    fastpsr.errors.SeparationError: ...
    >>> bool(fastpsr.fit(scores, regularize=1e-4).weights[0] > 0)
    True
    """

    status = "separable"


class CollapseError(FitError):
    """A non-convex rule drove the calibration to a step function, with unbounded weights.

    That happens where the rule's thresholds see few errors, as with a small set at a low prior.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[-1, 2, 3, 4], non=[-3, -2, 0, 1])
    >>> fastpsr.fit(scores, "brier", prior=0.001)
    Traceback (most recent call last):
    fastpsr.errors.CollapseError: ...
    """

    status = "collapsed"


class FastpsrWarning(UserWarning):
    """The result is right for the input, but the input may not be what was meant.

    Its one argument is a `Note`, so `warning.args[0].kind` says what it is about.

    Examples
    --------
    >>> import fastpsr
    >>> import warnings
    >>> backwards = fastpsr.Scores(tar=[-2, -1, 0], non=[0, 1, 2])
    >>> with warnings.catch_warnings(action="error", category=fastpsr.FastpsrWarning):
    ...     fastpsr.evaluate(backwards)
    Traceback (most recent call last):
    fastpsr.errors.FastpsrWarning: ...--reverse...
    """


def option(name: str, value: object = True) -> str:
    """Spell an option for a message, for both the command line and Python."""
    flag = "--" + name.replace("_", "-") + ("" if value is True else f" {value}")
    return f"{flag} (in Python, {name}={value!r})"


def counted(n: int, noun: str) -> str:
    """A count with its noun: '1 trial', '1,200 trials'."""
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def listed(texts: Iterable[str], most: int = 12) -> str:
    """The first `most` of a user's strings for a message, each quoted and cut to a safe length."""
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    shown = [text if len(text) <= 100 else text[:99] + "…" for text in texts[:most]]
    return ", ".join(map(repr, shown)) + more


def damaged(name: str, cause: object) -> InputError:
    return InputError(f"{name} is damaged or cut short ({cause}). Copy or write it again.")
