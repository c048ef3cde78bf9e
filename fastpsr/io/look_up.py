"""The places and the ids of a few trials, from one scan of a file that names them."""

from dataclasses import replace
from functools import partial

from fastpsr._types import Array
from fastpsr.engine.tables import Table
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.roles import Assignment


def with_look_up(table: Table, assignments: list[Assignment]) -> Table:
    """The table follows the first sheet's rows. If that has no ids, so do all the others."""
    named = next((each for each in assignments if each.roles.ids), assignments[0])
    if all(isinstance(each.sheet, MatrixSheet) for each in assignments):
        return table  # a cell's place and ids follow from its number
    return replace(table, origin=replace(table.origin, look_up=partial(_look_up, named)))


def _look_up(assignment: Assignment, rows: Array) -> list[tuple[str, dict[str, str]]]:
    ids = assignment.roles.ids
    titles = [assignment.titles[name] for name in ids]
    found = assignment.sheet.rows(rows, ids)
    return [(place, dict(zip(titles, values, strict=True))) for place, values in found]
