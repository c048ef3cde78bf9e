"""The results that compare rules: a sweep and a selection."""

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.display.parts import FEW, Part, TextTable, cost, points_in_words, protocol_line, trials
from fastpsr.experiments.selection.results import Selection
from fastpsr.experiments.sweeps.results import Sweep, SweepCell
from fastpsr.rules.family import rule_entries
from fastpsr.support.documents import to_csv
from fastpsr.trials.rosters import FROM_IDS

BEST = "> The best. It was chosen on these trials, so its cost is optimistic."
SPLINES = "Each calibration is a spline"


def sweep(result: Sweep) -> list[Part]:
    cells = {(cell.tau, cell.rule): cell for cell in result.cells}
    taus = dict.fromkeys(cell.tau for cell in result.cells)
    rules = dict.fromkeys(cell.rule for cell in result.cells if cell.rule)
    best = result.best

    def entry(cell: SweepCell) -> str:
        if not best or cell.c_primary is None:
            return f"{cell.status} "
        mark = "> " if cell.c_primary == best.c_primary else ""
        return mark + cost(cell.c_primary, 4) + ("*" if cell.few_errors else " ")

    rows = [["tau", *(rule.name for rule in rules)]]
    rows += [[f"{tau:g}", *(entry(cells[tau, rule]) for rule in rules)] for tau in taus]
    points = points_in_words(result.operating_points)
    lines: list[Part] = [f"Mean actual DCF ({points}) on {trials(result)}"]
    lines += protocol_line(result.protocol)
    if result.shape == "spline":
        lines.append(SPLINES)
    if result.by:
        lines.append(f"Calibrated by {','.join(result.by)}")
    lines += ["", TextTable(rows, left=0)]
    if rows := [[name, cost(value, 4)] for name, value in references(result).items()]:
        lines += ["", TextTable(rows, header=False)]
    if best:
        lines += ["", BEST]
    if any(cell.few_errors for cell in result.cells):
        lines.append(FEW)
    return lines


def references(result: Sweep) -> dict[str, float]:
    """The costs that a sweep's cells are set against, as far as it has them."""
    by_pav = result.pav.c_primary if result.pav else None
    found = {"PAV calibrator": by_pav, "Test minimum": result.min_c_primary}
    return {name: value for name, value in found.items() if value is not None}


def sweep_csv(result: Sweep) -> str:
    """A row for each cell, or for each of its groups, and one for each reference."""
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
    rows.append({"rule": "minimum", "c_primary": result.min_c_primary})
    names = max(map(list, rows), key=len)  # a cell that has a fit has every column
    return to_csv([names, *([row.get(name) for name in names] for row in rows)])


def selection(result: Selection) -> list[Part]:
    if result.critical_value is None:
        return [*result.explanation, ""]
    rows = [["", "shape", "rule", "tau", "cost", "gain", "its error"]]
    for each in result.candidates:
        figures = [each.status]
        if each.c_primary is not None:
            figures = [cost(each.c_primary, 4), f"{each.gain:+.4f}", f"{each.standard_error:.4f}"]
        name, tau = (each.rule.name, f"{each.tau:.2f}") if each.rule else ("pav", "")
        rows.append([">" if each == result.chosen else "", each.shape or "", name, tau, *figures])
    dealt = f"{result.n_speakers:,} speakers" if result.n_speakers else "trials"
    if result.speakers_from == "ids":
        dealt += f", {FROM_IDS}"
    points = points_in_words(result.operating_points)
    title = f"Mean actual DCF ({points}) over {result.folds} folds of {dealt}"
    table = TextTable(rows, left=3)
    return [title, *protocol_line(result.protocol), "", table, "", *result.explanation, ""]
