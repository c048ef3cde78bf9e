"""`save` and `apply`: trials, or their LLRs, to a file."""

import os
from dataclasses import replace
from typing import Any, Literal, Unpack

from fastpsr.calibration.llrs import Llrs, check_model, columns_wanted
from fastpsr.calibration.model import Model
from fastpsr.calibration.posteriors import checked_prior, with_posteriors
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError
from fastpsr.loading.gather import Trials, gather
from fastpsr.loading.keywords import ReadOptions, reads_files
from fastpsr.loading.options import Options
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note, warn
from fastpsr.scores.scores import Scores, provenance_of, source_of
from fastpsr.support.atomic import check_output_or_pipe
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.provenance import Action, Step
from fastpsr.writing import asvspoof5, outputs


@takes_threads
def save(scores: Scores, path: PathLike, *, threads: int | None = None) -> None:
    """Write a store: scores, labels, order, ids, conditions and weights, for `load` to memory-map.

    Parameters
    ----------
    scores : Scores
        Only the trials that count are written.
    path : path
        The file, which appears whole or not at all. For one system, a name that ends in .csv,
        .tsv, .txt, .gz, .parquet or .pq gets a table of the same in place of a store.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    None

    Examples
    --------
    >>> import tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastpsr.save(fastpsr.Scores([2.5, 0.1], [-1.0]), f"{folder}/scores.h5")
    ...     fastpsr.load(f"{folder}/scores.h5")
    <Scores: 2 targets, 1 non-target, 1 system>
    """
    save_trials(trials_of(scores), path)


def trials_of(scores: Scores) -> Trials:
    return Trials(list(source_of(scores)), [], provenance_of(scores), labelled=True)


def save_trials(trials: Trials, path: PathLike, format: str | None = None) -> None:
    """`save` for trials that may have no labels, and that know the files they came from."""
    if format not in (None, *outputs.WRITERS):
        raise InputError(f"--format must be one of {', '.join(outputs.WRITERS)}, not {format!r}.")
    outputs.check_ending(path)
    format = format or outputs.format_named(path) or "store"
    is_npy = format == "matrix" and any(each.scoring for each in trials.provenance.systems)
    if not (is_npy or format in outputs.WRITERS):
        raise InputError(
            "only a matrix of all the pairs of --embeddings can be saved as .npy, "
            "and nothing as .npz. "
            f"End {path} in .h5, .csv, .tsv or .parquet."
        )
    if format != "store" and width(trials.tables[0].scores) > 1:
        raise InputError(f"several systems are saved only as a store. End {path} in .h5.")
    if format == "text" and any(each.reverse for each in trials.provenance.systems):
        warn(Note("direction_unrecorded", file=str(path)))
    if format in ("text", "parquet"):
        trials = replace(trials, bases=[])  # so that every condition is written
    (outputs.OUTPUTS["matrix"].rewrite if is_npy else outputs.WRITERS[format])(trials, path)


