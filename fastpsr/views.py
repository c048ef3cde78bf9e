"""Each command's JSON document as lines and tables for a person to read."""

from typing import Any, NamedTuple

from fastpsr.errors import counted, listed


class Grid(NamedTuple):
    """A table whose first `left` columns are aligned to the left."""

    rows: list[list[str]]
    left: int = 1
    header: bool = True


Document = dict[str, Any]
Part = str | Grid

_FEW = "* Under 30 misses or false alarms: too few to trust this DCF."


def trials(result: Document) -> str:
    text = f"{counted(result['n_tar'], 'target')} and {counted(result['n_non'], 'non-target')}"
    if result.get("n_systems", 1) > 1:
        text += f" of {result['n_systems']} systems"
    kinds = [kind for kind in ("simulated", "weighted") if result.get(kind)]
    return text + f" ({', '.join(kinds)})" * bool(kinds)


def evaluation(result: Document) -> list[Part]:
    lines: list[Part] = [f"Evaluated {trials(result)}"]
    lines += _protocol(result)
    primary = ", ".join(f"{prior:g}" for prior in result["primary_priors"])
    rows = [
        ["", "actual", "minimum"],
        ["Cllr", _cost(result["cllr"]), _cost(result["min_cllr"])],
        [f"Cprimary ({primary})", _cost(result["c_primary"]), _cost(result["min_c_primary"])],
    ]
    split = result["decomposition"]
    if (split["rule"], split["tau"]) != ("log", 0):
        name = f"Rule {split['rule']}, tau {split['tau']:g}"
        rows += [[name, f"{split['value']:.6g}", f"{split['discrimination']:.6g}"]]
        rows += [["  calibration loss", f"{split['calibration']:.6g}"]]
    bound = f" ± {result['auc_bound']:.1e}" * (result["auc_bound"] > 0)
    ranks = [
        ["EER, convex hull", _percent(result["eer"])],
        ["EER, interpolated", _percent(result["eer_interpolated"])],
        ["AUC", f"{result['auc']:.6f}{bound}"],
    ]
    lines += [
        "",
        Grid(rows),
        "",
        Grid(ranks, left=2, header=False),
        *_operating_points(result["operating_points"]),
    ]
    return lines + (_groups(result) if result["groups"] else [])


def _operating_points(points: list[Document]) -> list[Part]:
    rows = [["", "prior", "Cmiss", "Cfa", "threshold", "DCF", "misses", "false alarms", ""]]
    for point in points:
        given = [f"{point[name]:g}" for name in ("prior", "cost_miss", "cost_fa")]
        for name, prefix, dcf in (("actual", "", "act_dcf"), ("minimum", "min_", "min_dcf")):
            counts = [f"{point[prefix + key]:,}" for key in ("misses", "false_alarms")]
            flag = "*" * point[prefix + "few_errors"]
            rows.append(
                [
                    name,
                    *given,
                    f"{point[prefix + 'threshold']:.5g}",
                    _cost(point[dcf], 7),
                    *counts,
                    flag,
                ]
            )
    note = [_FEW]
    return ["", Grid(rows), *note * any(row[-1] for row in rows)] if points else []


def _groups(result: Document) -> list[Part]:
    keys = ("cllr", "min_cllr", "c_primary", "min_c_primary")
    rows = [
        [",".join(result["by"]), "targets", "non-targets", "EER", "Cllr", "min", "Cprimary", "min"]
    ]
    for value, group in [*result["groups"].items(), ("(pooled)", result)]:
        row = [value, f"{group['n_tar']:,}", f"{group['n_non']:,}"]
        if "eer" in group:
            row += [_percent(group["eer"]), *(_cost(group[key], 4) for key in keys)]
        rows.append(row + ["-"] * (len(rows[0]) - len(row)))
    reasons = [
        f"{value}: {g['status']}" for value, g in result["groups"].items() if g["status"] != "ok"
    ]
    return ["", Grid(rows), *reasons]


