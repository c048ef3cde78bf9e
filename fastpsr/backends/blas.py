"""BLAS on one thread, for work that the executor shares out or that is made of small matrices.

BLAS's own threads wait for each other by spinning, which on a busy machine makes training ten times
as slow. They go on spinning during the next pass, and their number can change a sum's last bit.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock, _limit = threading.Lock(), ExitStack()
_users: list[None] = []  # the limit is the whole process's, so the last one out lifts it


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()
