"""`save` and `apply`: trials, or their LLRs, to a file."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

from fastpsr.calibration.llrs import Llrs, check_model
from fastpsr.calibration.model import Model
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, warn
from fastpsr.io.formats import registry
from fastpsr.io.formats.base import Trials
from fastpsr.io.formats.store import write_store
from fastpsr.io.loading import gather
from fastpsr.io.options import ReadOptions
from fastpsr.support.atomic import PathLike, check_output
from fastpsr.support.threads import takes_threads
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.scores import Scores, provenance_of, source_of


@takes_threads
def save(scores: Scores, path: PathLike, *, threads: int | None = None) -> None:
    """Write a store: scores, labels, order, ids, conditions and weights, which `load` then maps.

    For one system, a name that ends in .csv, .tsv, .txt or .parquet gets a table of the same.
    """
    trials = Trials(list(source_of(scores)), [], provenance_of(scores), labelled=True)
    format = registry.format_named(path)
    if format == "store" or format not in registry.WRITERS:
        write_store(trials, path)
        return
    check_output(path, trials.provenance.paths)
    if scores.n_systems > 1:
        raise InputError(f"several systems are saved only as a store. End {path} in .h5.")
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as folder:
        store = Path(folder, "store")
        write_store(trials, store)
        registry.write(gather([store], {}, labelled=True), path, format)


@takes_threads
def apply(
    model: Model,
    *systems: Any,
    output: PathLike,
    format: Literal["same", "store", "parquet", "bosaris", "text"] | None = None,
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
    choices = ("same", *registry.WRITERS)
    if format not in (None, *choices):
        raise InputError(f"--format must be one of {', '.join(choices)}, not {format!r}.")
    check_output(output)
    trials = gather(systems, options, labelled=False)
    check_output(output, trials.provenance.paths)
    known = trials.provenance.meaning
    step = Llrs.to_hand_over(trials.tables, known, model, elub=elub, log10=log10)
    counts = step.vet(Executor("calibrating"), keep_nan=keep_nan)
    if not counts.n_trials:
        raise InputError("no trial is left to calibrate. Check --where and --key.")
    if counts.n_nan:
        warn(f"wrote NaN for {counted(counts.n_nan, 'trial')} without a usable score.")

    provenance = trials.provenance.of_llrs(log10=log10)
    if elub:
        provenance = provenance.after(Step(Action.CLIP))
    llrs = replace(trials, tables=list(step.source), provenance=provenance)
    return {
        "output": os.fspath(output),
        "format": registry.write(llrs, output, format),
        **counts._asdict(),
        "log10": log10,
        "read": trials.provenance.description,
    }
