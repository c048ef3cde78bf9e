"""What the writers share."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.engine.tables import Table
from fastpsr.io.loading import Trials
from fastpsr.support.atomic import PathLike, replacing


class Cursor:
    """Hands out a table's LLRs in step with a scan of its sheet."""

    def __init__(self, table: Table) -> None:
        self._table, self._at = table, 0

    def take(self, rows: int) -> tuple[Floats, Mask | None]:
        start, self._at = self._at, self._at + rows
        if not rows:
            return np.empty(0), None
        return self._table.scores.read(start, self._at), self._table.kept(start, self._at)


@contextmanager
def opened(trials: Trials, path: PathLike) -> Iterator[Any]:
    with replacing(path, trials.provenance.paths) as draft, draft.open("wb") as stream:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def llr_name(taken: Iterable[str]) -> str:
    """A name for a new column of LLRs."""
    names = {name.casefold() for name in taken}
    return next(
        name for name in chain(["llr"], map("llr_{}".format, count(2))) if name not in names
    )
