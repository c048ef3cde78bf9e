"""The command `compile`."""

from fastpsr.cli.app import command
from fastpsr.cli.terminal import Result
from fastpsr.errors import counted


@command("Prepare", "compile")
def compile_() -> Result:
    """Compile all kernels now, so that no first run waits.

    Run it while building a container's image, or before many jobs that share a cache. The cache is
    in NUMBA_CACHE_DIR if that is set, and serves this model of processor.
    """
    from fastpsr.experiments.rehearsals import compile_kernels

    done = compile_kernels()
    kernels, work = (
        counted(len(done["kernels"]), "kernel"),
        counted(done["n_compiled"], "compilation"),
    )
    return Result(done, [f"{kernels} are ready in {done['folder']}, after {work}."])
