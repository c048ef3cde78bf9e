"""Standard output for results, and standard error for all else. Users' text is never markup."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from fastpsr.display.grids import Part
from fastpsr.display.text import as_text
from fastpsr.engine.cluster import Client, connected
from fastpsr.errors import FastpsrWarning, OutputError
from fastpsr.notes.note import Note
from fastpsr.notes.terms import Terms
from fastpsr.support import progress
from fastpsr.support.documents import plain, to_json

_BAR_DELAY = 0.5  # seconds of work before a progress bar appears


class Result(NamedTuple):
    """What a command prints: a document for `--json`, or else lines and tables for a person."""

    document: dict[str, Any]
    parts: Sequence[Part]


def say(kind: str, message: str) -> None:
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def show(result: Result, *, as_json: bool) -> None:
    emit(to_json(result.document) if as_json else as_text(result.parts))


def show_aside(result: Result) -> None:
    """Print on standard error, as standard output may be carrying a file."""
    print(as_text(result.parts), file=sys.stderr)


def emit(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()
        raise OutputError(f"cannot write to standard output: {error.strerror}.") from None


@contextmanager
def working(scheduler: str | None, terms: Terms) -> Iterator[Client]:
    """Print notes and warnings as they come, and on a terminal a progress bar for long work.

    Yields a client of the scheduler, if one is given.
    """
    bar = _Bar()
    notes = _Notes()
    log = logging.getLogger("fastpsr")
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    token = progress.listener.set(bar.update if sys.stderr.isatty() else None)
    try:
        with warnings.catch_warnings(), connected(scheduler) as client:
            warnings.simplefilter("always", FastpsrWarning)
            warnings.showwarning = lambda message, *_, **__: notes.once(
                "warning", _worded(message, terms)
            )
            yield client
    finally:
        progress.listener.reset(token)
        log.removeHandler(notes)
        bar.close()


def _worded(warning: Warning | str, terms: Terms) -> str:
    note = warning.args[0] if isinstance(warning, FastpsrWarning) else None
    return note._in(terms) if isinstance(note, Note) else str(warning)


class _Notes(logging.Handler):
    """Says each of the package's log messages and warnings once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.once("note", record.getMessage())

    def once(self, kind: str, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(kind, message)


class _Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._progress: Any = None

    def update(self, activity: str, fraction: float) -> None:
        if not self._progress and time.monotonic() - self._start > _BAR_DELAY:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            self._progress = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._progress.add_task("", total=1)
            self._progress.start()
        if self._progress:
            self._progress.update(self._task, description=plain(activity), completed=fraction)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
