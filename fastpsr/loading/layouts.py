"""The layouts of files without a header, and what each kind of column must look like."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from fastpsr.engine.fields import MISSING
from fastpsr.sheets.numerals import is_number, is_whole
from fastpsr.sheets.sheet import Roles
from fastpsr.trials.labels import BONA_FIDE_WORDS, SPOOF_WORDS, Vocabulary, spelling

# A word for each column, which becomes its name:
#   score            the score
#   label, cm_label  the class; a countermeasure's is bonafide or spoof
#   *name            one of the trial's ids
#   =name            one of two ids that are equal in a target trial
#   asv_source       bonafide or an attack's code, such as A07; it is called attack
#   quality...       any number of further numbers
#   score...         a score, if one was appended to the rows of a key
#   other words      conditions
_LA = "codec transmission"
_PA = "asv_room asv_mic asv_distance attacker_room attacker_mic replay_device attacker_distance"
ASV_KEY = "ASV key of 2021"
LAYOUTS = {
    "*enrol *test score quality...": "Kaldi",
    "*enrol *test label": "Kaldi key",
    "score label": "Kaldi compute-eer",
    "score *enrol *test": "VoxCeleb",
    "label *enrol *test": "VoxCeleb key",
    "*enrol *test score label quality...": "WeSpeaker",
    "*enrol *test label score quality...": "SpeechBrain",
    "*trial score label": "ESPnet",
    "*trial label": "ESPnet key",
    "*enrol *test *side score": "SRE12",
    "*enrol *test *side label": "SRE12 key",
    "*utterance attack cm_label score": "ASVspoof 2019",
    "speaker *utterance environment attack cm_label score": "ASVspoof 2019",
    "speaker *utterance environment attack cm_label": "ASVspoof 2019 key",
    "*utterance score": "ASVspoof 2021",
    f"speaker *utterance {_LA} attack cm_label trim subset score...": "ASVspoof 2021 LA key",
    f"speaker *utterance {_PA} cm_label trim subset score...": "ASVspoof 2021 PA key",
    "speaker *utterance codec source attack cm_label trim subset vocoder task team gender_pair "
    "language score...": "ASVspoof 2021 DF key",
    "asv_source label score": "ASVspoof 2019 ASV",
    "*speaker *utterance asv_source label": "SASV key",
    f"*speaker *utterance {_LA} asv_source label trim subset score...": ASV_KEY,
    f"*speaker *utterance {_PA} label trim subset score...": ASV_KEY,
    "speaker *utterance gender codec codec_quality codec_seed attack_tag attack cm_label "
    "spare": "ASVspoof 5 key",
    "label score": "bob.measure",
    "*=claimed =true *probe score": "bob.bio",
    "=claimed *model =true *probe score": "bob.bio",
    "score": "one score a line",
    "label": "one label a line",
}

# The headers of ASVspoof 5's track 2, with their score, label and ids. Their names alone would not
# settle those roles.
ASVSPOOF5_KEY = "spk filename cm_label asv_label"  # to which users add columns, such as attack
HEADERS = {
    "spk filename cm_score asv_score sasv_score": ("sasv_score", "", "spk filename"),
    "spk filename sasv_score": ("sasv_score", "", "spk filename"),
    "spk filename cm_score": ("cm_score", "", "spk filename"),
    "spk filename asv_score": ("asv_score", "", "spk filename"),
    ASVSPOOF5_KEY: ("", "asv_label", "spk filename"),
}

_COMMON_WORDS = {"yes", "no", "h1", "h2"}
_SOURCE = "bonafide|spoof|A[0-9]{2}|[A-C]{2}"


def are_sides(values: Sequence[str]) -> bool:
    """Whether a column names the two channels of a call, as NIST's lists do."""
    return {value.lower() for value in values} <= {"a", "b"}


