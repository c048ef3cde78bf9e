"""Reading a sheet's scores, labels and ids, and bringing another sheet into its order."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, InMemory, as_floats, side_by_side, width
from fastpsr.engine.fields import FEW_VALUES, Field, check_few
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, counted, listed
from fastpsr.io import arrow, joins
from fastpsr.io.coding import MOST_IDS, Fingerprinted, TextCoder, Texts, most_worth_coding
from fastpsr.io.equal_ids import labels_of_ids
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Batch, Sheet, encode

SHARDS = "If the files are parts of one set, add --shards (in Python, give load a list)"

_BatchIds = dict[tuple[str, ...], Fingerprinted]  # by the name of an id, or those of ids to glue


@dataclass(frozen=True)
class Contents:
    """What one scan of a sheet yields."""

    assignment: Assignment
    rows: int
    scores: Column | None
    labels: Field | Column | None
    prints: joins.TrialIds | None  # the fingerprints of the ids to join on, if there are any

    @property
    def sheet(self) -> Sheet:
        return self.assignment.sheet

    @classmethod
    def read(
        cls, assignment: Assignment, ids: tuple[str, ...], *, glued: bool, needs_ids: bool = False
    ) -> Self:
        """`glued` joins the ids with '*', to meet a file that writes them so.

        Coding ids makes a scan half as long again. So unless the caller `needs_ids`, only those to
        join on are coded now, and the sheet codes any others if it is asked for them.
        """
        sheet = assignment.sheet
        roles = assignment.roles
        label = roles.label if sheet.is_target is None else ()
        # Scores and labels are read in place where the format allows, and else scanned to scratch.
        placed = [column for name in roles.scores if (column := sheet.in_place(name, scores=True))]
        placed_labels = sheet.labels_in_place(label[0]) if len(label) == 1 else None
        commas = {} if placed else {name: sheet.decimal_comma(name) for name in roles.scores}
        scans_labels = bool(label and not placed_labels)

        joined = _grouped(ids, glued)
        sheet.ids_of_trials = roles.ids if assignment.ids_are_certain else ids
        coders = {names: TextCoder() for names in joined}
        if needs_ids and sheet.can_chain:
            coders |= {(name,): TextCoder() for name in sheet.ids_of_trials}
        spool, words = Spool(), TextCoder()

        def work(batch: Batch) -> tuple[int, list[Array], Fingerprinted | None, _BatchIds]:
            return (
                batch.rows,
                [batch.numbers(name, comma, strict=True) for name, comma in commas.items()],
                _labels(sheet, batch, label) if scans_labels else None,
                {names: _ids(batch, names) for names in list(coders)},
            )

        rows = 0
        if commas or ids or scans_labels or not (placed or placed_labels):
            for count, scores, labels, parts in sheet.scan(work):
                rows += count
                if scores:
                    spool.append(scores[0] if len(scores) == 1 else np.column_stack(scores))
                if labels:
                    words.add(labels)
                    check_few(",".join(label), words.count, FEW_VALUES)
                _code_ids(coders, parts, joined)
        else:
            rows = (placed_labels or placed[0]).shape[0]
        if not rows and sheet.is_target is None:
            raise InputError(f"{sheet.name} holds no trials.")
        texts = {names: coder.finish() for names, coder in coders.items()}
        for (name, *glued_to), each in texts.items():
            if each.codes and not glued_to:
                sheet.coded[name] = each

        all_scores: Column | None = None
        if placed:
            all_scores = side_by_side(placed)
        elif commas:
            all_scores = spool
        all_labels: Field | Column | None = placed_labels
        if scans_labels:
            all_labels = Field(partial(words.finish().coded, ",".join(label)))
        prints = joins.TrialIds(tuple(texts[names] for names in joined)) if ids else None
        return cls(assignment, rows, all_scores, all_labels, prints)

    def matched_by(self, pattern: IdPattern) -> Self:
        """With the pattern's part of each id to join on. The sheet keeps its ids as written."""
        if not self.prints:
            return self
        joined = _grouped(self.assignment.roles.ids, pattern.glued)
        columns = zip(joined, self.prints.ids, strict=True)
        parts = tuple(_parts_of(self.sheet, names, texts, pattern) for names, texts in columns)
        return replace(self, prints=joins.TrialIds(parts))


def _grouped(ids: tuple[str, ...], glued: bool) -> list[tuple[str, ...]]:
    """The columns that make each id of a join: one each, or all of them glued into one."""
    return [ids] if glued else [(name,) for name in ids]


def _parts_of(sheet: Sheet, names: tuple[str, ...], ids: Texts, pattern: IdPattern) -> Texts:
    """The same column with the fingerprints of the ids' parts."""

    def prints_of(values: list[str]) -> Array:
        return Fingerprinted.of(arrow.from_texts(pattern.parts(values, sheet.name))).prints

    if ids.codes:
        return ids._replace(prints=InMemory(prints_of(ids.coded(names[0], MOST_IDS).values)))
    prints = Spool()  # the ids were too many to keep, so they are read again
    for values, which in sheet.scan(lambda batch: encode(_glued(batch, names))):
        prints.append(prints_of(values).take(which, axis=0))
    if rows := joins.find_merged(ids.prints, prints):
        one, other = ("*".join(cells) for _, cells in sheet.rows(rows, names))
        raise pattern.merges(one, other, sheet.name)
    return ids._replace(prints=prints)


def _labels(sheet: Sheet, batch: Batch, names: tuple[str, ...]) -> Fingerprinted:
    if len(names) == 1:
        return batch.fingerprinted(names[0])
    return Fingerprinted.of(labels_of_ids(sheet, batch, names))


