"""The command line: parse, call, print.

Every command is a function in `commands`, and `app.command` does what they share. Shared options
are in `options`, `reading` and `inputs`, the syntax of their values in `parsing`, the layout of
`--help` in `help`, the reading of `--config` in `config`, and all printing in `terminal`. `rows`
names the systems that a command shows, and `head_start` shortens a first run. Each other file holds
one command's own options and work.

None of these imports NumPy until a command runs, so that `--help` is quick.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from fastpsr.errors import FastpsrError


def main() -> None:
    """Run a command. Bad input or usage exits 2, and Ctrl-C 130, without a traceback."""
    # The executor's threads are the only ones wanted, and starting BLAS's takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, so collecting would only slow a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    _clean_up_on_signals()
    usual_hook = sys.unraisablehook
    sys.unraisablehook = partial(_signal_again, usual_hook)
    try:
        from fastpsr.cli import commands  # noqa: F401  # importing registers the commands
        from fastpsr.cli.app import program, refuse_repeats

        refuse_repeats(sys.argv[1:])
        # On Windows, Typer would expand even a quoted glob, and so make shards into a fusion.
        program()(prog_name="fastpsr", windows_expand_args=False)
    except FastpsrError as error:
        _fail(str(error))
    except MemoryError as error:
        _fail(
            f"there is not enough memory{f' ({error})' if str(error) else ''}. Check that no "
            "input is damaged. If none is, free some memory or use fewer --threads."
        )
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        sys.unraisablehook = usual_hook


def _fail(message: str) -> None:
    from fastpsr.cli.terminal import say

    say("error", message)
    sys.exit(2)


def _clean_up_on_signals() -> None:
    """Stop by an exception, so that drafts and scratch files are removed on the way out."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _stop)


def _stop(number: int, _: object) -> None:
    # A closing terminal sends the signal twice, and the second would interrupt the clean-up.
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def _signal_again(usual_hook: Callable[[Any], object], lost: Any) -> None:
    """Python drops what is raised within a finaliser, so a signal that came then is sent again."""
    error = lost.exc_value
    if isinstance(error, KeyboardInterrupt):
        number = int(signal.SIGINT)
    elif isinstance(error, SystemExit) and isinstance(error.code, int) and error.code > 128:
        signal.signal(number := error.code - 128, _stop)
    else:
        usual_hook(lost)
        return
    threading.Timer(0.01, signal.raise_signal, [number]).start()
