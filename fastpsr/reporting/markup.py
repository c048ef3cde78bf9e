"""The elements of which a report is made, and their HTML, in which users' text stays text."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple, Self

from matplotlib.axes import Axes

from fastpsr.notes.note import Note
from fastpsr.plots.files import render
from fastpsr.support.documents import plain

_ROWS_KEPT_TOGETHER = 24  # a longer table may run over a page's end
_LONG_WORD = 13  # letters: a longer one may be broken, so that its table fits the page


class Cell(NamedTuple):
    """A figure, with a footnote's mark after it and its interval under it."""

    text: str
    mark: str = ""
    interval: str = ""


class CaptionedTable(NamedTuple):
    """The first row is the head. A text is set to the left, and a `Cell` to the right."""

    caption: str
    rows: Sequence[Sequence[str | Cell]]
    notes: Sequence[Note] = ()


class Figure(NamedTuple):
    svg: bytes
    title: str
    caption: str

    @classmethod
    def of(cls, ax: Axes, title: str, caption: str) -> Self:
        return cls(render(ax, "svg"), title, caption)


class Figures(NamedTuple):
    """They are set two abreast."""

    figures: Sequence[Figure]


class Terms(NamedTuple):
    """Names, each with what it stands for."""

    entries: Sequence[tuple[str, str]]


class Warnings(NamedTuple):
    notes: Sequence[Note]


class Verbatim(NamedTuple):
    """A command, or a line that one printed."""

    text: str


class Subheading(NamedTuple):
    text: str


Element = str | CaptionedTable | Figures | Terms | Warnings | Verbatim | Subheading


def page(title: str, dateline: str, sections: Mapping[str, Sequence[Element]]) -> str:
    """The whole file. A section with no elements is left out."""
    frame = Template(files("fastpsr.reporting").joinpath("page.html").read_text(encoding="utf-8"))
    lines = []
    for heading, elements in sections.items():
        if elements:
            lines += [f"<section><h2>{_text(heading)}</h2>", *map(_html, elements), "</section>"]
    return frame.substitute(title=_text(title), dateline=_text(dateline), sections="\n".join(lines))


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Elements, or a part of one, with each text rewritten."""
    if isinstance(value, str):
        return rewrite(value)
    if not isinstance(value, list | tuple):
        return value
    parts = [rewritten(each, rewrite) for each in value]
    return type(value)(*parts) if hasattr(value, "_fields") else parts


def prose(elements: Iterable[Element]) -> Iterator[str]:
    """The texts in some elements, apart from those that are verbatim."""
    for element in elements:
        match element:
            case str():
                yield element
            case CaptionedTable(caption, rows, notes):
                yield from (caption, *notes)
                yield from (_as_cell(cell).text for row in rows for cell in row)
            case Figures(figures):
                yield from (f"{each.title}. {each.caption}" for each in figures)
            case Terms(entries):
                yield from (f"{name}: {meaning}" for name, meaning in entries)
            case Warnings(notes):
                yield from notes


def _html(element: Element) -> str:
    match element:
        case CaptionedTable():
            return _table(element)
        case Figures(figures):
            pairs = ("".join(map(_figure, figures[i : i + 2])) for i in range(0, len(figures), 2))
            return "\n".join(f'<div class="abreast">{pair}</div>' for pair in pairs)
        case Terms(entries):
            items = (f"<div><dt>{_text(a)}</dt> <dd>{_text(b)}</dd></div>" for a, b in entries)
            return "\n".join(["<dl>", *items, "</dl>"])
        case Warnings(notes):
            items = (f"<li>{_text(note)}</li>" for note in notes)
            return "\n".join(['<ul class="warnings">', *items, "</ul>"])
        case Verbatim(text):
            return f"<p><code>{_text(text)}</code></p>"
        case Subheading(text):
            return f"<h3>{_text(text)}</h3>"
    return f"<p>{_text(element)}</p>"


def _table(table: CaptionedTable) -> str:
    head, *body = table.rows
    kind = "table short" if len(body) <= _ROWS_KEPT_TOGETHER else "table"
    return "\n".join(
        [
            f'<div class="{kind}"><p class="caption">{_text(table.caption)}</p>',
            f"<table><thead>{_row(head, 'th')}</thead><tbody>",
            *(_row(row, "td") for row in body),
            "</tbody></table>",
            *(f'<p class="note">{_text(note)}</p>' for note in table.notes),
            "</div>",
        ]
    )


def _row(row: Sequence[str | Cell], tag: str) -> str:
    cells = []
    for cell in row:
        is_long = any(len(word) > _LONG_WORD for word in _as_cell(cell).text.split())
        kind = "long" if is_long else "usual"
        if isinstance(cell, str):
            cells.append(f'<{tag} class="{kind}">{_text(cell)}</{tag}>')
            continue
        html = _text(cell.text)
        if cell.mark:
            html += f'<span class="mark">{_text(cell.mark)}</span>'
        if cell.interval:
            html += f" <small>{_text(cell.interval)}</small>"
        cells.append(f'<{tag} class="figure {kind}">{html}</{tag}>')
    return f"<tr>{' '.join(cells)}</tr>"


def _figure(figure: Figure) -> str:
    # As an image, a picture can run nothing, and its ids cannot clash with another's.
    data, title = base64.b64encode(figure.svg).decode(), _text(figure.title)
    return (
        f'<figure><img alt="{title}" src="data:image/svg+xml;base64,{data}">\n'
        f"<figcaption><b>{title}.</b> {_text(figure.caption)}</figcaption></figure>"
    )


def _as_cell(cell: str | Cell) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell


def _text(text: str) -> str:
    return escape(plain(text))
