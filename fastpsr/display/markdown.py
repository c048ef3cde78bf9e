"""A page as Markdown, with the best figure of each column in bold. Users' text stays text."""

import re

from fastpsr.display.grids import Cell, Grid, Page
from fastpsr.support.documents import plain


def as_markdown(page: Page) -> str:
    """The tables, and under them the footnotes, what was measured, and the warnings."""
    blocks = [block for grid in page.grids for block in _blocks(grid)]
    blocks.append(" ".join(f"{_text(mark)} {note}" for mark, note in page.footnotes.items()))
    blocks.append(_paragraph(" ".join(line.rstrip(".") + "." for line in page.about)))
    blocks += [_paragraph(f"Warning: {note}") for note in page.warnings]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(grid: Grid) -> list[str]:
    head = list(grid.head) or [""] * grid.width
    if len(grid.spans) == 1 and grid.left == 1 and any(grid.panels):  # so it is said only once
        head[0] = grid.panels[-1] + f" by {head[0]}" * (head[0] != "System")
    elif grid.panels:
        head = [f"{a}: {b}" if a else b for a, b in zip(grid.panels, head, strict=True)]
    rows = [list(map(_text, head))]
    for number, row in enumerate(grid.rows):
        rows.append(list(map(_cell, row)))
        if number in grid.details:
            rows[-1][grid.left - 1] = f"*{rows[-1][grid.left - 1].strip()}*"
    widths = [max(4, *map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if number < grid.left else str.rjust for number in range(grid.width)]
    rows.insert(1, [pad(":", width, "-") for pad, width in zip(pads, widths, strict=True)])
    lines = (
        " | ".join(pad(text, width) for pad, text, width in zip(pads, row, widths, strict=True))
        for row in rows
    )
    table = "\n".join(f"| {line} |" for line in lines)
    return [_paragraph(grid.caption), table, *map(_paragraph, grid.notes)]


def _cell(cell: Cell) -> str:
    return (f"**{_text(cell.text)}**" if cell.is_best else _text(cell.text)) + _text(cell.marks)


def _paragraph(text: str) -> str:
    """Escape the text, and any start that Markdown would read as a heading or a list."""
    return re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", _text(text).lstrip())


def _text(text: str) -> str:
    is_interval = re.fullmatch(r"\[[-+\d.e% ,inf]+\]", text)
    return text if is_interval else re.sub(r"[\\`*_{}\[\]<>|~^&$]", r"\\\g<0>", plain(text))
