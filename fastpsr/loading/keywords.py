"""The keywords that `load` and `apply` share, and what their docstrings say of them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.matrices import MaskName

Function = TypeVar("Function", bound=Callable[..., Any])
Names = str | int | Sequence[str | int] | None


class ReadOptions(TypedDict, total=False):
    """The keywords as users give them. Only `Options.parse` looks at these."""

    key: Any
    tar: Any
    non: Any
    histogram: bool
    score: Names
    label: Names
    ids: Any
    key_ids: Names
    id_pattern: str | None
    targets_only: bool
    target: Names
    non_target: Names
    spoof: Names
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
    mask: MaskName | None
    embeddings: Any
    test_embeddings: Any
    paired: bool
    enrolments: Any
    tests: Literal["models", "vectors"] | None
    backend: Any
    centre: Any
    cohort: Any
    cohort_top: int | None
    names: str | Sequence[str] | None
    score_type: ScoreType | None
    reverse: bool
    where: Mapping[str, object] | None
    allow_missing: bool
    threads: int | None


_PARAMETERS = """\
key : path, data frame or list of paths, optional
    Labels and conditions, joined to the scores by trial id. Or just a list of trials.
tar, non : path or list of paths, optional
    The target and the non-target scores, in place of `systems`. A list has one for each system.
histogram : bool, default False
    `non` is a histogram, as pyeer takes it: line k, from 0, counts the non-targets that scored k.
score : str, int or list of them, optional
    The score columns, by name or by number from 1. Each column is one system. "2-1" is the
    second column minus the first, as for the logits of two classes.
label : str, int or list of them, optional
    The label column, in the key if there is one. With two columns, a trial is a target where
    their values are equal.
ids, key_ids : str, int or list of them, optional
    The id columns of the scores and of the key, in matching order. "" pairs rows by position.
    For a matrix, or for `embeddings` with no `systems`, `ids` may list the id of each row.
id_pattern : str, optional
    A regular expression that finds, in each id, the part on which files are joined.
targets_only : bool, default False
    The key lists only the target trials, and every other trial is a non-target.
target, non_target, spoof : str, int or list of them, optional
    The labels of each class, where they are not the usual words.
header : bool, optional
    Whether the first row of each table of scores, and of the key, names its columns.
delimiter : str, optional
    What stands between the fields of those text files: a character, "tab" or "blanks".
decimal : {"point", "comma"}, optional
    The decimal mark, where a line such as ``3,25`` could be one number or two.
encoding : str, optional
    The encoding of every text file. By default, UTF-8, UTF-16, UTF-32 or Latin-1 is detected.
meta : path, data frame, mapping or list of them, optional
    Tables with a row for each id or speaker, named in the first column. ``{"duration":
    "utt2dur"}`` names the values of a file of two columns and no header. A column X gives the
    conditions `enrol_X`, `test_X` and `same_X`, and for numbers `min_X` and `max_X`; or plain
    X, where a trial has one id.
speakers : str, int, path or list of them, optional
    The columns of the enrolment and the test speaker, or a table of each id's speaker.
    "trials" takes the trials as independent, so intervals and folds draw them and not speakers.
speaker_pattern : str, optional
    A regular expression that finds the speaker in those columns or, without them, in the ids.
matrix : bool, default False
    The inputs and the key are matrices of (models, segments): arrays, or tables with ids along
    their edges. BOSARIS's files need no option. `row_speakers`, `column_speakers` and `mask`
    imply it. With `tar` and `non`, every cell of each file is a score of that class.
row_speakers, column_speakers : path, optional
    Files with a line for each row or column: its speaker, or its id and its speaker. Without
    a key, the labels follow from the speakers.
mask : {"upper", "off-diagonal", "all"}, optional
    For one set against itself, the cells that are trials.
embeddings : path, array_like, mapping, data frame or list of them, optional
    Vectors whose cosines are a system's scores, after any `systems`. A list has one for each
    system. See `Scores.from_embeddings`.
backend : Backend, path or list of them, optional
    A trained back end, to score `embeddings` in place of plain cosines. A list has one for each
    of `embeddings` or, if that is one set, gives a system for each back end.
test_embeddings, centre, cohort : optional
    As `test`, `centre` and `cohort` in `Scores.from_embeddings`. A list has one for each system.
paired, enrolments, tests, cohort_top : optional
    As `paired`, `enrolments`, `tests` and `top` in `Scores.from_embeddings`.
names : str or list of str, optional
    A name for each system, by which a model finds it. By default, its column or its file.
score_type : {"llr", "log10", "lr", "probability"}, optional
    What the scores are. It is kept with them, so it need not be given again. "llr" overrules a
    column's name that suggests another unit.
reverse : bool, default False
    Whether lower scores mean target. This is kept with the scores too.
where : mapping, optional
    Keeps the trials that pass, as in `Scores.where`: ``{"sex": "f", "duration": {"<": 10}}``.
    It acts before a label or a missing score is checked.
allow_missing : bool, default False
    Leaves out the key's trials that have no score, which are otherwise an error.
threads : int, optional
    How many threads to use. By default, all cores."""


def reads_files(function: Function) -> Function:
    """Put those keywords in a docstring, in place of its line `**options`."""
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("**options", _PARAMETERS)
    return function
