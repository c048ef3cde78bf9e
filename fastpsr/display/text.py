"""Lines and tables for a terminal. Users' text is never markup, and no figure is ever cut."""

from collections.abc import Iterable

from fastpsr.display.grids import Cell, Grid, Part
from fastpsr.support.documents import plain

_WIDTH = 120  # beyond which a table's further columns go underneath
_GAP = "  "


def as_text(parts: Iterable[Part]) -> str:
    return "\n".join(plain(part) if isinstance(part, str) else _table(part) for part in parts)


def _table(grid: Grid) -> str:
    """Cut a wide table into parts. The figures get half the width, however long the labels."""

    def fits(band: Grid) -> bool:
        widths = [len(_GAP) + _length(column[0]) for column in _columns(band)]
        return sum(widths) <= _WIDTH + len(_GAP) or sum(widths[band.left :]) <= _WIDTH // 2

    bands = [grid] if grid.width - grid.left < 2 or fits(grid) else grid.cut_to_fit(fits)
    return "\n\n".join(map(_band, bands))


def _band(grid: Grid) -> str:
    columns = _columns(grid)
    lines = [_GAP.join(row).rstrip() for row in zip(*columns, strict=True)]
    if grid.head and not any(grid.head):
        del lines[0]
    if any(grid.panels):
        rules = [" " * _length(column[0]) for column in columns[: grid.left]]
        for title, span in grid.spans:
            room = _length(_GAP.join(columns[i][0] for i in span)) - _length(plain(title))
            rules.append(plain(title) + " ".ljust(room, "-")[:room])
        lines.insert(0, _GAP.join(rules).rstrip())
    caption = [plain(grid.caption)] if grid.caption else []
    return "\n".join([*caption, *lines, *map(plain, grid.notes)])


def _columns(grid: Grid) -> list[list[str]]:
    """The columns' texts, padded to width, with room for any marks so that the digits line up."""
    rows = [list(row) for row in grid.rows]
    for number in grid.details:
        rows[number][grid.left - 1] = Cell(_GAP + rows[number][grid.left - 1].text)
    if grid.head:
        rows.insert(0, list(map(Cell, grid.head)))
    columns = []
    for number, cells in enumerate(zip(*rows, strict=True)):
        room = max(len(cell.marks) for cell in cells)
        texts = [plain(cell.text) + cell.marks.ljust(room) for cell in cells]
        width = max(map(_length, texts))
        pads = [" " * (width - _length(text)) for text in texts]
        pairs = zip(texts, pads, strict=True)
        columns.append([text + pad if number < grid.left else pad + text for text, pad in pairs])
    for title, span in grid.spans if grid.panels else ():  # a long title widens its panel
        short = _length(plain(title)) - _length(_GAP.join(columns[i][0] for i in span))
        columns[span[0]] = [" " * short + text for text in columns[span[0]]]
    return columns


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
