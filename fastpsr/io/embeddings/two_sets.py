"""One list or table for two sets that are read apart, as a sweep's are. It must go by id."""

from collections.abc import Sequence
from itertools import product

from fastpsr.errors import InputError
from fastpsr.io.embeddings.attributes import row_of_both
from fastpsr.io.embeddings.options import sources_of, take_known
from fastpsr.io.embeddings.per_vector import listings, with_ids
from fastpsr.io.embeddings.readers.sources import read_vectors
from fastpsr.io.embeddings.vectors import Vectors
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import PREFIXES, meta_files, read_attributes
from fastpsr.io.options import ReadOptions


def check_shared_speakers(halves: Sequence[ReadOptions]) -> None:
    """`halves` has the options of each set."""
    speakers = halves[0]["speakers"]
    go_by_id = all(each.ids for each in listings(speakers, SPEAKER, halves[0]))
    sets = (each for options in halves for each in _sets(options | {"speakers": None}))
    if not (go_by_id and all(each.ids for each in sets)):
        raise InputError(
            f"{speakers} can give the speakers of both sets only by their ids. Give a list for "
            "DEV and one for TEST: --speakers dev.txt,test.txt."
        )


def check_shared_tables(halves: Sequence[ReadOptions]) -> None:
    dev, test = map(_sets, halves)
    for attribute in read_attributes(meta_files(halves[0].get("meta")), halves[0]):
        for one, other in product(_on_side(attribute.side, dev), _on_side(attribute.side, test)):
            if one.name != other.name and (row := row_of_both(attribute, one, other)):
                raise InputError(
                    f"{attribute.subject} has the row {row}, and so do both {one.name} and "
                    f"{other.name}. Give each set its ids, with --ids dev.ids,test.ids. If the "
                    "table's rows are speakers, head its first column 'speaker'."
                )


def _sets(options: ReadOptions) -> list[Vectors]:
    """The embeddings and any test embeddings, with the ids that they will be scored under."""
    known, _ = take_known(options, {}, has_scores=False, are_alone=False)
    [sources] = sources_of(options)
    paths = [sources[name] for name in ("embeddings", "test_embeddings") if name in sources]
    sets = [read_vectors(path, path) for path in paths]
    return with_ids([sets], known.ids, known.columns.values())[0]


def _on_side(prefix: str, sets: list[Vectors]) -> list[Vectors]:
    return {PREFIXES[0]: sets[:1], PREFIXES[1]: sets[-1:]}.get(prefix, sets)
