"""LLRs as a table with named columns, in Parquet or text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.io import arrow
from fastpsr.io.formats.arrays import ArraySheet
from fastpsr.io.formats.base import Cursor, llr_name, opened
from fastpsr.io.loading import Trials
from fastpsr.io.names import LOG10, WEIGHTS
from fastpsr.io.sheets import Batch
from fastpsr.support.atomic import PathLike


def _records(trials: Trials) -> Iterator[pa.RecordBatch]:
    """The first input's columns, with the LLR for its score, or after its several scores."""
    shared = set.intersection(*(set(base.titles.values()) for base in trials.bases))
    for base, table in zip(trials.bases, trials.tables, strict=True):
        scores, cursor = base.roles.scores, Cursor(table)
        names = {title: name for name, title in base.titles.items() if title in shared}
        if isinstance(base.sheet, ArraySheet):  # whose scores may be a matrix
            names = {title: name for title, name in names.items() if name not in scores}
        if (
            "label" in names
            and len(base.roles.label) == 1
            and names["label"] not in base.roles.label
        ):
            names = {
                t: n for t, n in names.items() if n not in base.roles.label
            }  # a store has both
        title = base.titles[scores[0]]
        if len(scores) > 1 or title not in names or title.isdecimal():
            title = llr_name(names)
        title, start = LOG10 if trials.provenance.meaning.score_type == "log10" else title, 0
        if len(scores) == 1:
            names = {title if name in scores else old: name for old, name in names.items()}
        for rows, columns in base.sheet.scan(partial(_columns, names)):
            llrs, keep = cursor.take(rows)
            columns[title] = arrow.from_numpy(llrs)
            if base.sheet.is_target is not None:
                label = arrow.from_texts(["target" if base.sheet.is_target else "nontarget"])
                columns["label"] = pa.repeat(label[0], rows)
            if len(base.roles.label) > 1 and trials.labelled and rows:
                columns["label"] = arrow.from_numpy(table.targets(start, start + rows))
            if table.weights and rows:
                weights = arrow.from_numpy(table.weights.read(start, start + rows))
                columns[WEIGHTS] = weights
            start += rows
            if not rows:
                continue
            record = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            yield record if keep is None else record.filter(arrow.from_numpy(keep))


def _columns(names: dict[str, str], batch: Batch) -> tuple[int, dict[str, pa.Array]]:
    return batch.rows, {title: batch.column(name) for title, name in names.items()}


def write_parquet(trials: Trials, path: PathLike) -> None:
    from pyarrow.parquet import ParquetWriter

    records = _records(trials)
    first = next(records)
    with opened(trials, path) as stream, ParquetWriter(stream, first.schema) as writer:
        writer.write(first)
        for record in records:
            writer.write(record.cast(first.schema))


def write_text(trials: Trials, path: PathLike) -> None:
    """A table with a header: comma-separated if the name ends in .csv, else tab-separated."""
    gap = "," if ".csv" in Path(path).name.lower() else "\t"
    joiner, nothing, newline = arrow.from_texts([gap, "", "\n"])

    def lines(columns: list[pa.Array]) -> Array:
        cells = [_quoted(arrow.as_text(column), gap) for column in columns]
        rows = pc.binary_join_element_wise(
            pc.binary_join_element_wise(*cells, joiner), newline, nothing
        )
        data, edges = arrow.to_bytes(rows)
        return data[edges[0] : edges[-1]]

    with opened(trials, path) as stream:
        for number, record in enumerate(_records(trials)):
            if not number:
                stream.write(lines([arrow.from_texts([name]) for name in record.schema.names]))
            stream.write(lines(record.columns))


def _quoted(texts: pa.Array, gap: str) -> pa.Array:
    odd = pc.match_substring_regex(texts, f'^#|["{gap}\r\n]|^ | $')
    if not pc.any(odd).as_py():
        return texts
    quote, nothing = arrow.from_texts(['"', ""])
    inner = pc.replace_substring(texts, '"', '""')
    return pc.if_else(odd, pc.binary_join_element_wise(quote, inner, quote, nothing), texts)
