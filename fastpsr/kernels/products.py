"""Dot products of vectors: of every one with every other, or of some pairs.

BLAS rounds a cell differently as the shape of its product changes, and passes cut the trials in
different places. Here a cell is summed in one order wherever it falls, and no thread is started.

The columns of a product come as *panels*, of shape (dimensions, a few vectors), so that one load
fetches one dimension of all those vectors. A *tile* is a few rows times one panel.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from fastpsr._types import Array, Ints
from fastpsr.kernels.bits import prefetch
from fastpsr.kernels.jit import BARE, REORDERED, inline, kernel

PANEL_BYTES = 128  # across
MOST_TILE_ROWS = 12
# A tile's sums must fit in the processor's registers, so with narrower ones it has fewer rows and
# is done in strips. That changes only the speed.
_TILE_ROWS, _STRIPS = (MOST_TILE_ROWS, 1) if "+avx512f" in get_host_cpu_features() else (6, 2)

_INDEX, _WORD = ir.IntType(64), ir.IntType(32)


def _multiply(_: Any, rows: Any, panel: Any, ahead: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, later, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        bits = rows.dtype.bitwidth
        across = 8 * PANEL_BYTES // bits
        lanes = across // _STRIPS
        vector = ir.VectorType(context.get_value_type(rows.dtype), lanes)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f{bits}"
        )
        fetch = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [later.data.type],
            ir.FunctionType(ir.VoidType(), [later.data.type, _WORD, _WORD, _WORD]),
        )

        def cell(array: Any, row: Any, width: Any) -> Any:
            return builder.gep(array.data, [builder.mul(row, width)])

        def part(array: Any, row: Any, strip: int) -> Any:
            start = builder.bitcast(cell(array, row, _INDEX(across)), vector.as_pointer())
            return builder.gep(start, [_INDEX(strip)])

        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, _WORD(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_WORD, lanes)(None))

        dimensions = builder.extract_value(left.shape, 1)
        starts = [cell(left, _INDEX(i), dimensions) for i in range(_TILE_ROWS)]
        for strip in range(_STRIPS):
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in starts]
            with cgutils.for_range(builder, dimensions) as loop:
                wanted_soon = cell(later, loop.index, _INDEX(across // 4))
                builder.call(fetch, [wanted_soon, _WORD(0), _WORD(2), _WORD(1)])
                columns = builder.load(part(right, loop.index, strip), align=1)
                for start, total in zip(starts, sums, strict=True):
                    value = repeated(builder.load(builder.gep(start, [loop.index])))
                    more = builder.call(multiply_add, [value, columns, builder.load(total)])
                    builder.store(more, total)
            for i, total in enumerate(sums):
                builder.store(builder.load(total), part(out, _INDEX(i), strip), align=1)
        return context.get_dummy_value()

    return types.void(rows, panel, ahead, tile), generate


# tile = rows[:_TILE_ROWS] @ panel, with the sums in registers, where Numba's own loops would not
# keep them. Meanwhile it brings a quarter of a panel into the cache, from `ahead` on.
_multiply_tile: Callable[[Array, Array, Array, Array], None] = intrinsic(_multiply)


@inline(BARE)
def _normalised(score: Any, mean: Any, gain: Any, other_mean: Any, other_gain: Any) -> Any:
    """S-norm, where a side's gain is half the reciprocal of its deviation."""
    return (score - mean) * gain + (score - other_mean) * other_gain


@kernel(BARE)
def of_all_pairs(
    rows: Array,
    panels: Array,
    spans: Ints,
    row_norms: Array,
    column_norms: Array,
    tile: Array,
    out: Array,
) -> None:
    """Multiply each row by its own range of the columns.

    spans[i] is (first, last, place): for each j from first to just before last, out[place + j]
    becomes rows[i] · column j. The norms are each side's (means, gains) for S-norm, or are empty.
    `rows` needs MOST_TILE_ROWS to spare, and `tile` is room for that many.
    """
    lanes = PANEL_BYTES // out.itemsize
    for number in range(len(panels)):
        left = number * lanes
        following = panels[min(number + 1, len(panels) - 1)]
        for top in range(0, len(spans), _TILE_ROWS):
            bottom = min(top + _TILE_ROWS, len(spans))
            is_wanted = False
            for i in range(top, bottom):
                if spans[i, 0] < left + lanes and left < spans[i, 1]:
                    is_wanted = True
                    prefetch(out, spans[i, 2] + left + lanes // 2 - 1)
                    prefetch(out, spans[i, 2] + left + lanes - 1)
            if not is_wanted:
                continue
            # A panel's first four tiles each fetch a quarter of the next panel.
            ahead = following[min(top // _TILE_ROWS, 3) * len(following) // 4 :]
            _multiply_tile(rows[top:], panels[number], ahead, tile)
            for i in range(top, bottom):
                first, last = max(spans[i, 0], left), min(spans[i, 1], left + lanes)
                sums, cells = tile[i - top, first - left :], out[spans[i, 2] + first :]
                if len(row_norms):
                    mean, gain = row_norms[0, i], row_norms[1, i]
                    means, gains = column_norms[0, first:], column_norms[1, first:]
                    for j in range(last - first):
                        cells[j] = _normalised(sums[j], mean, gain, means[j], gains[j])
                else:
                    for j in range(last - first):
                        cells[j] = sums[j]


@kernel(REORDERED)
def of_some_pairs(
    left: Array,
    right: Array,
    rows: Array,
    columns: Array,
    row_norms: Array,
    column_norms: Array,
    weights: Array,
    kinds: Ints,
    out: Array,
) -> None:
    """out[n] = left[rows[n]] · right[columns[n]], with norms as above. It must start as zeros.

    Unless there are no `kinds`, the dimensions are weighted by weights[kinds[n]].
    """
    for n in range(len(out)):
        i, j, score = rows[n], columns[n], out[n]
        if len(kinds):
            kind = kinds[n]
            for k in range(left.shape[1]):
                score += left[i, k] * right[j, k] * weights[kind, k]
        else:
            for k in range(left.shape[1]):
                score += left[i, k] * right[j, k]
        if len(row_norms):
            mean, gain = row_norms[0, i], row_norms[1, i]
            score = _normalised(score, mean, gain, column_norms[0, j], column_norms[1, j])
        out[n] = score
