"""What a model and a score set hold."""

from fastpsr.display.parts import (
    Document,
    Grid,
    Part,
    bounds_in_words,
    trials,
)
from fastpsr.errors import counted, listed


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
    if document["score_low"]:
        ends = zip(document["score_low"], document["score_high"], strict=True)
        rows.append(["Trained on", ", ".join(f"{low:.6g} to {high:.6g}" for low, high in ends)])
    if document["elub"]:
        rows.append(["ELUB", bounds_in_words(**document["elub"])])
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
    if verified := result.get("verified"):
        lines += ["", f"Every byte of {counted(len(verified), 'store')} matches its checksum."]
    if result["ids"]:
        lines += ["", f"Ids: {listed(result['ids'])}"]
    conditions = [
        [name, "numbers, or too many values to list" if values is None else listed(values, 6)]
        for name, values in result["conditions"].items()
    ]
    return lines + (["", Grid([["column", "values"], *conditions], left=2)] if conditions else [])
