"""`save` and `apply`: trials, or their LLRs, to a file."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

from fastpsr.calibration.llrs import Llrs, check_model, systems_wanted
from fastpsr.calibration.model import Model
from fastpsr.calibration.posteriors import checked_prior, with_posteriors
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, warn
from fastpsr.io.formats import registry
from fastpsr.io.formats.base import Trials
from fastpsr.io.formats.store import write_store
from fastpsr.io.loading import gather
from fastpsr.io.options import ReadOptions
from fastpsr.support.atomic import check_output, check_output_or_pipe
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.provenance import Action, Step
from fastpsr.trials.scores import Scores, provenance_of, source_of


@takes_threads
def save(scores: Scores, path: PathLike, *, threads: int | None = None) -> None:
    """Write a store: scores, labels, order, ids, conditions and weights, which `load` then maps.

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
    """The same for trials that may have no labels, and that know the sheets they follow."""
    if format not in (None, *registry.WRITERS):
        raise InputError(f"--format must be one of {', '.join(registry.WRITERS)}, not {format!r}.")
    registry.check_ending(path)
    format = format or registry.format_named(path)
    is_npy = format == "matrix" and any(each.scoring for each in trials.provenance.systems)
    if not is_npy and format not in (None, *registry.WRITERS):
        warn(f"{path} gets a store, which is HDF5. To avoid confusion, end its name in .h5.")
    if not is_npy and (format == "store" or format not in registry.WRITERS):
        write_store(trials, path)
        return
    check_output(path, trials.provenance.paths)
    if width(trials.tables[0].scores) > 1:
        raise InputError(f"several systems are saved only as a store. End {path} in .h5.")
    if is_npy or format == "bosaris":
        (registry.write_all_pairs if is_npy else registry.WRITERS["bosaris"])(trials, path)
        return
    if format == "text" and any(each.reverse for each in trials.provenance.systems):
        warn(f"{path} has no place to say that lower scores mean target. Read it with --reverse.")
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as folder:
        store = Path(folder, "store")
        write_store(trials, store)
        registry.write(gather([store], {}, labelled=trials.labelled), path, format)


