"""What a user can say about how to read files."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from fastpsr.errors import InputError
from fastpsr.trials.conditions import as_names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.filters import clauses_of
from fastpsr.trials.labels import Vocabulary

Columns = str | int | Sequence[str | int] | None
_DELIMITERS = {
    "tab": "\t",
    "\\t": "\t",
    "blanks": " ",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
}


class ReadOptions(TypedDict, total=False):
    """The keywords of `load`, which `apply` shares. They reach the readers as they were given."""

    key: Any
    tar: Any
    non: Any
    score: Columns
    label: Columns
    ids: Any
    key_ids: Columns
    id_pattern: str | None
    target: Columns
    non_target: Columns
    spoof: Columns
    header: bool | None
    delimiter: str | None
    decimal: Literal["point", "comma"] | None
    encoding: str | None
    meta: Any
    speakers: Any
    speaker_pattern: str | None
    matrix: bool
    row_speakers: Any
    column_speakers: Any
    mask: Literal["upper", "off-diagonal"] | None
    embeddings: Any
    test_embeddings: Any
    enrolments: Any
    centre: Any
    cohort: Any
    cohort_top: int | None
    names: str | Sequence[str] | None
    score_type: ScoreType | None
    reverse: bool
    where: Mapping[str, object] | None
    allow_missing: bool
    threads: int | None


def check_options(options: ReadOptions) -> None:
    """Refuse what no file could make right, before any is opened."""
    if unknown := set(options) - set(ReadOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if options.get("decimal") not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {options['decimal']!r}.")
    if not isinstance(options.get("header"), bool | None):
        raise InputError(f"header must be True or False, not {options['header']!r}.")
    if not isinstance(options.get("where") or {}, Mapping):
        raise InputError('where must map names to values, as in {"gender": "f"}.')
    Conversion(options.get("score_type") or "llr", options.get("reverse", False))
    clauses_of(options.get("where") or {})
    delimiter_of(options)
    vocabulary_of(options)


def delimiter_of(options: ReadOptions) -> str | None:
    """The character that the option names, or an empty text for runs of blanks."""
    if (given := options.get("delimiter")) is None:
        return None
    mark = _DELIMITERS.get(str(given).lower(), str(given))
    if not can_delimit(mark):
        raise InputError(
            f"--delimiter must be tab, blanks, or one mark such as ; or :, not {given!r}."
        )
    return mark.strip(" ")


def can_delimit(mark: str) -> bool:
    """Whether it is one byte that is no part of a word, a number, a quotation or a comment."""
    return len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"#+-.\0\r\n'


def columns_asked_for(options: ReadOptions) -> frozenset[str]:
    """The names, in lower case, by which the options choose columns of the scores or the key."""
    given = [options.get("score"), options.get("label"), options.get("ids"), options.get("key_ids")]
    names = [name for columns in given for name in names_in(columns)]
    files = [*inputs_in(options.get("tar")), *inputs_in(options.get("non"))]
    names += [str(file).rpartition(":")[2] for file in files if ":" in str(file)]
    return frozenset(name.casefold() for name in names if not name.isdecimal())


def wants_matrices(options: ReadOptions) -> bool:
    """Each option that only a matrix can take says that the inputs are matrices."""
    has_mask = options.get("mask") is not None
    return bool(options.get("matrix")) or has_mask or _lists_speakers(options)


def names_speakers(options: ReadOptions) -> bool:
    has_pattern = options.get("speaker_pattern") is not None
    return has_pattern or bool(names_in(options.get("speakers"))) or _lists_speakers(options)


def _lists_speakers(options: ReadOptions) -> bool:
    return bool(options.get("row_speakers") or options.get("column_speakers"))


def vocabulary_of(options: ReadOptions) -> Vocabulary:
    words = options.get("target"), options.get("non_target"), options.get("spoof")
    return Vocabulary.of(*map(names_in, words))


def names_in(columns: Columns) -> tuple[str, ...]:
    """An option's names or numbers, however they were listed."""
    if columns is None:
        return ()
    texts = [str(each) for each in columns] if isinstance(columns, list | tuple) else str(columns)
    return tuple(name for name in as_names(texts) if name)


def inputs_in(files: Any) -> list[Any]:
    """What an option such as `tar` gives for each system."""
    if files is None:
        return []
    return list(files) if isinstance(files, list | tuple) else [files]
