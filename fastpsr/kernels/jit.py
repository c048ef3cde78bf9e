"""How kernels are compiled and cached."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache, NullCache

from fastpsr._types import Array

F = TypeVar("F", bound=Callable[..., Any])

# Never fastmath=True, which assumes away NaN and infinity. The flags are always stated, since a
# callee without them inherits its caller's. A loop that divides vectorises only under NumPy's
# error model.
STRICT: dict[str, Any] = {"fastmath": False, "error_model": "numpy"}
# For code that allocates nothing: counting references to its arrays would take much of its time.
BARE: dict[str, Any] = STRICT | {"_nrt": False}
FUSED: dict[str, Any] = BARE | {"fastmath": {"contract"}}
REORDERED: dict[str, Any] = BARE | {"fastmath": {"contract", "reassoc", "nsz"}}


_log = logging.getLogger("fastpsr")


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _log.info(
            "compiling kernels, with no folder to keep them in. Set NUMBA_CACHE_DIR to a writable "
            "one, and later runs will start at once."
        )


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A disk cache whose faults cost a compilation and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = None
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _log.info("compiling the kernels that this needs. Later runs will start at once.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(options: dict[str, Any] = STRICT) -> Callable[[F], F]:
    """Compile a function for Python to call: on first use, cached, without the GIL."""

    def decorate(function: F) -> F:
        compiled = njit(nogil=True, **options)(function)
        try:
            compiled._cache = _ForgivingCache(function)
        except RuntimeError:  # there is no writable cache folder
            compiled._cache = _NoCache()
        return cast(F, compiled)

    return decorate


def inline(options: dict[str, Any] = FUSED) -> Callable[[F], F]:
    """Compile a function into its callers, so that their loops vectorise."""
    return cast(Callable[[F], F], njit(forceinline=True, no_cpython_wrapper=True, **options))


def read_only(array: Array) -> Array:
    """A view that cannot be written, so that mapped and owned data share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
