"""Trials' weights in many replicates of a bootstrap at once."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.bits import prefetch
from fastpsr.kernels.jit import BARE, kernel

LANES = 128  # replicates: their 16-bit sums fit the vector registers of any recent processor
_AHEAD = 64  # trials


def _generate_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The loop of `_add_lanes`. Numba's own would keep the sums in memory, at twice the time."""
    *_, width, alone, base, start, stop = arguments
    out, numbers, speakers, weights = (
        None if kind is types.none else context.make_array(kind)(context, builder, array).data
        for kind, array in zip(signature.args[:4], arguments, strict=False)
    )
    bytes_, shorts, floats = (
        ir.VectorType(kind, LANES) for kind in (ir.IntType(8), ir.IntType(16), ir.DoubleType())
    )

    def spread(value: Any, vector: Any) -> Any:
        first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def speaker(at: Any) -> Any:
        return builder.zext(builder.load(builder.gep(speakers, [at])), at.type)

    def numbers_of(code: Any) -> Any:
        row = builder.bitcast(builder.gep(numbers, [builder.mul(code, width)]), bytes_.as_pointer())
        return builder.sext(builder.load(row, align=1), shorts)

    def bases(count: Any) -> Any:
        return spread(builder.trunc(builder.mul(base, count), shorts.element), shorts)

    one = start.type(1)
    is_whole = weights is None
    sums = cgutils.alloca_once_value(
        builder, bases(builder.sub(stop, start)) if is_whole else floats(None)
    )
    with cgutils.for_range_slice(builder, start, stop, one) as (i, _):
        at = builder.add(i, i)
        enrol, test = speaker(at), speaker(builder.add(at, one))
        test = builder.select(builder.icmp_unsigned("==", enrol, test), alone, test)
        times = builder.mul(numbers_of(enrol), numbers_of(test))
        if is_whole:
            builder.store(builder.add(builder.load(sums), times), sums)
        else:
            times = builder.sitofp(builder.add(times, bases(one)), floats)
            weight = spread(builder.load(builder.gep(weights, [i])), floats)
            mass = builder.fmul(weight, times, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), mass, flags=["contract"]), sums)
    more = builder.sitofp(builder.load(sums), floats) if is_whole else builder.load(sums)
    row = builder.bitcast(out, floats.as_pointer())
    builder.store(builder.fadd(builder.load(row, align=8), more), row, align=8)
    return context.get_dummy_value()


@intrinsic  # type: ignore[untyped-decorator]
def _add_lanes(
    _: Any,
    out: Any,
    numbers: Any,
    speakers: Any,
    weights: Any,
    width: Any,
    alone: Any,
    base: Any,
    start: Any,
    stop: Any,
) -> Any:
    """For each trial from start to stop, out += weight * (its speakers' product + base)."""
    return types.void(out, numbers, speakers, weights, *[types.int64] * 5), _generate_lanes


@kernel(BARE)
def add_replicates(
    sizes: Ints,
    speakers: Array,
    weights: Floats,
    numbers: Array,
    width: int,
    alone: int,
    base: int,
    most: int,
    sums: Floats,
) -> None:
    """Add the first sizes[0] trials to sums[0], the next sizes[1] to sums[1], and so on.

    numbers[s * width + r] is speaker s's byte in replicate r, and LANES more bytes follow the last.
    A trial counts `base` times more than the product of its two speakers' numbers, and the speaker
    `alone` stands in where it has no second. `sums` has LANES columns, of which those from `width`
    on are junk. Unweighted trials are added up in 16 bits, `most` at a time.
    """
    stop = 0
    for row in range(len(sizes)):
        start, stop = stop, stop + sizes[row]
        while start < stop:
            end = min(start + most, stop)
            if len(weights):
                _add_lanes(sums[row], numbers, speakers, weights, width, alone, base, start, end)
            else:
                _add_lanes(sums[row], numbers, speakers, None, width, alone, base, start, end)
            start = end


@kernel(BARE)
def number_pairs(speakers: Array, size: int, places: Array) -> None:
    """A place for each trial's pair of `size` speakers, whichever of the two comes first.

    Speakers s and (s + d) % size have the place d * size + s, with d up to size / 2.
    """
    for i in range(len(places)):
        a, b = np.int32(speakers[2 * i]), np.int32(speakers[2 * i + 1])
        gap = np.int32(abs(a - b))
        rest = np.int32(size - gap)
        places[i] = min(gap, rest) * size + (max(a, b) if rest < gap else min(a, b))


@kernel(BARE)
def add_at(places: Array, values: Floats, sums: Floats) -> None:
    """np.add.at, for sums that are too many for the cache."""
    for i in range(len(values)):
        prefetch(sums, places[np.uint64(min(i + _AHEAD, len(values) - 1))])
        sums[places[i]] += values[i]
