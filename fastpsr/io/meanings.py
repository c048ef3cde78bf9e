"""What files and options say of each system's scores, and how an output says what its own are."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from fastpsr.errors import InputError, counted, listed, warn
from fastpsr.io.names import NO_LLR, POSTERIORS, matching, unit_named
from fastpsr.io.options import ReadOptions, names_in
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Sheet
from fastpsr.support.checks import probability
from fastpsr.trials.meaning import IN_WORDS, TITLES, Evidence, Meaning

# The key under which a file's metadata has a record of the columns that fastpsr wrote.
RECORD = "fastpsr"

_log = logging.getLogger("fastpsr")


def with_record(sheets: list[Sheet], recorded: Mapping[str, tuple[Meaning, ...]]) -> list[Sheet]:
    for sheet in sheets:
        sheet.recorded = recorded
    return sheets


def record_of_shards(shards: Iterable[Sheet]) -> dict[str, tuple[Meaning, ...]]:
    """One record for shards that are read as one sheet. Those that have a record must agree."""
    found: dict[str, dict[str, tuple[Meaning, ...]]] = {}
    for shard in shards:
        for column, systems in shard.recorded.items():
            found.setdefault(column, {})[shard.name] = systems
    return {
        column: tuple(_agreed(each, list(files)) for each in zip(*files.values(), strict=False))
        for column, files in found.items()
    }


def meanings_of(
    groups: Sequence[Sequence[Assignment]], options: ReadOptions
) -> tuple[Meaning, ...]:
    """Each system's, on which all the groups of files (the classes or the shards) must agree."""
    declared = options.get("score_type"), options.get("reverse", False)
    found = [[each.declared(*declared) for each in _in_files(group, options)] for group in groups]
    files = [group[-1].sheet.name for group in groups]
    systems = [_agreed(each, files) for each in zip(*found, strict=False)]
    if given := _names_given(options, len(systems)):
        pairs = zip(systems, given, strict=True)
        systems = [replace(each, name=name, is_named=True) for each, name in pairs]
    return tuple(systems)


def title_for(meaning: Meaning, old: str, others: Iterable[str], *, must_tell: bool) -> str:
    """The name under which to write scores: the old one, unless it would mislead.

    It `must_tell` any unit but natural logs where the file has no other place for that.
    """
    unit, stated = meaning.score_type, unit_named(old)
    if stated:
        misleads = stated != unit or _prior_named(old) != meaning.prior
    else:
        misleads = unit != "llr" and (must_tell or "llr" in old.casefold())
        misleads |= meaning.calibrated and bool(matching(NO_LLR, [old]))
    return new_title(meaning, set(others) - {old}) if misleads else old


def new_title(meaning: Meaning, taken: Iterable[str]) -> str:
    """A name for a new column of scores, which tells their unit."""
    stem, used = TITLES[meaning.score_type], {name.casefold() for name in taken}
    if meaning.prior:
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
        return vars(meaning) | {"evidence": meaning.evidence.name.lower()}

    return json.dumps({name: list(map(entries, systems)) for name, systems in columns.items()})


def from_record(record: str | bytes | None, file: str) -> dict[str, tuple[Meaning, ...]]:
    """The reverse. A later release may add notes of its own."""

    def meaning(entries: dict[str, Any]) -> Meaning:
        entries = entries | {"evidence": Evidence[entries["evidence"].upper()]}
        blanks = {name: blank for name, blank in vars(Meaning()).items() if name != "prior"}
        known = {name: type(blank)(entries[name]) for name, blank in blanks.items()}
        if entries.get("prior") is not None:
            known["prior"] = probability(entries["prior"], "the prior")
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


def _in_files(group: Sequence[Assignment], options: ReadOptions) -> list[Meaning]:
    """A system is called after its column where that was a choice, and else after its file."""
    scored = [each for each in group if each.roles.scores]
    paths = [Path(each.sheet.first_shard.name).absolute() for each in scored]
    # As little of the path as tells the files apart, so that a moved set keeps its names.
    depth = next((n for n in range(1, 9) if len({p.parts[-n:] for p in paths}) == len(paths)), 1)
    is_chosen = len(scored) == 1 and bool(names_in(options.get("score")))
    found: list[Meaning] = []
    for assignment, path in zip(scored, paths, strict=True):
        sheet, columns = assignment.sheet, assignment.roles.scores
        for column in columns:
            own = sheet.recorded.get(column, ())
            if len(own) != sheet.systems_in(column):
                own = _by_header(sheet.systems_in(column), column)
            if len(own) > 1:
                found += own
            elif len(columns) > 1 or (is_chosen and sheet.named):
                found.append(replace(own[0], name=column, is_named=sheet.named))
            elif own[0].is_named:
                found += own
            else:
                found.append(replace(own[0], name="/".join(path.parts[-depth:])))
    return found


def _by_header(systems: int, column: str) -> tuple[Meaning, ...]:
    if unit := unit_named(column):
        meaning = Meaning(score_type=unit, evidence=Evidence.HEADER, header=column)
        return (replace(meaning, prior=_prior_named(column)),) * systems
    return (Meaning(header=column),) * systems


def _prior_named(column: str) -> float | None:
    found = re.search(rf"{POSTERIORS}(0\.[0-9]+)", column.casefold())
    return float(found[1]) if found else None


def _agreed(parts: Sequence[Meaning], files: Sequence[str]) -> Meaning:
    """A column's name in one part holds for the parts that say nothing. All else must be equal."""
    best = max(parts, key=lambda each: each.evidence)
    for part, file in zip(parts, files, strict=True):
        says_nothing = not part.evidence and best.evidence is Evidence.HEADER
        has_same_unit = says_nothing or (part.score_type, part.prior) == (
            best.score_type,
            best.prior,
        )
        if not has_same_unit or (part.reverse, part.calibrated) != (best.reverse, best.calibrated):
            raise InputError(
                f"the parts of this set disagree: {files[parts.index(best)]} holds "
                f"{_what(best)}, and {file} {_what(part)}. Give files that were written alike."
            )
    return replace(best, name=parts[0].name, is_named=parts[0].is_named)


def _what(meaning: Meaning) -> str:
    words = IN_WORDS[meaning.score_type] if meaning.evidence else "plain scores"
    if meaning.calibrated:
        words += " from a model"
    return f"{words}, reversed" if meaning.reverse else words


def _names_given(options: ReadOptions, systems: int) -> list[str]:
    given = options.get("names") or []
    found = [given] if isinstance(given, str) else list(map(str, given))
    if found and len(found) != systems:
        raise InputError(
            f"--name has {listed(found)} for {counted(systems, 'system')}. Give it once for each "
            "system, in their order."
        )
    return found
