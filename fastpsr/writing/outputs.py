"""Which writer an output gets: by --format, by its name, or else by the input's own layout."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fastpsr.errors import InputError
from fastpsr.formats.bosaris import dialect_of
from fastpsr.loading.gather import Trials
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.text.dialects import DELIMITERS_BY_ENDING, delimiter_named
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.support.pipes import PathLike
from fastpsr.writing import arrays, key_order, matrices, store, tables
from fastpsr.writing.in_layout import rewrite_text

Writer = Callable[[Trials, PathLike], None]

_TEXT = ".csv", ".tsv", ".txt", ".gz"
_HDF5 = ".h5", ".hdf5", ".hdf"
_JSON = ".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"
_NOT_WRITTEN = (
    *(".mat", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".pt", ".pth"),
    *(".feather", ".arrow", ".rda", ".rdata", ".rds"),
)
_CHOOSE = "End the output's name in .csv, .tsv, .parquet or .h5"


class Output(NamedTuple):
    """A kind of output."""

    endings: tuple[str, ...]  # of its names
    rewrite: Writer  # LLRs in the layout of an input of this kind
    write: Writer | None = None  # LLRs of any input, if this kind can hold them


# One with a `write` is a choice of --format. A name asks for the first that has its ending.
OUTPUTS = {
    "store": Output(_HDF5, store.rewrite_store, store.write_store),
    "bosaris": Output(_HDF5, matrices.write_bosaris, matrices.write_bosaris),
    "parquet": Output((".parquet", ".pq"), tables.write_parquet, tables.write_parquet),
    "text": Output(_TEXT, rewrite_text, tables.write_text),
    "json_lines": Output(_JSON, tables.write_json),
    "matrix": Output((*_TEXT, ".npy"), matrices.write_bare_matrix),
    "hdf5": Output(_HDF5, arrays.rewrite_hdf5),
    "npy": Output((".npy",), arrays.rewrite_npy),
    "npz": Output((".npz",), arrays.rewrite_npz),
}
WRITERS = {name: output.write for name, output in OUTPUTS.items() if output.write}


def write(trials: Trials, path: PathLike, choice: str | None) -> str:
    """Write tables of LLRs, and return the format that was chosen."""
    base = trials.bases[0]
    kind = _kind_of(base)
    check_ending(path, writes_json=kind == "json_lines" and choice in (None, "same"))
    choice = choice or _by_name(base, path)
    # Many files have no one layout.
    if choice == "same" and trials.sharded and kind != "json_lines":
        choice = "store" if isinstance(base.sheet, ArraySheet) else "text"
    if choice == "same" and kind not in OUTPUTS:
        raise InputError(f"the layout of {base.name} is read but not written. Leave out --format.")
    (OUTPUTS[kind].rewrite if choice == "same" else WRITERS[choice])(trials, path)
    return choice


def write_in_key_order(trials: Trials, path: PathLike, choice: str | None) -> str:
    """`write` for tables that follow the rows of a key."""
    assert trials.scored
    check_ending(path)
    if not choice:
        choice = _by_name(trials.scored, path)
        if choice == "same" and not key_order.can_keep_layout(trials):
            choice = format_named(path) or "text"
    if choice == "nist":
        key_order.write_nist(trials, path)
    elif choice == "same":
        key_order.write_in_layout(trials, path)
    elif choice in ("bosaris", "matrix") and trials.scored.layout == "embeddings":
        OUTPUTS[choice].rewrite(trials, path)
    elif choice in ("text", "parquet", "store"):
        WRITERS[choice](key_order.as_table(trials), path)
    else:
        raise InputError(f"--order key is not for the {choice} format. {_CHOOSE}.")
    return choice


def format_named(path: PathLike) -> str | None:
    """The format that the end of an output's name promises, if any."""
    ending = _ending(path)
    return next((name for name, output in OUTPUTS.items() if ending in output.endings), None)


def check_ending(path: PathLike, *, writes_json: bool = False) -> None:
    """Refuse a name that promises a format which will not be written, whatever --format says."""
    if _ending(path) in _NOT_WRITTEN:
        raise InputError(f"{_ending(path)} files are not written for scores or LLRs. {_CHOOSE}.")
    if _ending(path) in _JSON and not writes_json:
        raise InputError(f"{_ending(path)} is written only as LLRs of JSON Lines input. {_CHOOSE}.")


def _kind_of(file: TrialFile) -> str:
    """The kind of output that has an input's layout. It is not in OUTPUTS if none has."""
    format = file.sheet.format if file.sheet else ""
    if file.layout == "matrix" and format in OUTPUTS:
        return "bosaris" if dialect_of(file.sheet) else "matrix"
    return "matrix" if file.layout == "embeddings" else format


def _by_name(file: TrialFile, path: PathLike) -> str:
    """The input's own layout, unless the output's name promises another."""
    ending, promised, kind = _ending(path), format_named(path), _kind_of(file)
    if not promised:
        return "same" if kind in OUTPUTS and file.layout != "embeddings" else "text"
    if kind in OUTPUTS and ending in OUTPUTS[kind].endings and _suits(file, ending):
        return "same"
    if promised not in WRITERS:
        raise InputError(f"only an {ending} input is written as {ending}. Choose another name.")
    return promised


def _suits(file: TrialFile, ending: str) -> bool:
    """Whether one of its kind's endings stands for an input's very own layout."""
    sheet = file.sheet
    if isinstance(sheet, TextSheet):  # a .csv with semicolons suits another .csv
        promised = DELIMITERS_BY_ENDING.get(ending)
        is_alike = promised in (None, sheet.dialect.delimiter, delimiter_named(sheet.name))
        return is_alike and ending != ".npy"
    if _kind_of(file) == "matrix":
        return ending == ".npy"
    return ending in _JSON or isinstance(sheet, ArraySheet)


def _ending(path: PathLike) -> str:
    """Its last suffix, or its last two where a format has those."""
    both = "".join(Path(path).suffixes[-2:]).lower()
    return both if both in _JSON else Path(path).suffix.lower()
