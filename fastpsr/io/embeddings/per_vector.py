"""What the user says of each vector, beside the vectors themselves: its id, speaker and conditions.

Each comes as a file, a mapping from ids, or a value for each row. With two sets of vectors, a pair
of those has one for each set.
"""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from fastpsr.engine.arrays import as_array
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.vectors import Vectors, ids_of
from fastpsr.io.id_patterns import IdPattern, pattern_advice
from fastpsr.io.metadata import read_columns
from fastpsr.io.options import ReadOptions


class Listing(NamedTuple):
    """Some values, with their ids or else in the order of the rows."""

    name: str
    values: list[str]
    ids: list[str] | None = None
    path: str | None = None
    is_in_order: bool = True  # its ids may be taken for those of rows that have none


def listings(given: Any, name: str, options: ReadOptions) -> list[Listing]:
    """One for all the sets of vectors, or one for each."""
    if isinstance(given, str) and not os.path.lexists(given):
        parts = given.split(",")
    elif isinstance(given, list | tuple) and len(given) == 2 and all(map(_is_listing, given)):
        parts = list(given)
    else:
        parts = [given]
    return [_listing(part, name, options) for part in parts]


def with_ids(sets: list[Vectors], given: list[Listing]) -> list[Vectors]:
    """Ids that are given take the place of a file's own."""
    return [
        vectors.with_ids(listing.ids or listing.values, listing.name)
        for vectors, listing in _one_each(sets, given)
    ]


def with_column(
    sets: list[Vectors], name: str, given: list[Listing], pattern: IdPattern | None
) -> list[Vectors]:
    """The sets with one more value for each vector: None, where a list by id has no line for it."""
    if len(given) == 1 and given[0].ids and all(each.ids for each in sets):
        given = given * len(sets)
    result = []
    for vectors, listing in _one_each(sets, given):
        if listing.ids and not vectors.ids and listing.is_in_order:
            vectors = vectors.with_ids(listing.ids, listing.name)
        values = _by_id(vectors, listing, pattern) if listing.ids else _by_row(vectors, listing)
        result.append(replace(vectors, columns={**vectors.columns, name: values}))
    return result


def _is_listing(given: Any) -> bool:
    """As against one vector's value."""
    if isinstance(given, str | os.PathLike):
        return os.path.lexists(given)
    return isinstance(given, list | tuple | Mapping) or bool(getattr(given, "shape", ()))


def _listing(given: Any, name: str, options: ReadOptions) -> Listing:
    if isinstance(given, str | os.PathLike):
        columns, path = read_columns(given, options), os.fspath(given)
        if len(columns) > 2:
            raise InputError(
                f"{given} has {len(columns)} columns, where each line should have a value, or an "
                "id and its value. For a table with a header, use --meta."
            )
        return Listing(path, columns[-1], columns[0] if len(columns) == 2 else None, path)
    is_indexed = hasattr(given, "reset_index") and given.index.dtype.kind not in "iu"  # pandas
    if isinstance(given, Mapping) or is_indexed:
        pairs = [(to_text(id_), to_text(value)) for id_, value in given.items()]
        ids = [id_ for id_, _ in pairs]
        return Listing(name, [value for _, value in pairs], ids, is_in_order=is_indexed)
    values = as_array(given, name, numeric=False)
    if values.ndim != 1:
        raise InputError(f"{name} must have one value for each vector, not shape {values.shape}.")
    return Listing(name, list(map(to_text, values.tolist())))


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
    if len(listing.values) != len(vectors.values):
        raise InputError(
            f"{listing.name} has {counted(len(listing.values), 'value')} and {vectors.name} has "
            f"{counted(len(vectors.values), 'vector')}. Give one for each, in order, with no "
            "header."
        )
    return list(listing.values)


def _by_id(vectors: Vectors, listing: Listing, pattern: IdPattern | None) -> list[str | None]:
    assert listing.ids
    own, theirs = ids_of(vectors), listing.ids
    if pattern:
        own, theirs = pattern.parts(own, vectors.name), pattern.parts(theirs, listing.name)
    known: dict[str, str] = {}
    for id_, value in zip(theirs, listing.values, strict=True):
        if known.setdefault(id_, value) != value:
            both = listed([known[id_], value])
            raise InputError(f"{listing.name} gives {listed([id_])} both {both}. Remove one.")
    if known.keys().isdisjoint(own):
        way = pattern_advice([own], [theirs]) or "Each line must begin with a vector's id"
        raise InputError(
            f"no id of {listing.name} is that of a vector: it has {listed(theirs[:2])}, and "
            f"{vectors.name} has {listed(own[:2])}. {way}."
        )
    return list(map(known.get, own))
