"""The options that commands share, each declared once.

A dataclass is a group of options. Its fields, or its `options` where it has that property, are
keywords of the Python functions, so a new field reaches every command that takes the group.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from typer import Argument, Option

import fastpsr
from fastpsr.cli.parsing import placed, taus
from fastpsr.cli.terminal import say
from fastpsr.errors import InputError
from fastpsr.notes.terms import TERMS, Terms, terms_named

GENERAL = "General"
SCORES = "Scores and weights"
COLUMNS = "Columns, where a file is ambiguous"
_POINTS = "Operating points"
_IF_BOUNDED = "Default: if the model has bounds."


def argument(name: str, help: str) -> Any:
    return Argument(metavar=name, help=help)


def text(name: str, help: str, panel: str | None = None) -> Any:
    return Option(metavar=name, help=help, rich_help_panel=panel, show_default=False)


def flag(name: str, help: str, panel: str | None = None) -> Any:
    return Option(name, help=help, rich_help_panel=panel)


Json = Annotated[bool, flag("--json", "Print one JSON document.", GENERAL)]
Threads = Annotated[int | None, text("N", "Threads to use. Default: all cores.", GENERAL)]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="The file to write.")]
OutputOrPipe = Annotated[
    str, Option("--output", "-o", metavar="FILE", help="The file to write; '-' prints it.")
]
Trials = Annotated[str, Option(metavar="N", help="The number of trials, such as 500k or 120M.")]
Seed = Annotated[
    int, Option(metavar="S", help="Seeds the random draws. The same seed gives the same result.")
]
Scheduler = Annotated[
    str | None,
    text("ADDRESS", "Run on this Dask cluster. Its workers must see the same files.", GENERAL),
]
Log10 = Annotated[bool, flag("--log10", "Write base-10 LLRs.")]
By = Annotated[
    str | None, text("COLS", "Train a separate calibration for each value of these columns.")
]
Quality = Annotated[
    str | None, text("COLS", "Numeric columns, such as a duration, that shift the LLR.")
]
Regularize = Annotated[
    float, text("LAMBDA", "Penalise large weights, for classes that hardly overlap. Try 1e-4.")
]
Shape = Annotated[
    str,
    text(
        "SHAPE",
        "affine (a straight line, the default), spline (a rising curve), or tandem (a trial "
        "must pass both a speaker system, given first, and a countermeasure).",
    ),
]
StoreElub = Annotated[
    bool, flag("--elub", "Bound the model's LRs to what its training trials support (ELUB).")
]
ClipToElub = Annotated[
    bool | None,
    flag(
        "--elub/--no-elub",
        "Clip the LLRs to the model's bounds. With no model, find bounds from these LLRs. "
        + _IF_BOUNDED,
    ),
]
Tau = Annotated[float | None, text("T", "The prior's log odds, in place of --prior.")]
Confidence = Annotated[float, text("P", "The level of the confidence intervals. Default: 0.95.")]
DropInvalid = Annotated[
    bool,
    flag("--drop-invalid", "Leave out NaN scores. A fit leaves out infinite ones too.", SCORES),
]
Clip = Annotated[
    float | None,
    text("BOUND", "Limit the log odds to ±BOUND, for probabilities of 0 and 1. Try 20.", SCORES),
]
Against = Annotated[
    str | None,
    text(
        "COLS",
        "Split the non-targets by these columns, such as the attack, and measure each part "
        "against all the targets.",
    ),
]
ModelFile = Annotated[str | None, text("FILE", "First turn the scores into LLRs with this model.")]


@dataclass
class Weighting:
    """How much each trial counts."""

    weight: Annotated[str | None, text("COL", "Weight trials by a column.", SCORES)] = None
    equalize: Annotated[
        str | None,
        text(
            "COLS", "Weight the trials so that each value of these columns counts equally.", SCORES
        ),
    ] = None

    def __call__(self, scores: "fastpsr.Scores") -> "fastpsr.Scores":
        scores = scores.weight_by(self.weight) if self.weight else scores
        return scores.equalize(self.equalize) if self.equalize else scores


@dataclass
class Training:
    """How to train, apart from the rule. The fields are keywords of both `fit` and `sweep`."""

    shape: Shape = "affine"
    regularize: Regularize = 0.0
    by: By = None
    quality: Quality = None
    clip: Clip = None
    drop_invalid: DropInvalid = False


@dataclass
class Objective:
    """What to train for. The fields are keywords of both `fit` and `cross_validate`."""

    rule: Annotated[
        str,
        text(
            "RULE",
            "The scoring rule: log (the default), brier, asymmetric, boosting or ALPHA,BETA; "
            "or pav.",
        ),
    ] = "log"
    prior: Annotated[float | None, text("P", "The target prior to train for. Default: 0.5.")] = None
    tau: Tau = None


@dataclass
class Grid:
    """Rules and values of tau, to try in every pairing."""

    rule: Annotated[
        list[str] | None,
        text(
            "RULE",
            "A scoring rule, by name or as ALPHA,BETA. Repeatable. Default: the four named rules.",
        ),
    ] = None
    tau: Annotated[
        list[str] | None, text("T", "Prior log odds, or FROM:TO:STEP. Repeatable, or with commas.")
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        items = [item for each in self.tau or () for item in each.split(",")]
        values = [tau for item in items for tau in taus(item)]
        return {name: given for name, given in (("rules", self.rule), ("taus", values)) if given}


Target = Annotated[str | None, text("WORDS", "The labels of targets.", COLUMNS)]
NonTarget = Annotated[str | None, text("WORDS", "The labels of non-targets.", COLUMNS)]
Spoof = Annotated[str | None, text("WORDS", "The labels of spoofs, a third class.", COLUMNS)]


@dataclass
class Protocol:
    """A protocol, and what it may need."""

    protocol: Annotated[
        str | None,
        text(
            "NAME|FILE.toml",
            "sre12, sre18-cts, sre19-cts, voxsrc, asvspoof2019, asvspoof2021, asvspoof5, "
            "asvspoof5-sasv, or FILE.toml.",
            _POINTS,
        ),
    ] = None
    p_known: Annotated[
        float | None, text("P", "For sre12: the known non-targets' share. Default: 0.5.", _POINTS)
    ] = None
    asv: Annotated[
        str | None, text("FILE", "The speaker system's scores, for a t-DCF.", _POINTS)
    ] = None
    asv_key: Annotated[
        str | None, text("FILE", "The key of --asv, if that has no labels.", _POINTS)
    ] = None
    terms: Annotated[
        str | None,
        text("FIELD", "Use a field's terminology: biometrics, spoofing or forensic.", GENERAL),
    ] = None
    # The same flags as for the input, since they also describe the labels of --asv.
    target: Target = None
    non_target: NonTarget = None
    spoof: Spoof = None

    @cached_property
    def options(self) -> dict[str, Any]:
        from fastpsr.scores.load import load_asv

        if self.asv_key and not self.asv:
            raise InputError("--asv-key goes with --asv. Give both.")
        words = (self.target, self.non_target, self.spoof) if self.spoof else ()
        asv = load_asv(self.asv, self.asv_key, *words) if self.asv else None
        if asv:
            say("read", asv.description)
        return {"protocol": self.protocol, "p_known": self.p_known, "asv": asv}

    def __post_init__(self) -> None:
        if self.terms is not None:
            terms_named(self.terms)

    @property
    def words(self) -> Terms:
        """The user's terms, or else the protocol's."""
        from fastpsr.protocols.definitions import read_protocol

        if self.terms or not self.protocol:
            return TERMS[self.terms or "detection"]
        return TERMS[read_protocol(self.protocol).terms]

    @property
    def files(self) -> list[str]:
        """The files that these options name, which no output may replace."""
        return [name for name in (self.protocol, self.asv, self.asv_key) if name]

    @property
    def non_targets(self) -> tuple[str, ...]:
        """The protocol's non-target labels, which would otherwise be refused as a third class."""
        from fastpsr.protocols.definitions import read_protocol
        from fastpsr.trials.labels import NON_TARGET_WORDS

        shares = read_protocol(self.protocol).shares if self.protocol else {}
        return (*NON_TARGET_WORDS, *shares) if shares else ()


