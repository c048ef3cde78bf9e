"""One list or table for two sets that are read apart, as a sweep's are. It must go by id."""

from collections.abc import Sequence

from fastpsr.errors import InputError
from fastpsr.io.embeddings.attributes import is_by_row
from fastpsr.io.embeddings.readers.sources import read_vectors
from fastpsr.io.metadata import meta_files, read_attributes, read_columns
from fastpsr.io.options import ReadOptions


def check_shared_speakers(paths: Sequence[str], speakers: str, options: ReadOptions) -> None:
    if len(read_columns(speakers, options)) == 1 or _lack_ids(paths, options):
        raise InputError(
            f"{speakers} can give the speakers of both sets only by their ids. Give a list for "
            "DEV and one for TEST: --speakers dev.txt,test.txt."
        )


def check_shared_tables(paths: Sequence[str], options: ReadOptions) -> None:
    for attribute in read_attributes(meta_files(options.get("meta")), options):
        if is_by_row(attribute) and _lack_ids(paths, options):
            raise InputError(
                f"{attribute.subject} has the row 0, and so do both {paths[0]} and {paths[1]}. "
                "Give each set its ids, with --ids dev.ids,test.ids. If the table's rows are "
                "speakers, head its first column 'speaker'."
            )


def _lack_ids(paths: Sequence[str], options: ReadOptions) -> bool:
    """Then both sets number their rows from 0."""
    return not options.get("ids") and not any(read_vectors(path, path).ids for path in paths)
