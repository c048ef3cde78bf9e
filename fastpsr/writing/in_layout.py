"""LLRs in place of the scores of a text file, which changes in no other byte."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Floats, Mask
from fastpsr.engine import arrow
from fastpsr.engine.files import write_behind
from fastpsr.errors import InputError
from fastpsr.kernels import text as kernels
from fastpsr.kernels.words import SPARE
from fastpsr.loading.gather import Trials
from fastpsr.sheets import numerals
from fastpsr.sheets.text.sheet import Cut, TextSheet
from fastpsr.sheets.text.tokens import LINE
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Meaning
from fastpsr.writing.base import meaning_of, opened, own_sheet
from fastpsr.writing.titles import new_title, note_no_record, title_for

_PIECES_BEHIND = 8  # that are written before the disk is asked to start on them

_log = logging.getLogger("fastpsr")


def rewrite_text(trials: Trials, path: PathLike) -> None:
    """Change the scores and nothing else. Where a file has several systems, add a column."""
    sheet = own_sheet(trials, TextSheet)
    table, done = trials.tables[0], 0
    scores = trials.bases[0].roles.scores
    comma = sheet.writes_comma(scores[0])
    gap = sheet.dialect.delimiter or " "
    if not sheet.named:
        note_no_record(meaning_of(trials), path)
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
            lines[at] = _header(lines[at], sheet, scores, meaning_of(trials))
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

    def with_llrs(cut: Cut) -> tuple[Cut, Floats, Mask | None]:
        nonlocal done
        start, done = done, done + len(cut.tokens.rows)
        if start == done:
            return cut, np.empty(0), None
        return cut, table.scores.read(start, done), table.kept(start, done)

    cuts = sheet.stream_of(sheet.cut, sheet.pieces())
    with opened(trials, path) as stream:
        stream.write(sheet.stream.mark)
        for number, data in enumerate(sheet.stream_of(rewrite, map(with_llrs, cuts)), 1):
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
