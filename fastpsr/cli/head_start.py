"""With an empty cache, a second process compiles the ROC's kernels while the files are read.

Numba compiles one kernel at a time in each process. The two share nothing but the cache, so the
command never waits for the other process, and compiles for itself whatever it does not find there.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from fastpsr.support.threads import allowed_threads


@contextmanager
def head_start() -> Iterator[None]:
    """Run the compiling process, if it can help, until the command ends."""
    from fastpsr.kernels.caching import is_empty, writable_folder

    with ExitStack() as stack:
        if is_empty() and writable_folder() and allowed_threads() > 1:
            quiet = subprocess.DEVNULL
            words = [sys.executable, "-P", "-m", __name__]
            variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # the same fastpsr
            with suppress(OSError):
                other = subprocess.Popen(
                    words, stdin=quiet, stdout=quiet, stderr=quiet, env=variables
                )
                stack.enter_context(other)
                stack.callback(other.kill)
        yield


def _rehearse() -> None:
    """Rank float64 scores, as text gives. The command compiles the costs' kernels meanwhile."""

    if sys.platform != "win32":
        os.nice(10)  # on a busy machine, the command comes first
    gc.disable()
    import numpy as np

    from fastpsr.engine.executor import Executor
    from fastpsr.roc.pav import rank
    from fastpsr.scores.scores import Scores, source_of

    labels = np.arange(200_000) % 2 == 0
    scores = Scores.from_labels(np.random.default_rng(0).normal(4 * labels - 2, 2), labels)
    rank(source_of(scores), Executor(threads=1))


if __name__ == "__main__":
    _rehearse()
