"""What the user says of each vector, beside the vectors themselves: its id, speaker and conditions.

Each comes as a file, a mapping from ids, or a value for each row. With two sets of vectors, a pair
of those has one for each set.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

from fastpsr.engine.arrays import as_array
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.io.embeddings.readers.columns import under_header
from fastpsr.io.embeddings.vectors import Vectors, ids_of
from fastpsr.io.formats.registry import split_path
from fastpsr.io.id_patterns import IdPattern, pattern_advice
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import read_columns
from fastpsr.io.options import ReadOptions


class Listing(NamedTuple):
    """Some values, with their ids or else in the order of the rows."""

    name: str
    values: list[str]
    ids: list[str] | None = None
    path: str | None = None
    is_in_order: bool = True  # its ids may be taken for those of rows that have none
    numbers: list[str] | None = None  # a pandas index of whole numbers, which may or may not be ids


def listings(given: Any, name: str, options: ReadOptions) -> list[Listing]:
    """One for all the sets of vectors, or one for each."""
    if isinstance(given, str) and not os.path.lexists(given):
        parts = given.split(",")
    elif isinstance(given, list | tuple) and len(given) == 2 and all(map(_is_listing, given)):
        parts = list(given)
    else:
        parts = [given]
    return [_listing(part, name, options) for part in parts]


def with_ids(
    systems: list[list[Vectors]], ids: list[Listing], others: Iterable[list[Listing]]
) -> list[list[Vectors]]:
    """Each system's sets. One that has no ids takes those given, or those of another listing."""
    for side, sets in enumerate(zip(*systems, strict=True)):
        if ids:
            _check_needed(sets, _one_each(systems[0], ids)[side][1])
    lists = [ids, *(own for own in others if len(own) == len(systems[0]))]
    systems = [
        [
            _with_ids(each, [own[side] for own in lists if own], bool(ids))
            for side, each in enumerate(sets)
        ]
        for sets in systems
    ]
    for one, *rest in zip(*systems, strict=True):
        for other in rest:
            if not (one.ids or other.ids) and len(one.values) != len(other.values):
                raise InputError(
                    f"{one.name} has {counted(len(one.values), 'vector')} and {other.name} has "
                    f"{len(other.values):,}. Without ids, give each system the same recordings."
                )
    return systems


def with_column(
    sets: list[Vectors], name: str, given: list[Listing], pattern: IdPattern | None
) -> list[Vectors]:
    """The sets with one more value for each vector: None, where a list by id has no line for it."""
    if len(given) == 1 and (ids := given[0].ids) and all(each.ids for each in sets):
        if name == SPEAKER:
            check_not_speakers(sets, dict(zip(ids, given[0].values, strict=True)), given[0].name)
        given = given * len(sets)
    return [
        each.with_column(name, _by_id(each, name, own, pattern) if own.ids else _by_row(each, own))
        for each, own in _one_each(sets, given)
    ]


def check_not_speakers(sets: list[Vectors], speakers: Mapping[str, str], source: str) -> None:
    """Where both are numbered, a speaker's vector must not get the line of the other set's."""
    people = set(speakers.values())
    for vectors, other in permutations(sets, 2):
        if not (vectors.ids and people.issuperset(vectors.ids)):
            continue
        theirs = set(ids_of(other))
        if both := [id_ for id_ in vectors.ids if id_ in theirs and speakers.get(id_, id_) != id_]:
            raise InputError(
                f"the ids of {vectors.name} could be speakers or recordings: {source} has "
                f"{listed(both[:1])} as each. Give each set its own list: --speakers "
                "enrol.txt,test.txt."
            )


def _check_needed(sets: Sequence[Vectors], listing: Listing) -> None:
    """A list in another order must not rename vectors that have ids."""
    if all(each.ids for each in sets) and sets[0].ids != (listing.ids or listing.values):
        raise InputError(
            f"{sets[0].name} has ids of its own, and {listing.name} has others or another order. "
            "Leave out --ids. To score only some vectors, give a key, or list their speakers and "
            f"use {option('allow_missing')}."
        )


def _with_ids(vectors: Vectors, lists: list[Listing], first_has_ids: bool) -> Vectors:
    if vectors.ids:
        return vectors
    if first_has_ids:
        return vectors.with_ids(lists[0].ids or lists[0].values, lists[0].name)
    numbers = set(ids_of(vectors))
    for listing in lists:
        if (
            listing.ids
            and listing.is_in_order
            and not (listing.path and set(listing.ids) <= numbers)
        ):
            named = vectors.with_ids(listing.ids, listing.name)
            return replace(
                named, form=f"{vectors.form}, taken to be in the order of {listing.name}"
            )
    return vectors