@takes_threads
@reads_files
def apply(
    model: Model,
    *systems: Any,
    output: PathLike,
    format: Literal["same", "store", "parquet", "bosaris", "text", "nist", "asvspoof5"]
    | None = None,
    order: Literal["scores", "key"] | None = None,
    keep_nan: bool = False,
    elub: bool | None = None,
    log10: bool = False,
    posterior: float | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Write the LLRs of files of scores, which need no labels.

    Parameters
    ----------
    model : Model
        The calibration.
    *systems : path, data frame or list of paths
        The scores of each of the model's systems. A list, a folder or a glob is one set in shards.
    output : path
        The file to write, which appears whole or not at all. It cannot be an input. Standard
        output ("-"), /dev/fd/N or a named pipe is written as the work goes, in any format but HDF5.
    format : {"same", "store", "parquet", "bosaris", "text", "nist", "asvspoof5"}, optional
        "same" is the first input's own layout and order, with LLRs for scores. It is the default
        unless the output's name ends as another format's does. "nist" is a submission: every trial
        of `key` in its order, under the header ``modelid segmentid [side] LLR``. "asvspoof5" is
        one to that challenge's track 2, and the default where a tandem model fuses separate files
        with the ids `spk` and `filename`.
    order : {"scores", "key"}, optional
        Whose rows the output follows: by default the first input's. "key" gives the key's columns
        and the LLRs or, for scores that are text with ids and no header, their own layout.
    keep_nan : bool, default False
        Writes NaN for a score that is NaN, which is otherwise an error.
    elub : bool, optional
        Whether to clip the LLRs to the model's bounds. By default, yes if it has any.
    log10 : bool, default False
        Writes base-10 LLRs in place of natural logarithms.
    posterior : float, optional
        A target prior. Writes the probability of a target at that prior, in place of the LLR.
    **options

    Returns
    -------
    dict
        What ``fastpsr apply --json`` prints: the output, its format, the counts of trials, and how
        the files were read.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scores, llrs = Path(folder, "scores"), Path(folder, "llrs")
    ...     _ = scores.write_text("ann a 2.25\\nann b -1.25\\n")
    ...     _ = fastpsr.apply(fastpsr.AffineModel([2], -1), scores, output=llrs)
    ...     print(llrs.read_text(), end="")
    ann a 3.5
    ann b -3.5
    """
    check_model(model)
    choices = ("same", *outputs.WRITERS, "nist", "asvspoof5")
    if format not in (None, *choices):
        raise InputError(f"--format must be one of {', '.join(choices)}, not {format!r}.")
    prior = checked_prior(posterior, log10=log10)
    if format == "nist":
        _check_submission(options, order, keep_nan=keep_nan, is_llr=not (log10 or prior))
    if format == "asvspoof5" and (log10 or prior):
        raise InputError(
            "--format asvspoof5 holds natural logs. Leave out --log10 and --posterior."
        )
    key_first = _follows_key(order, options) or format == "nist"
    check_output_or_pipe(output)
    wanted = columns_wanted([model])
    trials = gather(
        Options.parse(systems, options), labelled=False, wanted=wanted, key_first=key_first
    )
    check_output_or_pipe(output, trials.provenance.paths)
    step = Llrs.to_hand_over(
        trials.tables, trials.provenance.systems, model, elub=elub, log10=log10
    )
    counts = step.vet(Executor("calibrating"), keep_nan=keep_nan)
    if not counts.n_trials:
        raise InputError("no trial is left to calibrate. Check --where and --key.")
    if counts.n_nan:
        warn(Note("wrote_nan", n=counts.n_nan))

    method = replace(model._method, elub=bool(step.bounds))
    provenance = trials.provenance.of_llrs(
        step.systems, log10=log10, method=method, made_by=model._fingerprint
    )
    if step.bounds:
        provenance = provenance.after(Step(Action.CLIP))
    tables = list(map(_with_own_ids, step.source, trials.bases))
    if prior:
        tables = with_posteriors(tables, prior)
        provenance = replace(provenance, systems=(provenance.systems[0].of_posteriors(prior),))
    trials = replace(trials, tables=tables, provenance=provenance)
    if not (format or log10 or prior) and asvspoof5.is_expected(trials, step, output):
        format = "asvspoof5"
    if format == "asvspoof5":
        asvspoof5.write_submission(trials, step, output)
    write = outputs.write_in_key_order if trials.scored else outputs.write
    return {
        "output": os.fspath(output),
        "format": format if format == "asvspoof5" else write(trials, output, format),
        **counts._asdict(),
        "log10": log10,
        "posterior": prior,
        "order": "key" if trials.scored else "scores",
        "read": trials.provenance.description,
    }


def _with_own_ids(table: Table, base: TrialFile) -> Table:
    """The table with its ids spelt as in the file that the output follows, not as in the key."""
    if not base.ids:
        return table
    others = {name: field for name, field in table.fields.items() if name not in table.ids}
    return replace(table, fields={**others, **base.ids}, ids=tuple(base.ids))


def _follows_key(order: str | None, options: ReadOptions) -> bool:
    if order not in (None, "scores", "key"):
        raise InputError(f"--order must be scores or key, not {order!r}.")
    if order == "key" and not _has_trial_list(options):
        raise InputError("--order key follows the list of all the trials. Give that with --key.")
    return order == "key"


def _check_submission(
    options: ReadOptions, order: str | None, *, keep_nan: bool, is_llr: bool
) -> None:
    """Refuse the options under which the file would not be what its header promises."""
    if not _has_trial_list(options):
        raise InputError("--format nist follows the list of all the trials. Give that with --key.")
    if order == "scores":
        raise InputError("--format nist is in the key's order. Leave out --order.")
    if not is_llr:
        raise InputError("--format nist holds natural-log LLRs. Leave out --log10 and --posterior.")
    if keep_nan or options.get("allow_missing") or options.get("where"):
        raise InputError(
            "--format nist needs an LLR for every trial of the list. Leave out --allow-missing, "
            "--keep-nan and --where, or use --format text --order key."
        )


def _has_trial_list(options: ReadOptions) -> bool:
    return options.get("key") is not None and not options.get("targets_only")
