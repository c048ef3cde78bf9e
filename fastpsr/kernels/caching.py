"""A disk cache of compiled code, whose faults cost a compilation and nothing more.

Numba's own files are not used. It would run damaged machine code, it misses an edit to a callee in
another file, and two processes that compile one kernel for different types can leave its index
pointing at the wrong one.
"""

import hashlib
import logging
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_log = logging.getLogger("fastpsr")


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # there is no writable folder
        return _NoCache()


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _log.info(
            "compiling kernels, with no folder to keep them in. Set NUMBA_CACHE_DIR to a writable "
            "one, and later runs will not have to."
        )


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own method first imports all that compiling needs, which takes 0.2 s."""
        with suppress(Exception):
            rtsys.initialize(context)
            if compiled := self._load_overload(signature, context):
                return compiled
        _log.info("compiling the kernels that this needs. Later runs will not have to.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _Files:
    """A file for each signature and processor, led by a digest of itself and the sources."""

    def __init__(self, base: Path) -> None:
        self._base = base

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        digest, data = content[:32], content[32:]
        return pickle.loads(data) if digest == _digest(data) else None

    def save(self, key: Any, compiled: Any) -> None:
        data, path = dumps(compiled), self._path(key)
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            draft.write_bytes(_digest(data) + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        signature, processor = key[:2]
        name = hashlib.sha256(repr((signature, processor)).encode()).hexdigest()[:20]
        return Path(f"{self._base}.{name}.nbc")


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(_sources() + data).digest()


@cache
def _sources() -> bytes:
    files = sorted(Path(__file__).parent.glob("*.py"))
    parts = [numba.__version__.encode(), *(path.read_bytes() for path in files)]
    return hashlib.sha256(b"".join(parts)).digest()
