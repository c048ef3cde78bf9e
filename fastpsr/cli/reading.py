"""The options that say which files to read, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

from typer import Argument, Option

import fastpsr
from fastpsr.cli.options import (
    COLUMNS as _COLUMNS,
    SCORES,
    NonTarget,
    Protocol,
    Spoof,
    Target,
    Threads,
    flag,
    text,
)
from fastpsr.cli.parsing import clauses
from fastpsr.cli.terminal import say

if TYPE_CHECKING:
    from fastpsr.loading.keywords import ReadOptions

FOR_EACH_SYSTEM = "embeddings", "test_embeddings", "centre", "cohort"  # options that list vectors

_FILES = "Files"
_MATRICES = "Matrices"
_VECTORS = "Embeddings, in place of INPUT or beside it"


def _vector_file(*spellings: str, help: str) -> Any:
    return Option(*spellings, metavar="FILE", help=help, rich_help_panel=_VECTORS)


@dataclass
class Reading:
    """How to read files."""

    meta: Annotated[
        list[str] | None,
        text(
            "[NAME=]FILE",
            "A table of what is known of each id or speaker, such as gender. For a file with no "
            "header, give NAME=FILE, as in duration=utt2dur. Repeatable.",
            _FILES,
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        text(
            "NAME=A,B",
            "Keep only these trials, as in gender=f or 'duration>=3'. Repeatable.",
            _FILES,
        ),
    ] = None
    allow_missing: Annotated[
        bool, flag("--allow-missing", "Leave out the key's trials that have no score.", _FILES)
    ] = False
    targets_only: Annotated[
        bool,
        flag(
            "--targets-only", "The key lists only targets, and all others are non-targets.", _FILES
        ),
    ] = False
    score: Annotated[
        str | None,
        text("COLS", "The score columns, by name or number. B-A is a difference.", _COLUMNS),
    ] = None
    label: Annotated[
        str | None, text("COL", "The label column. It is in the key, if you give one.", _COLUMNS)
    ] = None
    ids: Annotated[
        str | None,
        text(
            "COLS|FILE",
            "The id columns of INPUT, or a file with an id for each row. '' means none.",
            _COLUMNS,
        ),
    ] = None
    key_ids: Annotated[str | None, text("COLS", "The id columns of the key.", _COLUMNS)] = None
    id_pattern: Annotated[
        str | None, text("REGEX", "Join on the part of each id that this matches.", _COLUMNS)
    ] = None
    target: Target = None
    non_target: NonTarget = None
    spoof: Spoof = None
    header: Annotated[
        bool | None,
        flag("--header/--no-header", "Whether a table's first row names its columns.", _COLUMNS),
    ] = None
    delimiter: Annotated[
        str | None, text("CHAR", "What separates the fields: a character, tab or blanks.", _COLUMNS)
    ] = None
    decimal: Annotated[str | None, text("point|comma", "The decimal mark.", _COLUMNS)] = None
    encoding: Annotated[
        str | None,
        text("NAME", "The encoding of text files, such as cp1252. Default: detected.", _FILES),
    ] = None
    speakers: Annotated[
        str | None,
        text(
            "COLS|FILE",
            "Two columns of speakers, or a file such as utt2spk. 'trials' takes each trial as "
            "independent.",
            _FILES,
        ),
    ] = None
    speaker_pattern: Annotated[
        str | None,
        text(
            "REGEX",
            "The speaker is the part of an id that this matches: '^[^/]+' for VoxCeleb.",
            _FILES,
        ),
    ] = None
    embeddings: Annotated[
        list[str] | None,
        text(
            "FILE",
            "Score these vectors by their cosines: each pair once, or --key's trials. Kaldi ark or "
            "scp, or any array or table. One for each system.",
            _VECTORS,
        ),
    ] = None
    test_embeddings: Annotated[
        list[str] | None, text("FILE", "A second set, to score the first against.", _VECTORS)
    ] = None
    paired: Annotated[
        bool, flag("--paired", "Score only row k of one set against row k of the other.", _VECTORS)
    ] = False
    enrolments: Annotated[
        str | None,
        _vector_file(
            "--enrolments",
            "--enrollments",
            help="The recordings of each enrolment model, as in spk2utt. A,B is for two sets.",
        ),
    ] = None
    tests: Annotated[
        str | None,
        text(
            "models|vectors",
            "With --enrolments: whether each test id is one vector or an enrolled model.",
            _VECTORS,
        ),
    ] = None
    backend: Annotated[
        list[str] | None,
        text("FILE", "Score with this back end; 'none' means plain cosines. Repeatable.", _VECTORS),
    ] = None
    centre: Annotated[
        list[str] | None,
        _vector_file(
            "--centre", "--center", help="Subtract this vector, or the mean of these vectors."
        ),
    ] = None
    cohort: Annotated[
        list[str] | None,
        text("FILE", "Normalise the scores (S-norm) by these impostors' vectors.", _VECTORS),
    ] = None
    cohort_top: Annotated[
        int | None, text("N", "Use only the N nearest of the cohort (AS-norm). Try 300.", _VECTORS)
    ] = None
    matrix: Annotated[
        bool,
        flag("--matrix", "The files are matrices of (models, segments).", _MATRICES),
    ] = False
    row_speakers: Annotated[
        str | None,
        text("FILE", "The speaker of each row, as lines of 'speaker' or 'id speaker'.", _MATRICES),
    ] = None
    column_speakers: Annotated[str | None, text("FILE", "The same for the columns.", _MATRICES)] = (
        None
    )
    mask: Annotated[
        str | None,
        text(
            "CELLS",
            "Which cells are trials, if a set is scored against itself: upper, off-diagonal or "
            "all.",
            _MATRICES,
        ),
    ] = None
    name: Annotated[
        list[str] | None,
        text("TEXT", "Each system's name, by which a model finds it. Repeatable.", SCORES),
    ] = None
    score_type: Annotated[
        str | None,
        text(
            "TYPE",
            "What the scores are: llr (natural-log LRs or raw scores; the default), log10, lr or "
            "probability.",
            SCORES,
        ),
    ] = None
    reverse: Annotated[bool, flag("--reverse", "Lower scores mean target.", SCORES)] = False
    threads: Threads = None

    @property
    def options(self) -> "ReadOptions":
        given = {k: v for k, v in vars(self).items() if k not in ("inputs", "shards")}
        given["names"] = given.pop("name")
        return cast("ReadOptions", given | {"where": clauses(self.where or [])})

    @property
    def vector_files(self) -> list[str]:
        """The files of embeddings, and the lists of enrolments."""
        vectors = [getattr(self, name) for name in FOR_EACH_SYSTEM]
        lists = dict.fromkeys([self.enrolments, *(self.enrolments or "").split(",")])
        named = [*(name for names in vectors for name in names or ()), *lists]
        return [name for name in named if name]

    @property
    def protected(self) -> list[str]:
        """Every file that is read, which no output may replace."""
        from fastpsr.loading.options import meta_files

        tables = [each.source for each in meta_files(self.meta)]
        return [*self.vector_files, *(self.backend or ()), *tables]

    def under(self, protocol: Protocol) -> Self:
        """These options, with the protocol's non-target labels unless the user gave some."""
        return replace(self, non_target=self.non_target or ",".join(protocol.non_targets) or None)

    def read(
        self, *systems: Any, key: str | None = None, wanted: Sequence[str] = ()
    ) -> "fastpsr.Scores":
        from fastpsr.scores.load import load_for

        scores = load_for(wanted, systems, self.options | {"key": key})
        say("read", scores.description)
        return scores


