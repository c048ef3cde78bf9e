"""A sweep as a table, and as rows of data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.display.grids import FEW_MARK, Cell, Grid, Page
from fastpsr.display.numbers import cost
from fastpsr.display.phrases import point_in_words, protocol_line, trials
from fastpsr.notes.terms import Terms
from fastpsr.rules.family import rule_entries

if TYPE_CHECKING:
    from fastpsr.experiments.sweeps.results import Sweep, SweepCell


def page_of(
    result: "Sweep", terms: Terms, corner: str = "tau", tau: Callable[[float], str] = "{:g}".format
) -> Page:
    """A row for each τ, which `tau` writes, and a column for each rule."""
    cells = {(cell.tau, cell.rule): cell for cell in result.cells}
    taus = dict.fromkeys(cell.tau for cell in result.cells if cell.tau is not None)
    rules = dict.fromkeys(cell.rule for cell in result.cells if cell.rule)
    rows = [[Cell(tau(t)), *(_cell(cells[t, rule], result) for rule in rules)] for t in taus]
    by_pav = result.pav.c_primary if result.pav else None
    references = {"PAV calibrator": by_pav, "Test minimum": result.min_c_primary}
    notes = [f"{name}: {cost(x, 4)}" for name, x in references.items() if x is not None]
    if result.best:
        notes.append(
            terms.say("> The best. It was chosen on these {trials}, so its cost is optimistic.")
        )
    points = "; ".join(map(point_in_words, result.operating_points))
    headline = f"Mean actual DCF ({points}) on {trials(result, terms)}"
    if result.on_training_trials:
        headline += ", on which the calibrations were trained, so their costs are optimistic"
    about = [headline, *protocol_line(result.protocol)]
    if result.shape != "affine":
        about.append(f"Each calibration is a {result.shape}")
    if result.by:
        about.append(f"Calibrated by {','.join(result.by)}")
    return Page(about, [Grid([corner, *(rule.name for rule in rules)], rows, notes=notes)], terms)


def records_of(result: "Sweep") -> list[dict[str, Any]]:
    """One for each cell, or for each of its groups, and one for each reference."""
    rows = []
    for cell in result.cells:
        shared = rule_entries(cell.rule) | {"tau": cell.tau, "status": cell.status}
        shared |= {"c_primary": cell.c_primary, "few_errors": cell.few_errors}
        parts = cell.model.models if isinstance(cell.model, ConditionalModel) else {"": cell.model}
        for value, part in parts.items():
            row = shared | {"group": value} if result.by else dict(shared)
            line = part if isinstance(part, AffineModel) else None
            if line:
                row |= {f"weight{i + 1}": weight for i, weight in enumerate(line.weights.tolist())}
            rows.append(row | {"offset": line.offset if line else None})
    if result.pav:
        rows.append({"rule": "pav", "status": result.pav.status, "c_primary": result.pav.c_primary})
    return [*rows, {"rule": "minimum", "c_primary": result.min_c_primary}]


def _cell(cell: "SweepCell", result: "Sweep") -> Cell:
    if not result.best or cell.c_primary is None:
        return Cell(cell.status)
    is_best, marks = cell.c_primary == result.best.c_primary, FEW_MARK * cell.few_errors
    return Cell("> " * is_best + cost(cell.c_primary, 4), marks, is_best, cell.c_primary)
