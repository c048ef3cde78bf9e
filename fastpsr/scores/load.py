"""`load`, from users' files to Scores; and `verify`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from fastpsr.errors import InputError, listed
from fastpsr.formats import checksums
from fastpsr.formats.shards import expand
from fastpsr.loading.gather import gather
from fastpsr.loading.keywords import Names, ReadOptions, reads_files
from fastpsr.loading.options import Options
from fastpsr.scores.scores import Scores
from fastpsr.support.threads import takes_threads
from fastpsr.trials.labels import SPOOF_WORDS


@takes_threads
@reads_files
def load(*systems: Any, **options: Unpack[ReadOptions]) -> Scores:
    """Read scores from files, or from a pandas or polars frame.

    A file may be text, JSON Lines, HDF5, Parquet, .npy, .npz, MATLAB's .mat or Excel's .xlsx. Its
    kind is told from its content. Columns need naming only where a file is ambiguous.

    Parameters
    ----------
    *systems : path, data frame or list of paths
        Several arguments are several systems on the same trials. A list, a folder or a glob is one
        argument: its files are shards of one set. "-" is standard input, and "FILE:NAME" is one
        array of a file.
    **options

    Returns
    -------
    Scores
        The trials, in the key's order. Its `description` says how the files were read.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scores, key = Path(folder, "scores"), Path(folder, "key")
    ...     _ = scores.write_text("ann a 2.5\\nann b -1.5\\nbob a 0.5\\n")
    ...     _ = key.write_text("bob a nontarget\\nann a target\\nann b nontarget\\n")
    ...     fastpsr.load(scores, key=key)
    <Scores: 1 target, 2 non-targets, 1 system>
    """
    return load_for((), systems, options)


def load_for(wanted: Sequence[str], systems: Sequence[Any], options: ReadOptions) -> Scores:
    """`load`, which by default takes the columns of the systems that a model has `wanted`."""
    return Scores._gathered(gather(Options.parse(systems, options), labelled=True, wanted=wanted))


def load_asv(
    scores: Any,
    key: Any = None,
    target: Names = None,
    non_target: Names = None,
    spoof: Names = None,
) -> Scores:
    """A speaker system's scores, with their targets, non-targets and spoofs, and every subset."""
    # The name also chooses the column asv-score, in a file that has several scores.
    words: ReadOptions = {"target": target, "non_target": non_target, "spoof": spoof or SPOOF_WORDS}
    options = Options.parse([scores], words | {"key": key, "names": "asv"})
    return Scores._gathered(gather(replace(options, any_subsets=True), labelled=True))


@takes_threads
def verify(*inputs: Any, threads: int | None = None) -> list[str]:
    """Check every byte of some stores against the checksums that were written with them.

    Parameters
    ----------
    *inputs : path or list of paths
        The stores. A list, a folder or a glob stands for its shards.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    list of str
        The files that were checked.

    Raises
    ------
    InputError
        If any are damaged or have no checksums. It names them.

    Examples
    --------
    >>> import tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastpsr.simulate(f"{folder}/scores.h5", 1000)
    ...     len(fastpsr.verify(folder))
    1
    """
    paths = [os.fspath(file) for each in inputs for file in expand(each)]
    faults = {}
    for path in paths:
        try:
            checksums.check(path)
        except InputError as error:
            faults[path] = error
    if faults:
        first, *rest = faults
        also = f" These fail too: {listed(rest, 50)}." if rest else ""
        raise InputError(f"{faults[first]}{also}")
    return paths
