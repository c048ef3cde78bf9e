"""The read options, parsed and checked once. Each reader is then given only its own record."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from fastpsr.errors import InputError, counted
from fastpsr.formats.opening import split_path
from fastpsr.loading.keywords import Names, ReadOptions
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.text.delimiters import can_delimit
from fastpsr.support.checks import whole
from fastpsr.trials.conditions import as_names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.filters import Clause, clauses_of
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.matrices import MaskName
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.speakers import compiled_pattern

_DELIMITERS = {
    "tab": "\t",
    "\\t": "\t",
    "blanks": " ",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
}
_FOR_EACH_SYSTEM = "embeddings", "test_embeddings", "centre", "cohort"
_FILES = "key", "tar", "non", "meta", "row_speakers", "column_speakers", "enrolments", "backend"
# Each of these options is an error without the option beside it.
_NEEDS = {
    "tar": "non",
    "non": "tar",
    "histogram": "non",
    "key_ids": "key",
    "targets_only": "key",
    "test_embeddings": "embeddings",
    "enrolments": "embeddings",
    "backend": "embeddings",
    "centre": "embeddings",
    "cohort": "embeddings",
    "cohort_top": "cohort",
    "paired": "test_embeddings",
    "tests": "enrolments",
}
_EXCLUDES = [
    ("tar", "embeddings"),
    ("tar", "key"),
    ("tar", "mask"),
    ("tar", "row_speakers"),
    ("tar", "column_speakers"),
    ("backend", "centre"),
    ("backend", "cohort"),
    ("paired", "enrolments"),
    ("tests", "test_embeddings"),
    ("targets_only", "label"),
]


class Columns(NamedTuple):
    """The columns that the user chose, of the scores or of the key."""

    scores: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    ids: tuple[str, ...] | None = None  # none at all if empty, and to be found if None
    vocabulary: Vocabulary = Vocabulary()
    system: str = ""  # "asv" or "cm", if a file has both and it is known which is wanted


class Speakers(NamedTuple):
    """A value of `speakers` may be columns or files, until the trials' columns are known."""

    columns: tuple[str, ...]
    files: tuple[Any, ...]  # one for both sides, or one for each
    pattern: re.Pattern[str] | None
    are_trials: bool = False  # each trial stands for itself


class MetaFile(NamedTuple):
    """A table of `meta`."""

    source: Any  # a path or a data frame
    column: str | None  # the name of its values, if it has two columns and no header


class MatrixOptions(NamedTuple):
    speakers: tuple[Any, ...]  # of the rows and of the columns, or one for both
    ids: tuple[Any, ...]  # likewise
    mask: MaskName | None


class VectorFiles(NamedTuple):
    """One extractor's vectors."""

    embeddings: Any
    test_embeddings: Any = None
    centre: Any = None
    cohort: Any = None
    backends: tuple[Any, ...] = ()  # each gives a system. With none, the vectors give one


class EmbeddingOptions(NamedTuple):
    systems: tuple[VectorFiles, ...]
    ids: tuple[Any, ...]  # for each set, or one for both: a list, or the name of a column
    enrolments: tuple[Any, ...]  # of the first set, and perhaps of the second
    tests: str | None
    paired: bool
    top: int | None
    by_row: bool  # the user said to ignore any ids that the vectors have

    @property
    def n_systems(self) -> int:
        return sum(len(each.backends) or 1 for each in self.systems)


class Declared(NamedTuple):
    """What the user says that the scores are."""

    names: tuple[str, ...]
    score_type: ScoreType | None
    reverse: bool


@dataclass(frozen=True)
class Options:
    """All the records. Only the functions that direct the reading take them together."""

    systems: tuple[Any, ...]
    key: Any
    tar: tuple[Any, ...]
    non: tuple[Any, ...]
    histogram: bool
    targets_only: bool
    hints: Hints
    columns: Columns
    key_columns: Columns
    id_pattern: IdPattern | None
    speakers: Speakers
    meta: tuple[MetaFile, ...]
    matrices: MatrixOptions | None
    embeddings: EmbeddingOptions | None
    declared: Declared
    where: tuple[Clause, ...]
    allow_missing: bool
    any_subsets: bool = False  # allow several of ASVspoof 2021's subsets, as one is chosen later

    @classmethod
    def parse(cls, systems: Sequence[Any], given: ReadOptions) -> Self:
        """Refuse what no file could make right, before any is opened."""
        _check(systems, given)
        vocabulary = Vocabulary.of(
            *(names_in(given.get(name)) for name in ("target", "non_target", "spoof"))
        )
        embeddings = _embeddings(systems, given)
        matrices = _matrices(given, has_scores=bool(systems))
        has_id_lists = (embeddings and embeddings.ids) or (matrices and matrices.ids)
        ids = None if has_id_lists else _ids(given.get("ids"))
        label, has_key = names_in(given.get("label")), given.get("key") is not None
        if len(label) > 2:
            raise InputError("--label takes one column, or two that are equal in a target trial.")
        system = "asv" if names_in(given.get("names")) == ("asv",) else ""
        scores = names_in(given.get("score"))
        columns = Columns(scores, () if has_key else label, ids, vocabulary, system)
        key_columns = Columns((), label, _ids(given.get("key_ids")), vocabulary, system)
        names = given.get("names") or ()
        declared = Declared(
            (names,) if isinstance(names, str) else tuple(map(str, names)),
            given.get("score_type"),
            given.get("reverse", False),
        )
        Meaning().declared(declared.score_type, declared.reverse)  # which refuses bad values
        id_pattern = given.get("id_pattern")
        return cls(
            systems=tuple(systems),
            key=given.get("key"),
            tar=inputs_in(given.get("tar")),
            non=inputs_in(given.get("non")),
            histogram=bool(given.get("histogram")),
            targets_only=bool(given.get("targets_only")),
            hints=_hints(given, columns, key_columns),
            columns=columns,
            key_columns=key_columns,
            id_pattern=None if id_pattern is None else IdPattern.of(id_pattern),
            speakers=_speakers(given),
            meta=meta_files(given.get("meta")),
            matrices=matrices,
            embeddings=embeddings,
            declared=declared,
            where=tuple(clauses_of(given.get("where") or {})),
            allow_missing=bool(given.get("allow_missing")),
        )


