"""Where a sheet has its vectors: one array, an array for each id, a column of lists, or columns."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.fields import find_name, to_number
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.roles import columns_named, holds_row_numbers
from fastpsr.sheets import names, numerals
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.sheet import Batch, Sheet, are_measures, distinct_names
from fastpsr.sheets.stacking import POOL_THEM, as_matrix, as_vector, called, is_one_vector, stacked

Ids = list[str] | None
_LIKE_VECTORS = re.compile(r".*(emb|vec).*|x|data")


class Found(NamedTuple):
    """The vectors, which are read once their ids are known, so that messages can name them."""

    sheet: Sheet
    read: Callable[[Ids], Array]
    beside: dict[str, str]  # the columns that have a value for each vector, and their titles
    ids: Ids = None  # where those are the arrays' names


def find_vectors(sheet: Sheet, name: str, spared: Sequence[str]) -> Found:
    """Locate a sheet's vectors. The `spared` columns were named as its ids or its speakers."""
    if isinstance(sheet, ArraySheet):
        return _in_arrays(sheet, name)
    beside = {title: title for title in sheet.names}
    if len(sheet.names) == 1 and not sheet.named and _are_numbers(sheet, sheet.names[0]):
        return Found(sheet, partial(_of_one_column, sheet), {})
    taken = [find_name(sheet.names, each) for each in spared]
    free = [n for n in sheet.names if n not in taken and not holds_row_numbers(sheet, n)]
    if title := _column_of_lists(sheet, free):
        beside.pop(title, None)
        return Found(sheet, partial(_of_lists, sheet, title, name), beside)
    columns = _chosen_columns(sheet) if sheet.chosen else _found_columns(sheet, free)
    beside = {title: title for title in beside if title not in columns}
    return Found(sheet, partial(_of_columns, sheet, columns, name), beside)


def _in_arrays(sheet: ArraySheet, name: str) -> Found:
    """The vectors of the whole file, or of the array or the group that `FILE:NAME` asks for."""
    wanted = (sheet.chosen or "").strip("/")
    group = f"{wanted}/" if wanted and wanted not in sheet.entries else ""
    shapes = {n: e.shape for n, e in sheet.matrices.items() if n.startswith(group) and e.shape}
    if group and not shapes:
        sheet.only(wanted)  # which says what there is
    numeric = [n for n in shapes if sheet.matrices[n].kind in "fiu"]
    matrices = [n for n in numeric if len(shapes[n]) > 1 and shapes[n][-1] > 1]
    singles = [n for n in numeric if is_one_vector(shapes[n]) and shapes[n][-1] > 1]
    if wanted in shapes or sheet.names in (["array"], ["ids", "vectors"]):
        return _with_lists(sheet, name, wanted or sheet.names[-1], matrices)

    titles = [_title(path) for path in matrices or shapes]
    if names.matching(names.SCORE, titles) or {"tar", "non"} <= set(titles):
        raise InputError(f"{name} holds scores, and not embeddings. Give it as scores.")
    others = [path for path in matrices if path not in singles]
    # Beside vectors of its own width, a matrix may be one recording's frames, left there unpooled.
    is_unpooled = len(others) == 1 and len(singles) + 1 == len(shapes) > 1
    is_unpooled = is_unpooled and any(shapes[n][-1] == shapes[others[0]][-1] for n in singles)
    is_unpooled = is_unpooled and not names.matching(_LIKE_VECTORS, [_title(others[0])])
    if len(singles) == len(shapes) or (len(singles) > 1 and not others) or is_unpooled:
        ids = [path.removeprefix(group) for path in shapes]
        return Found(sheet, partial(_each_by_id, sheet, list(shapes), name), {}, ids)
    if not matrices:
        raise InputError(
            f"{name} has no matrix of numbers among {listed(shapes)}. Save the embeddings with "
            "numpy.savez(path, ids=ids, vectors=vectors)."
        )
    if len(others := others or matrices) > 1:
        raise InputError(
            f"in {name}, each of {listed(others, 5)} could be the vectors. Choose one, as in "
            f"{sheet.name}:{others[0]}. {POOL_THEM}."
        )
    return _with_lists(sheet, name, others[0], matrices, group)


def _each_by_id(sheet: ArraySheet, paths: list[str], name: str, ids: Ids) -> Array:
    named = partial(called, name, ids)
    vectors = (as_vector(each, named(row)) for row, each in enumerate(sheet.load(paths)))
    return stacked(enumerate(vectors), named, len(paths))


