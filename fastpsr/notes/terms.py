"""The words that each field uses for its two classes of trial and for their errors."""

from functools import cache
from typing import Literal, NamedTuple

from fastpsr.errors import InputError

TermsName = Literal["detection", "biometrics", "spoofing", "forensic"]


class Terms(NamedTuple):
    """Labels for people to read. The keys of JSON and the names in Python never change."""

    name: TermsName = "detection"
    trial: str = "trial"
    target: str = "target"
    non_target: str = "non-target"
    speaker: str = "speaker"
    p_miss: str = "Pmiss"
    p_fa: str = "Pfa"
    miss_rate: str = "miss rate"
    fa_rate: str = "false-alarm rate"
    misses: str = "misses"
    false_alarms: str = "false alarms"
    speakers: str = ""  # the plural, if it does not just add an s

    @property
    @cache  # noqa: B019  # there are only a few sets of terms
    def words(self) -> dict[str, str]:
        """What a template may name: each word, the plurals, and all of those with a capital."""
        words: dict[str, str] = self._asdict()
        del words["name"]
        for noun in ("trial", "target", "non_target", "speaker"):
            words[f"{noun}s"] = words.get(f"{noun}s") or f"{words[noun]}s"
        return words | {capital(key): capital(word) for key, word in words.items()}

    @property
    def from_ids(self) -> str:
        """How speakers are found where none are given."""
        link = "target trials" if self.target == "target" else self.words["targets"]
        return f"found from the ids that {link} link"

    def counted(self, n: int, noun: str) -> str:
        """'1 target', '1,200 mated comparisons'. A noun that is no term stays as it is."""
        key = noun if n == 1 else f"{noun}s"
        return f"{n:,} {self.words.get(key, key)}"

    def say(self, template: str) -> str:
        """One of our own labels or sentences, such as '{Targets} with LR < 1', in these terms."""
        return template.format_map(self.words)


DETECTION = Terms()

TERMS: dict[str, Terms] = {
    terms.name: terms
    for terms in (
        DETECTION,
        Terms(
            "biometrics",
            trial="comparison",
            target="mated comparison",
            non_target="non-mated comparison",
            speaker="subject",
            p_miss="FNMR",
            p_fa="FMR",
            miss_rate="false non-match rate",
            fa_rate="false match rate",
            misses="false non-matches",
            false_alarms="false matches",
        ),
        Terms(
            "spoofing",
            target="bona fide trial",
            non_target="spoof",
            miss_rate="bona fide rejection rate",
            fa_rate="spoof acceptance rate",
            misses="bona fide rejected",
            false_alarms="spoofs accepted",
        ),
        Terms(
            "forensic",
            trial="comparison",
            target="same-source comparison",
            non_target="different-source comparison",
            speaker="source",
        ),
    )
}


def terms_named(name: object, what: str = "--terms") -> Terms:
    if not isinstance(name, str) or name not in TERMS:
        raise InputError(f"{what} must be one of {', '.join(TERMS)}, not {name!r}.")
    return TERMS[name]


def capital(text: str) -> str:
    """With its first letter in upper case, and the rest as it is."""
    return text[:1].upper() + text[1:]
