"""`save` and `apply`: trials, or their LLRs, to a file."""

import os
from dataclasses import replace
from typing import Any, Literal, Unpack, get_args

import numpy as np

from fastpsr._types import Array
from fastpsr.atomic import PathLike, check_output
from fastpsr.errors import InputError, counted, warn
from fastpsr.executor import Executor
from fastpsr.io import writers
from fastpsr.io.loading import gather
from fastpsr.io.options import Options, ReadOptions
from fastpsr.models.base import KEEP_NAN, Model
from fastpsr.scores import Scores, source_of
from fastpsr.sources.columns import ranges
from fastpsr.sources.tables import Table

Format = Literal["same", "store", "parquet", "bosaris", "text"]


def save(scores: Scores, path: PathLike, *, threads: int | None = None) -> None:
    """Write a store: scores, labels, order, ids, conditions and weights, which `load` then maps."""
    from fastpsr.io.storing import write_store

    executor = Executor(threads, f"writing {path}")
    write_store(source_of(scores), path, scores._provenance, executor)


def apply(
    model: Model,
    *systems: Any,
    output: PathLike,
    format: Format | None = None,
    keep_nan: bool = False,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Write the LLRs of files of scores, which need no labels. They are read as by `load`.

    The "same" `format` is the first input's own layout and order, with LLRs for scores. It is
    the default unless the output's name ends as another format's does. A NaN score is an error,
    unless `keep_nan` asks for a NaN in its place. Returns what `apply --json` prints.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model from fit or load_model, not {model!r}.")
    if format not in (None, *get_args(Format)):
        raise InputError(f"--format must be one of {', '.join(get_args(Format))}, not {format!r}.")
    check_output(output)
    trials = gather(systems, Options.of(options), labelled=False)
    check_output(output, trials.provenance.paths)
    model._check_order(trials.provenance.systems)
    screen = model._screen(trials.tables, way_out=KEEP_NAN)
    llrs, executor = list(screen.source()), Executor(options.get("threads"), "calibrating")

    items = [(table, *edges) for table in llrs for edges in ranges(table.scores)]
    rows, nans = map(int, sum(executor.map(_count, items), np.zeros(2, np.int64)))
    if not rows:
        raise InputError("no trial is left to calibrate. Check --where and --key.")
    if nans and not keep_nan:
        screen.check()
    if nans:
        warn(f"wrote NaN for {counted(nans, 'trial')} without a usable score.")

    executor.activity = f"writing {output}"
    written = writers.write(replace(trials, tables=llrs), output, format, executor)
    return {
        "output": os.fspath(output),
        "format": written,
        "n_trials": rows,
        "n_nan": nans,
        "read": trials.provenance.description,
    }


def _count(item: tuple[Table, int, int]) -> Array:
    table, start, stop = item
    llrs, keep = table.scores.read(start, stop), table.kept(start, stop)
    llrs = llrs if keep is None else llrs[keep]
    return np.array([len(llrs), np.count_nonzero(np.isnan(llrs))])
