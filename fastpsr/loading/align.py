"""Bringing one file's trials into the order of another's, which is called the base.

Rows are paired by id wherever both files have ids, and by position only where one has none.

    the other is embeddings       each of the base's trials is scored, by its two ids
    both are matrices             a permutation of the rows, and one of the columns
    otherwise                     a join, through a grid of all pairs of ids or in buckets
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine import arrow
from fastpsr.engine.codes import Along, Coded, code_type
from fastpsr.engine.columns import Column, Computed, RowNumbers, as_floats, both, ranges, width
from fastpsr.engine.counts import count_marked
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field
from fastpsr.engine.matrices import Cells, rearranged
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading import joins
from fastpsr.loading.positions import check_pair_by_position
from fastpsr.loading.trial_files import TrialFile, id_fields, pair_in_words
from fastpsr.sheets.coding import Fingerprinted, TextCoder
from fastpsr.trials.id_patterns import ADVICE, IdPattern, in_halves, joined_on
from fastpsr.trials.sides import Side

_ADVICE_BY_SIDE = (
    "If those are models, list their vectors with --enrolments",
    "If the tests are in another file, give it with --test-embeddings",
)


class Aligned(NamedTuple):
    """A file in the base's order. Its `present` marks the base's rows that it has."""

    file: TrialFile
    own: TrialFile  # in its own order
    by_id: bool
    extra: int = 0  # its trials that the base lacks


def align(files: Sequence[TrialFile], pattern: IdPattern | None, *, by_row: bool) -> list[Aligned]:
    """Each file in the order of the first. `by_row` means the user said to pair by position."""
    stored = [each for each in files if not each.scorer]
    if not all(each.pairs and each.sides for each in stored) and len(stored) > 1:
        with_ids = (each for each in stored if each.pairs or any(s.has_ids for s in each.sides))
        lists = {each: as_list(each, pattern) for each in with_ids}
        files = [lists.get(each, each) for each in files]
    base = files[0]
    named = next((each for each in files if _has_ids(each) and not each.scorer), base)
    found = [Aligned(base, base, _has_ids(base))]
    for other in files[1:]:
        if other.scorer and named.ids:
            found.append(_scored(named, other, pattern))
        elif base.pairs and other.pairs:
            found.append(_permuted(base, other, pattern))
        elif base.prints and other.prints:
            found.append(_joined(base, other))
        else:
            check_pair_by_position(base, other, by_row=by_row)
            found.append(Aligned(other, other, by_id=False))
    _check_one_order([each for each in files if not each.scorer], pattern)
    return found


def _has_ids(file: TrialFile) -> bool:
    return bool(file.prints or (file.pairs and file.sides and file.sides[0].has_ids))


def as_list(matrix: TrialFile, pattern: IdPattern | None) -> TrialFile:
    """A matrix or paired vectors with a list's fingerprints, and only the rows that are trials."""
    file, present = matrix, matrix.present
    if present:
        cells = _only(present, RowNumbers(0, present.shape))

        def locate(row: int) -> str:
            return matrix.locate(int(cells.read(row, row + 1)[0]))

        file = matrix.moved(partial(_only, present), cells.shape[0], present=None, locate=locate)
    texts = []
    for codes, values in (each.coded for each in file.ids.values()):
        coder = TextCoder()
        coder.add(Fingerprinted.of(arrow.from_texts(joined_on(pattern, values, file.name))))
        texts.append(coder.finish()._replace(codes=codes))
    return replace(file, prints=joins.TrialIds(tuple(texts)))


def _only(present: Column, column: Column) -> Column:
    def read(edges: tuple[int, int]) -> Array:
        return column.read(*edges)[present.read(*edges)]

    spool = Spool()
    for values in Executor("reading a matrix").map(read, ranges(column)):
        spool.append(values)
    return spool


def _joined(base: TrialFile, other: TrialFile) -> Aligned:
    assert base.prints and other.prints
    ours, theirs = base.prints, other.prints
    scores = other.scores and Computed(as_floats, (other.scores,), width(other.scores))
    try:
        if joins.in_same_order(ours, theirs):
            joins.check_distinct(ours)
            return Aligned(other, other, by_id=True)
        matched = joins.match(ours, theirs, scores)
    except joins.Repeats as repeats:
        raise _repeated(base if repeats.in_base else other, repeats) from None

    def move(column: Column) -> Column:
        moved = joins.match(ours, theirs, column).values
        assert moved
        return moved

    def locate(row: int) -> str:
        return other.locate(int(matched.rows().read(row, row + 1)[0]))

    file = other.moved(
        move, base.rows, scores=matched.values, present=matched.present, locate=locate
    )
    return Aligned(file, other, True, matched.extra)


def check_no_repeats(file: TrialFile) -> None:
    try:
        if file.prints:
            joins.check_distinct(file.prints)
    except joins.Repeats as repeats:
        raise _repeated(file, repeats) from None


def _repeated(file: TrialFile, repeats: joins.Repeats) -> InputError:
    return InputError(
        f"{file.name} has {counted(repeats.count, 'trial')} more than once, so the files cannot be "
        f"joined: {file.examples(repeats.rows)}. If other columns tell them apart, every file "
        "needs those: name them with --ids and --key-ids. Otherwise remove the repeats, or "
        "pair the rows by position with --ids ''."
    )


