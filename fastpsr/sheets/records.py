"""The record in a file's metadata that says what its scores are."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fastpsr.errors import InputError
from fastpsr.support.checks import probability
from fastpsr.support.documents import entries_of
from fastpsr.trials.meaning import TITLES, Evidence, Meaning
from fastpsr.trials.methods import Method
from fastpsr.trials.scoring import Scoring

# The key under which a file's metadata has a record of the columns that fastpsr wrote.
RECORD = "fastpsr"


def to_record(columns: Mapping[str, Sequence[Meaning]]) -> str:
    """What some columns hold, as JSON for a file's metadata."""

    def entries(meaning: Meaning) -> dict[str, Any]:
        more = {"evidence": meaning.evidence.name.lower(), "file": meaning._file}
        return entries_of(meaning) | more

    return json.dumps({name: list(map(entries, systems)) for name, systems in columns.items()})


def from_record(record: str | bytes | None, file: str) -> dict[str, tuple[Meaning, ...]]:
    """The inverse of `to_record`. It ignores unknown entries, which a later release may add."""

    def meaning(entries: dict[str, Any]) -> Meaning:
        entries = entries | {"evidence": Evidence[entries["evidence"].upper()]}
        # Each field whose default is not None is required, and takes that default's type.
        blanks = {name: blank for name, blank in vars(Meaning()).items() if blank is not None}
        known = {name: type(blank)(entries[name]) for name, blank in blanks.items()}
        if entries.get("prior") is not None:
            known["prior"] = probability(entries["prior"], "the prior")
        known["_file"] = str(entries.get("file") or "") or None
        known["scoring"] = Scoring.from_entries(entries.get("scoring"))
        known["method"] = Method.from_entries(entries.get("method"))
        if known["score_type"] not in TITLES:
            raise ValueError(f"unknown unit {known['score_type']!r}")
        return Meaning(**known)

    try:
        columns = json.loads(record or "{}")
        return {name: tuple(map(meaning, systems)) for name, systems in columns.items()}
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{file} has a damaged record of what its scores are ({error}). Write it again."
        ) from None