def _with_lists(
    sheet: ArraySheet, name: str, matrix: str, matrices: list[str], group: str = ""
) -> Found:
    """A matrix, with the arrays that have one value for each of its rows."""
    shape = sheet.matrices[matrix].shape
    rivals = [path for path in matrices if path != matrix]
    lists = {}
    paths = [path for path in sheet.names if path.startswith(group) and len(shape) > 1]
    for path, title in _titles_beside(matrix, rivals, paths).items():
        rows, *rest = sheet.entries[path].shape or (0,)
        if rest not in ([], [1]):
            continue
        if rows == shape[0]:
            lists[path] = title
        elif names.matching(names.ROW_ID, [title]) and all(
            sheet.matrices[each].shape[0] != rows for each in rivals
        ):
            raise InputError(
                f"{name} has {counted(rows, 'id')} in {path!r}, and {matrix!r} has shape {shape}. "
                "There must be one row for each id."
            )
    beside = dict(zip(lists, distinct_names(list(lists.values())), strict=True))

    def read(_: Ids) -> Array:
        (values,) = sheet.load([matrix])
        return as_matrix(values, name)

    sheet.narrow(list(lists))
    return Found(sheet, read, beside)


def _titles_beside(matrix: str, rivals: list[str], paths: Iterable[str]) -> dict[str, str]:
    """The arrays that are not named after another matrix, and what each is to this one.

    Of `enrol_vectors`, `enrol_ids`, `test_vectors` and `test_ids`, the second is the first's `ids`.
    """
    ours, theirs = set(_words(matrix)), {word for rival in rivals for word in _words(rival)}
    own_words = ours - theirs if rivals else set()
    titles = {}
    for path in paths:
        if path != matrix and (theirs - ours).isdisjoint(_words(path)):
            words = [word for word in _words(_title(path)) if word not in own_words]
            titles[path] = "_".join(words) or _title(path)
    return titles


def _title(path: str) -> str:
    return path.rpartition("/")[2]


def _words(path: str) -> list[str]:
    return re.split("[_/]", names.canonical(path))


def _column_of_lists(sheet: Sheet, free: list[str]) -> str | None:
    """The column of lists that has the vectors, if any. Other lists may be bounding boxes, say."""
    as_text = [title for title in free if "".join(sheet.sample(title)[:1]).startswith("[")]
    lists = [title for title in (*sheet.carried, *as_text) if _has_vectors(sheet, title)]
    if sheet.chosen or not lists:
        return sheet.chosen if sheet.chosen in lists else None
    likely = names.matching(_LIKE_VECTORS, lists)
    runs = [f"{run[0]}..{run[-1]}" for run in _numbered_runs(sheet, free) if len(run) > 4]
    rivals = [*likely, *runs, *(title for title in lists if title not in likely)]
    if len(lists) > 1 or (runs and not likely):
        raise InputError(
            f"in {sheet.name}, each of {listed(rivals)} could be the vectors. Choose one, as in "
            f"{sheet.name}:{rivals[0]}."
        )
    return lists[0]


def _chosen_columns(sheet: Sheet) -> list[str]:
    """The columns that `FILE:FIRST..LAST` asks for."""
    first, dots, last = (sheet.chosen or "").partition("..")
    if not dots:
        raise InputError(
            f"{sheet.name} has no column of lists called {first!r}. Give just the file, or its "
            f"first and last columns of values as {sheet.name}:FIRST..LAST."
        )
    start, stop = map(sheet.names.index, columns_named(sheet, [first, last], "FILE:FIRST..LAST"))
    return sheet.names[start : stop + 1]


def _numbered_runs(sheet: Sheet, free: list[str]) -> list[list[str]]:
    """Each set of columns that are numbered without a gap, such as e0, e1 and e2."""
    runs: dict[str, list[tuple[int, str]]] = {}
    for title, written in zip(sheet.names, sheet.header, strict=True):
        if title in free and (match := re.fullmatch(r"(.*?)([0-9]{1,9})", written)):
            runs.setdefault(match[1], []).append((int(match[2]), title))
    found = []
    for numbers, titles in (zip(*sorted(run), strict=True) for run in runs.values()):
        is_whole = numbers == tuple(range(min(numbers[0], 1), numbers[-1] + 1)) or not sheet.named
        if is_whole and len(titles) > 1 and not names.matching(names.LIKE_SCORE, [titles[0]]):
            found.append(list(titles))
    return found


