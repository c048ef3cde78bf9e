"""The executor, which runs every pass over the data: on threads, or on a Dask cluster."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from itertools import accumulate, chain, islice
from threading import get_native_id
from typing import Any, TypeVar

import numpy as np

from fastpsr.engine import cluster, columns
from fastpsr.engine.cluster import Client
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Chooser, Rows, Source
from fastpsr.support import progress
from fastpsr.support.memory import wait_for_heaps
from fastpsr.support.threads import allowed_threads

T = TypeVar("T")
Item = TypeVar("Item")

# Once glibc has seen an array this large freed, it keeps smaller ones for reuse. Otherwise every
# block's arrays are fresh pages, which can cost as much as the work on them. This touches no page.
np.empty(31 << 20, np.uint8)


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

    def reduce(
        self, source: Source, reduction: Reduction[Block, T], choose: Chooser | None = None
    ) -> T:
        """One pass over the scores, or over those that `choose` picks, on the cluster if any."""
        self.passes += 1
        if self.client:
            source = [table.portable() for table in source]
        task = partial(_add_blocks, reduction.start, reduction.add, choose)
        return self._merged(source, reduction, task, self.client)

    def reduce_rows(self, source: Source, reduction: Reduction[Rows, T]) -> T:
        """One pass that reads the columns of its choice, on this machine."""
        return self._merged(
            source, reduction, lambda run: reduce(reduction.add, run, reduction.start()), None
        )

    def _merged(
        self,
        source: Source,
        reduction: Reduction[Any, T],
        task: Callable[[list[Rows]], Any],
        client: Client,
    ) -> T:
        runs = _runs(source, reduction.span)
        if client:
            totals = self._reported(
                cluster.run(client, task, runs, are_large=bool(reduction.at_once)), len(runs)
            )
        else:
            totals = self.map(task, runs, at_once=reduction.at_once)
        return reduction.finish(reduce(reduction.merge, totals, reduction.start()))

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
        """Like `map`, for items that are made lazily. It reports no progress."""
        ahead = at_once or 2 * self.threads
        threads = min(self.threads, ahead)
        rest = iter(items)
        first = list(islice(rest, 2))
        if len(first) > 1 and threads > 1:
            return _threaded(work, chain(first, rest), threads, ahead)
        return map(work, chain(first, rest))


def _runs(source: Source, span: int) -> list[list[Rows]]:
    """Runs of about `span` blocks each. Their number is even, so that threads end together.

    In a very large set they are longer, so that a cluster has fewer tasks and results to move.
    """
    parts = [Rows(table, *edges) for table in source for edges in columns.ranges(table.scores)]
    ends = list(
        accumulate((part.stop - part.start) * columns.width(part.table.scores) for part in parts)
    )
    blocks = math.ceil(ends[-1] / columns.BLOCK_VALUES) if parts else 0
    span *= min(max(math.isqrt(blocks // 64), 1), 64)
    count = min(2 * math.ceil(blocks / (2 * span)), blocks)
    runs: list[list[Rows]] = [[] for _ in range(count)]
    # The runs share the values equally, and a part goes to the run that holds its middle.
    for part, start, end in zip(parts, [0, *ends], ends, strict=False):
        runs[(start + end) * count // (2 * ends[-1])].append(part)
    return [run for run in runs if run]


def _add_blocks(
    start: Callable[[], T], add: Callable[[T, Block], T], choose: Chooser | None, run: list[Rows]
) -> T:
    return reduce(add, (block for rows in run for block in rows.blocks(choose)), start())


def _threaded(
    work: Callable[[Item], T], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[T]:
    ids: list[int] = []
    pool = ThreadPoolExecutor(threads, "fastpsr", lambda: ids.append(get_native_id()))
    pending: deque[Future[T]] = deque()
    is_abandoned = False
    try:
        for item in items:
            if len(pending) == ahead:
                yield pending.popleft().result()
            pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    except GeneratorExit:
        # The garbage collector ends a pass whose consumer failed, perhaps on one of these threads.
        is_abandoned = True
        raise
    finally:
        pool.shutdown(wait=not is_abandoned, cancel_futures=True)
        if not is_abandoned:
            wait_for_heaps(ids)