def _ids(batch: Batch, names: tuple[str, ...]) -> Fingerprinted:
    if len(names) == 1:
        return batch.fingerprinted(names[0])
    return Fingerprinted.of(_glued(batch, names))


def _glued(batch: Batch, names: tuple[str, ...]) -> pa.Array:
    parts = [arrow.as_text(batch.column(name)) for name in names]
    return pc.binary_join_element_wise(*parts, arrow.from_texts("*")[0])


def _code_ids(
    coders: dict[tuple[str, ...], TextCoder], parts: _BatchIds, joined: list[tuple[str, ...]]
) -> None:
    """Of a column with too many ids, a join keeps the fingerprints, and nothing else is kept."""
    for names, coder in list(coders.items()):
        coder.add(parts[names])
        if names in joined:
            if coder.count > MOST_IDS:
                coder.forget_values()
        elif coder.count > most_worth_coding(coder.rows):
            del coders[names]


def shared_ids(assignments: list[Assignment]) -> list[tuple[str, ...]]:
    """For each sheet, the columns to join on. Without any, its rows pair by position."""
    ids = [assignment.roles.ids for assignment in assignments]
    having = [assignment for assignment in assignments if assignment.roles.ids]
    if len(having) < 2:
        return [()] * len(assignments)
    if all(each.ids_are_certain for each in having) or not all(each.sheet.named for each in having):
        return ids
    # Among columns with names of the users' own, those that all the files have are the ids.
    spellings = [{name.casefold(): name for name in columns} for columns in ids]
    first, *others = filter(None, spellings)
    common = [name for name in first if all(name in other for other in others)]
    drops_a_known_id = any(
        each.ids_are_certain and len(each.roles.ids) != len(common) for each in having
    )
    if not common or drops_a_known_id:
        return ids
    return [tuple(spelt[name] for name in common) if spelt else () for spelt in spellings]


@dataclass(frozen=True)
class Aligned:
    """Another sheet's contents in the base's order."""

    base: Contents
    other: Contents
    matched: joins.Matched | None  # None where the orders agree

    @classmethod
    def of(cls, base: Contents, other: Contents) -> Self:
        if other is base:
            return cls(base, other, None)
        if not (base.prints and other.prints):
            _check_lengths(base, other)
            return cls(base, other, None)
        scores = other.scores and Computed(as_floats, (other.scores,), width(other.scores))
        try:
            if joins.in_same_order(base.prints, other.prints):
                joins.check_distinct(base.prints)
                return cls(base, other, None)
            return cls(base, other, joins.match(base.prints, other.prints, scores))
        except joins.Repeats as repeats:
            culprit = base if repeats.in_base else other
            raise InputError(
                f"{culprit.sheet.name} has {counted(repeats.count, 'trial')} more than "
                f"once, so the files cannot be joined: {examples(culprit, repeats.rows)}. Remove "
                "the repeats or, if other columns tell them apart, name all the id columns with "
                "--ids and --key-ids (--ids '' pairs rows by position)."
            ) from None

    @property
    def scores(self) -> Column | None:
        return self.matched.values if self.matched else self.other.scores

    @property
    def present(self) -> Column | None:
        """Which of the base's rows the other sheet has; None if it has all."""
        return self.matched.present if self.matched else None

    def locate(self, row: int) -> str:
        there = int(self.matched.rows().read(row, row + 1)[0]) if self.matched else row
        return self.other.sheet.locate(there)

    def carry(self, field: Field) -> Field:
        """One of the other sheet's fields. Each way of reading it costs a join."""
        if not self.matched:
            return field

        def coded(most: int) -> Coded:
            codes, values = field.read_coded(most)
            return Coded(self._move(codes), values)

        def numbers() -> Column:
            return self._move(replace(field).numbers)  # a copy, so that only the result is kept

        return replace(field, read_coded=coded, read_numbers=numbers, texts=None)

    def _move(self, column: Column) -> Column:
        assert self.base.prints and self.other.prints
        moved = joins.match(self.base.prints, self.other.prints, column).values
        assert moved
        return moved


def _check_lengths(base: Contents, other: Contents) -> None:
    """Rows that pair by position must be equally many, in all and in each shard."""
    if base.rows != other.rows:
        shards = f" {SHARDS}." if base.scores and other.scores else ""
        raise InputError(
            f"{base.sheet.name} has {counted(base.rows, 'trial')} and {other.sheet.name} has "
            f"{other.rows:,}. Without ids in both, rows pair by position: give the same trials, "
            f"or name the ids with --ids and --key-ids.{shards}"
        )
    ours, theirs = base.sheet.lengths, other.sheet.lengths
    if len(ours) == len(theirs) and ours != theirs:
        raise InputError(
            f"the shards of {base.sheet.name} and of {other.sheet.name} differ in length. Without "
            "ids, rows pair by position: give the same trials."
        )


def repeats_note(shards: Contents) -> list[str]:
    """A job that ran twice leaves its trials in two shards."""
    assert shards.prints
    try:
        joins.check_distinct(shards.prints)
    except joins.Repeats as repeats:
        return [
            f"the shards have {counted(repeats.count, 'trial')} more than once, and each copy "
            f"counts: {examples(shards, repeats.rows)}."
        ]
    return []


def examples(contents: Contents, rows: list[int]) -> str:
    """Some trials by their ids and places."""
    found = contents.sheet.rows(rows, contents.assignment.roles.ids)
    return "; ".join(
        f"{listed([' '.join(ids)])} at {where}" if ids else where for where, ids in found
    )
