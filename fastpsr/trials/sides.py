"""One side of the trials: its ids, each held once, and all that is known of each id.

A set of trials has two sides, the enrolments and the tests, and for each trial a code into each.
Speakers, durations and embeddings are stored here for each id, and never for each trial.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine import arrow
from fastpsr.engine.fields import is_missing, to_number
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.id_patterns import IdPattern, joined_on
from fastpsr.trials.matrices import numbered

SPEAKER = "speaker"
COUNT, TOTAL = "count", "total_"  # of a model's recordings, and of each of their numbers


class Attribute(NamedTuple):
    """A column of a side: one value for each id."""

    values: pa.Array  # texts or numbers, with a null for an id of which nothing is said
    source: str  # the file that it came from
    rivals: Mapping[int, str] = {}  # by the id's position: a second value that was given for it
    is_own: bool = False  # it lay beside the vectors, so a table that the user names replaces it
    rows_of: str = ""  # the array whose rows it follows, if it did not go by real ids

    @property
    def is_known(self) -> Mask:
        return arrow.to_mask(self.values.is_valid())

    def numbers(self) -> Floats | None:
        """With NaN where one is missing or disputed. None if it has other text, or no number."""
        encoded = pc.dictionary_encode(arrow.as_text(self.values).fill_null(""))
        numbers = []
        for text in encoded.dictionary.to_pylist():
            numbers.append(to_number(text))
            if math.isnan(numbers[-1]) and not is_missing(text):
                return None
        values = np.array(numbers).take(arrow.to_numpy(encoded.indices))
        values[list(self.rivals)] = np.nan
        return None if np.isnan(values).all() else values

    def merged(self, other: "Attribute") -> "Attribute":
        """With the rows of a second table, which may repeat a value but not contradict it."""
        if self.is_own:
            return other
        differ = arrow.to_mask(pc.not_equal(self.values, other.values))
        rivals = {at: other.values[at].as_py() for at in np.flatnonzero(differ).tolist()}
        return Attribute(
            pc.coalesce(self.values, other.values),
            " and ".join(dict.fromkeys([self.source, other.source])),
            {**self.rivals, **other.rivals, **rivals},
            rows_of=self.rows_of or other.rows_of,
        )


class Members(NamedTuple):
    """The recordings that each model is made of."""

    side: "Side"
    rows: Ints  # their positions in `side`, model after model
    starts: Ints  # where each model's begin among `rows`

    @property
    def models(self) -> Ints:
        """The model of each of `rows`."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.rows)))