def _permuted(base: TrialFile, other: TrialFile, pattern: IdPattern | None) -> Aligned:
    """Align two matrices by permuting the other's rows and columns. Neither is copied."""
    assert base.pairs and other.pairs
    shape, by_id = base.pairs.matrix, _has_ids(base) and _has_ids(other)
    if by_id:
        pairs = zip(base.sides, other.sides, strict=True)
        rows, across = (theirs.positions(ours.ids, base.name, pattern) for ours, theirs in pairs)
    else:
        _check_same_shape(base, other)
        rows, across = map(np.arange, shape)

    def move(column: Column) -> Column:
        if isinstance(column, Along):
            places = (rows, across)[column.axis].clip(0)  # an id that it lacks is not `present`
            return Along(column.table.take(places), shape, column.axis)
        assert isinstance(column, Cells)
        return Cells(rearranged(column.matrix, rows, across))

    def locate(cell: int) -> str:
        assert other.pairs
        return other.locate(
            rows[cell // shape[1]] * other.pairs.matrix[1] + across[cell % shape[1]]
        )

    found = [Along(at >= 0, shape, axis) for axis, at in enumerate((rows, across)) if at.min() < 0]
    present = both(*found, other.present and move(other.present))
    file = other.moved(move, base.rows, present=present, locate=locate)
    if other.labels and not isinstance(other.labels, Field):
        file = replace(file, labels=move(other.labels))
    shared = count_marked(both(base.present, present), base.rows)
    return Aligned(file, other, by_id, count_marked(other.present, other.rows) - shared)


def _check_same_shape(base: TrialFile, other: TrialFile) -> None:
    ours, theirs = (tuple(map(len, each.sides)) for each in (base, other))
    if ours != theirs:
        raise InputError(
            f"{base.name} has shape {ours} and {other.name} {theirs}. Without ids in both, cells "
            "pair by position: give a row for each enrolment and a column for each test in both. "
            "Is one transposed?"
        )


def _scored(base: TrialFile, other: TrialFile, pattern: IdPattern | None) -> Aligned:
    """Embeddings can score any trial whose two ids they have."""
    assert other.scorer
    trials = in_halves([each.coded for each in base.ids.values()])
    by_id = not base.sides or (base.sides[0].has_ids and other.sides[0].has_ids)
    if by_id or base.sides[1].has_ids:
        each_side = zip(other.sides, trials, _ADVICE_BY_SIDE, strict=True)
        places = [_places(side, ids, base.name, pattern, way) for side, ids, way in each_side]
    else:
        _check_same_shape(base, other)
        places = [np.arange(len(side)) for side in other.sides]
    if not base.scorer:
        check_no_repeats(base)
    found = list(zip(other.sides, trials, places, strict=True))
    codes = [ids.lookup(own.clip(0).astype(code_type(len(side)))) for side, ids, own in found]
    present = both(*(ids.lookup(own >= 0) for _, ids, own in found if own.min() < 0))

    def locate(row: int) -> str:
        lacking = [
            f"{side.name} has no {listed([ids.at(row)])}"
            for side, ids, own in found
            if own[ids.codes.read(row, row + 1)[0]] < 0
        ]
        if row == 0 and len(lacking) == 2:
            lacking.append("if that first row names the columns, add --header")
        return "; ".join(lacking) or pair_in_words(other.sides, codes, row)

    file = replace(
        other,
        rows=base.rows,
        scores=other.scorer(*codes),
        present=present,
        ids=id_fields(other.sides, codes),
        pairs=None,
        locate=locate,
    )
    extra = max(other.rows - base.rows, 0) if base.scorer and not present else 0
    return Aligned(file, other, True, extra)


def _places(side: Side, wanted: Coded, file: str, pattern: IdPattern | None, way: str) -> Ints:
    """The row of each wanted id's vector, or -1. `way` is the advice if none has one."""
    places = side.positions(wanted.values, file, pattern)
    if not side.has_ids and places.min() < 0:  # so the ids that did match are not row numbers
        raise InputError(
            f"{file} has the id {listed([wanted.values[int(places.argmin())]])}, and "
            f"{side.name} has no ids, only the row numbers 0 to {len(side) - 1}. List its ids in "
            "a file, in order, and give that with --ids."
        )
    if places.max() < 0:
        way = f"{way}. {ADVICE}"
        raise InputError(
            f"{side.name} has none of the {counted(len(places), 'id')} that {file} needs, "
            f"such as {listed(wanted.values[:2])}. It has {listed(side.ids[:2])}. {way}."
        )
    return places


def _check_one_order(files: list[TrialFile], pattern: IdPattern | None) -> None:
    """A file with no ids could follow any file that has ids, so those must all be in one order."""
    bare, named = [each for each in files if not _has_ids(each)], list(filter(_has_ids, files))
    for other in named[1:] if bare else ():
        if not in_same_order(named[0], other, pattern):
            raise InputError(
                f"{bare[0].name} has no ids, so its rows could be in the order of {named[0].name} "
                f"or of {other.name}, which differ. Give it ids, or sort those alike."
            )


def in_same_order(one: TrialFile, other: TrialFile, pattern: IdPattern | None) -> bool:
    """Whether two files that have ids have the same ones, row for row."""
    if one.prints and other.prints:
        return joins.in_same_order(one.prints, other.prints)
    return all(
        np.array_equal(ours.positions(theirs.ids, other.name, pattern), np.arange(len(ours)))
        for ours, theirs in zip(one.sides, other.sides, strict=True)
    )
