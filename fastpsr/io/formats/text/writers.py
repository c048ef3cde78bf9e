"""LLRs as text: in the input's own layout, or as a new table."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.files import write_behind
from fastpsr.errors import InputError
from fastpsr.io import arrow, numerals
from fastpsr.io.formats.base import Cursor, Trials, opened
from fastpsr.io.formats.records import record_batches
from fastpsr.io.formats.text.dialects import delimiter_named
from fastpsr.io.formats.text.sheet import Cut, TextSheet
from fastpsr.io.formats.text.tokens import LINE
from fastpsr.io.marks import new_title, note_no_record, title_for
from fastpsr.kernels import text as kernels
from fastpsr.kernels.words import SPARE
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Meaning

_PIECES_BEHIND = 8  # that are written before the disk is asked to start on them

_log = logging.getLogger("fastpsr")


def rewrite_text(trials: Trials, path: PathLike) -> None:
    """Change the scores and nothing else. Where a file has several systems, add a column."""
    sheet = trials.own_sheet(TextSheet)
    cursor = Cursor(trials.tables[0])
    scores = trials.bases[0].roles.scores
    comma = sheet.writes_comma(scores[0])
    gap = sheet.dialect.delimiter or " "
    if not sheet.named:
        note_no_record(trials.meaning, path)
        if len(scores) > 1:
            last = len(sheet.names) + 1
            _log.info(f"{path} keeps the raw scores. To read its LLRs, use --score {last}.")

    def rewrite(item: tuple[Cut, Floats, Mask | None]) -> bytes | memoryview:
        """Put a new text in one span of each row, and copy the bytes between the spans."""
        cut, llrs, keep = item
        data = cut.tokens.data
        write = numerals.write_many if cut.piece.is_large else numerals.write
        texts = write(llrs, comma)
        above = cut.above
        spans = cut.spans(sheet.names.index(scores[0]))
        lines = above.split(b"\n")
        at = sheet.dialect.header_line - cut.piece.first_line
        if 0 <= at < len(lines) - 1:
            lines[at] = _header(lines[at], sheet, scores, trials.meaning)
            above = b"\n".join(lines)
        if len(scores) > 1:  # an empty span after the last field gets a delimiter and the LLR
            ends = cut.spans(len(sheet.names) - 1)[:, 1]
            ends[data[ends] == ord('"')] += 1
            spans = np.c_[ends, ends]
            texts = pc.binary_replace_slice(texts, 0, 0, gap)
        if keep is not None:  # the span of a trial that is left out is its lines, and gets nothing
            starts = cut.tokens.line_starts()
            firsts, lasts = cut.tokens.rows[~keep, LINE], cut.tokens.last_lines()[~keep]
            spans[~keep] = np.c_[starts[firsts], starts[lasts + 1]]
            texts = pc.if_else(arrow.from_numpy(keep), texts, arrow.from_texts([""])[0])
        new, edges = arrow.to_bytes(texts)
        out = np.empty(len(data) + len(new) + SPARE, np.uint8)
        rows = out[: kernels.splice(data, spans, new, edges, out)].data
        return cut.piece.restore(above + rows if above else rows)

    cuts = sheet.stream_of(sheet.cut, sheet.pieces())
    with opened(trials, path) as stream:
        stream.write(sheet.stream.mark)
        items = ((cut, *cursor.take(len(cut.tokens.rows))) for cut in cuts)
        for number, data in enumerate(sheet.stream_of(rewrite, items), 1):
            stream.write(data)
            if number % _PIECES_BEHIND == 0:
                write_behind(stream.fileno(), 0, 0)  # all of it


def _header(line: bytes, sheet: TextSheet, scores: Sequence[str], meaning: Meaning) -> bytes:
    """With a name for the LLRs that tells their unit."""
    gap = sheet.dialect.delimiter or " "
    if len(scores) > 1:
        text = line.rstrip(b"\r" + gap.encode())
        return text + f"{gap}{new_title(meaning, sheet.names)}".encode() + line[len(text) :]
    title = title_for(meaning, scores[0], sheet.names, must_tell=True)
    if not sheet.named or title == scores[0]:
        return line
    # Each name is sought after the one before it, since one may be a part of another.
    start = end = 0
    for name in sheet.names[: sheet.names.index(scores[0]) + 1]:
        spelt = name.replace('"', '""').encode()
        if (start := line.find(spelt, end)) >= 0:
            end = start + len(spelt)
    if start < 0:
        raise InputError(
            f"the header of {sheet.name} must be changed to tell the LLRs' unit, and cannot be. "
            "Use --format text."
        )
    return line[:start] + title.encode() + line[end:]


def write_text(trials: Trials, path: PathLike) -> None:
    """A table with a header: comma-separated if the name ends in .csv, else tab-separated."""
    write_records(trials, path, record_batches(trials), delimiter_named(path) or "\t")


def write_records(
    trials: Trials,
    path: PathLike,
    records: Iterable[pa.RecordBatch],
    gap: str,
    *,
    header: bool = True,
) -> None:
    """A line for each row, with `gap` between its cells."""
    joiner, nothing, newline = arrow.from_texts([gap, "", "\n"])

    def lines(columns: list[pa.Array]) -> Array:
        cells = [_quoted(arrow.as_text(column), gap) for column in columns]
        rows = pc.binary_join_element_wise(
            pc.binary_join_element_wise(*cells, joiner), newline, nothing
        )
        data, edges = arrow.to_bytes(rows)
        return data[edges[0] : edges[-1]]

    with opened(trials, path) as stream:
        for number, record in enumerate(records):
            if header and not number:
                stream.write(lines([arrow.from_texts([name]) for name in record.schema.names]))
            stream.write(lines(record.columns))


def _quoted(texts: pa.Array, gap: str) -> pa.Array:
    odd = pc.match_substring_regex(texts, f'^#|["{gap}\r\n]|^ | $')
    if not pc.any(odd).as_py():
        return texts
    quote, nothing = arrow.from_texts(['"', ""])
    inner = pc.replace_substring(texts, '"', '""')
    return pc.if_else(odd, pc.binary_join_element_wise(quote, inner, quote, nothing), texts)
