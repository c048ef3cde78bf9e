"""Single machine instructions that Numba has no spelling for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastpsr._types import Array


def _bitcast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


float_bits: Callable[[float], int] = _bitcast(types.float64, types.int64)
bits_float: Callable[[int], float] = _bitcast(types.int64, types.float64)
float32_bits: Callable[[np.float32], np.int32] = _bitcast(types.float32, types.int32)


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, given: builder.ctpop(given[0])


count_ones: Callable[[np.uint64], int] = intrinsic(_count_ones)


def _shift_32(_: Any, word: Any, places: Any) -> Any:
    signature = types.int32(types.int32, types.int32)
    return signature, lambda context, builder, _, given: builder.ashr(*given)


# word >> places. Numba would widen both to 64 bits, and so halve what a vector holds.
shift_32: Callable[[np.int32, int], np.int32] = intrinsic(_shift_32)


def _word_pointer(context: Any, builder: Any, kind: Any, data: Any, at: Any) -> Any:
    array = context.make_array(kind)(context, builder, data)
    word = context.get_value_type(types.uint64)
    return builder.bitcast(builder.gep(array.data, [at]), word.as_pointer())


def _nonzero_bits(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        place = _word_pointer(context, builder, data, *arguments[:2])
        values = builder.load(builder.bitcast(place, vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", values, vector(None)), ir.IntType(64))

    return types.uint64(data, types.int64), generate


# A bit for each of the 64 bytes from data[at] on, set where the byte is not 0.
nonzero_bits: Callable[[Array, int], np.uint64] = intrinsic(_nonzero_bits)


WINDOW = 8


def _count_reached(_: Any, values: Any, at: Any, score: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.DoubleType(), WINDOW), ir.IntType(32)
        place = _word_pointer(context, builder, values, *arguments[:2])
        window = builder.load(builder.bitcast(place, vector.as_pointer()), align=8)
        first = builder.insert_element(vector(None), arguments[2], index(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(index, WINDOW)(None))
        marks = builder.bitcast(builder.fcmp_ordered("<=", window, repeated), ir.IntType(WINDOW))
        return builder.ctpop(builder.zext(marks, ir.IntType(64)))

    return types.int64(values, types.int64, types.float64), generate


# How many of values[at : at + WINDOW] are at or below a score, with no checks.
count_reached: Callable[[Array, np.int64, float], int] = intrinsic(_count_reached)


def _load_word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, data, *arguments[:2]), align=1)

    return types.uint64(data, types.int64), generate


def _store_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, data, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.uint64), generate


# Eight bytes of a byte array, at any place. Numba runs only on little-endian processors.
load_word: Callable[[Array, int], np.uint64] = intrinsic(_load_word)
store_word: Callable[[Array, int, np.uint64], None] = intrinsic(_store_word)


def _prefetch(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, number = _word_pointer(context, builder, data, *arguments[:2]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.void(data, types.int64), generate


# Start to bring data[at] into the cache. Past the end of the array it does no harm.
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)


def _copy_64(_: Any, source: Any, start: Any, out: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        origin = _word_pointer(context, builder, source, *arguments[:2])
        place = _word_pointer(context, builder, out, *arguments[2:])
        size = context.get_constant(types.intp, 64)
        cgutils.raw_memcpy(builder, place, origin, size, source.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(source, types.int64, out, types.int64), generate


# out[at : at + 64] = source[start : start + 64], as a few vector moves and with no checks.
copy_64: Callable[[Array, int, Array, int], None] = intrinsic(_copy_64)
