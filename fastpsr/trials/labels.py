"""The words that label targets, non-targets and spoofs, and how a table gets its classes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_values, find_marked
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field, to_number, to_text
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Rows, Table
from fastpsr.errors import InputError


def _spelt(words: str) -> tuple[str, ...]:
    """Each word, with a hyphen, an underscore, a blank or nothing between its parts."""
    gaps = "-", "_", " ", ""
    return tuple(dict.fromkeys(word.replace("_", gap) for word in words.split() for gap in gaps))


BONA_FIDE_WORDS = _spelt("bona_fide real")
SPOOF_WORDS = _spelt("spoof spoofed fake deepfake forgery forged attack")
TARGET_WORDS = (
    *_spelt("1 target tgt tar true genuine known_target mated same ss same_source same_speaker"),
    *_spelt("yes h1"),
    *BONA_FIDE_WORDS,
)
NON_TARGET_WORDS = (
    *_spelt("0 -1 non_target non false imp impostor imposter known_nontarget unknown_nontarget"),
    *_spelt("non_mated different ds different_source different_speaker no h2"),
    *SPOOF_WORDS,
)

HOW_TO_DECLARE = (
    "--target, --non-target and --spoof (in Python, load's target=, non_target= and spoof=)"
)


def spelling(label: object) -> str:
    """A label as the lists above spell it: 1.0, '+1' and b'1' are all '1'."""
    text = to_text(label).strip().lower()
    value = to_number(text.replace(",", "."))
    return to_text(value) if abs(value) < 2**53 else text


def leaning(label: object) -> int:
    """1 for a usual label of a target, -1 for one of a non-target, and otherwise 0."""
    word = spelling(label)
    return (word in TARGET_WORDS) - (word in NON_TARGET_WORDS)


@dataclass(frozen=True)
class Vocabulary:
    """Which labels mean which class."""

    targets: tuple[str, ...] = TARGET_WORDS
    non_targets: tuple[str, ...] = NON_TARGET_WORDS
    declared: bool = False  # the user named the non-targets, so all of those are one class
    named_targets: tuple[str, ...] = ()  # the targets, if the user named them
    spoofs: tuple[str, ...] = ()  # those of the non-targets that are spoofs, if the user named any

    @classmethod
    def of(cls, targets: Iterable[str], non_targets: Iterable[str], spoofs: Iterable[str]) -> Self:
        """The user's words for a class, or else the usual ones that the user has not taken."""
        tar, non, spoof = (tuple(map(spelling, words)) for words in (targets, non_targets, spoofs))
        for flag, words in ("--non-target", non), ("--spoof", spoof):
            if both := set(tar) & set(words):
                raise InputError(f"{min(both)!r} is given to both --target and {flag}.")

        def words_of(named: tuple[str, ...], usual: tuple[str, ...]) -> tuple[str, ...]:
            free = tuple(word for word in usual if word not in tar + non + spoof)
            if named and spoof:  # these describe --asv too, so one file may have the usual words
                return named + tuple(word for word in free if word[0].isalpha())
            return named or free

        return cls(
            words_of(tar, TARGET_WORDS),
            words_of(non, NON_TARGET_WORDS) + spoof,
            declared=bool(non),
            named_targets=tar,
            spoofs=words_of(spoof, SPOOF_WORDS) if spoof else (),
        )

    @property
    def is_own(self) -> bool:
        """Whether the user named a class's words, and not just a protocol that pools classes."""
        is_pooled = set(NON_TARGET_WORDS) <= set(self.non_targets)
        return bool(self.named_targets or (self.declared and not is_pooled)) and not self.spoofs

    def label(self, table: Table, labels: Field | Column) -> Table:
        """The table with its classes. Every trial that counts must have a known label."""
        if not isinstance(labels, Field):
            if self == Vocabulary() and (seen := _count_numbers(table, labels)) is not None:
                only_bits = seen["0"] + seen["1"] == labels.shape[0]
                is_target = Computed(_as_truth if only_bits else _is_one, (labels,))
                return self._finish(table, is_target, seen)
            labels = Field.of("labels", labels)
        coded = labels.coded
        words = [spelling(value) for value in coded.values]
        counts = count_values(table, coded).sum(axis=1)
        unknown = np.array([word not in self.targets + self.non_targets for word in words])
        if counts[unknown].any():
            _, (row, *_) = find_marked(table, coded.lookup(unknown))
            raise self._unknown(coded, coded.codes.read(row, row + 1)[0], table.origin.label(row))
        seen = Counter[str]()
        for code in np.flatnonzero(counts):
            seen[words[code]] += int(counts[code])
        return self._finish(table, coded.lookup(word in self.targets for word in words), seen)

    def _finish(self, table: Table, is_target: Column, seen: Counter[str]) -> Table:
        in_words = ", ".join(f"{word!r} ({n:,})" for word, n in seen.items())
        self.check_two(seen, table.origin.label_file, in_words)
        n_tar = sum(n for word, n in seen.items() if word in self.targets)
        table = replace(table, is_target=is_target, labels_seen=tuple(sorted(seen)))
        if self.spoofs and "label" in table.fields:
            renamed = Field(partial(self._in_usual_words, table.fields["label"]))
            table = replace(table, fields={**table.fields, "label": renamed})
        return table.remember(seen.total() - n_tar, n_tar)

    def _in_usual_words(self, labels: Field, most: int) -> Coded:
        """The labels in the usual words, so that protocols and stores keep the three classes."""
        coded = labels.coded_up_to(most)
        words = [self._usual_word(label) for label in coded.values]
        places = {word: place for place, word in enumerate(dict.fromkeys(words))}
        codes = np.array([places[word] for word in words], code_type(len(places)))
        return Coded(coded.lookup(codes), list(places))

    def _usual_word(self, label: str) -> str:
        word = spelling(label)
        for name, own, usual in (
            ("spoof", self.spoofs, SPOOF_WORDS),
            ("target", self.targets, TARGET_WORDS),
            ("nontarget", self.non_targets, NON_TARGET_WORDS),
        ):
            if word in own:
                return label if word in usual and word[0].isalpha() else name
        return label

    def check_two(self, seen: Collection[str], where: str, in_words: str) -> None:
        """Refuse labels of more than two classes. `in_words` lists them for the message."""
        others = {word for word in seen if word in self.non_targets and word not in self.spoofs}
        spoofs = others & set(SPOOF_WORDS)
        # -1 beside 0, or spoof beside nontarget, is a third class and not a second spelling.
        if not self.declared and ((spoofs and others - spoofs) or {"0", "-1"} <= others):
            two = "true,false" if set(seen) - spoofs == {"true", "false"} else "A,B"
            raise InputError(
                f"the labels in {where} make more than two classes: {in_words}. Choose two with "
                f"--where label={two}, or say which is which with {HOW_TO_DECLARE}. If another "
                "column has the two classes, as ASVspoof 5's cm-label does, name it with --label. "
                "For the a-DCF and the SASV EERs of all three, use --protocol asvspoof5-sasv."
            )

    def _unknown(self, coded: Coded, code: int, where: str) -> InputError:
        header = " If that line names the columns, add --header." * where.startswith("line 1 ")
        return InputError(
            f"unknown label {coded.values[code]!r} at {where}.{header} A target is "
            f"{_once_each(self.targets)}; a non-target is {_once_each(self.non_targets)}. "
            f"Say what each label means with {HOW_TO_DECLARE}, or leave some trials out with "
            "--where label=A,B."
        )


