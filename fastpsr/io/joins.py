"""Matching two files' trials by their ids, in bounded memory.

A trial stands for itself by a 128-bit fingerprint of its ids, so the join moves numbers only.
The chance that any two of a billion different trials share one is below 1e-20.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastpsr import progress
from fastpsr._types import Array
from fastpsr.io import arrow
from fastpsr.kernels import text as kernels
from fastpsr.sources.columns import Column, pieces, ranges, width
from fastpsr.sources.spool import Spool, no_scratch_space

MEMORY_LIMIT = "500MB"  # of DuckDB, which spills the rest to disk
_MOST_SORTED = 1 << 24
_BATCH_ROWS = 1 << 18


def fingerprints(ids: list[pa.Array]) -> Array:
    """(rows, 2) unsigned integers."""
    prints = np.zeros((len(ids[0]), 2), np.uint64)
    for texts in ids:
        kernels.fingerprint(*arrow.to_bytes(arrow.as_text(texts)), prints)
    return prints


class Repeats(Exception):
    """A trial occurs twice in one of the files."""


@dataclass(frozen=True)
class Matched:
    """For each row of the base: the other file's row, or -1, and the values carried from it."""

    rows: Column
    values: Column | None
    missing: int  # rows of the base that the other file lacks
    extra: int  # rows of the other file that the base lacks


def in_same_order(base: Column, other: Column) -> bool:
    return base.shape == other.shape and all(
        np.array_equal(prints, other.read(start, start + len(prints)))
        for start, prints in pieces(base)
    )


def repeats(prints: Column, threads: int, examples: int = 3) -> tuple[int, list[int]]:
    """How many trials occur more than once, and the second rows of the first few."""
    if prints.shape[0] <= _MOST_SORTED:  # enough to clear most files without starting DuckDB
        halves = np.empty(prints.shape[0], np.uint64)
        for start, part in pieces(prints):
            halves[start : start + len(part)] = part[:, 1]
        halves.sort()
        if (halves[1:] != halves[:-1]).all():
            return 0, []
        del halves
    with _database(threads, base=_reader(prints)) as database:
        found = database.execute(
            "SELECT count(*), min(last, ?) FROM "
            "(SELECT max(row) AS last FROM base GROUP BY a, b HAVING count(*) > 1)",
            [examples],
        ).fetchone()
    return found[0], found[1] or []


def match(base: Column, other: Column, carried: Column | None, threads: int) -> Matched:
    """Join on fingerprints. Raises Repeats if a matched trial is in either file twice."""
    n, systems = base.shape[0], width(carried) if carried else 0
    values = "".join(f", v{j}" for j in range(systems))
    query = f"SELECT base.row, other.row{values} FROM base JOIN other USING (a, b) ORDER BY 1"
    rows, moved, found = Spool(), Spool(), 0
    seen = np.zeros(-(-other.shape[0] // 8), np.uint8)

    def fill(stop: int, at: Array, there: Array, data: Array) -> None:
        """Extend the results to `stop` rows, a bounded number at a time."""
        for start in range(rows.shape[0], stop, 4 * _BATCH_ROWS):
            size = min(4 * _BATCH_ROWS, stop - start)
            part = slice(*np.searchsorted(at, [start, start + size]))
            row, value = np.full(size, -1), np.zeros((size, *data.shape[1:]), data.dtype)
            row[at[part] - start], value[at[part] - start] = there[part], data[part]
            rows.append(row)
            if carried:
                moved.append(value)

    empty = carried.read(0, 1)[:0] if carried and carried.shape[0] else np.empty(0)
    with _database(threads, base=_reader(base), other=_reader(other, carried)) as database:
        result = database.sql(query)
        batches = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
        for batch in batches(_BATCH_ROWS):
            at, there, *data = map(arrow.to_numpy, batch.columns)
            if np.any(np.diff(at, prepend=rows.shape[0] - 1) == 0):
                raise Repeats
            np.bitwise_or.at(seen, there >> 3, np.uint8(1) << (there & 7).astype(np.uint8))
            stacked = np.column_stack(data).reshape(-1, *empty.shape[1:]) if carried else at
            fill(int(at[-1]) + 1, at, there, stacked)
            found += len(at)
            progress.report("joining", found / n)
    if np.bitwise_count(seen).sum() != found:
        raise Repeats
    fill(n, np.empty(0, np.int64), np.empty(0, np.int64), empty)
    return Matched(rows, moved if carried else None, n - found, other.shape[0] - found)


def _reader(prints: Column, carried: Column | None = None) -> pa.RecordBatchReader:
    def batch(start: int, stop: int) -> pa.RecordBatch:
        a, b = prints.read(start, stop).T
        columns = {"a": a, "b": b, "row": np.arange(start, stop)}
        if carried:
            values = carried.read(start, stop).reshape(stop - start, -1)
            columns |= {f"v{j}": values[:, j] for j in range(values.shape[1])}
        return pa.RecordBatch.from_arrays(
            list(map(arrow.from_numpy, columns.values())), list(columns)
        )

    return pa.RecordBatchReader.from_batches(
        batch(0, 1).schema, (batch(*e) for e in ranges(prints))
    )


@contextmanager
def _database(threads: int, **tables: pa.RecordBatchReader) -> Iterator[Any]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="fastpsr-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": folder,
            "threads": min(threads, 4),  # each needs its share of the memory limit
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            try:
                database.execute("SET enable_progress_bar = false")
                for name, reader in tables.items():
                    database.register(name, reader)
                yield database
            except (duckdb.IOException, duckdb.OutOfMemoryException, OSError) as error:
                raise no_scratch_space(error) from None
            except RuntimeError as error:
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from None
                raise
