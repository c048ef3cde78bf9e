"""What files and options say of each system's scores."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fastpsr.errors import InputError, counted, listed
from fastpsr.io.marks import prior_named
from fastpsr.io.names import unit_named
from fastpsr.io.options import ReadOptions, names_in
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Sheet
from fastpsr.trials.meaning import IN_WORDS, Evidence, Meaning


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
    unit, reverse = options.get("score_type"), options.get("reverse", False)
    found = [[each.declared(unit, reverse) for each in _in_files(g, options)] for g in groups]
    files = [group[-1].sheet.name for group in groups]
    systems = [_agreed(each, files) for each in zip(*found, strict=False)]
    if given := _names_given(options, len(systems)):
        pairs = zip(systems, given, strict=True)
        systems = [replace(each, name=name, is_named=True) for each, name in pairs]
    return tuple(systems)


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
        return (replace(meaning, prior=prior_named(column)),) * systems
    return (Meaning(header=column),) * systems


def _agreed(parts: Sequence[Meaning], files: Sequence[str]) -> Meaning:
    """A column's name in one part holds for the parts that say nothing. All else must be equal."""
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
    return replace(best, name=parts[0].name, is_named=parts[0].is_named)


def _what(meaning: Meaning) -> str:
    words = IN_WORDS[meaning.score_type] if meaning.evidence else "plain scores"
    if meaning.scoring:
        words = str(meaning.scoring)
    if meaning.prior:
        words += f" at prior {meaning.prior:g}"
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
