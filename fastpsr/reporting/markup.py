"""Lines, tables and plots as HTML, in which users' text stays text."""

import base64
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from matplotlib.axes import Axes

from fastpsr._version import __version__
from fastpsr.display.parts import Part
from fastpsr.plots.files import render
from fastpsr.support.documents import plain


def page(title: str, sections: dict[str, str], command: str | None) -> str:
    """The whole file. `sections` has the HTML that goes under each heading."""
    frame = Template(files("fastpsr.reporting").joinpath("page.html").read_text(encoding="utf-8"))
    body = "\n".join(f"<h2>{heading}</h2>\n{html}" for heading, html in sections.items())
    made_by = "<code>fastpsr.report</code>, in Python"
    if command:
        made_by = f"<code>{_text(command)}</code>"
    return frame.substitute(title=title, sections=body, version=__version__, made_by=made_by)


def parts(shown: Iterable[Part]) -> str:
    return "\n".join(_part(part) for part in shown if part)


def warnings(notes: list[str]) -> str:
    items = "".join(f"<li>{_text(note[0].upper() + note[1:])}</li>" for note in notes)
    return f'<ul class="warnings">{items}</ul>' if notes else "<p>None.</p>"


def figures(captioned: Iterable[tuple[Axes, str]]) -> str:
    lines = ['<div class="figures">']
    for ax, caption in captioned:
        title, _, rest = caption.partition(". ")
        # As an image, a picture can run nothing, and its ids cannot clash with another's.
        data = base64.b64encode(render(ax, "svg")).decode()
        lines.append(f'<figure><img alt="{title}" src="data:image/svg+xml;base64,{data}">')
        lines.append(f"<figcaption><b>{title}.</b> {rest}</figcaption></figure>")
    return "\n".join([*lines, "</div>"])


def _part(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{_text(part)}</p>"
    rows = []
    for number, row in enumerate(part.rows):
        tag = "th" if part.header and number == 0 else "td"
        cells = [f'<{tag} class="left">{_text(cell)}</{tag}>' for cell in row[: part.left]]
        cells += [f"<{tag}>{_text(cell)}</{tag}>" for cell in row[part.left :]]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f'<div class="wide"><table>{"".join(rows)}</table></div>'


def _text(text: str) -> str:
    return escape(plain(text))
