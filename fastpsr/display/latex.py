"""A page as LaTeX, with the best figure of each column in bold. Users' text stays text."""

import re
import textwrap

from fastpsr.display.grids import CLEAR_MARK, FEW_MARK, RAW_MARK, Cell, Grid, Page, footnotes
from fastpsr.notes.terms import Terms
from fastpsr.support.documents import plain

_HEADING = 10  # letters in a line of a heading in LaTeX, unless a word has more


_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},  # which after a rule or a row's end are options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_LATEX_MARKS = {FEW_MARK: "*", CLEAR_MARK: r"\dagger", RAW_MARK: r"\ddagger"}


def as_latex(page: Page) -> str:
    """A tabular for each table. They need only the package booktabs."""
    warnings = (f"Warning: {note}" for note in page.warnings)
    lines = [
        f"% {plain(line)}" for line in (r"Needs \usepackage{booktabs}", *page.about, *warnings)
    ]
    return "\n".join([*lines, "\n\n".join(_tabular(grid, page.terms) for grid in page.grids), ""])


def _tabular(grid: Grid, terms: Terms) -> str:
    lines = [f"% {plain(line)}" for line in (grid.caption, *grid.notes) if line]
    lines += [rf"\begin{{tabular}}{{{'l' * grid.left:r<{grid.width}}}}", r"\toprule"]
    if any(grid.panels):
        titles = [rf"\multicolumn{{{len(s)}}}{{c}}{{{_latex(title)}}}" for title, s in grid.spans]
        rules = [rf"\cmidrule(lr){{{span[0] + 1}-{span.stop}}}" for _, span in grid.spans]
        lines += [_row([*[""] * grid.left, *titles]), " ".join(rules)]
    if any(grid.head):
        labels, headings = grid.head[: grid.left], grid.head[grid.left :]
        lines += [_row([*map(_latex, labels), *map(_heading, headings)]), r"\midrule"]
    for number, cells in enumerate(grid.rows):
        row = [
            *(_latex(cell.text) for cell in cells[: grid.left]),
            *map(_figure, cells[grid.left :]),
        ]
        if number in grid.details:
            row[grid.left - 1] = rf"\quad {row[grid.left - 1]}"
            row = [rf"{{\footnotesize {text}}}" for text in row]
        elif number - 1 in grid.details:
            lines.append(r"\addlinespace")
        lines.append(_row(row))
    lines.append(r"\bottomrule")
    for mark, note in footnotes([grid], terms).items():
        text = rf"\rlap{{\footnotesize $^{{{_LATEX_MARKS[mark]}}}$ {_latex(note)}}}"
        lines.append(_row([rf"\multicolumn{{{grid.width}}}{{l}}{{{text}}}"]))  # it widens no column
    return "\n".join([*lines, r"\end{tabular}"])


def _latex(text: str) -> str:
    """Escape the text, and keep doubled hyphens, apostrophes or commas from forming ligatures."""
    escaped = plain(text).translate(str.maketrans(_LATEX))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


def _heading(text: str) -> str:
    """Wrap a heading into short lines, so that its column is little wider than its figures."""
    text = plain(text).replace(" %", "\N{NO-BREAK SPACE}%")
    width = max(_HEADING, *map(len, text.split(" ")))
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    stack = r"\\".join(_latex(line).replace("\N{NO-BREAK SPACE}", "~") for line in lines)
    return (
        rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stack}\end{{tabular}}" if len(lines) > 1 else stack
    )


def _figure(cell: Cell) -> str:
    text = "--" if cell.text == "-" else _latex(cell.text)
    if re.fullmatch(r"([][\d.,%+ e-]|inf){2,}", cell.text):
        text = cell.text.replace("-", "$-$").replace("+", "$+$").replace("%", r"\%")
        text = text.replace("inf", r"$\infty$").replace("$$", "")
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    marks = "".join(_LATEX_MARKS[mark] for mark in cell.marks)
    return text + (rf"\rlap{{$^{{{marks}}}$}}" if marks else "")


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
