"""Text many bytes at a time: what the kernels that read and write it share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastpsr._types import Array
from fastpsr.kernels.bits import copy_64, load_word
from fastpsr.kernels.jit import BARE, inline

ONES = np.uint64(0x0101010101010101)
SPARE = 64  # bytes that `copy` may write past its end


@inline(BARE)
def word_at(data: Array, i: int) -> np.uint64:
    """Eight bytes from i, the first one lowest, with zeros for any past the end."""
    if i + 8 <= len(data):
        return load_word(data, i)
    word = np.uint64(0)
    for j in range(len(data) - i):
        word |= np.uint64(data[np.uint64(i + j)]) << np.uint64(8 * j)
    return word


@inline(BARE)
def copy(source: Array, start: int, stop: int, out: Array, at: int) -> int:
    """Copy source[start:stop] to out[at:] and return its end. It may write SPARE bytes more."""
    for i in range(start, stop, 64):
        if i + 64 <= len(source):
            copy_64(source, i, out, at + i - start)
        else:
            for j in range(i, stop):
                out[at + j - start] = source[j]
    return at + stop - start


def _high_product(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


def _compare_64(_: Any, data: Any, at: Any, low: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        first = ir.Constant(ir.VectorType(ir.IntType(32), 64), None)

        def repeated(byte: Any) -> Any:
            one = builder.trunc(byte, vector.element)
            lane = builder.insert_element(vector(None), one, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, first)

        start = context.make_array(data)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), vector.as_pointer())
        found = builder.load(address, align=1)
        are_low = builder.icmp_unsigned("<=", found, repeated(arguments[2]))
        are_other = builder.icmp_unsigned("==", found, repeated(arguments[3]))
        return builder.bitcast(builder.or_(are_low, are_other), ir.IntType(64))

    return types.uint64(data, types.int64, types.int64, types.int64), generate


# The upper 64 bits of a product.
high_product: Callable[[np.uint64, np.uint64], np.uint64] = intrinsic(_high_product)
# A bit for each of the 64 bytes from data[at] that is at most `low`, or is `other`.
compare_64: Callable[[Array, int, int, int], np.uint64] = intrinsic(_compare_64)