def _found_columns(sheet: Sheet, free: list[str]) -> list[str]:
    """The one run of numbered columns or, where none has a name, all that hold numbers."""
    runs = _numbered_runs(sheet, free)
    columns = list(runs[0]) if len(runs) == 1 else []
    for end in () if sheet.named else (0, -1):
        while columns and not _are_numbers(sheet, columns[end]):
            columns.pop(end)
    if len(columns) > 1 and not any(
        _may_be_a_label(sheet, *ends) for ends in (columns[:2], columns[:-3:-1])
    ):
        return columns
    real = [title for title in free if _are_fractions(sheet, title)]
    if len(real) < 2:
        raise InputError(
            f"{sheet.name} holds no embeddings. It has {sheet.contents()}, where a vector needs a "
            "column of lists, a column for each of its values, or Kaldi's form `id [ 1 2 3 ]` "
            "or `id path:offset`."
        )
    raise InputError(
        f"cannot tell which of the columns {listed(sheet.names)} of {sheet.name} are the vectors. "
        f"Name the first and the last, as in FILE:{real[0]}..{real[-1]}."
    )


def _may_be_a_label(sheet: Sheet, outer: str, inner: str) -> bool:
    """Whether an unnamed column of whole numbers, beside real ones, may be a label or an id."""
    is_whole = len(set(sheet.sample(outer))) > 1 and not _are_fractions(sheet, outer)
    return outer[0].isdecimal() and is_whole and _are_fractions(sheet, inner)


def _are_fractions(sheet: Sheet, name: str) -> bool:
    """Whether it has numbers that are not all whole, however those are written."""
    sample = sheet.sample(name)
    numbers = [to_number(text.replace(",", ".")) for text in sample if numerals.is_number(text)]
    return are_measures(sample) and any(number % 1 > 0 for number in numbers)


def _are_numbers(sheet: Sheet, name: str) -> bool:
    return numerals.are_numbers(arrow.from_texts(sheet.sample(name)))


def _of_one_column(sheet: Sheet, ids: Ids) -> Array:
    """One vector, with a line for each value, as numpy.savetxt writes it."""
    return _of_columns(sheet, sheet.names, sheet.name, ids).reshape(1, -1)


def _of_columns(sheet: Sheet, columns: list[str], name: str, ids: Ids) -> Array:
    comma = sheet.decimal_comma(*columns)
    return _in_turn(sheet.scan(lambda batch: [batch.block(columns, comma)]), name, ids)


def _in_turn(batches: Iterable[list[Array]], name: str, ids: Ids) -> Array:
    def parts() -> Iterator[tuple[int, Array]]:
        row = 0
        for part in (part for batch in batches for part in batch if len(part)):
            yield row, part
            row += len(part)

    return stacked(parts(), partial(called, name, ids), len(ids or ()))


def _lists(batch: Batch, title: str) -> pa.Array:
    """JSON gives its lists as text."""
    column = getattr(column := batch.column(title), "storage", column)
    if not pa.types.is_string(column.type):
        return column
    try:
        return pa.array([json.loads(text or "null") for text in column.to_pylist()])
    except (pa.ArrowException, ValueError, RecursionError, OverflowError):
        raise InputError(
            f"from {batch.locate(0)} on, not every {title!r} is a list of numbers like [0.1, 0.2]."
        ) from None


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _has_vectors(sheet: Sheet, title: str) -> bool:
    try:
        kind = next(sheet.scan(lambda batch: _lists(batch, title).type), None)
    except (pa.ArrowException, InputError):
        return False
    is_list = _is_list(kind)
    while kind and _is_list(kind):
        kind = kind.value_type
    return is_list and bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _of_lists(sheet: Sheet, title: str, name: str, ids: Ids) -> Array:
    def vectors(batch: Batch) -> list[Array]:
        """All at once, or one by one if their lengths differ. A missing one is NaN."""
        column = _lists(batch, title)
        is_known = arrow.to_mask(column.is_valid())
        if not is_known.any():
            raise InputError(f"the vectors from {batch.locate(0)} on are missing. Leave them out.")
        column = column.drop_null()
        while _is_list(column.type):
            lengths = arrow.to_numpy(column.value_lengths().fill_null(0))
            column = column.flatten()
            if (is_odd := lengths != 1 if _is_list(column.type) else lengths == 0).any():
                at = int(is_odd.argmax())
                fault = f"has {lengths[at]} rows. {POOL_THEM}" if lengths[at] else "is empty"
                place = batch.locate(int(np.flatnonzero(is_known)[at]))
                raise InputError(f"the vector at {place} {fault}.")
        kind = pa.float64() if column.type == pa.float64() else pa.float32()
        values = numerals.parse(column.cast(kind, safe=False), False, None)
        if is_known.all() and (lengths == lengths[0]).all():
            return [values.reshape(len(lengths), -1)]
        rows = iter(np.split(values, np.cumsum(lengths)[:-1]))
        missing = np.full(lengths[0], np.nan, values.dtype)
        return [(next(rows) if each else missing)[None] for each in is_known]

    return _in_turn(sheet.scan(lambda batch: vectors(batch) if batch.rows else []), name, ids)
