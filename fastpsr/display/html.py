"""Lines and tables as HTML, for a notebook and for the report. Users' text stays text."""

from collections.abc import Iterable
from html import escape

from fastpsr.display.grids import Cell, Grid, Part
from fastpsr.support.documents import plain

_ROWS_KEPT_TOGETHER = 24  # a longer table may run over a page's end
_LONG_WORD = 13  # letters: a longer one may be broken, so that its table fits the page


def as_html(parts: Iterable[Part]) -> str:
    """The classes keep a notebook from reading users' dollars as mathematics."""
    inner = (table(part) if isinstance(part, Grid) else paragraph(part) for part in parts if part)
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(inner) + "\n</div>"


def table(grid: Grid) -> str:
    lines = [f'<div class="table{" short" * (len(grid.rows) <= _ROWS_KEPT_TOGETHER)}">']
    lines += [paragraph(grid.caption, "caption")] if grid.caption else []
    lines.append("<table><thead>")
    if any(grid.panels):
        spans = (f'<th class="panel" colspan="{len(s)}">{text(t)}</th>' for t, s in grid.spans)
        lines.append(f'<tr><td colspan="{grid.left}"></td> {" ".join(spans)}</tr>')
    if any(grid.head):
        lines.append(f"<tr>{_cells(map(Cell, grid.head), 'th', grid.left)}</tr>")
    lines.append("</thead><tbody>")
    for number, row in enumerate(grid.rows):
        kind = ' class="detail"' if number in grid.details else ""
        lines.append(f"<tr{kind}>{_cells(row, 'td', grid.left)}</tr>")
    notes = (paragraph(note, "note") for note in grid.notes)
    return "\n".join([*lines, "</tbody></table>", *notes, "</div>"])


def paragraph(words: str, kind: str = "") -> str:
    return f'<p class="{kind}">{text(words)}</p>' if kind else f"<p>{text(words)}</p>"


def text(words: str) -> str:
    """Escape the text, with a non-breaking space before each per cent sign."""
    return escape(plain(words)).replace(" %", "\N{NO-BREAK SPACE}%")


def _cells(cells: Iterable[Cell], tag: str, left: int) -> str:
    found = []
    for number, cell in enumerate(cells):
        kinds = ["label" if number < left else "figure"]
        kinds += ["long"] * any(len(word) > _LONG_WORD for word in cell.text.split())
        html = f"<b>{text(cell.text)}</b>" if cell.is_best else text(cell.text)
        if cell.marks:
            html += f'<span class="mark">{text(cell.marks)}</span>'
        found.append(f'<{tag} class="{" ".join(kinds)}">{html}</{tag}>')
    return " ".join(found)
