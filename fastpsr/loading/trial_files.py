"""What every reader returns: one file's trials, whose scores and labels are both optional."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.backends.scoring import ScoreColumn
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.fields import Field
from fastpsr.engine.pairs import Pairs
from fastpsr.errors import listed
from fastpsr.loading.joins import TrialIds
from fastpsr.notes.note import Note
from fastpsr.sheets.sheet import Roles, Sheet
from fastpsr.trials.matrices import IDS
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.sides import Side

Move = Callable[[Column], Column]  # a column with its rows in another order
LookUp = Callable[[Sequence[int] | Array], list[tuple[str, dict[str, str]]]]  # places and ids


@dataclass(frozen=True, eq=False)
class TrialFile:
    """A list, a matrix or a set of embeddings. Its columns are all of the same length."""

    name: str
    description: str  # how it was read
    rows: int
    locate: Callable[[int], str]  # a row's place in the file, for a message
    scores: Column | None = None
    meanings: tuple[Meaning, ...] = ()  # of each system
    labels: Field | Column | None = None
    is_target: bool | None = None  # where all its trials are of one class
    weights: Column | None = None
    present: Column | None = None  # which rows are trials; None if all are
    ids: Mapping[str, Field] = field(default_factory=dict)  # in the order in which they are joined
    conditions: Mapping[str, Field] = field(default_factory=dict)
    prints: TrialIds | None = None  # the fingerprints of a list's ids, if it is to be joined
    look_up: LookUp | None = None  # quicker than `ids` for a few rows, if those are not yet coded

    # A matrix and embeddings have sides, into which the codes of their `ids` point.
    sides: tuple[Side, ...] = ()
    pairs: Pairs | None = None  # where the rows are the cells of a matrix
    scorer: ScoreColumn | None = None  # where any pair of ids can be scored
    measures: tuple[Mapping[str, Floats], ...] = ()  # the vectors' quality measures, for each side
    own_pairs: tuple[Ints, Ints] | None = None  # the codes of ids that have a recording in common

    # These are for the writers, which copy the file's columns or its very layout.
    layout: str = ""  # "matrix", "embeddings", or the name of a known one, such as "Kaldi"
    sheet: Sheet | None = None
    roles: Roles = field(default_factory=Roles)  # by the sheet's own names
    titles: Mapping[str, str] = field(default_factory=dict)  # what users call each of those

    has_choices: bool = False  # --score and --label could apply
    paths: tuple[str, ...] = ()  # any files that it was read from, other than its sheet's
    notes: list[Note] = field(default_factory=list)

    @property
    def first_file(self) -> str:
        return self.sheet.first_shard.name if self.sheet else self.name

    @property
    def label_field(self) -> Field | None:
        labels = self.labels
        return labels if labels is None or isinstance(labels, Field) else Field.of("label", labels)

    def moved(self, move: Move, rows: int, **changes: object) -> Self:
        """The same trials in another order. A condition is moved only if it is asked for."""

        def carried(own: Field) -> Field:
            def coded(most: int) -> Coded:
                codes, values = own.read_coded(most)
                return Coded(move(codes), values)

            # `numbers` reads from a copy, so that only what was moved is kept.
            numbers = own.read_numbers and (lambda: move(replace(own).numbers))
            return replace(own, read_coded=coded, read_numbers=numbers, texts=None)

        labels = self.label_field
        moved = {
            "rows": rows,
            "labels": labels and carried(labels),
            "weights": self.weights and move(self.weights),
            "ids": {title: carried(each) for title, each in self.ids.items()},
            "conditions": {title: carried(each) for title, each in self.conditions.items()},
            "prints": None,
            "look_up": None,
            "pairs": None,
        }
        if "scores" not in changes:
            moved["scores"] = self.scores and move(self.scores)
        return replace(self, **(moved | changes))  # type: ignore[arg-type]

    def examples(self, rows: Sequence[int]) -> str:
        """Some trials by their ids and places, for a message."""
        if self.look_up:
            found = [(place, list(ids.values())) for place, ids in self.look_up(rows)]
        else:
            codings = [each.coded for each in self.ids.values()]
            found = [(self.locate(row), [each.at(row) for each in codings]) for row in rows]
        return "; ".join(f"{listed([' '.join(ids)])} at {at}" if ids else at for at, ids in found)


class Axes(NamedTuple):
    """Some ids of each of two sides, of which every pair is a row."""

    sides: tuple[Side, ...]
    chosen: tuple[Ints, ...]  # their positions
    is_upper: bool = False  # one set against itself, with each pair once
    notes: Sequence[Note] = ()

    @classmethod
    def whole(cls, sides: Sequence[Side]) -> Self:
        return cls(tuple(sides), tuple(np.arange(len(side)) for side in sides))

    @property
    def pairs(self) -> Pairs:
        return Pairs((len(self.chosen[0]), len(self.chosen[1])), self.is_upper)

    @property
    def codes(self) -> list[Column]:
        return [
            self.pairs.along(chosen.astype(code_type(len(side))), axis)
            for axis, (side, chosen) in enumerate(zip(self.sides, self.chosen, strict=True))
        ]


def id_fields(sides: Sequence[Side], codes: Sequence[Column]) -> dict[str, Field]:
    """The two ids of each trial, from its codes into the sides."""
    return {
        title: Field.of_codes(Coded(own, side.ids))
        for title, side, own in zip(IDS, sides, codes, strict=True)
    }


def among(enrol: Coded, test: Coded, pairs: tuple[Ints, Ints]) -> Column:
    """For each trial, whether its two codes are one of some pairs of codes."""
    if len(np.unique(pairs[1])) == len(pairs[1]):  # then one look-up for each side is enough
        partners = np.full(len(test.values), -1, np.int32)
        partners[pairs[1]] = pairs[0]
        return Computed(np.equal, (enrol.codes, test.lookup(partners)))
    cells = np.unique(cell_numbers(len(test.values), *pairs))
    return Computed(partial(_is_among, cells, len(test.values)), (enrol.codes, test.codes))


def cell_numbers(across: int, enrol: Array, test: Array) -> Ints:
    """One number for each pair of codes, where there are `across` tests."""
    return np.asarray(enrol.astype(np.int64) * across + test)


def _is_among(cells: Ints, across: int, enrol: Array, test: Array) -> Mask:
    wanted = cell_numbers(across, enrol, test)
    return np.asarray(cells.take(cells.searchsorted(wanted), mode="clip") == wanted)


def pair_in_words(sides: Sequence[Side], codes: Sequence[Column], row: int) -> str:
    """A trial of embeddings, for a message."""
    found = [(side, int(own.read(row, row + 1)[0])) for side, own in zip(sides, codes, strict=True)]
    words = " against ".join(listed([side.ids[code]]) for side, code in found)
    faults = [side.invalid_recording(code) for side, code in found if code in side.invalid]
    return f"{words} ({faults[0]} is all zeros, or has a NaN or an infinity)" if faults else words
