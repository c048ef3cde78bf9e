"""Single machine instructions that Numba has no spelling for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastpsr._types import Array


def _bitcast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


float_bits: Callable[[float], int] = _bitcast(types.float64, types.int64)
bits_float: Callable[[int], float] = _bitcast(types.int64, types.float64)
float32_bits: Callable[[np.float32], int] = _bitcast(types.float32, types.int32)


def _word_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    word = context.get_value_type(types.uint64)
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), word.as_pointer())


def _load_word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature, arguments), align=1)

    return types.uint64(data, types.int64), generate


def _store_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.uint64), generate


# Eight bytes of a byte array, at any place. Numba runs only on little-endian processors.
load_word: Callable[[Array, int], np.uint64] = intrinsic(_load_word)
store_word: Callable[[Array, int, np.uint64], None] = intrinsic(_store_word)


def _prefetch(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, number = _word_pointer(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.void(data, types.int64), generate


# Start to bring data[at] into the cache. Past the end of the array it does no harm.
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
