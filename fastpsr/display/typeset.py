"""A results table for the terminal, in Markdown and in LaTeX. Users' text stays text in each."""

import re
import textwrap

from rich.cells import cell_len

from fastpsr.display.marks import CLEAR_MARK, FEW_MARK, RAW_MARK
from fastpsr.display.parts import Part, TextTable
from fastpsr.display.tables import Panel, Printed, PrintedTable
from fastpsr.support.documents import plain

_WIDTH = 100  # of the terminal's table, beyond which further columns go underneath
_GAP = 2  # between its columns
_HEADING = 10  # letters in a line of a heading in LaTeX, unless a word has more

_Titled = tuple[str, list[list[str]]]  # a panel's title and its columns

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


def terminal(table: PrintedTable) -> list[Part]:
    """In bands, one under another. Each has the systems' names and as many panels as fit."""
    labels = [f"  {label}" if is_detail else label for label, is_detail in table.lines]
    stub = ["system", *labels]
    bands: list[list[_Titled]] = []
    for panel in table.panels:
        every = [_column(panel, number) for number in range(len(panel.headings))]
        for columns in _runs(every, _WIDTH - _width([stub])):
            beside = [stub, *(column for _, own in bands[-1] for column in own)] if bands else []
            if not bands or _width(beside + columns) > _WIDTH:
                bands.append([])
            bands[-1].append((panel.title, columns))
    parts: list[Part] = [*table.about]
    for band in bands:
        parts += ["", *_band(stub, band)]
    return parts + [f"{mark} {note}" for mark, note in table.notes.items()]


def _runs(columns: list[list[str]], room: int) -> list[list[list[str]]]:
    """A panel that is too wide goes on underneath. Long names may not squeeze it to nothing."""
    runs = [columns[:1]]
    for column in columns[1:]:
        if _width([*runs[-1], column]) > max(room, _WIDTH // 2):
            runs.append([])
        runs[-1].append(column)
    return runs


def _column(panel: Panel, number: int) -> list[str]:
    """Its heading and its figures, with room for any marks so that the digits line up."""
    cells = [Printed(panel.headings[number]), *(line[number] for line in panel.cells)]
    room = max(len(cell.marks) for cell in cells)
    return [cell.text + cell.marks.ljust(room) for cell in cells]


def _band(stub: list[str], panels: list[_Titled]) -> list[Part]:
    """Some panels side by side, each under a rule with its title."""
    titles, columns = " " * _width([stub]), [stub]
    for title, (first, *rest) in panels:
        rule = _width([first, *rest]) - _width([[title]])
        while rule < 0:  # a long title widens its panel
            first = [" " + text for text in first]
            rule += 1
        titles += title + " ".ljust(rule, "-")[:rule] + " " * _GAP
        columns += [first, *rest]
    body = TextTable([list(row) for row in zip(*columns, strict=True)])
    return [titles.rstrip(), body] if any(title for title, _ in panels) else [body]


def _width(columns: list[list[str]]) -> int:
    return sum(_GAP + max(cell_len(plain(text)) for text in column) for column in columns)


def markdown(table: PrintedTable) -> str:
    def figure(cell: Printed) -> str:
        return (f"**{cell.text}**" if cell.is_best else cell.text) + _markdown(cell.marks)

    heads = [f"{p.title}: {text}" if p.title else text for p in table.panels for text in p.headings]
    corner = "System"
    if len(table.panels) == 1 and table.panels[0].title:  # which is then said only once
        corner, heads = table.panels[0].title, table.panels[0].headings
    rows = [[_markdown(text) for text in (corner, *heads)]]
    for number, (label, is_detail) in enumerate(table.lines):
        stub = f"*{_markdown(label).strip()}*" if is_detail else _markdown(label)
        rows.append([stub, *map(figure, _line(table.panels, number))])
    left, *widths = (max(4, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, [":".ljust(left, "-"), *(":".rjust(width, "-") for width in widths)])
    lines = [" | ".join([row[0].ljust(left), *map(str.rjust, row[1:], widths)]) for row in rows]
    text = "".join(f"| {line} |\n" for line in lines)
    notes = " ".join(f"{_markdown(mark)} {note}" for mark, note in table.notes.items())
    about = " ".join(_markdown(line).rstrip(".") + "." for line in table.about)
    about = re.sub(r"^(\d*)([#+=.)-])", r"\1\\\2", about.lstrip())  # a heading's or a list's start
    return text + "".join(f"\n{paragraph}\n" for paragraph in (notes, about) if paragraph)


def latex(table: PrintedTable) -> str:
    """A tabular that needs only the package booktabs."""
    count = sum(len(panel.headings) for panel in table.panels)
    lines = [f"% {plain(line)}" for line in (r"Needs \usepackage{booktabs}", *table.about)]
    lines += [rf"\begin{{tabular}}{{l{'r' * count}}}", r"\toprule"]
    if any(panel.title for panel in table.panels):
        titles, rules, first = [], [], 2
        for panel in table.panels:
            span = len(panel.headings)
            titles.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(panel.title)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
            first += span
        lines += [_latex_row(["", *titles]), " ".join(rules)]
    headings = [_latex_heading(heading) for panel in table.panels for heading in panel.headings]
    lines += [_latex_row(["System", *headings]), r"\midrule"]
    for number, (label, is_detail) in enumerate(table.lines):
        row = [_latex(label), *map(_latex_figure, _line(table.panels, number))]
        if is_detail:
            row = [rf"{{\footnotesize {text}}}" for text in (rf"\quad {row[0]}", *row[1:])]
        elif number and table.lines[number - 1][1]:
            lines.append(r"\addlinespace")
        lines.append(_latex_row(row))
    lines.append(r"\bottomrule")
    for mark, note in table.notes.items():
        text = rf"\rlap{{\footnotesize $^{{{_LATEX_MARKS[mark]}}}$ {note}}}"  # it widens no column
        lines.append(_latex_row([rf"\multicolumn{{{count + 1}}}{{l}}{{{text}}}"]))
    return "\n".join([*lines, r"\end{tabular}", ""])


def _line(panels: list[Panel], number: int) -> list[Printed]:
    return [cell for panel in panels for cell in panel.cells[number]]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>|~^&$]", r"\\\g<0>", plain(text))


def _latex(text: str) -> str:
    """Two hyphens, apostrophes or commas are kept from joining into one sign."""
    escaped = plain(text).translate(str.maketrans(_LATEX))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


def _latex_heading(text: str) -> str:
    """In short lines, so that its column is little wider than its figures."""
    text = plain(text).replace(" %", "\N{NO-BREAK SPACE}%")
    width = max(_HEADING, *map(len, text.split(" ")))
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    stack = r"\\".join(_latex(line).replace("\N{NO-BREAK SPACE}", "~") for line in lines)
    return (
        rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stack}\end{{tabular}}" if len(lines) > 1 else stack
    )


def _latex_figure(cell: Printed) -> str:
    text = "--" if cell.text == "-" else cell.text.replace("-", "$-$").replace("+", "$+$")
    text = text.replace("inf", r"$\infty$").replace("$$", "")
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    marks = "".join(_LATEX_MARKS[mark] for mark in cell.marks)
    return text + (rf"\rlap{{$^{{{marks}}}$}}" if marks else "")


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
