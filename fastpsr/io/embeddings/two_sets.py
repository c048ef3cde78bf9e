"""One list or table for two sets that are read apart, as a sweep's are. It must go by id."""

from collections.abc import Sequence
from itertools import cycle, product

from fastpsr.errors import InputError
from fastpsr.io.embeddings.attributes import row_of_both
from fastpsr.io.embeddings.options import sources_of, take_known
from fastpsr.io.embeddings.per_vector import listings, with_ids
from fastpsr.io.embeddings.readers.sources import read_vectors
from fastpsr.io.embeddings.vectors import Vectors
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import PREFIXES, meta_files, read_attributes
from fastpsr.io.options import ReadOptions
from fastpsr.io.shards import identity


def check_shared(halves: Sequence[ReadOptions], way: str, *, shares_speakers: bool) -> None:
    """`halves` has the options of each set, and `way` says how to give each its own files."""
    sets = list(map(_read, halves))
    if shares_speakers:
        without = (options | {"speakers": None} for options in halves)
        dev, test = map(_with_ids, sets, without)
        _check_speakers(dev, test, halves[0], way)
    if halves[0].get("meta"):
        dev, test = map(_with_ids, sets, halves)
        _check_tables(dev, test, halves[0], way)


def _check_speakers(
    dev: list[Vectors], test: list[Vectors], options: ReadOptions, way: str
) -> None:
    given = listings(options["speakers"], SPEAKER, options)
    for listing, one, other in zip(cycle(given), dev, test):
        if _differ(one, other) and not (listing.ids and one.ids and other.ids):
            raise InputError(
                f"{listing.name} can give the speakers of both {one.name} and {other.name} only "
                f"by their ids. Give --speakers {way}."
            )


def _check_tables(dev: list[Vectors], test: list[Vectors], options: ReadOptions, way: str) -> None:
    pattern = IdPattern.of(options)
    for attribute in read_attributes(meta_files(options.get("meta")), options):
        for one, other in product(_on_side(attribute.side, dev), _on_side(attribute.side, test)):
            if _differ(one, other) and (row := row_of_both(attribute, one, other, pattern)):
                raise InputError(
                    f"{attribute.subject} has the row {row}, and so do both {one.name} and "
                    f"{other.name}. Save the vectors with ids, or give --ids {way}. If the "
                    "table's rows are speakers, head its first column 'speaker'."
                )


def _differ(one: Vectors, other: Vectors) -> bool:
    return identity(one.name) != identity(other.name)


def _read(options: ReadOptions) -> list[Vectors]:
    """The embeddings and any test embeddings."""
    [sources] = sources_of(options)
    paths = [sources[name] for name in ("embeddings", "test_embeddings") if name in sources]
    return [read_vectors(path, path) for path in paths]


def _with_ids(sets: list[Vectors], options: ReadOptions) -> list[Vectors]:
    """With the ids that they will be scored under."""
    known, _ = take_known(options, {}, has_scores=False, are_alone=False)
    return with_ids([sets], known.ids, known.columns.values())[0]


def _on_side(prefix: str, sets: list[Vectors]) -> list[Vectors]:
    return {PREFIXES[0]: sets[:1], PREFIXES[1]: sets[-1:]}.get(prefix, sets)
