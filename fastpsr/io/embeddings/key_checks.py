"""Warnings of listed trials that the vectors, or their speakers, cast doubt on."""

from functools import partial

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.tables import Table
from fastpsr.errors import counted
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.parts import Part
from fastpsr.trials.speakers import SIDES, split_targets


def of_own_enrolments(table: Table, part: Part, pattern: IdPattern | None) -> list[str]:
    """Of the trials whose test vector is their enrolment, or is in their model."""
    sheet = part.assignment.sheet
    assert isinstance(sheet, EmbeddingSheet)
    find = pattern.find if pattern else str
    enrol, test = (field.coded for field in part.ids.values())
    members = {find(model): ids for model, ids in sheet.enrolled.items()}
    test_codes = {find(id_): code for code, id_ in enumerate(test.values)}
    across = len(test.values)
    cells = [
        code * across + test_codes[find(id_)]
        for code, model in enumerate(enrol.values)
        for id_ in members.get(find(model), ())
        if find(id_) in test_codes
    ]
    if not cells:
        return []
    is_own = Computed(partial(_is_among, np.sort(cells), across), (enrol.codes, test.codes))
    count, rows = find_marked(table, is_own)
    if not count:
        return []
    return [
        f"in {counted(count, 'trial')}, such as {part.locate(rows[0])}, the test vector is one of "
        "those enrolled. That flatters the system: take such trials off the list."
    ]


def of_speakers(table: Table) -> list[str]:
    """Of the key's targets whose vectors have two speakers."""
    if not all(side in table.fields for side in SIDES):
        return []
    count, example = split_targets([table])
    if not count:
        return []
    return [
        f"the key has {counted(count, 'target trial')} with a different speaker on each side, such "
        f"as {example}. Its labels were used. Check that it and the speakers are of these vectors."
    ]


def _is_among(cells: Ints, across: int, enrol: Array, test: Array) -> Mask:
    wanted = enrol.astype(np.int64) * across + test
    return np.asarray(cells.take(cells.searchsorted(wanted), mode="clip") == wanted)
