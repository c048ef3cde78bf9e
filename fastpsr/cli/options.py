"""The options that commands share, each declared once."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

import fastpsr
from fastpsr.cli.terminal import say
from fastpsr.errors import InputError

if TYPE_CHECKING:
    from fastpsr.io.options import ReadOptions

_FILES, _COLUMNS, _SCORES = "Files", "Columns, where a file is ambiguous", "Scores and weights"


def text(name: str, help: str, panel: str | None = None) -> Any:
    return Option(metavar=name, help=help, rich_help_panel=panel, show_default=False)


def flag(name: str, help: str, panel: str | None = None) -> Any:
    return Option(name, help=help, rich_help_panel=panel)


Json = Annotated[bool, flag("--json", "Print one JSON document.")]
Threads = Annotated[int | None, text("N", "Threads to use. Default: all cores.")]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Trials = Annotated[str, Option(metavar="N", help="The number of trials, such as 500k or 120M.")]
Seed = Annotated[int, Option(metavar="S", help="The same seed gives the same result.")]
Scheduler = Annotated[
    str | None, text("ADDRESS", "Run the passes on this Dask cluster, whose workers see the files.")
]
Log10 = Annotated[bool, flag("--log10", "Write base-10 LLRs.")]
Quality = Annotated[str | None, text("COLS", "Numeric columns to fuse with the scores.")]
Regularize = Annotated[float, text("LAMBDA", "Keep the weights finite; try 1e-4. Default: off.")]
StoreElub = Annotated[bool, flag("--elub", "Store empirical bounds on the LR in the model.")]
Confidence = Annotated[float, text("P", "The intervals' level. Default: 0.95.")]
Rules = Annotated[
    list[str] | None, text("RULE", "A name or ALPHA,BETA. Repeatable. Default: the paper's four.")
]
Taus = Annotated[
    list[str] | None, text("T", "Prior log odds, or FROM:TO:STEP. Repeatable, or with commas.")
]
ModelFile = Annotated[str | None, text("FILE", "Apply this model on the fly.")]


@dataclass
class Reading:
    """How to read files."""

    where: Annotated[
        list[str] | None, text("NAME=A,B", "Keep trials with these values. Repeatable.", _FILES)
    ] = None
    allow_missing: Annotated[
        bool, flag("--allow-missing", "Leave out the key's trials that have no score.", _FILES)
    ] = False
    score: Annotated[str | None, text("COLS", "The scores, by name or number.", _COLUMNS)] = None
    label: Annotated[str | None, text("COL", "The labels, in the key if any.", _COLUMNS)] = None
    ids: Annotated[str | None, text("COLS", "The ids in INPUT; '' for none.", _COLUMNS)] = None
    key_ids: Annotated[str | None, text("COLS", "The ids in the key.", _COLUMNS)] = None
    target: Annotated[str | None, text("WORDS", "The labels of targets.", _COLUMNS)] = None
    non_target: Annotated[str | None, text("WORDS", "The labels of non-targets.", _COLUMNS)] = None
    decimal: Annotated[str | None, text("point|comma", "The decimal mark.", _COLUMNS)] = None
    speakers: Annotated[
        str | None, text("COLS", "The enrolment and the test speaker, in the key if any.", _FILES)
    ] = None
    speaker_pattern: Annotated[
        str | None, text("REGEX", "Finds the speaker in each id: '^[^/]+' for VoxCeleb.", _FILES)
    ] = None
    threads: Threads = None

    @property
    def options(self) -> "ReadOptions":
        where: dict[str, list[str]] = {}
        for clause in self.where or ():
            name, equals, values = clause.partition("=")
            if not equals or name in where:
                raise InputError(
                    f"--where takes NAME=VALUE or NAME=A,B, once for each name, not {clause!r}."
                )
            where[name] = [v.replace("\\,", ",") for v in re.split(r"(?<!\\),", values)]
        given = {k: v for k, v in vars(self).items() if k not in ("inputs", "shards")}
        return cast("ReadOptions", given | {"where": where})

    def read(self, *systems: str | list[str], **files: Any) -> "fastpsr.Scores":
        scores = fastpsr.load(*systems, **self.options, **files)
        say("read", scores.description)
        return scores


@dataclass
class Inputs(Reading):
    """Which files to read, and how."""

    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="Scores: text, HDF5, Parquet, .npy or .npz; '-' for standard input. "
            "Several are several systems on the same trials. A folder or a quoted glob is one "
            "set in shards.",
            show_default=False,
        ),
    ] = None
    shards: Annotated[
        bool, flag("--shards", "The INPUTs are parts of one set, and not systems.", _FILES)
    ] = False
    key: Annotated[str | None, text("FILE", "Labels and conditions, joined by id.", _FILES)] = None
    tar: Annotated[list[str] | None, text("FILE", "Target scores, in place of INPUT.", _FILES)] = (
        None
    )
    non: Annotated[list[str] | None, text("FILE", "Non-target scores, with --tar.", _FILES)] = None

    @property
    def files(self) -> list[str]:
        named = [*(self.inputs or ()), *(self.tar or ()), *(self.non or ()), self.key]
        return [name for name in named if name]

    @property
    def systems(self) -> list[Any]:
        return [self.inputs] if self.shards and self.inputs else self.inputs or []

    @property
    def options(self) -> "ReadOptions":
        options = super().options
        if self.shards and self.tar and self.non:
            options |= {"tar": [self.tar], "non": [self.non]}
        return options

    def load(self) -> "fastpsr.Scores":
        return self.read(*self.systems)


@dataclass
class Weighting:
    """How much each trial counts."""

    weight: Annotated[str | None, text("COL", "Weight trials by a column.", _SCORES)] = None
    equalize: Annotated[
        str | None, text("COLS", "Weight the partitions of these columns equally.", _SCORES)
    ] = None

    def __call__(self, scores: "fastpsr.Scores") -> "fastpsr.Scores":
        scores = scores.weight_by(self.weight) if self.weight else scores
        return scores.equalize(self.equalize) if self.equalize else scores


@dataclass
class MeaningOptions:
    """What the scores are. The fields are keywords of both `fit` and `evaluate`."""

    score_type: Annotated[
        str, text("TYPE", "llr (natural log, the default), log10, lr or probability.", _SCORES)
    ] = "llr"
    reverse: Annotated[bool, flag("--reverse", "Lower scores mean target.", _SCORES)] = False
    drop_invalid: Annotated[
        bool, flag("--drop-invalid", "Leave out NaN scores, and in a fit infinite ones.", _SCORES)
    ] = False


@dataclass
class TrainingOptions:
    """How to train, apart from the rule. The fields are keywords of both `fit` and `sweep`."""

    regularize: Regularize = 0.0
    by: Annotated[str | None, text("COLS", "Train a calibration for each value.")] = None
    quality: Quality = None


@dataclass
class ObjectiveOptions:
    """What to train for. The fields are keywords of both `fit` and `cross_validate`."""

    rule: Annotated[
        str, text("RULE", "log (the default), brier, asymmetric, boosting, ALPHA,BETA or pav.")
    ] = "log"
    prior: Annotated[float | None, text("P", "The target prior to train for. Default: 0.5.")] = None
    tau: Annotated[float | None, text("T", "The prior's log odds, in place of --prior.")] = None


@dataclass
class Points:
    """Operating points: the user's own, or a protocol's."""

    prior: Annotated[
        list[float] | None, text("P", "An operating point's target prior. Repeatable.")
    ] = None
    cost_miss: Annotated[float, text("C", "The cost of a miss. Default: 1.")] = 1.0
    cost_fa: Annotated[float, text("C", "The cost of a false alarm. Default: 1.")] = 1.0
    protocol: Annotated[str | None, text("NAME", "sre12, sre18-cts, voxsrc or asvspoof5.")] = None
    p_known: Annotated[float | None, text("P", "Pknown, for sre12. Default: 0.5.")] = None

    @property
    def options(self) -> dict[str, Any]:
        options = dict(vars(self))
        priors = options.pop("prior")
        return options | ({"priors": priors} if priors else {})


@dataclass
class Measures:
    """What else `evaluate` and `report` can measure."""

    by: Annotated[str | None, text("COLS", "Add a row for each value.")] = None
    rule: Annotated[str, text("RULE", "Split this rule's objective into its two losses.")] = "log"
    tau: Annotated[float, text("T", "That objective's prior log odds; not an operating point.")] = (
        0.0
    )
    exact_auc: Annotated[bool, flag("--exact-auc", "Spend passes on a large set's exact AUC.")] = (
        False
    )
    bootstrap: Annotated[int, text("N", "Add intervals, from N replicates; try 1000.")] = 0
    seed: Seed = 0
    confidence: Confidence = 0.95
    elub: Annotated[
        bool, flag("--elub", "Clip the LLRs to the model's bounds or, without one, their own.")
    ] = False
