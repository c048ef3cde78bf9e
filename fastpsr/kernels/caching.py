"""A disk cache of compiled code. A damaged or stale entry only causes a recompilation.

Numba's own cache is not used. It would run damaged machine code, it misses an edit to a callee in
another file, and two processes that compile one kernel for different types can leave its index
pointing at the wrong one. It ignores a folder that it cannot write to, as in a container's image.
And before it loads anything, it imports all that compiling needs, which takes 0.2 s.
"""

import hashlib
import logging
import pickle
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_log = logging.getLogger("fastpsr")
_HERE = Path(__file__).resolve().parent


class Cache(NullCache):  # type: ignore[misc]
    """One file for each signature and processor. It starts with a hash of its data and sources."""

    def __init__(self, function: Callable[..., Any], *, allocates: bool) -> None:
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._allocates:
            rtsys.initialize(context)
        for folder in _folders():
            with suppress(Exception):
                content = (folder / self._file(signature, context)).read_bytes()
                digest, data = content[:32], content[32:]
                if digest == _digest(data):
                    return CompileResult._rebuild(context, *pickle.loads(data))
        if writable_folder():
            _log.info("compiling the kernels that this needs. Later runs will not have to.")
        else:
            _log.info(
                "compiling kernels, with no folder to keep them in. "
                "Set NUMBA_CACHE_DIR to a writable one, and later runs will not have to."
            )
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Code with dynamic globals holds addresses that are good in this process alone.
        if compiled.library.has_dynamic_globals or not (folder := writable_folder()):
            return
        path = folder / self._file(signature, compiled.target_context)
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        with suppress(Exception):
            try:
                data = dumps(compiled._reduce())
                draft.write_bytes(_digest(data) + data)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _file(self, signature: Any, context: Any) -> str:
        key = signature, context.codegen().magic_tuple(), sys.implementation.cache_tag
        return f"{self.name}-{_short_hash(key)}.nbc"


def is_empty() -> bool:
    with suppress(OSError):
        return not any(path for folder in _folders() for path in folder.glob("*.nbc"))
    return False


def writable_folder() -> Path | None:
    """Where newly compiled kernels go."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _folders() -> list[Path]:
    """The cache folders: NUMBA_CACHE_DIR if set, or else __pycache__ and then the user's cache."""
    own = f"fastpsr-{_short_hash(str(_HERE))}"  # apart from that of any other installation
    if chosen := numba.config.CACHE_DIR:
        return [Path(chosen, own)]
    return [_HERE / "__pycache__", Path(user_cache_dir("numba", False), own)]


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(_sources() + data).digest()


@cache
def _sources() -> bytes:
    parts = [numba.__version__.encode(), *map(Path.read_bytes, sorted(_HERE.glob("*.py")))]
    return hashlib.sha256(b"".join(parts)).digest()