class Look(NamedTuple):
    """What most of a column's sample is. A stray value is left for the reader to report."""

    values: Sequence[str]
    numeric: bool
    fractional: bool  # numbers that no id would be
    words: bool  # labels that are not numbers
    binary: bool  # labels that are numbers
    labels: frozenset[str]
    pure: bool  # every value is a label
    could_be_flag: bool  # its labels are words that other columns hold too, such as yes and no

    @classmethod
    def of(cls, values: Sequence[str], vocabulary: Vocabulary) -> Self:
        usual = Vocabulary()
        known = {*vocabulary.targets, *vocabulary.non_targets, *usual.targets, *usual.non_targets}
        spelt = {value: spelling(value) for value in set(values)}
        numerals = set(filter(is_number, spelt))
        strays = {value for value in spelt if spelt[value] not in known}

        numbers = [value for value in values if value in numerals]
        gaps = sum(value.lower() in MISSING for value in values)
        numeric = 2 * (len(numbers) + gaps) >= len(values) > 0
        labels = [value for value in values if value not in strays]
        mostly_labels = 2 * len(labels) >= len(values) > 0 and len(strays) <= 2
        seen = frozenset(spelt[value] for value in labels)
        return cls(
            values,
            numeric=numeric,
            fractional=numeric and not all(map(is_whole, numbers)),
            words=mostly_labels and not numerals.issuperset(labels),
            binary=mostly_labels and numerals.issuperset(labels),
            labels=seen,
            pure=not strays,
            could_be_flag=seen <= _COMMON_WORDS and seen.isdisjoint(vocabulary.named_targets),
        )

    @property
    def is_label(self) -> bool:
        return self.words or self.binary

    @property
    def is_cm_label(self) -> bool:
        return self.is_label and self.labels <= {*BONA_FIDE_WORDS, *SPOOF_WORDS}

    def suits(self, word: str) -> bool:
        """Whether the column could be what a word of a layout says."""
        if word in ("score", "quality"):
            return self.numeric and not self.words
        if word == "label":
            return self.is_label
        if word == "cm_label":
            return self.is_cm_label
        if word == "asv_source":
            return all(re.fullmatch(_SOURCE, value) for value in self.values)
        if word == "trim":
            return any("trim" in value or value == "only_speech" for value in self.values)
        if word == "*side":
            return are_sides(self.values)
        is_labels = self.words and self.labels != {"attack"}  # bob.bio's id for any attack
        return not self.fractional and not (is_labels and word[0] in "*=")


def without_flags(looks: dict[str, Look]) -> dict[str, Look]:
    """A column of yes and no is not the labels if any other column could be."""
    if not any(look.is_label and not look.could_be_flag for look in looks.values()):
        return looks
    return {
        name: look._replace(words=False) if look.could_be_flag else look
        for name, look in looks.items()
    }


class Match(NamedTuple):
    """A layout that a file's columns suit."""

    title: str
    names: list[str]
    roles: Roles  # by the columns' numbers, as texts
    doubts: tuple[bool, ...]  # reasons against it, gravest first; the least tuple wins


def matches(looks: Sequence[Look]) -> list[Match]:
    """Every layout that the columns could be in."""
    found = []
    for layout, title in LAYOUTS.items():
        words = layout.split()
        if words[-1] == "quality...":
            words[-1:] = ["quality"] * (len(looks) - len(words) + 1)
        if words[-1] == "score...":
            words[-1:] = ["score"] if len(looks) == len(words) else []
        if len(words) != len(looks) or not all(map(Look.suits, looks, words)):
            continue
        by_word = dict(zip(words, looks, strict=True))
        score = by_word.get("score")
        label = by_word.get("label") or by_word.get("cm_label")
        equal = [look for word, look in by_word.items() if "=" in word]
        if equal and (by_word["*probe"].is_label or len(set(by_word["*probe"].values)) == 2):
            continue  # more likely labels, in words of the user's own
        if equal and not any(map(str.__eq__, *(look.values for look in equal))):
            continue  # no trial would be a target
        if "*trial" in words and by_word["*trial"].binary:
            continue  # more likely labels than ids
        if "quality" in words and score and not label and not score.fractional:
            continue  # whole numbers before other numbers are more likely ids
        doubts = (
            bool(score and score.binary and score.pure),  # the scores could be labels
            bool(label and not label.pure),  # some labels are unknown
            bool(equal),  # ids may be equal by chance
            "quality" in words and not label,  # a quality measure could be the label
            bool(label and "label" in words and label.is_cm_label),  # a countermeasure's labels
        )
        found.append(Match(title, _names(words), _roles(words), doubts))
    return found


def _names(words: list[str]) -> list[str]:
    names = [word.lstrip("*=").removeprefix("cm_") for word in words]
    names = ["attack" if name == "asv_source" else name for name in names]
    first = words.index("quality") if "quality" in words else len(words)
    return names[:first] + [f"quality{i + 1}" for i in range(len(words) - first)]


def _roles(words: list[str]) -> Roles:
    numbered = [(str(number), word) for number, word in enumerate(words, 1)]
    return Roles(
        tuple(number for number, word in numbered if word == "score"),
        tuple(number for number, word in numbered if word.endswith("label") or "=" in word),
        tuple(number for number, word in numbered if "*" in word),
    )
