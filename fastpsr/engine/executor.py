"""The executor, which runs every pass over the data: on threads, or on a Dask cluster."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate, chain, islice
from typing import TypeVar

from fastpsr.engine import cluster, columns
from fastpsr.engine.cluster import Client
from fastpsr.engine.tables import Block, Source, Table
from fastpsr.support import progress
from fastpsr.support.threads import allowed_threads

T = TypeVar("T")
Item = TypeVar("Item")
Rows = tuple[Table, int, int]


class Executor:
    """Runs work and gives the results in order. It counts the passes over the scores.

    How the work is cut never depends on who runs it, so neither does any sum. A pool lives for
    one pass only, so none is carried across a fork. `activity` names the work in a progress bar.
    """

    def __init__(self, activity: str = "", client: Client = None, *, threads: int | None = None):
        self.activity = activity
        self.client = cluster.checked(client)
        self.threads = threads or allowed_threads()
        self.passes = 0

    def fresh(self) -> "Executor":
        """Another like it, with its own count of passes."""
        return Executor(self.activity, self.client, threads=self.threads)

    def over_blocks(
        self,
        source: Source,
        work: Callable[[Iterable[Block]], T],
        *,
        span: int = 1,
        at_once: int | None = None,
    ) -> Iterator[T]:
        """One pass: the result of `work` on each run of about `span` blocks of rows.

        `work` must pickle. `at_once` limits how many results this process holds at a time.
        """
        self.passes += 1
        tables = [table.portable() for table in source] if self.client else source
        rows = [(table, *edges) for table in tables for edges in columns.ranges(table.scores)]
        task, spans = partial(_on_rows, work), _spans(rows, span)
        if self.client:
            return self._reported(cluster.run(self.client, task, spans), len(spans))
        return self.map(task, spans, at_once=at_once)

    def map(
        self, work: Callable[[Item], T], items: Sequence[Item], *, at_once: int | None = None
    ) -> Iterator[T]:
        """`work` on each item, on threads that run only a little ahead of the consumer."""
        return self._reported(self.stream(work, items, at_once=at_once), len(items))

    def _reported(self, results: Iterator[T], count: int) -> Iterator[T]:
        activity = self.activity + (f", pass {self.passes}" if self.passes else "")
        for done, result in enumerate(results, 1):
            if self.activity:
                progress.report(activity, done / count)
            yield result

    def stream(
        self, work: Callable[[Item], T], items: Iterable[Item], *, at_once: int | None = None
    ) -> Iterator[T]:
        """The same for items that are made as they are needed, and so report their own progress."""
        ahead = at_once or 2 * self.threads
        threads, items = min(self.threads, ahead), iter(items)
        first = list(islice(items, 2))
        several, items = len(first) > 1, chain(first, items)
        return (
            _threaded(work, items, threads, ahead) if several and threads > 1 else map(work, items)
        )


def _spans(rows: list[Rows], span: int) -> list[list[Rows]]:
    """Runs of blocks of about equal size. Their number is even, so that threads end together.

    In a very large set they are longer, so that a cluster has fewer tasks and results to move.
    """
    ends = list(accumulate((b - a) * columns.width(table.scores) for table, a, b in rows))
    blocks = -(-ends[-1] // columns.BLOCK_VALUES) if rows else 0
    span *= min(max(math.isqrt(blocks // 64), 1), 64)
    count = min(-(-blocks // (2 * span)) * 2, blocks)
    runs: list[list[Rows]] = [[] for _ in range(count)]
    for part, start, end in zip(rows, [0, *ends], ends, strict=False):
        runs[(start + end) * count // (2 * ends[-1])].append(part)
    return [run for run in runs if run]


def _on_rows(work: Callable[[Iterable[Block]], T], rows: list[Rows]) -> T:
    return work(chain.from_iterable(table.blocks(start, stop) for table, start, stop in rows))


def _threaded(
    work: Callable[[Item], T], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[T]:
    pool = ThreadPoolExecutor(threads, "fastpsr")
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            if len(pending) == ahead:
                yield pending.popleft().result()
            pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
