"""What the writers share."""

import gzip
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.engine.columns import pieces
from fastpsr.engine.fields import MOST_IDS_HELD, Field, TextScan
from fastpsr.errors import InputError
from fastpsr.loading.gather import Trials
from fastpsr.sheets.sheet import Sheet
from fastpsr.support.atomic import writing
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Meaning

S = TypeVar("S", bound=Sheet)

_ROWS_AT_ONCE = 1 << 17


@contextmanager
def opened(trials: Trials, path: PathLike) -> Iterator[Any]:
    with writing(path, trials.provenance.paths) as stream:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def meaning_of(trials: Trials) -> Meaning:
    """What the scores are. Every format but a store is given only one system to write."""
    return (trials.provenance.systems or (Meaning(),))[0]


def own_sheet(trials: Trials, kind: type[S]) -> S:
    """The first sheet, for a writer of its layout. Any others must be of the same file."""
    first, *others = (base.sheet for base in trials.bases)
    if not first or any(not (each and each.file) or each.file != first.file for each in others):
        raise InputError(
            "the input is a file for each class, so there is no single layout to write. "
            "Apply the model to each file in turn, or choose a --format."
        )
    assert isinstance(first, kind)
    return first


def in_step(fields: Mapping[str, Field], rows: int) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Ranges of rows, with each field's values in them. The fields of one file share a scan."""
    scans: dict[TextScan, dict[str, str]] = {}
    readers = []
    for title, field in fields.items():
        if field.texts:
            scans.setdefault(field.texts[0], {})[title] = field.texts[1]
        else:
            readers.append(([title], _decoded(field)))
    readers += [(list(own), iter(scan(list(own.values())))) for scan, own in scans.items()]
    waiting: list[list[pa.Array]] = [[] for _ in readers]
    start = 0
    while start < rows:
        for at, (_, reader) in enumerate(readers):
            while not (waiting[at] and len(waiting[at][0])):
                waiting[at] = list(map(_plain, next(reader)))
        count = min([rows - start, _ROWS_AT_ONCE, *(len(parts[0]) for parts in waiting)])
        found = {
            title: part[:count]
            for (titles, _), parts in zip(readers, waiting, strict=True)
            for title, part in zip(titles, parts, strict=True)
        }
        yield start, start + count, {title: found[title] for title in fields}
        waiting = [[part[count:] for part in parts] for parts in waiting]
        start += count


def _decoded(field: Field) -> Iterator[list[pa.Array]]:
    codes, values = field.coded_up_to(MOST_IDS_HELD)
    texts = arrow.from_texts(values)
    for _, part in pieces(codes):
        for some in np.array_split(part, len(part) // _ROWS_AT_ONCE + 1):
            yield [texts.take(arrow.from_numpy(some))]


def _plain(part: Any) -> pa.Array:
    """A part as a plain Arrow array. Batches may differ in their dictionaries, so it decodes."""
    if isinstance(part, np.ndarray):
        return arrow.from_numpy(part)
    return part.dictionary_decode() if pa.types.is_dictionary(part.type) else part