def _once_each(words: tuple[str, ...]) -> str:
    """A list for a message, with one spelling of each word."""
    first: dict[str, str] = {}
    for word in words:
        first.setdefault(re.sub(r"(?<=[a-z])[-_ ]", "", word), word)
    return ", ".join(first.values())


def _is_one(labels: Array) -> Mask:
    return np.asarray(labels == 1)


def _as_truth(labels: Array) -> Mask:
    """For labels that are all 0 or 1. Such bytes are booleans already."""
    return labels.view(bool) if labels.itemsize == 1 else _is_one(labels)


def _count_numbers(table: Table, column: Column) -> Counter[str] | None:
    """The quick way, for a column of 1, 0 and -1 that is read in place."""

    def count(rows: Rows) -> Array:
        labels = rows.counted(column)
        if labels.dtype.kind in "bu" and labels.max(initial=0) <= 1:  # the usual case
            ones = np.count_nonzero(labels)
            return np.array([len(labels), ones, len(labels) - ones, 0])
        return np.array([len(labels), *(np.count_nonzero(labels == v) for v in (1, 0, -1))])

    if not column.shape[0] or column.read(0, 1).dtype.kind not in "biuf":
        return None
    narrow = table.with_systems([0])  # whose blocks have more rows
    trials, *counts = Executor().reduce_rows([narrow], sum_of(count)).tolist()
    if sum(counts) < trials:
        return None
    return Counter({word: n for word, n in zip(("1", "0", "-1"), counts, strict=True) if n})