@dataclass(frozen=True, eq=False)
class Side:
    """Some recordings, models or speakers."""

    name: str  # the file as it was typed, or what data in memory is called
    ids: Sequence[str]
    has_ids: bool = True  # or else `ids` are only the rows' numbers, from 0
    columns: Mapping[str, Attribute] = field(default_factory=dict)
    vectors: Array | None = None  # a row for each id. They are ours, and may be changed in place
    invalid: frozenset[int] = frozenset()  # the rows whose vectors are NaN
    members: Members | None = None
    is_in_order: bool = True  # its ids are in an order that a list without ids could follow
    form: str = ""  # what messages call the kind of its file
    paths: tuple[str, ...] = ()  # every file that was read for it

    @classmethod
    def of_rows(cls, name: str, rows: int, vectors: Array | None = None) -> Self:
        return cls(name, numbered(rows), has_ids=False, vectors=vectors)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_numbered(self) -> bool:
        """Whether its ids are 0, 1, 2 and so on, in any order."""
        return all(map(str.isdecimal, self.ids)) and set(self.ids) == set(numbered(len(self)))

    @property
    def recordings(self) -> "Side":
        """The side itself or, if it holds models, what those are made of."""
        return self.members.side if self.members else self

    def called(self, row: int) -> str:
        """One of its vectors, for a message."""
        what = f"vector {listed([self.ids[row]])}" if self.has_ids else f"row {row}"
        return f"{what} of {self.name}"

    def invalid_recording(self, row: int) -> str:
        """For a message: a vector that is NaN or, of such a model, the first recording that is."""
        if not self.members:
            return self.called(row)
        side, rows, starts = self.members
        return side.called(next(r for r in rows[starts[row] :].tolist() if r in side.invalid))

    def with_ids(self, ids: Sequence[str], source: str) -> Self:
        """The same rows, under the ids that `source` gives in their order."""
        if len(ids) != len(self):
            raise InputError(
                f"{source} has {counted(len(ids), 'id')}, and {self.name} has "
                f"{counted(len(self), 'row')}. Give one id for each, in order."
            )
        if "" in ids:
            raise InputError(f"the id of row {ids.index('')} is empty in {source}. Give it one.")
        if rows := first_repeat(ids):
            raise InputError(
                f"the id {listed([ids[rows[0]]])} is repeated in {source}, at rows {rows[0]} and "
                f"{rows[1]}. Give each row an id of its own or, to go by the rows' order, as "
                "--paired does, add --ids ''."
            )
        return replace(self, ids=ids, has_ids=True)

    def with_columns(self, columns: Mapping[str, Attribute]) -> Self:
        """A column that the side has already gains the new one's rows."""
        merged = {
            name: self.columns[name].merged(new) if name in self.columns else new
            for name, new in columns.items()
        }
        return replace(self, columns={**self.columns, **merged})

    def positions(self, wanted: Sequence[str], file: str, pattern: IdPattern | None) -> Ints:
        """Where each of another file's distinct ids is on this side, or -1."""
        own = arrow.from_texts(joined_on(pattern, self.ids, self.name))
        return positions_in(own, arrow.from_texts(joined_on(pattern, wanted, file)))

    def attributes(self) -> dict[str, Attribute]:
        """Its columns. A model without a value of its own has that of its recordings.

        It also has their count, and the total of each of their columns of numbers.
        """
        found = dict(self.columns)
        if not self.members:
            return found
        _, rows, starts = self.members
        sums = {COUNT: np.diff(starts, append=len(rows)).astype(np.float64)}
        for name, theirs in self.members.side.columns.items():
            if name != SPEAKER and (numbers := theirs.numbers()) is not None:
                sums[TOTAL + name] = np.add.reduceat(numbers[rows], starts)
            if agreed := self._agreed(name, theirs):
                own = found.get(name, agreed)
                found[name] = own._replace(values=pc.coalesce(own.values, agreed.values))
        for name, values in sums.items():
            found.setdefault(name, Attribute(arrow.from_numpy(values), self.name, is_own=True))
        return found

    def _agreed(self, name: str, theirs: Attribute) -> Attribute | None:
        """Each model's value, if its recordings agree. None if any differ, as durations will."""
        assert self.members
        _, rows, starts = self.members
        values = theirs.values.take(arrow.from_numpy(rows))
        codes = positions_in(values.drop_null().unique(), values)
        last = np.maximum.reduceat(np.where(codes >= 0, np.arange(len(rows)), -1), starts)
        models = self.members.models
        if (differs := (codes >= 0) & (codes != codes[last[models]])).any():
            if name != SPEAKER:
                return None
            row = int(differs.argmax())
            both = values[row].as_py(), values[int(last[models[row]])].as_py()
            raise InputError(
                f"the model {listed([self.ids[models[row]]])} of {self.name} has enrolments of the "
                f"speakers {listed(both)}. Give each model one speaker."
            )
        disputed = np.flatnonzero(np.isin(rows, list(theirs.rivals))).tolist()
        rivals = {int(models[at]): theirs.rivals[int(rows[at])] for at in disputed}
        return theirs._replace(values=arrow.taken(values, last), rivals=rivals)


def positions_in(known: pa.Array, wanted: pa.Array) -> Ints:
    """Where each wanted value first is among the known, or -1."""
    if len(known) <= 2 * len(wanted):
        return _looked_up(known, wanted)
    # A hash table takes some 100 bytes for each value, so it is made of the shorter array.
    places = _looked_up(wanted, known)
    rows = np.flatnonzero(places >= 0)[::-1]
    firsts = np.full(len(wanted), -1)
    firsts[places[rows]] = rows
    return firsts[_looked_up(wanted, wanted)]


def _looked_up(known: pa.Array, wanted: pa.Array) -> Ints:
    # Arrow's own pool would reserve megabytes that a matrix and its key otherwise never need.
    found = pc.index_in(wanted, value_set=known, memory_pool=pa.system_memory_pool())
    return np.where(arrow.to_mask(found.is_valid()), arrow.to_numpy(found), -1).astype(np.int64)


def first_repeat(ids: Sequence[str]) -> tuple[int, int] | None:
    """The first two rows that have the same id."""
    if len(set(ids)) == len(ids):
        return None
    seen: dict[str, int] = {}
    return next((seen[id_], row) for row, id_ in enumerate(ids) if seen.setdefault(id_, row) != row)
