"""LLRs in place of the scores of a text file, which changes in no other byte."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine import arrow
from fastpsr.engine.files import write_behind
from fastpsr.errors import InputError
from fastpsr.kernels import text as kernels
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.words import SPARE
from fastpsr.loading.gather import Trials
from fastpsr.sheets import numerals
from fastpsr.sheets.names import canonical
from fastpsr.sheets.text.sheet import Cut, TextSheet
from fastpsr.sheets.text.tokens import LINE
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Meaning
from fastpsr.writing.base import meaning_of, opened, own_sheet
from fastpsr.writing.titles import new_title, note_no_record, title_for

_PIECES_BEHIND = 8  # that are written before the disk is asked to start on them


def rewrite_text(trials: Trials, path: PathLike) -> None:
    """Change the scores and nothing else. A fusion's LLR goes where `_place_of_llr` says."""
    sheet = own_sheet(trials, TextSheet)
    table, done = trials.tables[0], 0
    scores = trials.bases[0].roles.scores
    comma = sheet.writes_comma(scores[0])
    gap = sheet.dialect.delimiter or " "
    replaced, *removed = _place_of_llr(sheet, scores)
    if not sheet.named:
        note_no_record(meaning_of(trials), path)

    def rewrite(item: tuple[Cut, Floats, Mask | None]) -> bytes | memoryview:
        """Put a new text in one span of each row, and copy the bytes between the spans."""
        cut, llrs, keep = item
        data = cut.tokens.data
        write = numerals.write_many if cut.piece.is_large else numerals.write
        texts = write(llrs, comma)
        above = cut.above
        lines = above.split(b"\n")
        at = sheet.dialect.header_line - cut.piece.first_line
        if 0 <= at < len(lines) - 1:
            lines[at] = _header(lines[at], sheet, replaced, meaning_of(trials))
            above = b"\n".join(lines)
        if replaced < len(sheet.names):
            spans = cut.spans(replaced)
        else:  # an empty span after the last field gets a delimiter and the LLR
            spans = np.c_[(ends := _ends(cut, replaced - 1)), ends]
            texts = pc.binary_replace_slice(texts, 0, 0, gap)
        # Each field that is removed goes with the delimiter before it.
        gone = [np.c_[_ends(cut, place - 1), _ends(cut, place)] for place in removed]
        if keep is not None:  # the span of a trial that is left out is its lines, and gets nothing
            starts = cut.tokens.line_starts()
            firsts, lasts = cut.tokens.rows[~keep, LINE], cut.tokens.last_lines()[~keep]
            spans[~keep] = np.c_[starts[firsts], starts[lasts + 1]]
            for each in gone:
                each[~keep] = spans[~keep, 1:]
            texts = pc.if_else(arrow.from_numpy(keep), texts, arrow.from_texts([""])[0])
        new, edges = arrow.to_bytes(texts)
        if gone:  # each of those spans gets an empty text
            spans = np.hstack([spans, *gone]).reshape(-1, 2)
            edges = read_only(np.r_[edges[:1], edges[1:].repeat(1 + len(gone))])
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


def _place_of_llr(sheet: TextSheet, scores: Sequence[str]) -> list[int]:
    """The field that the LLR replaces, which may be one past the last, and any fields to remove.

    A scoring tool finds its column by position or by name, so a fusion's LLR must take that
    column's place, and not stand beside it.
    """
    places = sorted(map(sheet.names.index, scores))
    if len(places) == 1 or not sheet.named:
        return places
    titles = list(map(canonical, sheet.names))
    return [titles.index("sasv_score") if "sasv_score" in titles else len(titles)]


def _ends(cut: Cut, place: int) -> Array:
    """Where a field of each row ends, after any closing quote."""
    ends = cut.spans(place)[:, 1]
    ends[cut.tokens.data[ends] == ord('"')] += 1
    return ends


def _header(line: bytes, sheet: TextSheet, place: int, meaning: Meaning) -> bytes:
    """The header line, with a name for the LLRs that states their unit."""
    gap = sheet.dialect.delimiter or " "
    if place == len(sheet.names):
        text = line.rstrip(b"\r" + gap.encode())
        return text + f"{gap}{new_title(meaning, sheet.names)}".encode() + line[len(text) :]
    title = title_for(meaning, sheet.names[place], sheet.names, must_tell=True)
    if not sheet.named or title == sheet.names[place]:
        return line
    # Each name is sought after the one before it, since one may be a part of another.
    start = end = 0
    for name in sheet.names[: place + 1]:
        spelt = name.replace('"', '""').encode()
        if (start := line.find(spelt, end)) >= 0:
            end = start + len(spelt)
    if start < 0:
        raise InputError(
            f"the header of {sheet.name} cannot be rewritten to state the LLRs' unit. "
            "Use --format text."
        )
    return line[:start] + title.encode() + line[end:]