def _check(systems: Sequence[Any], given: Mapping[str, Any]) -> None:
    def has(name: str) -> bool:
        return any(each is not None and each is not False for each in inputs_in(given.get(name)))

    if unknown := set(given) - set(ReadOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name in (*_FILES, *_FOR_EACH_SYSTEM):
        if _has_empty_name(given.get(name)):
            raise InputError(f"{_flag(name)} has an empty name. Give it a file, or leave it out.")
    if _has_empty_name(systems):
        raise InputError("an input has an empty name. Give it a file.")
    for name, other in _NEEDS.items():
        if has(name) and not has(other):
            raise InputError(f"{_flag(name)} goes with {_flag(other)}. Give both, or neither.")
    for name, other in _EXCLUDES:
        if has(name) and has(other):
            way = "Leave one of them out"
            if name == "backend":
                way = "A back end has its own mean and cohort, which `fastpsr backend` gives it"
            raise InputError(f"{_flag(name)} cannot go with {_flag(other)}. {way}.")
    if given.get("decimal") not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {given['decimal']!r}.")
    if not isinstance(given.get("header"), bool | None):
        raise InputError(f"header must be True or False, not {given['header']!r}.")
    if not isinstance(given.get("where") or {}, Mapping):
        raise InputError('where must map names to values, as in {"gender": "f"}.')


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _has_empty_name(files: Any) -> bool:
    if isinstance(files, list | tuple):
        return any(map(_has_empty_name, files[:1000]))  # a longer list is vectors
    return isinstance(files, str) and not files


def _hints(given: ReadOptions, columns: Columns, key_columns: Columns) -> Hints:
    delimiter = given.get("delimiter")
    if delimiter is not None:
        mark = _DELIMITERS.get(str(delimiter).lower(), str(delimiter))
        if not can_delimit(mark):
            raise InputError(
                f"--delimiter must be tab, blanks, or one mark such as ; or :, not {delimiter!r}."
            )
        delimiter = mark.strip(" ")
    names = [*columns.scores, *(columns.ids or ()), *key_columns.label, *(key_columns.ids or ())]
    names += [half for name in columns.scores if "-" in name for half in name.split("-")]
    words = columns.vocabulary
    return Hints(
        header=given.get("header"),
        delimiter=delimiter,
        decimal=given.get("decimal"),
        encoding=given.get("encoding"),
        names=frozenset(name.casefold() for name in names if not name.replace("-", "").isdecimal()),
        labels=frozenset(words.targets + words.non_targets),
    )


def _ids(given: Names) -> tuple[str, ...] | None:
    return None if given is None else names_in(given)


def _speakers(given: ReadOptions) -> Speakers:
    pattern, value = given.get("speaker_pattern"), given.get("speakers")
    compiled = None if pattern is None else compiled_pattern(pattern)
    if isinstance(value, str) and value == "trials":
        if compiled:
            raise InputError("--speakers trials cannot go with --speaker-pattern. Leave one out.")
        return Speakers((), (), None, are_trials=True)
    names = inputs_in(value)
    if len(names) > 2 or not all(isinstance(name, str | int) for name in names):
        return Speakers((), for_each_side(value), compiled)
    columns = names_in(value)
    are_files = _is_file(value) or not all(map(names_a_column, columns))
    return Speakers(columns, for_each_side(value) if are_files else (), compiled)


def _matrices(given: ReadOptions, *, has_scores: bool) -> MatrixOptions | None:
    """Each option that only a matrix can take says that the inputs are matrices."""
    mask = given.get("mask")
    lists = [each for each in (given.get("row_speakers"), given.get("column_speakers")) if each]
    if not (given.get("matrix") or lists or mask is not None):
        return None
    if len(lists) == 1 and mask is None:
        raise InputError(
            "give --row-speakers and --column-speakers together or, for one set against itself, "
            "one of them with --mask upper."
        )
    if not has_scores and given.get("embeddings") is not None:
        if lists or mask or given.get("key") is None:
            raise InputError(
                "--matrix, --mask and --row-speakers are for matrices of scores. One set of "
                "embeddings gives each pair once, and --speakers FILE has its speakers."
            )
        return MatrixOptions((), (), None)
    return MatrixOptions(tuple(lists), _id_lists(given.get("ids")), mask)


def _id_lists(given: Any) -> tuple[Any, ...]:
    return () if given is None or (isinstance(given, str) and not given) else for_each_side(given)


def _embeddings(scores: Sequence[Any], given: Mapping[str, Any]) -> EmbeddingOptions | None:
    count = len(inputs_in(given.get("embeddings")))
    if not count:
        return None
    for name in _FOR_EACH_SYSTEM:
        if (found := len(inputs_in(given.get(name)))) not in (0, count):
            raise InputError(
                f"found {found} of {_flag(name)} for {counted(count, 'system')} of --embeddings. "
                "Give one for each, in their order, as each extractor has its own."
            )
    backends = inputs_in(given.get("backend"))
    if count > 1 and len(backends) not in (0, count):
        raise InputError(
            f"there are {count} of --embeddings, but {len(backends)} of --backend. Give one for "
            "each, in their order, or several for one --embeddings."
        )
    if given.get("reverse") or given.get("score_type") not in (None, "llr"):
        raise InputError(
            "embeddings give raw scores, and higher means target. Leave out --score-type and "
            "--reverse."
        )
    if given.get("tests") not in (None, "models", "vectors"):
        raise InputError(f"--tests must be models or vectors, not {given['tests']!r}.")
    files = (inputs_in(given.get(name)) or [None] * count for name in _FOR_EACH_SYSTEM)
    enrolments = () if given.get("enrolments") is None else for_each_side(given["enrolments"])
    if len(enrolments) > 1 + any(
        each is not None for each in inputs_in(given.get("test_embeddings"))
    ):
        raise InputError(
            "--enrolments takes one file or, with --test-embeddings, a pair such as "
            "enrol.txt,test.txt."
        )
    each_has = [(each,) for each in backends] if count == len(backends) else [backends] * count
    top = given.get("cohort_top")
    return EmbeddingOptions(
        tuple(map(VectorFiles, *files, each_has)),
        () if scores else _id_lists(given.get("ids")),
        enrolments,
        given.get("tests"),
        bool(given.get("paired")),
        None if top is None else whole(top, "--cohort-top (of from_embeddings, top=)", 2),
        not scores and isinstance(given.get("ids"), str) and not given["ids"],
    )


def meta_files(meta: Any) -> tuple[MetaFile, ...]:
    """The tables in any form of the option."""
    files = []
    for each in inputs_in(meta):
        if isinstance(each, Mapping):
            files += [MetaFile(file, str(name)) for name in each for file in inputs_in(each[name])]
        elif isinstance(each, str) and "=" in each and not os.path.lexists(each):
            name, _, path = each.partition("=")
            files.append(MetaFile(each, None) if os.sep in name else MetaFile(path, name))
        else:
            files.append(MetaFile(each, None))
    return tuple(files)


def for_each_side(given: Any) -> tuple[Any, ...]:
    """One list of values for both sides, or a pair such as 'enrol.txt,test.txt'."""

    def is_list(each: Any) -> bool:
        has_rows = bool(getattr(each, "shape", ()))
        return has_rows or isinstance(each, list | tuple | Mapping) or _is_file(each)

    if isinstance(given, str) and not _is_file(given):
        return tuple(given.split(","))
    is_pair = isinstance(given, list | tuple) and len(given) == 2 and all(map(is_list, given))
    return tuple(given) if is_pair else (given,)


def names_a_column(given: Any) -> bool:
    """Whether an option's value names a column, and is not a list of values or a file of them."""
    return isinstance(given, str) and not _is_file(given) and os.sep not in given


def _is_file(name: Any) -> bool:
    """Whether it names a file, standard input, or an array in a file as FILE:NAME."""
    if not isinstance(name, str | os.PathLike) or "\0" in os.fspath(name):
        return False
    path = split_path(name)[0]
    return path == "-" or (os.path.lexists(path) and not os.path.isdir(path))  # noqa: PTH112


def names_in(columns: Any) -> tuple[str, ...]:
    """An option's names or numbers, however they were listed."""
    if columns is None:
        return ()
    texts = [str(each) for each in columns] if isinstance(columns, list | tuple) else str(columns)
    return tuple(name for name in as_names(texts) if name)


def inputs_in(files: Any) -> tuple[Any, ...]:
    """What an option such as `tar` gives for each system."""
    if files is None:
        return ()
    return tuple(files) if isinstance(files, list | tuple) else (files,)
