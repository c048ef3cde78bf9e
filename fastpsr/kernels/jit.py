"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from fastpsr._types import Array
from fastpsr.kernels.caching import Cache

F = TypeVar("F", bound=Callable[..., Any])

# Never fastmath=True, which assumes away NaN and infinity. The flags are always stated, since a
# callee without them inherits its caller's. A loop that divides vectorises only under NumPy's
# error model.
STRICT: dict[str, Any] = {"fastmath": False, "error_model": "numpy"}
# For code that allocates nothing: counting references to its arrays would take much of its time.
BARE: dict[str, Any] = STRICT | {"_nrt": False}
FUSED: dict[str, Any] = BARE | {"fastmath": {"contract"}}
REORDERED: dict[str, Any] = BARE | {"fastmath": {"contract", "reassoc", "nsz"}}

KERNELS: dict[str, Any] = {}  # all that have been imported, by module and name


def kernel(options: dict[str, Any] = STRICT) -> Callable[[F], F]:
    """Compile a function for Python to call: on first use, cached, without the GIL.

    For `fastpsr compile` to cover it, a job in `experiments/rehearsals.py` must call it.
    """

    def decorate(function: F) -> F:
        compiled = njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        compiled._cache = Cache(function, allocates=options.get("_nrt", True))
        KERNELS[compiled._cache.name] = compiled
        return cast(F, compiled)

    return decorate


def inline(options: dict[str, Any] = FUSED) -> Callable[[F], F]:
    """Compile a function into its callers, so that their loops vectorise."""
    no_wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # quicker to compile
    return cast(Callable[[F], F], njit(forceinline=True, **no_wrappers, **options))


def read_only(array: Array) -> Array:
    """A view that cannot be written, so that mapped and owned data share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
