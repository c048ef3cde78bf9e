"""The places and the ids of a few trials, from one scan of a file that names them."""

from dataclasses import replace
from functools import partial

from fastpsr._types import Array
from fastpsr.engine.tables import Table
from fastpsr.io import arrow
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.roles import Assignment


def with_look_up(table: Table, assignments: list[Assignment]) -> Table:
    """The table follows the first sheet's rows. If that has no ids, so do all the others."""
    named = next((each for each in assignments if each.roles.ids), assignments[0])
    if all(isinstance(each.sheet, MatrixSheet) for each in assignments):
        return table  # a cell's place and ids follow from its number
    return replace(table, origin=replace(table.origin, look_up=partial(_look_up, named)))


def _look_up(assignment: Assignment, rows: Array) -> list[tuple[str, dict[str, str]]]:
    """`rows` rise. A batch's ids are decoded only if it has one of them."""
    found: list[tuple[str, dict[str, str]]] = []
    start = 0
    for batch in assignment.sheet.scan(lambda batch: batch):
        own = rows[len(found) : rows.searchsorted(start + batch.rows)] - start
        start += batch.rows
        if not len(own):
            continue
        ids = {
            assignment.titles[name]: arrow.as_text(batch.column(name).take(arrow.from_numpy(own)))
            for name in assignment.roles.ids
        }
        for i, row in enumerate(own.tolist()):
            found.append((batch.locate(row), {name: ids[name][i].as_py() for name in ids}))
        if len(found) == len(rows):
            break
    return found