@takes_threads
def apply(
    model: Model,
    *systems: Any,
    output: PathLike,
    format: Literal["same", "store", "parquet", "bosaris", "text", "nist"] | None = None,
    order: Literal["scores", "key"] | None = None,
    keep_nan: bool = False,
    elub: bool = False,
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
    format : {"same", "store", "parquet", "bosaris", "text", "nist"}, optional
        "same" is the first input's own layout and order, with LLRs for scores. It is the default
        unless the output's name ends as another format's does. "nist" is a submission: every trial
        of `key` in its order, under the header ``modelid segmentid [side] LLR``.
    order : {"scores", "key"}, optional
        Whose rows the output follows: by default the first input's. "key" gives the key's columns
        and the LLRs or, for scores that are text with ids and no header, their own layout.
    keep_nan : bool, default False
        Writes NaN for a score that is NaN, which is otherwise an error.
    elub : bool, default False
        Clips the LLRs to the model's bounds.
    log10 : bool, default False
        Writes base-10 LLRs in place of natural logarithms.
    posterior : float, optional
        A target prior. Writes the probability of a target at that prior, in place of the LLR.
    key : path, data frame or list of paths, optional
        Labels and conditions, joined to the scores by trial id. Or just a list of trials.
    tar, non : path or list of paths, optional
        The target and the non-target scores, in place of `systems`. A list has one for each system.
    score : str, int or list of them, optional
        The score columns, by name or by number from 1. Several are several systems.
    label : str, int or list of them, optional
        The label column, in the key if there is one. Two mean that equal values are a target.
    ids, key_ids : str, int or list of them, optional
        The id columns of the scores and of the key, in matching order. "" pairs rows by position.
        With `embeddings` and no `systems`, `ids` has each vector's.
    id_pattern : str, optional
        A regular expression that finds, in each id, the part on which files are joined.
    target, non_target, spoof : str, int or list of them, optional
        The labels of each class, where they are not the usual words.
    header : bool, optional
        Whether the first row of each table of scores, and of the key, names its columns.
    delimiter : str, optional
        What stands between the fields of those text files: a character, "tab" or "blanks".
    decimal : {"point", "comma"}, optional
        The decimal mark, where a line such as ``3,25`` could be one number or two.
    encoding : str, optional
        That of every text file. By default each is found to be UTF-8, UTF-16, UTF-32 or Latin-1.
    meta : path, data frame, mapping or list of them, optional
        Tables with a row for each id or speaker, named in the first column. ``{"duration":
        "utt2dur"}`` names the values of a file of two columns and no header. A column X gives the
        conditions `enrol_X`, `test_X` and `same_X`, and for numbers `min_X` and `max_X`; or plain
        X, where a trial has one id.
    speakers : str, int or list of them, optional
        The columns of the enrolment and the test speaker; or with `embeddings`, each vector's.
    speaker_pattern : str, optional
        A regular expression that finds the speaker in those columns or, without them, in the ids.
    matrix : bool, default False
        The inputs and the key are matrices of (models, segments): arrays, or text with ids along
        its edges. HDF5 files in BOSARIS's layout need no option. The next three imply it.
    row_speakers, column_speakers : path, optional
        Files with a line for each row or column: its speaker, or its id and its speaker. Without
        a key, the labels follow from the speakers.
    mask : {"upper", "off-diagonal"}, optional
        For one set against itself, the cells that are trials.
    embeddings : path, array_like, mapping, data frame or list of them, optional
        Vectors whose cosines are a system's scores, after any `systems`. A list has one for each
        system. See `Scores.from_embeddings`.
    test_embeddings, centre, cohort : optional
        Its `test`, `centre` and `cohort`. A list has one for each system of `embeddings`.
    enrolments, cohort_top : optional
        Its `enrolments` and `top`.
    names : str or list of str, optional
        A name for each system, by which a model finds it. By default, its column or its file.
    score_type : {"llr", "log10", "lr", "probability"}, optional
        What the scores are. They keep that, so it need not be given again; "llr" overrules a
        column's name that suggests another unit.
    reverse : bool, default False
        Whether lower scores mean target. The scores keep that too.
    where : mapping, optional
        Keeps the trials that pass, as in `Scores.where`: ``{"sex": "f", "duration": {"<": 10}}``.
        It acts before a label or a missing score is checked.
    allow_missing : bool, default False
        Leaves out the key's trials that have no score, which are otherwise an error.
    threads : int, optional
        How many threads to use. By default, all cores.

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
    choices = ("same", *registry.WRITERS, "nist")
    if format not in (None, *choices):
        raise InputError(f"--format must be one of {', '.join(choices)}, not {format!r}.")
    prior = checked_prior(posterior, log10=log10)
    if format == "nist":
        _check_submission(options, order, keep_nan=keep_nan, is_llr=not (log10 or prior))
    key_first = _follows_key(order, options) or format == "nist"
    check_output_or_pipe(output)
    wanted = systems_wanted([model])
    trials = gather(systems, options, labelled=False, wanted=wanted, key_first=key_first)
    check_output_or_pipe(output, trials.provenance.paths)
    step = Llrs.to_hand_over(
        trials.for_a_model, trials.provenance.systems, model, elub=elub, log10=log10
    )
    counts = step.vet(Executor("calibrating"), keep_nan=keep_nan)
    if not counts.n_trials:
        raise InputError("no trial is left to calibrate. Check --where and --key.")
    if counts.n_nan:
        warn(f"wrote NaN for {counted(counts.n_nan, 'trial')} without a usable score.")

    provenance = trials.provenance.of_llrs(step.systems, log10=log10, made_by=model._fingerprint)
    if elub:
        provenance = provenance.after(Step(Action.CLIP))
    pairs = zip(step.source, trials.tables, strict=True)
    tables = [replace(llrs, fields=own.fields) for llrs, own in pairs]
    if prior:
        tables = with_posteriors(tables, prior)
        provenance = replace(provenance, systems=(provenance.systems[0].of_posteriors(prior),))
    write = registry.write_in_key_order if trials.scored else registry.write
    return {
        "output": os.fspath(output),
        "format": write(replace(trials, tables=tables, provenance=provenance), output, format),
        **counts._asdict(),
        "log10": log10,
        "posterior": prior,
        "order": "key" if trials.scored else "scores",
        "read": trials.provenance.description,
    }


def _follows_key(order: str | None, options: ReadOptions) -> bool:
    if order not in (None, "scores", "key"):
        raise InputError(f"--order must be scores or key, not {order!r}.")
    if order == "key" and options.get("key") is None:
        raise InputError("--order key follows a list of trials. Give that with --key.")
    return order == "key"


def _check_submission(
    options: ReadOptions, order: str | None, *, keep_nan: bool, is_llr: bool
) -> None:
    """Refuse the options under which the file would not be what its header promises."""
    if options.get("key") is None:
        raise InputError("--format nist follows the list of trials. Give that with --key.")
    if order == "scores":
        raise InputError("--format nist is in the key's order. Leave out --order.")
    if not is_llr:
        raise InputError("--format nist holds natural-log LLRs. Leave out --log10 and --posterior.")
    if keep_nan or options.get("allow_missing") or options.get("where"):
        raise InputError(
            "--format nist needs an LLR for every trial of the list. Leave out --allow-missing, "
            "--keep-nan and --where, or use --format text --order key."
        )
