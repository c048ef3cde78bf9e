"""An evaluation, and a comparison of two."""

from collections.abc import Callable, Iterator
from typing import Any

from fastpsr.display.parts import (
    FEW,
    Document,
    Grid,
    Part,
    bounds_in_words,
    cost,
    percent,
    protocol_line,
    trials,
)
from fastpsr.errors import counted, listed

_METRICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "cllr": ("Cllr", cost),
    "min_cllr": ("Cllr, minimum", cost),
    "c_primary": ("Cprimary", cost),
    "min_c_primary": ("Cprimary, minimum", cost),
    "eer": ("EER, convex hull", percent),
    "eer_interpolated": ("EER, interpolated", percent),
    "auc": ("AUC", cost),
    "misleading_tar": ("Targets with LR < 1", percent),
    "misleading_non": ("Non-targets with LR > 1", percent),
}


def evaluation(result: Document) -> list[Part]:
    lines: list[Part] = [f"Evaluated {trials(result)}"]
    lines += protocol_line(result)
    if result["elub"]:
        bounds = bounds_in_words(**result["elub"])
        lines.append(f"Clipped {counted(result['n_clipped'], 'LLR')} to the ELUB: {bounds}")
        lines.append("Every figure is of the clipped LLRs, the minima and the AUC too.")
    primary = ", ".join(f"{prior:g}" for prior in result["primary_priors"])
    rows = [
        ["", "actual", "minimum"],
        ["Cllr", cost(result["cllr"]), cost(result["min_cllr"])],
        [f"Cprimary ({primary})", cost(result["c_primary"]), cost(result["min_c_primary"])],
    ]
    split = result["decomposition"]
    if (split["rule"], split["tau"]) != ("log", 0):
        name = f"Rule {split['rule']}, tau {split['tau']:g}"
        rows += [[name, f"{split['value']:.6g}", f"{split['discrimination']:.6g}"]]
        rows += [["  calibration loss", f"{split['calibration']:.6g}"]]
    bound = f" ± {result['auc_bound']:.1e}" * (result["auc_bound"] > 0)
    ranks = [
        ["EER, convex hull", percent(result["eer"])],
        ["EER, interpolated", percent(result["eer_interpolated"])],
        ["AUC", f"{result['auc']:.6f}{bound}"],
        *([_METRICS[key][0], percent(result[key])] for key in ("misleading_tar", "misleading_non")),
    ]
    lines += [
        "",
        Grid(rows),
        "",
        Grid(ranks, left=2, header=False),
        *_operating_points(result["operating_points"]),
    ]
    lines += _intervals(result) if result["bootstrap"] else []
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
                    cost(point[dcf], 7),
                    *counts,
                    flag,
                ]
            )
    note = [FEW]
    return ["", Grid(rows), *note * any(row[-1] for row in rows)] if points else []


def _groups(result: Document) -> list[Part]:
    keys = ("cllr", "min_cllr", "c_primary", "min_c_primary")
    rows = [
        [",".join(result["by"]), "targets", "non-targets", "EER", "Cllr", "min", "Cprimary", "min"]
    ]
    for value, group in [*result["groups"].items(), ("(pooled)", result)]:
        row = [value, f"{group['n_tar']:,}", f"{group['n_non']:,}"]
        if "eer" in group:
            row += [percent(group["eer"]), *(cost(group[key], 4) for key in keys)]
        rows.append(row + ["-"] * (len(rows[0]) - len(row)))
        for end, word in enumerate(("  from", "  to") if group.get("intervals") else ()):
            eer, *costs = (group["intervals"][key][end] for key in ("eer", *keys))
            rows.append([word, "", "", percent(eer), *(cost(each, 4) for each in costs)])
    reasons = [
        f"{value}: {g['status']}" for value, g in result["groups"].items() if g["status"] != "ok"
    ]
    bare = [
        v for v, g in result["groups"].items() if result["bootstrap"] and not g.get("intervals")
    ]
    reasons += [f"Too few speakers for intervals: {listed(bare)}"] * bool(bare)
    return ["", Grid(rows), *reasons]


def comparison(result: Document, names: list[str]) -> list[Part]:
    first, second = result["first"], result["second"]
    rows = [["", "first", "second", "difference", *_interval_heads(result), ""]]
    for name, shown, key, (a, b, gap) in _metrics(first, second, result):
        value, (low, high) = gap["differences"][key], gap["intervals"][key]
        gaps = ["-" if x is None else "+-"[x < 0] + shown(abs(x)) for x in (value, low, high)]
        better = ("second", "first")[(low > 0) != (key == "auc")]
        verdict = _star(a, key) or _star(b, key) or f"{better} is better" * (low > 0 or high < 0)
        rows.append([name, shown(a[key]), shown(b[key]), *gaps, verdict])
    return [
        f"Compared {names[0]} (first) and {names[1]} (second) on {trials(first)}",
        *protocol_line(first),
        "",
        Grid(rows),
        *[FEW] * any(row[-1] == "*" for row in rows),
        f"The intervals are paired, from {_replicates(result)}.",
    ]


def _intervals(result: Document) -> list[Part]:
    rows = [["", "value", *_interval_heads(result), ""]] + [
        [name, *map(shown, (holder[key], *holder["intervals"][key])), _star(holder, key)]
        for name, shown, key, (holder,) in _metrics(result)
    ]
    stars = [FEW] * any(row[-1] for row in rows)
    return ["", Grid(rows), *stars, f"The intervals are from {_replicates(result)}."]


def _star(holder: Document, key: str) -> str:
    """An interval cannot show errors that did not occur."""
    flags = {"act_dcf": "few_errors", "min_dcf": "min_few_errors"}
    flag = "primary_few_errors" if "c_primary" in key else flags.get(key)
    return "*" if flag and holder[flag] else ""


def _metrics(*results: Document) -> Iterator[tuple[str, Callable[[float], str], str, Any]]:
    """Each metric's name, format and key, and the part of each result that has it."""
    for key, (name, shown) in _METRICS.items():
        yield name, shown, key, results
    for points in zip(*(each["operating_points"] for each in results), strict=True):
        yield f"DCF({points[0]['prior']:g})", cost, "act_dcf", points
        yield f"DCF({points[0]['prior']:g}), minimum", cost, "min_dcf", points


def _interval_heads(result: Document) -> list[str]:
    return [f"{100 * result['bootstrap']['confidence']:g} % from", "to"]


def _replicates(result: Document) -> str:
    made = result["bootstrap"]
    drawn = f"{made['n_speakers']:,} speakers" if made["n_speakers"] else "trials, not speakers"
    return f"{made['replicates']:,} replicates of {drawn} (seed {made['seed']})"