@dataclass
class Points:
    """Operating points: the user's own, or a protocol's."""

    under: Protocol
    prior: Annotated[
        list[float] | None, text("P", "Measure the DCF at this target prior. Repeatable.", _POINTS)
    ] = None
    cost_miss: Annotated[float, text("C", "The cost of a miss. Default: 1.", _POINTS)] = 1.0
    cost_fa: Annotated[float, text("C", "The cost of a false alarm. Default: 1.", _POINTS)] = 1.0

    @property
    def options(self) -> dict[str, Any]:
        costs = {"cost_miss": self.cost_miss, "cost_fa": self.cost_fa}
        return self.under.options | costs | ({"priors": self.prior} if self.prior else {})

    @property
    def worded(self) -> dict[str, Any]:
        """`options` plus `terms`, for the functions that take that keyword."""
        return self.options | {"terms": self.under.terms}


@dataclass
class FixedPoints:
    """Rates and thresholds at which to count the errors."""

    at_fa: Annotated[
        list[str] | None,
        text(
            "RATE",
            "Find the miss rate at this false-alarm rate, such as 1e-4 or 0.01%. Repeatable.",
            _POINTS,
        ),
    ] = None
    at_miss: Annotated[
        list[str] | None,
        text("RATE", "Find the false-alarm rate at this miss rate. Repeatable.", _POINTS),
    ] = None
    threshold: Annotated[
        list[str] | None,
        text(
            "T",
            "Count the errors at this threshold: a natural-log LLR or, with no model, a score. "
            "Repeatable.",
            _POINTS,
        ),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        return {
            "at_fa": placed(self.at_fa, "--at-fa", are_rates=True),
            "at_miss": placed(self.at_miss, "--at-miss", are_rates=True),
            "thresholds": placed(self.threshold, "--threshold"),
        }


@dataclass
class Measures:
    """What else `evaluate` and `report` can measure."""

    by: Annotated[
        str | None, text("COLS", "Also measure each value of these columns separately.")
    ] = None
    against: Against = None
    rule: Annotated[
        str, text("RULE", "Also measure this scoring rule's cost, and its minimum.")
    ] = "log"
    tau: Annotated[float, text("T", "The prior log odds for the cost of --rule.")] = 0.0
    exact_auc: Annotated[
        bool, flag("--exact-auc", "Make the AUC of a large set exact. This takes longer.")
    ] = False
    bootstrap: Annotated[
        int, text("N", "Add confidence intervals, from N resamplings of the speakers. Try 1000.")
    ] = 0
    seed: Seed = 0
    confidence: Confidence = 0.95
    elub: ClipToElub = None


@dataclass
class Failures:
    """What a measurement does with the trials that have no usable score."""

    drop_invalid: DropInvalid = False
    reject_invalid: Annotated[
        bool, flag("--reject-invalid", "Count NaN scores as failures, which are rejected.", SCORES)
    ] = False

    @property
    def options(self) -> dict[str, Any]:
        if self.drop_invalid and self.reject_invalid:
            raise InputError("give --drop-invalid or --reject-invalid, not both.")
        return {"drop_invalid": "reject" if self.reject_invalid else self.drop_invalid}


@dataclass
class CrossValidation:
    """How `select` and `cross_validate` make their folds and train on them."""

    seed: Seed = 0
    regularize: Regularize = 0.0
    by: By = None
    quality: Quality = None
    clip: Clip = None
    drop_invalid: DropInvalid = False


@dataclass
class Writing:
    """How `apply` writes its LLRs."""

    format: Annotated[
        str | None,
        text(
            "FORMAT",
            "same, store, parquet, bosaris, text, nist (a NIST submission of --key's trials) "
            "or asvspoof5 (a track 2 submission). Default: by the output's name, else same.",
        ),
    ] = None
    order: Annotated[
        str | None,
        text("scores|key", "Write the rows in the order of the scores (the default) or of --key."),
    ] = None
    keep_nan: Annotated[bool, flag("--keep-nan", "Write NaN where a score is NaN.")] = False
    elub: Annotated[
        bool | None, flag("--elub/--no-elub", f"Clip the LLRs to the model's bounds. {_IF_BOUNDED}")
    ] = None
    log10: Log10 = False
    posterior: Annotated[
        float | None, text("PRIOR", "Give the probability of a target at this prior.")
    ] = None
