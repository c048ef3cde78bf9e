"""What is known of each system's scores, and the one check of that against what is asked of them.

Scores that have no model pass through `conversion_for`. Those that have one are checked against
its training scores instead, in `matching`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, Self

from fastpsr.errors import InputError, listed, option
from fastpsr.notes.note import Note
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.methods import Method
from fastpsr.trials.scoring import Scoring

MOST_SYSTEMS = 256

EVERY_CELL = "If every cell of --tar and --non is a score, as in users by attempts, add --matrix"

IN_WORDS = {
    "llr": "natural-log LLRs",
    "log10": "base-10 LLRs",
    "lr": "likelihood ratios",
    "probability": "probabilities",
}

# What a column of each unit is called in the tables that fastpsr writes.
TITLES = {"llr": "llr", "log10": "log10_lr", "lr": "lr", "probability": "probability"}


class Evidence(IntEnum):
    """How the unit of some scores is known, from the weakest way to the strongest."""

    NONE = 0
    HEADER = 1  # their column's name suggests it, and the user may overrule that
    RECORD = 2  # fastpsr wrote them so
    DECLARED = 3  # the user said so, now or when they were stored


@dataclass(frozen=True)
class Meaning:
    """What one system's scores are. It travels with them into models and files."""

    name: str = ""
    is_named: bool = False  # by a chosen column or by the user, and not just after its file
    score_type: ScoreType = "llr"
    evidence: Evidence = Evidence.NONE
    header: str = ""  # the name of the column that they were read from
    reverse: bool = False  # lower scores mean target
    calibrated: bool = False  # they are a model's output
    made_by: str = ""  # that model's fingerprint, if there was just one
    prior: float | None = None  # that of the posteriors that `apply` wrote
    scoring: Scoring | None = None  # how they were made from embeddings
    method: Method | None = None  # how they were calibrated
    _file: str | None = field(default=None, compare=False)  # the one that held this system alone
    # This is of one reading, and so is in no file's record.
    _chosen_by: Literal["--name", "--score"] | None = field(default=None, compare=False)

    def declared(self, score_type: ScoreType | None, reverse: bool) -> Self:
        """With the unit and direction that the user gave, which must not contradict a record."""
        Conversion("llr" if score_type is None else score_type, reverse)  # which refuses bad values
        meaning = replace(self, reverse=self.reverse or reverse)
        if score_type is None:
            return meaning
        if self.evidence >= Evidence.RECORD and score_type != self.score_type:
            self.check_even_odds()
            raise InputError(
                f"{self.in_words()}, so --score-type {score_type} would misread them. "
                f"Leave it out, or give --score-type {self.score_type}."
            )
        if score_type == "probability":
            self.check_even_odds()
        else:
            meaning = replace(meaning, prior=None)
        return replace(meaning, score_type=score_type, evidence=Evidence.DECLARED)

    def check_even_odds(self) -> None:
        """Refuse posteriors whose log odds would pass for LLRs, though they hold a prior too."""
        if self.prior not in (None, 0.5):
            raise InputError(
                f"{self.in_words()}. They are not LLRs, and --score-type probability would "
                "misread them, as it assumes even odds. Run `apply` again without --posterior."
            )

    def of_llrs(self, *, log10: bool, method: Method, made_by: str = "") -> "Meaning":
        """The meaning of the LLRs that a model makes of these scores."""
        unit: ScoreType = "log10" if log10 else "llr"
        return Meaning(
            self.name,
            self.is_named,
            unit,
            Evidence.RECORD,
            calibrated=True,
            made_by=made_by,
            method=method,
        )

    def of_posteriors(self, prior: float) -> Self:
        """The meaning of the posteriors that follow from these LLRs."""
        return replace(self, score_type="probability", prior=prior)

    @property
    def conversion(self) -> Conversion:
        """The conversion to natural logs. A unit is converted only if the user declared it."""
        is_declared = self.evidence is Evidence.DECLARED
        return Conversion(self.score_type if is_declared else "llr", self.reverse)

    def in_words(self) -> str:
        """The unit and how it is known, as the start of a message."""
        unit = IN_WORDS[self.score_type]
        if self.prior:
            unit = f"posterior probabilities at prior {self.prior:g}"
        if self.evidence is Evidence.HEADER:
            stated = "were stored in base 10" if self.score_type == "log10" else f"are {unit}"
            return f"the column name {listed([self.header])} says that these scores {stated}"
        if self.evidence is Evidence.DECLARED:
            return f"these scores were declared as {unit}"
        if self.prior:
            return f"these scores were stored as {unit}"
        base = "base 10" if self.score_type == "log10" else "natural logs"
        return f"these LLRs were stored in {base}"


