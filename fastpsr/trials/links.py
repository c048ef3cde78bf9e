"""Speakers that nobody named: the ids that target trials link, directly or through other ids.

An id's text need not mean one thing everywhere. Row 3 and column 3 of a bare matrix may be two
people, and so may row 3 of two shards. The non-target trials tell: if ids are wrongly taken as one,
those come to have the same speaker on both sides.

Each pass holds a few numbers for each id, and nothing for each trial.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, compress, islice
from typing import NamedTuple

import numpy as np
import scipy

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, ranges
from fastpsr.engine.counts import count_trials, count_values, find_marked
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import MOST_IDS_HELD, MOST_VALUES, Field, TooManyValues
from fastpsr.engine.tables import Rows, Source, Table
from fastpsr.errors import InputError
from fastpsr.notes.kinds import GIVE_SPEAKERS
from fastpsr.notes.note import Note
from fastpsr.trials.id_patterns import in_halves
from fastpsr.trials.matrices import numbered

_MOST_INSIDE = 0.5  # the share of non-targets that may have one inferred speaker on both sides


class Links(NamedTuple):
    """For each table, the speaker on each of its two sides. Each is called by one of their ids."""

    sides: list[list[Coded]]
    notes: list[Note]


class _Naming(NamedTuple):
    """A guess at where equal texts are different ids: on the two sides, or in different shards."""

    sides_differ: bool = False
    shards_differ: tuple[int, ...] = ()  # on these sides

    def scope(self, table: int, side: int) -> str:
        """What follows an id's text, to tell it from the others."""
        of_side = " (test)" if side and self.sides_differ else ""
        return of_side + (f" (shard {table + 1})" if side in self.shards_differ else "")


class _Ids(NamedTuple):
    """One side of one table. Its values are the nodes of the graph from `first` on."""

    table: int
    side: int
    coded: Coded
    first: int

    def lookup(self, of_node: Array) -> Column:
        return self.coded.lookup(of_node[self.first : self.first + len(self.coded.values)])


class _Grouping(NamedTuple):
    """What one naming makes of the nodes."""

    names: list[str]  # of the ids
    id_of: Ints  # for each node, or 0 for a node that is in no kept trial
    speaker_of: Ints  # for each id
    inside: int  # how many non-target trials have one speaker on both sides


def find_links(source: Source) -> Links | None:
    """None if the trials have no ids, or if no id is in two of them."""
    codings = _without_placeholders([_ids_of(table) for table in source])
    if not all(codings):
        return None
    graph = _Graph(source, codings)
    found = graph.likeliest()
    non, tar = (np.bincount(found.id_of, each) for each in graph.counts.T)
    if (non + tar).max() <= 1:
        return None
    n_non = count_trials(source)[0]
    if found.inside > _MOST_INSIDE * n_non:
        raise InputError(
            "no speakers are given, and the ids do not show them: the target trials link the two "
            f"sides of {found.inside:,} of the {n_non:,} non-target trials. Check the labels and "
            f"--ids. {GIVE_SPEAKERS}. Or, to take the trials as independent, use --speakers trials."
        )
    notes = []
    if found.inside:
        notes.append(Note("linked_non_targets", n=found.inside))
    if all(len(own) == 1 for own in codings):
        notes.append(Note("one_id"))
    elif unlinked := int(np.count_nonzero(tar == 0)):
        notes.append(Note("unlinked_ids", n=unlinked))
    return Links(graph.speakers(found, is_lone=(tar == 0) & (non == 1)), notes)


