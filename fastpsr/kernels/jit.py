"""How kernels are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from fastpsr._types import Array

F = TypeVar("F", bound=Callable[..., Any])

# Never fastmath=True, which assumes away NaN and infinity. The flags are always stated, since a
# callee without them inherits its caller's. A loop that divides vectorises only under NumPy's
# error model.
STRICT: dict[str, Any] = {"fastmath": False, "error_model": "numpy"}
FUSED: dict[str, Any] = STRICT | {"fastmath": {"contract"}}
REORDERED: dict[str, Any] = STRICT | {"fastmath": {"contract", "reassoc", "nsz"}}


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A disk cache whose faults cost a compilation and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(options: dict[str, Any] = STRICT) -> Callable[[F], F]:
    """Compile a function for Python to call: on first use, cached, without the GIL."""

    def decorate(function: F) -> F:
        compiled = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # there is no writable cache folder
            compiled._cache = _ForgivingCache(function)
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


def _bitcast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


float_bits: Callable[[float], int] = _bitcast(types.float64, types.int64)
bits_float: Callable[[int], float] = _bitcast(types.int64, types.float64)
float32_bits: Callable[[np.float32], int] = _bitcast(types.float32, types.int32)