def named_by_columns(scores: object) -> tuple[Meaning, ...]:
    """The systems of a data frame, or none for anything else."""
    names = list(getattr(scores, "columns", ()))
    if not all(isinstance(name, str) for name in names):
        return ()
    return tuple(Meaning(name, is_named=True) for name in names)


def declare(systems: Sequence[Meaning], score_type: ScoreType, reverse: bool) -> list[Meaning]:
    """Apply the keywords of a function such as `fit`. The default, "llr", declares nothing."""
    return [each.declared(None if score_type == "llr" else score_type, reverse) for each in systems]


def conversion_for(
    systems: Sequence[Meaning], *, to_fit: bool = False, to_rank: bool = False
) -> tuple[Conversion, list[Note]]:
    """How to bring some scores to natural logs, and any warnings.

    A fit's weights absorb the base of a logarithm, so there base 10 need not be declared. No unit
    changes the order of the scores, so none need be declared where they are only ranked.
    """
    notes = []
    for each in systems:
        if each.score_type == each.conversion.score_type:
            continue
        each.check_even_odds()
        way = f"Add {option('score_type', each.score_type)} to convert them"
        if each.evidence is Evidence.HEADER:
            way += ", or --score-type llr (in Python, give that to load) to take them as they are"
        if each.score_type == "log10" and (to_fit or to_rank):
            continue
        if each.prior or not to_rank:
            raise InputError(f"{each.in_words()}. {way}.")
        notes.append(Note("not_converted", given=each.in_words()))
    first, *others = systems
    for other in others:
        if other.conversion != first.conversion:
            raise InputError(
                f"{listed([first.name])} was stored with {first.conversion}, and "
                f"{listed([other.name])} with {other.conversion}. Calibrate each alone, and use "
                "the LLRs that `apply` writes."
            )
    return first.conversion, list(dict.fromkeys(notes))


def agreed(parts: Sequence[Meaning], files: Sequence[str]) -> Meaning:
    """The one meaning of a set's parts, such as its shards, which must agree.

    A unit that one part's column name suggests holds for the parts that have no known unit.
    """
    best = max(parts, key=lambda each: (each.evidence, bool(each.scoring)))
    for part, file in zip(parts, files, strict=True):
        says_nothing = not part.evidence and best.evidence is Evidence.HEADER
        has_same_unit = (part.score_type, part.prior) == (best.score_type, best.prior)
        are_alike = (part.reverse, part.calibrated) == (best.reverse, best.calibrated)
        if part.scoring and best.scoring:
            are_alike &= not best.scoring.differences(part.scoring)
        if not ((says_nothing or has_same_unit) and are_alike):
            raise InputError(
                f"the parts of this set disagree: {files[parts.index(best)]} holds "
                f"{_what(best)}, and {file} {_what(part)}. Give files that were written alike."
            )
    if any(part.method != best.method for part in parts):
        best = replace(best, method=None)
    return replace(best, name=parts[0].name, is_named=parts[0].is_named, _file=parts[0]._file)


def _what(meaning: Meaning) -> str:
    words = IN_WORDS[meaning.score_type] if meaning.evidence else "plain scores"
    if meaning.scoring:
        words = str(meaning.scoring)
    if meaning.prior:
        words += f" at prior {meaning.prior:g}"
    if meaning.calibrated:
        words += " from a model"
    return f"{words}, reversed" if meaning.reverse else words
