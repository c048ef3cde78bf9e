"""The elements of which a report is made, and their HTML, in which users' text stays text."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple, Self

from matplotlib.axes import Axes

from fastpsr.display import html
from fastpsr.display.grids import Grid
from fastpsr.plots.files import render


class Picture(NamedTuple):
    svg: bytes
    title: str
    caption: str

    @classmethod
    def of(cls, ax: Axes, title: str, caption: str) -> Self:
        return cls(render(ax, "svg"), title, caption)


class Pictures(NamedTuple):
    """Pictures that are laid out two to a row."""

    pictures: Sequence[Picture]


class Definitions(NamedTuple):
    """Names, each with what it stands for."""

    entries: Sequence[tuple[str, str]]


class Warnings(NamedTuple):
    notes: Sequence[str]


class Verbatim(NamedTuple):
    """A command, or a line that one printed."""

    text: str


class Subheading(NamedTuple):
    text: str


Element = str | Grid | Pictures | Definitions | Warnings | Verbatim | Subheading


def page(
    title: str, dateline: str, sections: Mapping[str, Sequence[Element]], record: Mapping[str, str]
) -> str:
    """The whole file. A section with no elements is left out. The record is not shown."""
    frame = Template(files("fastpsr.reporting").joinpath("page.html").read_text(encoding="utf-8"))
    lines = []
    for heading, elements in sections.items():
        if elements:
            lines += [
                f"<section><h2>{html.text(heading)}</h2>",
                *map(_html, elements),
                "</section>",
            ]
    texts = {"title": title, "dateline": dateline, **record}
    return frame.substitute({k: html.text(v) for k, v in texts.items()}, sections="\n".join(lines))


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Elements, or a part of one, with each text rewritten."""
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, Grid):
        return replace(
            value, **{name: rewritten(own, rewrite) for name, own in vars(value).items()}
        )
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
            case Grid():
                yield from (element.caption, *element.notes, *element.head, *element.panels)
                yield from (cell.text for row in element.rows for cell in row)
            case Pictures(pictures):
                yield from (f"{each.title}. {each.caption}" for each in pictures)
            case Definitions(entries):
                yield from (f"{name}: {meaning}" for name, meaning in entries)
            case Warnings(notes):
                yield from notes


def _html(element: Element) -> str:
    match element:
        case Grid():
            return html.table(element)
        case Pictures(pictures):
            pairs = (
                "".join(map(_picture, pictures[i : i + 2])) for i in range(0, len(pictures), 2)
            )
            return "\n".join(f'<div class="abreast">{pair}</div>' for pair in pairs)
        case Definitions(entries):
            items = (
                f"<div><dt>{html.text(a)}</dt> <dd>{html.text(b)}</dd></div>" for a, b in entries
            )
            return "\n".join(["<dl>", *items, "</dl>"])
        case Warnings(notes):
            items = (f"<li>{html.text(note)}</li>" for note in notes)
            return "\n".join(['<ul class="warnings">', *items, "</ul>"])
        case Verbatim(text):
            return f"<p><code>{html.text(text)}</code></p>"
        case Subheading(text):
            return f"<h3>{html.text(text)}</h3>"
    return f"<p>{html.text(element)}</p>"


def _picture(picture: Picture) -> str:
    # As an image, a picture can run nothing, and its ids cannot clash with another's.
    data, title = base64.b64encode(picture.svg).decode(), html.text(picture.title)
    return (
        f'<figure><img alt="{title}" src="data:image/svg+xml;base64,{data}">\n'
        f"<figcaption><b>{title}.</b> {html.text(picture.caption)}</figcaption></figure>"
    )
