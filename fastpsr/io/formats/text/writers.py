"""LLRs in the input's own text."""

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Floats, Mask
from fastpsr.io import arrow, numerals
from fastpsr.io.formats.base import Cursor, llr_name, opened
from fastpsr.io.formats.text.sheet import Cut, TextSheet
from fastpsr.io.formats.text.tokens import LINE
from fastpsr.io.loading import Trials
from fastpsr.kernels import text as kernels
from fastpsr.support.atomic import PathLike


def rewrite_text(trials: Trials, sheet: TextSheet, path: PathLike) -> None:
    """Change the scores and nothing else. Where a file has several systems, add a column."""
    cursor, scores = Cursor(trials.tables[0]), trials.bases[0].roles.scores
    comma = sheet.decimal_comma(scores[0]) and sheet.dialect.delimiter != ","
    gap = sheet.dialect.delimiter or " "

    def rewrite(item: tuple[Cut, Floats, Mask | None]) -> bytes:
        cut, llrs, keep = item
        data, texts, above = cut.tokens.data, numerals.write(llrs, comma), cut.above
        spans = cut.spans(sheet.names.index(scores[0]))
        if len(scores) > 1:
            ends = cut.spans(len(sheet.names) - 1)[:, 1]
            spans = np.c_[ends, ends] + (data[ends] == ord('"'))[:, None]
            texts = pc.binary_replace_slice(texts, 0, 0, gap)
            lines, at = above.split(b"\n"), sheet.dialect.header_line - cut.piece.first_line
            if 0 <= at < len(lines) - 1:
                text = lines[at].rstrip(b"\r" + gap.encode())
                lines[at] = text + f"{gap}{llr_name(sheet.names)}".encode() + lines[at][len(text) :]
            above = b"\n".join(lines)
        if keep is not None:
            starts = np.r_[0, np.flatnonzero(data == ord("\n")) + 1]
            dropped = cut.tokens.rows[~keep, LINE]
            spans[~keep] = np.c_[starts[dropped], starts[dropped + 1]]
            texts = pc.if_else(arrow.from_numpy(keep), texts, arrow.from_texts([""])[0])
        new, edges = arrow.to_bytes(texts)
        out = np.empty(len(data) + len(new) + 8, np.uint8)
        return cut.piece.restore(
            above + out[: kernels.splice(data, spans, new, edges, out)].tobytes()
        )

    cuts = sheet.executor.stream(sheet.cut, sheet.stream.pieces())
    with opened(trials, path) as stream:
        stream.write(sheet.stream.mark)
        items = ((cut, *cursor.take(len(cut.tokens.rows))) for cut in cuts)
        for data in sheet.executor.stream(rewrite, items):
            stream.write(data)
