"""The table of a sweep, with τ in the report's base."""

from fastpsr.display.experiments import BEST, SPLINES, references
from fastpsr.display.marks import FEW_MARK
from fastpsr.display.parts import points_in_words
from fastpsr.experiments.sweeps.results import Sweep, SweepCell
from fastpsr.reporting.cells import MOST_COLUMNS, Cells, evenly, with_footnotes
from fastpsr.reporting.markup import Cell, Element
from fastpsr.reporting.wording import Wording, cost, joined


def tables(result: Sweep, words: Wording) -> list[Element]:
    """Several, if one would be too wide."""
    cells = {(cell.tau, cell.rule): cell for cell in result.cells}
    taus = dict.fromkeys(cell.tau for cell in result.cells if cell.tau is not None)
    rules = list(dict.fromkeys(cell.rule for cell in result.cells if cell.rule))
    points = points_in_words(result.operating_points)
    caption = f"Mean actual DCF ({points}) on {words.classes(result.n_tar, result.n_non)}"
    if result.simulated:
        caption += " (simulated)"
    elements: list[Element] = []
    for some in evenly(rules, MOST_COLUMNS):
        rows: list[Cells] = [
            [f"Prior log odds in training ({words.log})", *(Cell(rule.name) for rule in some)]
        ]
        for tau in taus:
            rows.append([words.in_base(tau, 3), *(_cell(cells[tau, r], result) for r in some)])
        elements.append(with_footnotes(caption, rows, _notes(result)))
    return elements


def _cell(cell: SweepCell, result: Sweep) -> Cell:
    if not result.best or cell.c_primary is None:
        return Cell(cell.status)
    best = "> " if cell.c_primary == result.best.c_primary else ""
    return Cell(best + cost(cell.c_primary), FEW_MARK if cell.few_errors else "")


def _notes(result: Sweep) -> list[str]:
    notes = [f"{name}: {cost(value)}." for name, value in references(result).items()]
    if result.protocol:
        notes.append(f"The protocol is {result.protocol.name}: {result.protocol.statement}.")
    if result.shape == "spline":
        notes.append(f"{SPLINES}.")
    if result.by:
        notes.append(f"Calibrated by {joined(result.by)}.")
    if result.best:
        notes.append(BEST)
    return notes
