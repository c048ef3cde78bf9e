"""Tasks on a Dask cluster. Dask does the scheduling, and reruns the tasks of a worker that dies."""

import pickle
import platform
import sys
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from fastpsr._version import __version__
from fastpsr.errors import ClusterError, InputError

T = TypeVar("T")
Client = Any  # a distributed.Client, or None

_WORKER_TIMEOUT = 60  # seconds to wait for a first worker
_MOST_INLINE = 1 << 19  # bytes of an array that goes with each task


def checked(client: Client) -> Client:
    distributed = sys.modules.get("distributed")
    if client is not None and not (distributed and isinstance(client, distributed.Client)):
        raise InputError(
            f"executor must be a dask.distributed.Client, not {type(client).__name__}. "
            "For this machine's cores, use threads=."
        )
    return client


@contextmanager
def connected(address: str | None) -> Iterator[Client]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError('--scheduler needs Dask. In a clone: pip install ".[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"cannot reach a Dask scheduler at {address}: {error}. Give the address that "
            "`dask scheduler` printed."
        ) from None
    with client:
        yield client


def run(
    client: Client, task: Callable[[Any], T], items: Sequence[Any], *, are_large: bool = False
) -> Iterator[T]:
    """`task` on each item, in order. Workers hold few results, and fewer if those `are_large`."""
    from distributed import KilledWorker
    from distributed.client import CancelledError, ClosedClientError

    # Plain pickle sends functions by name, so that a worker uses its own compiled kernels.
    packed = zlib.compress(pickle.dumps(task), 1)
    pending: deque[Any] = deque()
    sent: dict[int, tuple[Any, Any]] = {}
    try:
        ahead = (2 if are_large else 4) * _threads(client)
        for item in items:
            if len(pending) == ahead:
                yield pending.popleft().result()
            work = __version__, packed, *_pickled(item, client, sent)
            pending.append(client.submit(_fastpsr_task, *work, pure=False))
        while pending:
            yield pending.popleft().result()
    except (KilledWorker, CancelledError, ClosedClientError, OSError) as error:
        raise ClusterError(
            f"the cluster did not finish a pass: {error} Check that its scheduler is up, and that "
            "its workers have fastpsr and 400 MiB each."
        ) from error


def _pickled(item: Any, client: Client, sent: dict[int, tuple[Any, Any]]) -> list[Any]:
    """The pickled item, then futures of its large arrays. `sent` has those already uploaded."""
    large = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        view = memoryview(buffer)
        if view.nbytes <= _MOST_INLINE:
            return True
        if id(array := view.obj) not in sent:  # `sent` keeps it alive, so its id is not reused
            sent[id(array)] = array, _hand_over(client, array)
        large.append(sent[id(array)][1])
        return False

    return [pickle.dumps(item, 5, buffer_callback=is_small), *large]


def _hand_over(client: Client, array: Any) -> Any:
    """Upload an array as a task's result. Unlike scattered data, that survives a lost worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_fastpsr_array, array, pure=False)


def _fastpsr_array(array: Any) -> Any:
    return array


def _threads(client: Client) -> int:
    if client.status != "running":
        raise ClusterError("the Dask client is closed. Give one that is connected.")
    if not (threads := sum(client.nthreads().values())):
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT)
        except TimeoutError:
            raise ClusterError(
                f"the cluster has had no worker for {_WORKER_TIMEOUT} s. "
                "Start some with `dask worker`."
            ) from None
    return max(int(threads), 1)


def _fastpsr_task(version: str, task: bytes, item: bytes, *large: Any) -> Any:
    if version != __version__:
        raise ClusterError(
            f"a worker on {platform.node()} has fastpsr {__version__}, and the client {version}. "
            "Install the same release on both."
        )
    try:
        return pickle.loads(zlib.decompress(task))(pickle.loads(item, buffers=large))
    except InputError as error:
        raise InputError(
            f"on the worker at {platform.node()}, {error} Every worker must see the same file "
            "at the same path."
        ) from None
