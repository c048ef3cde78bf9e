"""How an output says what its scores are: by a column's name, and by a record in its metadata."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from fastpsr.errors import InputError, warn
from fastpsr.io.names import NO_LLR, POSTERIORS, matching, unit_named
from fastpsr.io.sheets import Sheet
from fastpsr.support.checks import probability
from fastpsr.support.documents import entries_of
from fastpsr.trials.meaning import TITLES, Evidence, Meaning
from fastpsr.trials.scoring import Scoring

# The key under which a file's metadata has a record of the columns that fastpsr wrote.
RECORD = "fastpsr"

_log = logging.getLogger("fastpsr")


def with_record(sheets: list[Sheet], recorded: Mapping[str, tuple[Meaning, ...]]) -> list[Sheet]:
    for sheet in sheets:
        sheet.recorded = recorded
    return sheets


def title_for(meaning: Meaning, old: str, others: Iterable[str], *, must_tell: bool) -> str:
    """The name under which to write scores: the old one, unless it would mislead.

    It `must_tell` any unit but natural logs where the file has no other place for that.
    """
    unit, stated = meaning.score_type, unit_named(old)
    if stated:
        misleads = stated != unit or prior_named(old) != meaning.prior
    else:
        hides_unit = unit != "llr" and (must_tell or "llr" in old.casefold())
        denies_llr = meaning.calibrated and bool(matching(NO_LLR, [old]))
        misleads = hides_unit or denies_llr
    return new_title(meaning, set(others) - {old}) if misleads else old


def new_title(meaning: Meaning, taken: Iterable[str]) -> str:
    """A name for a new column of scores, which tells their unit."""
    stem, used = TITLES[meaning.score_type], {name.casefold() for name in taken}
    if meaning.scoring:  # raw cosines
        stem = "score"
    elif meaning.prior:
        stem = POSTERIORS + np.format_float_positional(meaning.prior)
    titles = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(title for title in titles if title not in used)


def note_no_record(meaning: Meaning, path: object) -> None:
    """For an output with neither names nor metadata."""
    if meaning.prior not in (None, 0.5):
        warn(
            f"{path} has no place to say that it holds posteriors at prior {meaning.prior:g}. Do "
            "not read it with --score-type probability, which assumes even odds. --format text "
            "keeps the prior in a header."
        )
    elif meaning.score_type != "llr":
        fact = "holds probabilities" if meaning.prior else "is in base 10"
        _log.info(
            f"{path} has no place to say that it {fact}. Read it with --score-type "
            f"{meaning.score_type}."
        )


def to_record(columns: Mapping[str, Sequence[Meaning]]) -> str:
    """What some columns hold, as JSON for a file's metadata."""

    def entries(meaning: Meaning) -> dict[str, Any]:
        return entries_of(meaning) | {"evidence": meaning.evidence.name.lower()}

    return json.dumps({name: list(map(entries, systems)) for name, systems in columns.items()})


def from_record(record: str | bytes | None, file: str) -> dict[str, tuple[Meaning, ...]]:
    """The reverse. A later release may add notes of its own."""

    def meaning(entries: dict[str, Any]) -> Meaning:
        entries = entries | {"evidence": Evidence[entries["evidence"].upper()]}
        # Each field whose default is not None is required, and takes that default's type.
        blanks = {name: blank for name, blank in vars(Meaning()).items() if blank is not None}
        known = {name: type(blank)(entries[name]) for name, blank in blanks.items()}
        if entries.get("prior") is not None:
            known["prior"] = probability(entries["prior"], "the prior")
        known["scoring"] = Scoring.from_entries(entries.get("scoring"))
        if known["score_type"] not in TITLES:
            raise ValueError(f"unknown unit {known['score_type']!r}")
        return Meaning(**known)

    try:
        columns = json.loads(record or "{}")
        return {name: tuple(map(meaning, systems)) for name, systems in columns.items()}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{file} has a damaged record of what its scores are ({error}). Write it again."
        ) from None


def prior_named(column: str) -> float | None:
    found = re.search(rf"{POSTERIORS}(0\.[0-9]+)", column.casefold())
    return float(found[1]) if found else None