@dataclass
class Inputs(Reading):
    """Which files to read, and how."""

    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="A file of scores, or '-' for standard input. Give one for each "
            "system. A folder, or a pattern in quotes, is one set in several files.",
            show_default=False,
        ),
    ] = None
    shards: Annotated[
        bool, flag("--shards", "The INPUTs are parts of one set, and not systems.", _FILES)
    ] = False
    key: Annotated[
        str | None, text("FILE", "The file with each trial's label and conditions.", _FILES)
    ] = None
    tar: Annotated[list[str] | None, text("FILE", "Target scores, in place of INPUT.", _FILES)] = (
        None
    )
    non: Annotated[list[str] | None, text("FILE", "Non-target scores, with --tar.", _FILES)] = None
    histogram: Annotated[
        bool,
        flag(
            "--histogram",
            "Read the --non file as a histogram: line k counts the non-targets that scored k.",
            _FILES,
        ),
    ] = False

    @property
    def files(self) -> list[str]:
        named = [*(self.inputs or ()), *(self.tar or ()), *(self.non or ()), self.key]
        return [name for name in named if name]

    @property
    def protected(self) -> list[str]:
        return [*self.files, *super().protected]

    @property
    def systems(self) -> list[Any]:
        return [self.inputs] if self.shards and self.inputs else self.inputs or []

    @property
    def options(self) -> "ReadOptions":
        options = super().options
        if self.shards and self.tar and self.non:
            options |= {"tar": [self.tar], "non": [self.non]}
        if self.shards and not self.inputs:
            vectors = {name: [files] for name in FOR_EACH_SYSTEM if (files := getattr(self, name))}
            options |= cast("ReadOptions", vectors)
        return options

    def load(self, *models: "fastpsr.Model | None", wanted: Sequence[str] = ()) -> "fastpsr.Scores":
        """Read the scores. By default, take the columns that the models were trained on."""
        from fastpsr.calibration.llrs import columns_wanted

        wanted = wanted or columns_wanted(filter(None, models))
        return self.read(*self.systems, key=self.key, wanted=wanted)
