"""The command line: parse, call, print.

Every command is a function in `commands`, in the order of `--help`, and `app.command` does what
they share. `plot` and `demo` hold the work behind those two. Shared options are in `options`,
`reading` and `inputs`, the syntax of their values in `parsing`, and all printing in `terminal`.
None of these imports NumPy until a command runs, so that `--help` is quick.
"""

import atexit
import gc
import os
import signal
import sys

from fastpsr.errors import FastpsrError


def main() -> None:
    """Run a command. Bad input or usage exits 2, and Ctrl-C 130, without a traceback."""
    # The executor's threads are the only ones wanted, and starting BLAS's takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and searching them would take much of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so as to clean up
    try:
        from fastpsr.cli import commands  # noqa: F401  # they join the app
        from fastpsr.cli.app import app, refuse_repeats

        refuse_repeats(sys.argv[1:])
        app(prog_name="fastpsr")
    except FastpsrError as error:
        from fastpsr.cli.terminal import say

        say("error", str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