class _Graph:
    """A node for each value of each side of each table, and an edge for each target trial."""

    def __init__(self, source: Source, codings: Sequence[Sequence[Coded]]) -> None:
        self._source = source
        firsts = accumulate((len(coded.values) for own in codings for coded in own), initial=0)
        self._tables = [
            [_Ids(table, side, coded, next(firsts)) for side, coded in enumerate(own)]
            for table, own in enumerate(codings)
        ]
        self._sides = [ids for own in self._tables for ids in own]
        # Of each node's (non-target, target) trials.
        self.counts = np.concatenate([count_values(source[i.table], i.coded) for i in self._sides])
        self._occurs = np.asarray(self.counts.any(axis=1))
        self._component_of = np.arange(len(self.counts))
        for table, own in zip(source, self._tables, strict=True):
            if len(own) == 2 and table.is_target is not False:
                self._add_edges(table, own)

    def likeliest(self) -> _Grouping:
        """Equal texts are one id, unless they may be mere numbers and the labels speak against it.

        A wrong label puts a few non-targets inside a speaker under any naming, and a wrong naming
        puts many.
        """
        plain = self._grouped(_Naming())
        if not plain.inside:
            return plain
        found = [plain, *map(self._grouped, self._other_namings(plain))]
        fewest = min(each.inside for each in found)
        return next(each for each in found if each.inside <= 2 * fewest)

    def speakers(self, found: _Grouping, is_lone: Mask) -> list[list[Coded]]:
        """Each table's speakers on its two sides.

        A lone id occurs only in one non-target trial, and takes the speaker of the other side.
        """
        called = dict[int, str]()
        for side in (1, 0):  # an enrolment id is preferred
            own = dict[int, str]()
            for ids in (each for each in self._sides if each.side == side):
                nodes = slice(ids.first, ids.first + len(ids.coded.values))
                numbers = found.id_of[nodes][self._occurs[nodes]]
                for number in (numbers[~is_lone[numbers]] if side else numbers).tolist():
                    speaker, name = int(found.speaker_of[number]), found.names[number]
                    own[speaker] = min(own.get(speaker, name), name)
            called |= own
        code_of = np.zeros(found.speaker_of.max() + 1, np.int32)
        code_of[list(called)] = np.arange(len(called))
        names, codes = list(called.values()), code_of[found.speaker_of[found.id_of]]
        tables = []
        for sides in self._tables:
            enrol, test = (ids.lookup(codes) for ids in (sides[0], sides[-1]))
            if len(sides) == 2 and is_lone.any():
                lone = [ids.lookup(is_lone[found.id_of]) for ids in sides]
                test = Computed(np.where, (lone[1], enrol, test))
                enrol = Computed(np.where, (lone[0], test, enrol))
            tables.append([Coded(enrol, names), Coded(test, names)])
        return tables

    def _add_edges(self, table: Table, sides: Sequence[_Ids]) -> None:
        blocks = [Rows(table, *edges) for edges in ranges(table.scores)]
        for edges in Executor().map(partial(_target_edges, sides), blocks, at_once=4):
            enrol, test = (self._component_of[nodes] for nodes in edges)
            if (new := enrol != test).any():
                joined = _components(len(self.counts), enrol[new], test[new])
                self._component_of = joined[self._component_of]

    def _other_namings(self, plain: _Grouping) -> Iterator[_Naming]:
        """From the one that joins the most ids to the one that joins the fewest."""
        if all(map(str.isdecimal, plain.names)) or self._count_inside(plain.id_of):
            yield _Naming(sides_differ=True)
        are_shards = len(self._source) > 1 and not any(
            isinstance(table.is_target, bool) for table in self._source
        )
        values = (ids.coded.values for ids in self._sides)
        if are_shards and all(list(own) == numbered(len(own)) for own in values):
            yield from (_Naming(True, sides) for sides in ((0,), (1,)))
            yield from (_Naming(differ, (0, 1)) for differ in (False, True))

    def _grouped(self, naming: _Naming) -> _Grouping:
        size, occurs = len(self.counts), self._occurs
        known = dict[str, int]()
        id_of = np.zeros(size, np.int64)
        for table, side, coded, first in self._sides:
            scope, values = naming.scope(table, side), coded.values
            codes = np.flatnonzero(occurs[first : first + len(values)])
            names = (values[code] + scope for code in codes.tolist())
            id_of[first + codes] = [known.setdefault(name, len(known)) for name in names]
        # Each id is a further node, with an edge to each component in which it occurs.
        joined = _components(size + len(known), self._component_of[occurs], size + id_of[occurs])
        speaker_of = joined[size:]
        return _Grouping(list(known), id_of, speaker_of, self._count_inside(speaker_of[id_of]))

    def _count_inside(self, of_node: Ints) -> int:
        """The non-target trials whose two sides have the same number."""
        count = 0
        for table, sides in zip(self._source, self._tables, strict=True):
            if len(sides) == 2:
                columns = table.target_column, *(ids.lookup(of_node) for ids in sides)
                count += find_marked(table, Computed(_is_inside, columns))[0]
        return count


def _ids_of(table: Table) -> list[Coded]:
    """A table's two id columns, its one, or none. NIST's `side` is a channel, and is skipped."""
    names = [name for name in table.ids[:2] if name.casefold() != "side"]
    fields = [table.fields[name] for name in names if name in table.fields]
    if len(fields) == 1 and not _starts_with_a_pair(fields[0]):
        try:
            fields[0].coded_up_to(MOST_VALUES)
        except TooManyValues:  # millions of single ids are the trials' own names
            return []
    try:
        ids = [field.coded_up_to(MOST_IDS_HELD) for field in fields]
    except TooManyValues:
        raise InputError(
            f"no speakers are given, and over {MOST_IDS_HELD:,} ids are too many to find them "
            f"from. {GIVE_SPEAKERS}."
        ) from None
    return in_halves(ids)


def _without_placeholders(codings: list[list[Coded]]) -> list[list[Coded]]:
    """Drop a side that has the same id in every trial, as bob.bio's files may have."""
    if len({len(own) for own in codings}) != 1:
        return codings
    varies = [
        any(len(coded.values) > 1 for coded in side)
        or len({value for coded in side for value in coded.values}) > 1
        for side in zip(*codings, strict=True)
    ]
    return [list(compress(own, varies)) for own in codings]


def _starts_with_a_pair(ids: Field) -> bool:
    """Whether the first id is like 'enrol*test'."""
    from fastpsr.engine import arrow

    if not ids.texts:
        return False
    scan, name = ids.texts
    return any("*" in text for (part,) in islice(scan([name]), 1) for text in arrow.encode(part)[0])


def _target_edges(sides: Sequence[_Ids], rows: Rows) -> list[Ints]:
    targets, keep = rows.read(rows.table.target_column), rows.kept()
    chosen = np.flatnonzero(targets if keep is None else targets & keep)
    return [ids.first + rows.read(ids.coded.codes)[chosen].astype(np.int64) for ids in sides]


def _components(size: int, first: Ints, second: Ints) -> Ints:
    edges = scipy.sparse.csr_matrix((np.ones(len(first), bool), (first, second)), (size, size))
    return np.asarray(scipy.sparse.csgraph.connected_components(edges, directed=False)[1])


def _is_inside(is_target: Mask, enrol: Array, test: Array) -> Mask:
    return np.asarray(~is_target & (enrol == test))
