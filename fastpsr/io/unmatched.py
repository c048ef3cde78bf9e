"""What to say of the trials that one of several joined files lacks."""

import numpy as np

from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, option
from fastpsr.io.alignment import SHARDS
from fastpsr.io.coding import MOST_IDS
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.id_patterns import pattern_advice
from fastpsr.io.options import ReadOptions
from fastpsr.io.parts import Part
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Sheet, encode

_TRANSPOSED = "Its rows must be the models, and one with no ids takes them from --row-speakers"
_COLUMNS = "If other columns hold the ids, name them with --ids and --key-ids"


def check_matched(table: Table, parts: list[Part], options: ReadOptions, *, whole: bool) -> None:
    """Refuse, or note, the table's trials that a part lacks. Note the scores that it leaves out."""
    first = parts[0]
    base = first.assignment.sheet
    is_allowed = options.get("allow_missing")
    for part in parts[1:]:
        other = part.assignment.sheet
        count, rows = _absent(table, part)
        table = table.filtered(part.present)
        if count:
            fault = f"{counted(count, 'trial')} of {base.name} with no score in {other.name}"
            examples = first.examples
            if isinstance(other, EmbeddingSheet):
                fault = f"{counted(count, 'trial')} of {base.name} with an id that has no vector"
                examples = part.examples
            elif part.extra == part.trials and (whole or not is_allowed):
                way = _no_id_matches(first, part, options)
                raise InputError(f"found {fault}: {examples(rows)}. {way}.")
            if not is_allowed:
                raise InputError(
                    f"found {fault}: {examples(rows)}. To go on without them, use "
                    f"{option('allow_missing')}."
                )
            base.notes.append(f"left out {fault}.")
        if part.extra:
            extra = counted(part.extra, "score")
            other.notes.append(f"left out {extra} of {other.name} that {base.name} does not name.")


def _absent(table: Table, part: Part) -> tuple[int, list[int]]:
    """How many of the table's trials the part lacks, and the first few of their rows."""
    if not part.present:  # it has them all
        return 0, []
    return find_marked(table, Computed(np.logical_not, (part.present,)))


def _no_id_matches(first: Part, part: Part, options: ReadOptions) -> str:
    base, other = first.assignment, part.assignment
    ours, theirs = _distinct_ids(base), _distinct_ids(other)
    if advice := pattern_advice(ours, theirs):
        way = advice
    elif isinstance(other.sheet, MatrixSheet):
        way = _TRANSPOSED
    elif base.roles.scores and options.get("key") is None:
        way = f"{SHARDS}. If other columns hold the ids, name them with --ids"
    else:
        way = f"{_COLUMNS}. If only a part of each id is the same, find it with --id-pattern"
    return f"No id matches: the scores have {part.examples([0])}. {way}"


def _distinct_ids(assignment: Assignment) -> list[list[str]]:
    sheet = assignment.sheet
    if isinstance(sheet, MatrixSheet):
        return sheet.ids
    return [_some_values(sheet, name) for name in assignment.roles.ids]


def _some_values(sheet: Sheet, name: str) -> list[str]:
    """All of a column's distinct values or, if they are too many to hold, the first."""
    if name in sheet.coded:
        return sheet.coded[name].coded(name, MOST_IDS).values
    values: dict[str, None] = {}
    for (texts,) in sheet.texts([name]):
        values |= dict.fromkeys(encode(texts)[0])
        if len(values) > MOST_IDS // 10:
            break
    return list(values)
