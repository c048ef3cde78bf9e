"""Standard output for results, and standard error for all else. Users' text is never markup."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import starmap
from typing import Any

from fastpsr.display.parts import Part, TextTable
from fastpsr.engine.cluster import Client, connected
from fastpsr.errors import FastpsrWarning, OutputError
from fastpsr.support import progress
from fastpsr.support.documents import plain, to_json

_PATIENCE = 0.5  # seconds of work before a progress bar appears


def say(kind: str, message: str) -> None:
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def show(*parts: Part) -> None:
    """Print a result for a person."""
    lines = (_aligned(part) if isinstance(part, TextTable) else plain(part) for part in parts)
    emit("\n".join(lines))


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


def show_json(document: dict[str, Any]) -> None:
    emit(to_json(document))


def _aligned(grid: TextTable) -> str:
    """No figure is ever cut to fit the terminal."""
    from rich.cells import cell_len

    rows = [[plain(cell) for cell in row] for row in grid.rows]
    widths = [
        max(cell_len(row[i]) for row in rows if i < len(row)) for i in range(max(map(len, rows)))
    ]

    def padded(i: int, cell: str) -> str:
        space = " " * (widths[i] - cell_len(cell))
        return cell + space if i < grid.left else space + cell

    return "\n".join("  ".join(starmap(padded, enumerate(row))).rstrip() for row in rows)


@contextmanager
def working(scheduler: str | None = None) -> Iterator[Client]:
    """Print notes and warnings as they come, and on a terminal a progress bar for long work.

    Yields a client of the scheduler, if one is given.
    """
    bar, notes, log = _Bar(), _Notes(), logging.getLogger("fastpsr")
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    token = progress.listener.set(bar.update if sys.stderr.isatty() else None)
    try:
        with warnings.catch_warnings(), connected(scheduler) as client:
            warnings.simplefilter("always", FastpsrWarning)
            warnings.showwarning = lambda message, *_, **__: say("warning", str(message))
            yield client
    finally:
        progress.listener.reset(token)
        log.removeHandler(notes)
        bar.close()


class _Notes(logging.Handler):
    """Says each of the package's log messages once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say("note", message)


class _Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._progress: Any = None

    def update(self, activity: str, fraction: float) -> None:
        if not self._progress and time.monotonic() - self._start > _PATIENCE:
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
