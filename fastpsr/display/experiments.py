"""The results that compare rules: the demo, a sweep and a selection."""

from typing import Any

from fastpsr.display.parts import (
    FEW,
    Document,
    Grid,
    Part,
    cost,
    points_in_words,
    protocol_line,
    trials,
)


def demo(result: Document) -> list[Part]:
    rows = [["calibration", "alpha", "beta", "Cprimary", "Cllr"]]
    for row in result["rules"]:
        figures = (
            [cost(row[k], 4) for k in ("c_primary", "cllr")]
            if row["status"] == "ok"
            else ["-", "-", row["status"]]
        )
        rows.append([row["rule"], f"{row['alpha']:g}", f"{row['beta']:g}", *figures])
    rows.append(
        ["PAV reference", "", "", cost(result["min_c_primary"], 4), cost(result["min_cllr"], 4)]
    )
    return [
        f"Trained at prior 0.5 on {trials(result['development'])}",
        f"Measured on another {trials(result['evaluation'])}",
        "",
        Grid(rows),
        "",
        "Lower is better. Cprimary counts only high thresholds, and Cllr counts all. The PAV",
        "reference has seen the held-out labels: no rising calibration can beat it.",
        "",
        *[f"The scores and models are in {result['out']}"] * bool(result["out"]),
        *[f"Wrote a report on the best of them to {result['report']}"] * bool(result["report"]),
    ]


def sweep(result: Document) -> list[Part]:
    cells = {(cell["tau"], cell["rule"]): cell for cell in result["cells"]}
    rules, taus = (list(dict.fromkeys(pair[side] for pair in cells)) for side in (1, 0))
    costs = [cell["c_primary"] for cell in cells.values() if cell["status"] == "ok"]

    def entry(cell: Document) -> str:
        if cell["status"] != "ok":
            return f"{cell['status']} "
        best = "> " * (cell["c_primary"] == min(costs))
        return f"{best}{cost(cell['c_primary'], 4)}" + ("*" if cell["few_errors"] else " ")

    rows = [
        ["tau", *rules],
        *([f"{tau:g}", *(entry(cells[tau, rule]) for rule in rules)] for tau in taus),
    ]
    others = [["PAV calibrator", cost(result["pav"]["c_primary"], 4)]] if result["pav"] else []
    if result["min_c_primary"] is not None:
        others.append(["Test minimum", cost(result["min_c_primary"], 4)])
    points = points_in_words(result)
    lines: list[Part] = [f"Mean actual DCF ({points}) on {trials(result)}", *protocol_line(result)]
    lines += [f"Calibrated by {','.join(result['by'])}"] * bool(result["by"])
    lines += [
        "",
        Grid(rows, left=0),
    ]
    if others:
        lines += ["", Grid(others, header=False)]
    notes = ["> The best. It was chosen on these trials, so its cost is optimistic."]
    if any(cell["few_errors"] for cell in cells.values()):
        notes.append(FEW)
    return lines + ["", *notes] * bool(costs)


def sweep_rows(result: Document) -> list[list[Any]]:
    """A row for each cell, or for each of its groups, and one for each reference."""
    rows = []
    for cell in result["cells"]:
        shared = {
            name: cell[name]
            for name in ("rule", "alpha", "beta", "tau", "status", "c_primary", "few_errors")
        }
        for value, part in (cell["models"] or {"": cell}).items():
            weights = {f"weight{i + 1}": weight for i, weight in enumerate(part["weights"] or ())}
            rows.append(
                shared
                | ({"group": value} if result["by"] else {})
                | weights
                | {"offset": part["offset"]}
            )
    if result["pav"]:
        rows.append({name: result["pav"][name] for name in ("rule", "status", "c_primary")})
    rows.append({"rule": "minimum", "c_primary": result["min_c_primary"]})
    longest: Document = max(rows, key=len)
    names = list(longest)
    return [names, *([row.get(name) for name in names] for row in rows)]


def selection(result: Document) -> list[Part]:
    rows = [["", "rule", "tau", "cost", "gain", "its error"]]
    for each in result["candidates"]:
        figures = [each["status"]]
        if each["status"] == "ok":
            figures = [
                cost(each["c_primary"], 4),
                f"{each['gain']:+.4f}",
                f"{each['standard_error']:.4f}",
            ]
        tau = "" if each["tau"] is None else f"{each['tau']:.2f}"
        rows.append([">" * (each == result["chosen"]), each["rule"], tau, *figures])
    dealt = f"{result['n_speakers']:,} speakers" if result["n_speakers"] else "trials"
    title = f"Mean actual DCF ({points_in_words(result)}) over {result['folds']} folds of {dealt}"
    table: list[Part] = [title, *protocol_line(result), "", Grid(rows, left=2), ""]
    return [*table * (result["critical_value"] is not None), *result["explanation"], ""]