def model(document: Document) -> list[Part]:
    parts = document.get("models", {"": document})
    if "rule" not in document:  # made by hand
        return [
            _formula(document) if document["weights"] else f"A model of kind {document['kind']}"
        ]
    is_pav = next(iter(parts.values()))["kind"] == "pav"
    method = (
        "the PAV calibrator"
        if is_pav
        else f"rule {document['rule']} at prior {document['prior']:.4g}"
    )
    rows = []
    for value, part in parts.items():
        name = f"{','.join(document['by'])} = {value}" if "by" in document else "LLR"
        if is_pav:
            span = f"from {part['llrs'][0]:.4g} to {part['llrs'][-1]:.4g}"
            rows.append([name, f"{span} through {counted(len(part['knots']), 'knot')}"])
        else:
            rows.append([name, _formula(part)])
    rows.append(["Objective", f"{document['objective']:.8g}"])
    if document["steps"]:
        rows.append(["Trials", " ".join(document["steps"])])
    if document["regularize"]:
        rows.append(["Regularised", f"{document['regularize']:g}"])
    steps = [part["convergence"]["step"] for part in parts.values() if part["convergence"]]
    ending = f"; a further step would change a parameter by {max(steps):.0e}" if steps else ""
    rows.append(["Passes", f"{document['passes']}{ending}"])
    return [f"Fitted {method} to {trials(document)}", "", Grid(rows, left=2, header=False), ""]


def _formula(part: Document) -> str:
    systems = len(part["weights"]) - len(part["quality"])
    names = [f"score{i + 1}" for i in range(systems)] if systems > 1 else ["score"]
    if part["reverse"] or part["score_type"] != "llr":
        names = [f"converted {name}" for name in names]
    terms = [
        f"{w:.8g} * {name}"
        for w, name in zip(part["weights"], names + part["quality"], strict=True)
    ]
    return " + ".join([*terms, f"{part['offset']:.8g}"]).replace("+ -", "- ")


def info(result: Document) -> list[Part]:
    rows = [["system", "class", "lowest", "mean", "highest", "NaN", "infinite"]]
    for number, system in enumerate(result["systems"], 1):
        for name, key in (("target", "tar"), ("non-target", "non")):
            part = system[key]
            values = ["-" if part[k] is None else f"{part[k]:.6g}" for k in ("min", "mean", "max")]
            rows.append(
                [str(number), name, *values, f"{part['n_nan']:,}", f"{part['n_infinite']:,}"]
            )
    lines: list[Part] = [trials(result), "", Grid(rows, left=2)]
    if result["ids"]:
        lines += ["", f"Ids: {listed(result['ids'])}"]
    conditions = [
        [name, "numbers, or too many values to list" if values is None else listed(values, 6)]
        for name, values in result["conditions"].items()
    ]
    return lines + (["", Grid([["column", "values"], *conditions], left=2)] if conditions else [])


def demo(result: Document) -> list[Part]:
    rows = [["calibration", "alpha", "beta", "Cprimary", "Cllr"]]
    for row in result["rules"]:
        figures = (
            [_cost(row[k], 4) for k in ("c_primary", "cllr")]
            if row["status"] == "ok"
            else ["-", "-", row["status"]]
        )
        rows.append([row["rule"], f"{row['alpha']:g}", f"{row['beta']:g}", *figures])
    rows.append(
        ["PAV reference", "", "", _cost(result["min_c_primary"], 4), _cost(result["min_cllr"], 4)]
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
        return f"{best}{_cost(cell['c_primary'], 4)}" + ("*" if cell["few_errors"] else " ")

    rows = [
        ["tau", *rules],
        *([f"{tau:g}", *(entry(cells[tau, rule]) for rule in rules)] for tau in taus),
    ]
    others = [["PAV calibrator", _cost(result["pav"]["c_primary"], 4)]] if result["pav"] else []
    if result["min_c_primary"] is not None:
        others.append(["Test minimum", _cost(result["min_c_primary"], 4)])
    points = "; ".join(
        f"prior {at['prior']:g}"
        + f", costs {at['cost_miss']:g} and {at['cost_fa']:g}" * (at["cost_miss"] != at["cost_fa"])
        for at in result["operating_points"]
    )
    lines: list[Part] = [f"Mean actual DCF ({points}) on {trials(result)}", *_protocol(result)]
    lines += [f"Calibrated by {','.join(result['by'])}"] * bool(result["by"])
    lines += [
        "",
        Grid(rows, left=0),
    ]
    if others:
        lines += ["", Grid(others, header=False)]
    notes = ["> The best. It was chosen on these trials, so its cost is optimistic."]
    if any(cell["few_errors"] for cell in cells.values()):
        notes.append(_FEW)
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


def _protocol(result: Document) -> list[str]:
    protocol = result["protocol"]
    return [f"Protocol {protocol['name']}: {protocol['statement']}"] if protocol else []


def _cost(value: float, places: int = 6) -> str:
    return f"{value:.{places}f}" if value == 0 or 1e-3 <= value < 1e6 else f"{value:.3e}"


def _percent(rate: float) -> str:
    return f"{100 * rate:.4f} %" if rate == 0 or rate >= 1e-5 else f"{100 * rate:.2e} %"
