"""`save` and `apply`: trials, or their LLRs, to a file."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

from fastpsr.calibration.llrs import Llrs, check_model
from fastpsr.calibration.model import Model
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, warn
from fastpsr.io import writers
from fastpsr.io.loading import gather
from fastpsr.io.options import ReadOptions
from fastpsr.support.atomic import PathLike, check_output
from fastpsr.support.threads import takes_threads
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.scores import Scores, provenance_of, source_of

Format = Literal["same", "store", "parquet", "bosaris", "text"]

_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")


@takes_threads
def save(scores: Scores, path: PathLike, *, threads: int | None = None) -> None:
    """Write a store: scores, labels, order, ids, conditions and weights, which `load` then maps.

    For one system, a name that ends in .csv, .tsv, .txt or .parquet gets a table of the same.
    """
    from fastpsr.io.storing import write_store

    source, executor = source_of(scores), Executor(f"writing {path}")
    if Path(path).suffix.lower() not in _TABLE_ENDINGS:
        return write_store(source, path, provenance_of(scores), executor)
    check_output(path, provenance_of(scores).paths)
    if scores.n_systems > 1:
        raise InputError(f"several systems are saved only as a store. End {path} in .h5.")
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as folder:
        write_store(source, store := Path(folder, "store"), provenance_of(scores), executor)
        writers.write(gather([store], {}, labelled=True), path, None, executor)
    return None


@takes_threads
def apply(
    model: Model,
    *systems: Any,
    output: PathLike,
    format: Format | None = None,
    keep_nan: bool = False,
    elub: bool = False,
    log10: bool = False,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Write the LLRs of files of scores, which need no labels. They are read as by `load`.

    The "same" `format` is the first input's own layout and order, with LLRs for scores. It is
    the default unless the output's name ends as another format's does. `keep_nan`, `elub` and
    `log10` are as in `Model.apply`. Returns what `apply --json` prints.
    """
    check_model(model)
    if format not in (None, *get_args(Format)):
        raise InputError(f"--format must be one of {', '.join(get_args(Format))}, not {format!r}.")
    check_output(output)
    trials = gather(systems, options, labelled=False)
    check_output(output, trials.provenance.paths)
    known = trials.provenance.meaning
    step = Llrs.to_hand_over(trials.tables, known, model, elub=elub, log10=log10)
    executor = Executor("calibrating")
    counts = step.vet(executor, keep_nan=keep_nan)
    if not counts.n_trials:
        raise InputError("no trial is left to calibrate. Check --where and --key.")
    if counts.n_nan:
        warn(f"wrote NaN for {counted(counts.n_nan, 'trial')} without a usable score.")

    executor.activity = f"writing {output}"
    provenance = trials.provenance.of_llrs(log10=log10)
    if elub:
        provenance = provenance.after(Step(Action.CLIP))
    llrs = replace(trials, tables=list(step.source), provenance=provenance)
    return {
        "output": os.fspath(output),
        "format": writers.write(llrs, output, format, executor),
        **counts._asdict(),
        "log10": log10,
        "read": trials.provenance.description,
    }