def _is_listing(given: Any) -> bool:
    """As against one vector's value."""
    if isinstance(given, str | os.PathLike):
        return os.path.lexists(split_path(given)[0])
    return isinstance(given, list | tuple | Mapping) or bool(getattr(given, "shape", ()))


def _listing(given: Any, name: str, options: ReadOptions) -> Listing:
    if isinstance(given, str | os.PathLike):
        columns, path = _without_header(read_columns(given, options), name), os.fspath(given)
        if len(columns) > 2:
            raise InputError(
                f"{given} has {len(columns)} columns, where each line should have a value, or an "
                "id and its value. Or head the columns 'id' and 'speaker', or use --meta."
            )
        return Listing(path, columns[-1], columns[0] if len(columns) == 2 else None, path)
    is_series = hasattr(given, "reset_index")  # pandas
    is_indexed = is_series and given.index.dtype.kind not in "iu"
    if isinstance(given, Mapping) or is_indexed:
        pairs = [(to_text(id_), to_text(value)) for id_, value in given.items()]
        ids = [id_ for id_, _ in pairs]
        return Listing(name, [value for _, value in pairs], ids, is_in_order=is_indexed)
    values = as_array(given, name, numeric=False)
    if values.ndim != 1:
        raise InputError(f"{name} must have one value for each vector, not shape {values.shape}.")
    index = list(map(to_text, given.index)) if is_series else None
    return Listing(name, list(map(to_text, values.tolist())), numbers=index)


def _without_header(columns: list[list[str]], name: str) -> list[list[str]]:
    """Only the wanted columns, if the first row names those. Otherwise all, as they are."""
    ids, speakers = under_header(columns)
    if name == SPEAKER and speakers and ids:
        return [ids, speakers]
    if name == SPEAKER and speakers and len(columns) == 1:
        return [speakers]
    if name == "ids" and ids:
        return [ids]
    return columns


def _one_each(sets: list[Vectors], given: list[Listing]) -> list[tuple[Vectors, Listing]]:
    if len(given) != len(sets):
        way = "Give a pair, as in enrol.txt,test.txt" if len(sets) > 1 else "Give one"
        raise InputError(
            f"{' and '.join(each.name for each in sets)}: found {counted(len(given), 'list')} "
            f"({listed(each.name for each in given)}) for {counted(len(sets), 'set')} of vectors. "
            f"{way}."
        )
    return list(zip(sets, given, strict=True))


def _by_row(vectors: Vectors, listing: Listing) -> list[str | None]:
    ids, index = vectors.ids, listing.numbers
    if ids and index and ids != index and set(ids) <= set(index):
        raise InputError(
            f"the index of {listing.name} has the ids of {vectors.name} in another order. Give its "
            "to_dict() to go by those, or its to_numpy() to go by position."
        )
    if len(listing.values) != len(vectors.values):
        raise InputError(
            f"{listing.name} has {counted(len(listing.values), 'value')} and {vectors.name} has "
            f"{counted(len(vectors.values), 'vector')}. Give one for each, in order, with no "
            "title above them."
        )
    return list(listing.values)


def _by_id(
    vectors: Vectors, name: str, listing: Listing, pattern: IdPattern | None
) -> list[str | None]:
    assert listing.ids
    own, theirs = ids_of(vectors), listing.ids
    if pattern:
        own, theirs = pattern.parts(own, vectors.name), pattern.parts(theirs, listing.name)
    known: dict[str, str] = {}
    for id_, value in zip(theirs, listing.values, strict=True):
        if known.setdefault(id_, value) != value:
            both = listed([known[id_], value])
            is_reversed = id_ not in own and value in ids_of(vectors)
            way = "Put the vectors' ids in the first column" if is_reversed else "Remove one"
            raise InputError(f"{listing.name} gives {listed([id_])} both {both}. {way}.")
    if not known.keys().isdisjoint(own):
        return list(map(known.get, own))
    if name == SPEAKER and vectors.ids and not set(listing.values).isdisjoint(vectors.ids):
        return list(vectors.ids)  # a vector for each speaker, as in Kaldi's spk_xvector.ark
    speakers = vectors.columns.get(SPEAKER, ())
    if name != SPEAKER and not known.keys().isdisjoint(speakers):
        return [known.get(speaker or "") for speaker in speakers]
    way = pattern_advice([own], [theirs]) or "Each entry must begin with a vector's id"
    raise InputError(
        f"no id of {listing.name} is that of a vector: it has {listed(theirs[:2])}, and "
        f"{vectors.name} has {listed(own[:2])}. {way}."
    )
